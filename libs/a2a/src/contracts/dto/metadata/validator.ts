import { getMetadataStorage, ValidationTypes, type ValidatorOptions } from 'class-validator';
import { isClass, lineage, type Class } from './classes.js';
import { constraintsOf, type Condition, type Constraint, type Decoration } from './constraints.js';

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

export const NO_VALIDATION: Validation = {
  constraints: [],
  conditions: [],
  nested: false,
  allowed: false,
  each: false,
};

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
