import * as classValidator from 'class-validator';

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

export function constraintsOf(decoration: Decoration): Constraint[] {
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
        const validator = unconstructed(registered.target);
        return !registered.async && speaksAsBuiltIn(validator, name, parameters) ? validator : undefined;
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
function unconstructed(cls: { prototype: unknown }): Validator {
  const instance = Object.create(cls.prototype as object) as Implementation;
  return validatorOf(() => instance);
}

/**
 * Nothing marks a constraint as class-validator's own. So its decorator of that name is applied to a class
 * that serves no other purpose, and the two are asked for their message.
 */
function speaksAsBuiltIn(validator: Validator, name: string, constraints: unknown[]): boolean {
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
    references.set(name, (reference = unconstructed(applied.constraintCls)));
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
