import {
  getMetadataStorage,
  type ValidationArguments,
  type ValidatorConstraintInterface,
} from 'class-validator';
import { clip, mustBeAmong } from '../../values/index.js';
import type { Decoration } from '../metadata/index.js';
import { builtInNamed, type BuiltIn } from './built-ins.js';

/** One constraint, ready to run. */
export interface Rule {
  name: string;
  each: boolean;
  /** Only for class-validator's own constraints, which are free of side effects and may be tried at any time. */
  builtIn: BuiltIn | undefined;
  hasOwnMessage: boolean;
  /** Whether it has the option `validateIf`. */
  conditional: boolean;
  /** Something truthy, or a promise of it, if the value passes. `whole` is the list, for a rule on each item. */
  test(value: unknown, object: object, whole: unknown): unknown;
  message(value: unknown, object: object): string;
  /** The constraint's message, whatever the decorator's `message` option says. */
  standardMessage(value: unknown, object: object): string;
}

type Constraint = ReturnType<ReturnType<typeof getMetadataStorage>['getTargetValidatorConstraints']>[number];

/** Sizes come first, so that a huge value never reaches a slow check, and the app's own constraints last. */
function rank({ name, builtIn }: Rule): number {
  if (!builtIn) return 2;
  return ['maxLength', 'isLength', 'arrayMaxSize', 'isNotEmpty'].includes(name) ? 0 : 1;
}

export function rulesOf(decorations: Decoration[], targetName: string): Rule[] {
  return decorations
    .filter(({ type }) => type === 'customValidation' || type === 'isDefined')
    .flatMap((decoration) =>
      getMetadataStorage()
        .getTargetValidatorConstraints(decoration.constraintCls)
        .map((constraint) => ruleOf(decoration, constraint, targetName)),
    )
    .sort((a, b) => rank(a) - rank(b));
}

function ruleOf(decoration: Decoration, constraint: Constraint, targetName: string): Rule {
  const { propertyName: property, constraints, validateIf, name = '' } = decoration;
  const argumentsFor = (value: unknown, object: object): ValidationArguments => ({
    targetName,
    property,
    object,
    value,
    constraints,
  });
  const validator = validateIf ? undefined : libraryValidatorOf(constraint, argumentsFor('', {}));
  const builtIn = validator && builtInNamed(name, constraints ?? []);
  const also = builtIn?.also;

  const testBuiltIn: Rule['test'] = (value, object, whole) => {
    try {
      return (!also || also(value as never)) && validator?.validate(value, argumentsFor(whole, object));
    } catch {
      // Some throw on odd input: `isEmail` on half a surrogate pair, `maxDecimalPlaces` on 1e-7.
      return false;
    }
  };
  // The instance is looked up at each use, since `useContainer` is usually called after start-up.
  const testCustom: Rule['test'] = (value, object, whole) =>
    (validateIf !== undefined && !validateIf(object, whole)) ||
    constraint.instance.validate(value, argumentsFor(whole, object));
  const standardMessage: Rule['message'] = (value, object) => {
    const values = builtIn?.keywords?.enum;
    if (Array.isArray(values)) return mustBeAmong(values);
    const args = argumentsFor(value, object);
    const template = (validator ?? constraint.instance).defaultMessage?.(args) || 'is not valid';
    // The pointer names the property already, and by its name on the wire.
    return fillIn(builtIn?.message ?? template.replace(/^(each value in )?\$property /, ''), args);
  };

  return {
    name,
    each: Boolean(decoration.each),
    builtIn,
    hasOwnMessage: Boolean(decoration.message),
    conditional: validateIf !== undefined,
    test: builtIn ? testBuiltIn : testCustom,
    standardMessage,
    message(value, object) {
      const own = decoration.message;
      if (!own) return standardMessage(value, object);
      const args = argumentsFor(value, object);
      return fillIn(typeof own === 'function' ? own(args) : own, args);
    },
  };
}

/** An app may reuse a built-in's name, so the way that the constraint was registered counts too. */
function libraryValidatorOf(
  constraint: Constraint,
  args: ValidationArguments,
): ValidatorConstraintInterface | undefined {
  if (constraint.async || constraint.target.name !== 'CustomConstraint') return undefined;
  try {
    const instance = new (constraint.target as new () => ValidatorConstraintInterface)();
    return instance.defaultMessage?.(args).includes('$property') ? instance : undefined;
  } catch {
    return undefined;
  }
}

function fillIn(template: string, { value, property, targetName, constraints }: ValidationArguments): string {
  return template.replace(
    /\$(property|target|value|constraint(\d+))/g,
    (token, name: string, index?: string) => {
      if (index) return constraintInWords(constraints?.[Number(index) - 1]);
      if (name !== 'value') return name === 'property' ? property : targetName;
      return ['string', 'number', 'boolean'].includes(typeof value) ? clip(String(value), 40) : token;
    },
  );
}

function constraintInWords(constraint: unknown): string {
  if (Array.isArray(constraint)) return constraint.join(', ');
  if (typeof constraint === 'function') return constraint.name;
  return constraint instanceof Date ? constraint.toJSON() : String(constraint);
}
