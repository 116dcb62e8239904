import { clip, indexed, mustBeAmong } from '../../values/index.js';
import type { Constraint, ConstraintArguments } from '../metadata/index.js';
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

/** Sizes come first, so that a huge value never reaches a slow check, and the app's own constraints last. */
function rank({ name, builtIn }: Rule): number {
  if (!builtIn) return 2;
  return ['maxLength', 'isLength', 'arrayMaxSize', 'isNotEmpty'].includes(name) ? 0 : 1;
}

export function rulesOf(constraints: Constraint[], targetName: string): Rule[] {
  return constraints.map((constraint) => ruleOf(constraint, targetName)).sort((a, b) => rank(a) - rank(b));
}

function ruleOf(constraint: Constraint, targetName: string): Rule {
  const { name, property, parameters, validateIf, message } = constraint;
  const argumentsFor = (value: unknown, object: object): ConstraintArguments => ({
    targetName,
    property,
    object,
    value,
    constraints: parameters,
  });
  const meaning = validateIf ? undefined : builtInNamed(name);
  const own = meaning ? constraint.asBuiltIn() : undefined;
  const builtIn = own && meaning?.(...(parameters as never[]));
  const validator = own ?? constraint.validator;
  const also = builtIn?.also;

  const testBuiltIn: Rule['test'] = (value, object, whole) => {
    try {
      const given = name === 'arrayUnique' ? indexed(value) : value;
      return (!also || also(value as never)) && validator.validate(given, argumentsFor(whole, object));
    } catch {
      // Some throw on odd input: `isEmail` on half a surrogate pair, `maxDecimalPlaces` on 1e-7.
      return false;
    }
  };
  const testCustom: Rule['test'] = (value, object, whole) =>
    (validateIf !== undefined && !validateIf(object, whole)) ||
    validator.validate(value, argumentsFor(whole, object));
  const standardMessage: Rule['message'] = (value, object) => {
    const values = builtIn?.keywords?.enum;
    if (Array.isArray(values)) return mustBeAmong(values);
    const args = argumentsFor(value, object);
    const template = validator.defaultMessage(args) || 'is not valid';
    // The pointer names the property already, and by its name on the wire.
    return fillIn(builtIn?.message ?? template.replace(/^\$property /, ''), args);
  };

  return {
    name,
    each: constraint.each,
    builtIn,
    hasOwnMessage: Boolean(message),
    conditional: validateIf !== undefined,
    test: builtIn ? testBuiltIn : testCustom,
    standardMessage,
    message(value, object) {
      if (!message) return standardMessage(value, object);
      const args = argumentsFor(value, object);
      return fillIn(typeof message === 'function' ? message(args) : message, args);
    },
  };
}

function fillIn(template: string, { value, property, targetName, constraints }: ConstraintArguments): string {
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
