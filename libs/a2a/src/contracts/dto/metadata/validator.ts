import { getMetadataStorage, ValidationTypes, type ValidatorOptions } from 'class-validator';
import * as classValidator from 'class-validator';
import { isClass, lineage, type Class } from './classes.js';

/** The options of a `ValidationPipe` that choose which decorators apply. */
export type GroupOptions = Pick<ValidatorOptions, 'groups' | 'always' | 'strictGroups'>;

/** What class-validator's decorators say of one property. */
export interface Validation {
  constraints: Constraint[];
  conditions: Condition[];
  /** `@ValidateNested` */
  nested: boolean;
  /** `@Allow` */
  allowed: boolean;
  /** Whether any check has `each`. */
  each: boolean;
}

export const NO_VALIDATION = validationOf([]);

/** What class-validator would apply, by property, with inherited properties first. */
export function validationsOf(cls: Class, options: GroupOptions = {}): Map<string, Validation> {
  const classes: unknown[] = lineage(cls);
  const all = decorationsOf(cls, options).sort(
    (a, b) => classes.indexOf(a.target) - classes.indexOf(b.target),
  );
  const properties = new Set(all.map(({ propertyName }) => propertyName));
  return new Map(
    [...properties].map((name) => [
      name,
      validationOf(all.filter(({ propertyName }) => propertyName === name)),
    ]),
  );
}

/** Whether this is a class with class-validator decorators, its own or inherited. */
export function isDtoClass(value: unknown): boolean {
  return isClass(value) && decorationsOf(value, {}).length > 0;
}

/** The properties that are checked differently from one validation group to another. */
export function groupedProperties(cls: Class): string[] {
  const grouped = decorationsOf(cls, {}).filter(({ groups, always }) => groups?.length && !always);
  const isUniform =
    new Set(grouped.map(({ groups }) => groups.toSorted().join())).size === 1 &&
    grouped.every(({ type }) => type !== ValidationTypes.CONDITIONAL_VALIDATION);
  return isUniform ? [] : [...new Set(grouped.map(({ propertyName }) => propertyName))];
}

function decorationsOf(
  cls: Class,
  { groups, always = false, strictGroups = false }: GroupOptions,
): Decoration[] {
  return getMetadataStorage().getTargetValidationMetadatas(cls, '', always, strictGroups, groups);
}

function validationOf(decorations: Decoration[]): Validation {
  const ofType = (...types: string[]): Decoration[] => decorations.filter(({ type }) => types.includes(type));
  return {
    constraints: ofType(ValidationTypes.CUSTOM_VALIDATION, ValidationTypes.IS_DEFINED).flatMap(constraintsOf),
    conditions: ofType(ValidationTypes.CONDITIONAL_VALIDATION).map(
      ({ constraints }) => constraints[0] as Condition,
    ),
    nested: ofType(ValidationTypes.NESTED_VALIDATION).length > 0,
    allowed: ofType(ValidationTypes.WHITELIST).length > 0,
    each: decorations.some(({ each, type }) => each && type !== ValidationTypes.CONDITIONAL_VALIDATION),
  };
}

/** One use of a class-validator decorator. Its oldest supported version has no option `validateIf`. */
export type Decoration = ReturnType<
  classValidator.MetadataStorage['getTargetValidationMetadatas']
>[number] & { validateIf?: Condition };

export type ConstraintArguments = classValidator.ValidationArguments;

/** The test of an `@IsOptional` or a `@ValidateIf`: truthy if the property's checks apply. */
export type Condition = (object: object, value: unknown) => unknown;

export interface Validator {
  validate(value: unknown, args: ConstraintArguments): unknown;
  /** Worded for one value, also where the decorator has `each`. */
  defaultMessage(args: ConstraintArguments): string;
}

/** One check that a decorator puts on a property. */
export interface Constraint {
  name: string;
  property: string;
  parameters: unknown[];
  each: boolean;
  /** The decorator's `message` option. */
  message: Decoration['message'] | undefined;
  validateIf: Condition | undefined;
  /** As the app's container gives it. */
  validator: Validator;
  /** Undefined unless this is class-validator's own constraint of that name, which an app is free to reuse. */
  asBuiltIn(): Validator | undefined;
}

type Implementation = classValidator.ValidatorConstraintInterface;

const storage = classValidator.getMetadataStorage;

/** What class-validator puts into a message for `each`. */
const EACH_WORDS = classValidator.buildMessage((words) => words, { each: true })();

function constraintsOf(decoration: Decoration): Constraint[] {
  const { name = '', propertyName: property, message, validateIf } = decoration;
  const parameters = (decoration.constraints as unknown[] | undefined) ?? [];
  return storage()
    .getTargetValidatorConstraints(decoration.constraintCls)
    .map((registered) => ({
      name,
      property,
      parameters,
      each: Boolean(decoration.each),
      message,
      validateIf,
      // The instance is looked up at each use, since `useContainer` is usually called after start-up.
      validator: validatorOf(() => registered.instance),
      asBuiltIn() {
        const validator = withoutConstructor(registered.target);
        return !registered.async && hasBuiltInMessage(validator, name, parameters) ? validator : undefined;
      },
    }));
}

function validatorOf(instance: () => Implementation): Validator {
  return {
    validate: (value, args) => instance().validate(value, args),
    defaultMessage: (args) => (instance().defaultMessage?.(args) ?? '').replace(EACH_WORDS, ''),
  };
}

/** class-validator's own constraints have no state, and the constructor of an app's must not be run. */
function withoutConstructor(cls: { prototype: unknown }): Validator {
  const instance = Object.create(cls.prototype as object) as Implementation;
  return validatorOf(() => instance);
}

/**
 * Nothing marks a constraint as class-validator's own. So its decorator of that name is applied to a class
 * that serves no other purpose, and the two are asked for their message.
 */
function hasBuiltInMessage(validator: Validator, name: string, constraints: unknown[]): boolean {
  const args = { targetName: '', property: '', object: {}, value: '', constraints };
  try {
    return validator.defaultMessage(args) === referenceFor(name, constraints).defaultMessage(args);
  } catch {
    return false;
  }
}

class References {}

const references = new Map<string, Validator>();

function referenceFor(name: string, parameters: unknown[]): Validator {
  let reference = references.get(name);
  if (!reference) {
    decoratorNamed(name)(...parameters)(References.prototype, name);
    const applied = storage().getTargetValidationMetadatas(References, '', false, false).at(-1)!;
    references.set(name, (reference = withoutConstructor(applied.constraintCls)));
  }
  return reference;
}

function decoratorNamed(name: string): (...parameters: unknown[]) => PropertyDecorator {
  const wanted = name === classValidator.IS_LENGTH ? 'length' : name.toLowerCase();
  const [, decorator] = Object.entries(classValidator).find(
    ([key, value]) => typeof value === 'function' && /^[A-Z]/.test(key) && key.toLowerCase() === wanted,
  )!;
  return decorator as () => PropertyDecorator;
}
