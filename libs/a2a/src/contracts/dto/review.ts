import type { Direction } from '../contract.js';
import { refuseAll } from '../schema-error.js';
import {
  designTypeOf,
  documentedOf,
  isClass,
  isDescribedClass,
  isDtoClass,
  memberOf,
  NO_VALIDATION,
  transformOptionsOf,
  validationsOf,
  type Class,
  type Validation,
} from './metadata/index.js';
import { COLLECTIONS, isOwnClass, SCALARS, type Field, type Plan, type ValueType } from './plan/index.js';
import { routeRemedy, warnOfDropped, warnOnce } from './warnings.js';

/** Where a schema is used, which decides what is worth a warning. */
export interface SchemaUse {
  direction: Direction;
  /** Whether the method is also an HTTP route, so that `@RouteSkill` is a remedy. */
  onRoute?: boolean;
}

const reviewed = { input: new WeakSet<Plan>(), output: new WeakSet<Plan>() };

/**
 * Warns of all in a class, and in those that it reaches, that does not mean what it seems to. Throws for a
 * class that describes only results and is used for input.
 */
export function review(root: Plan, { direction, onRoute = false }: SchemaUse): void {
  if (reviewed[direction].has(root)) return;
  const plans = new Set([root]);
  // The discriminator may be all that a variant takes.
  const variants = new Set<Plan>();
  for (const plan of plans) {
    for (const field of plan.fields.filter((each) => each[direction])) {
      const leaf = innermost(field.slot.type);
      if (leaf.kind === 'dto') plans.add(leaf.plan);
      if (leaf.kind !== 'union') continue;
      for (const variant of leaf.variants.values()) {
        plans.add(variant);
        variants.add(variant);
      }
    }
  }
  if (direction === 'input') refuseAll([...plans].filter((plan) => !variants.has(plan)).flatMap(whyNoInput));

  reviewed[direction].add(root);

  for (const plan of plans) {
    warnOfDropped(plan, direction, undeclaredOf(plan, direction), onRoute);
    const validations = validationsOf(plan.cls);
    const grouped = [...validations].flatMap(([property, { groups }]) =>
      groups.length > 0 ? `${plan.cls.name}.${property} (${groups.join(', ')})` : [],
    );
    if (grouped.length > 0) {
      warnOnce(
        plan.cls,
        `The validation groups of ${grouped.join(', ')} are ignored: every decorator applies, @IsOptional() too. ` +
          `Give the skill a class without groups.${routeRemedy(onRoute)}`,
      );
    }
    for (const field of plan.fields.filter((each) => each[direction])) {
      const doubt = doubtAbout(plan.cls, field, validations.get(field.property) ?? NO_VALIDATION, direction);
      if (doubt) warnOnce(plan.cls, `${plan.cls.name}.${field.property} ${doubt}`);
    }
  }
}

/** Such a class would hand the handler an empty object, whatever was sent. */
export function whyNoInput({ cls, fields }: Plan): string[] {
  if (fields.some(({ input }) => input) || isDtoClass(cls) || documentedOf(cls).size > 0) return [];
  return [
    `${cls.name} has only @Expose(), which describes results, so all its input would be dropped. ` +
      'Give each property a class-validator decorator, such as @IsString().',
  ];
}

function innermost(type: ValueType): ValueType {
  return 'item' in type ? innermost(type.item.type) : type;
}

/** The undeclared properties that leave a trace before any value has come. */
function undeclaredOf(plan: Plan, direction: Direction): string[] {
  const { cls, fields, hasSetters } = plan;
  // With setters, an undeclared property is likely where one of them keeps its value.
  const initials = hasSetters
    ? []
    : Object.entries(plan.create()).filter(([, value]) => typeof value !== 'function');
  const traces = [
    ...initials.map(([property]) => property),
    ...[...documentedOf(cls)].flatMap(([property, { readOnly, writeOnly }]) =>
      (direction === 'input' ? readOnly : writeOnly) ? [] : property,
    ),
    ...transformOptionsOf(cls).map(([property]) => property),
  ];
  return [...new Set(traces)].filter(
    (property) =>
      !fields.some((field) => field.property === property) && !memberOf(cls.prototype as object, property),
  );
}

/** Why the contract may have another shape than the property's TypeScript type, with the remedy. */
function doubtAbout(
  cls: Class,
  field: Field,
  validation: Validation,
  direction: Direction,
): string | undefined {
  const designType = designTypeOf(cls, field.property);
  const { type, rules } = field.slot;
  const swagger = documentedOf(cls).get(field.property);
  const holdsObjects = ['dto', 'union'].includes(innermost(type).kind);
  if (designType === Object && holdsObjects) {
    const isKnownList = rules.some(({ builtIn }) => builtIn?.type === 'array') || Boolean(swagger?.depth);
    const mayBeRecord = validation.each || swagger?.leaf.additionalProperties !== undefined;
    if (isKnownList || !mayBeRecord || (swagger?.cls && swagger.cls !== Object)) return undefined;
    return (
      `has a type that TypeScript does not record, and is taken for ${'item' in type ? 'a list' : 'one object'}. ` +
      'For a list add @IsArray(), for one object leave out `each`, and in place of a Record declare a Map.'
    );
  }

  // A result is only written, and a `@Transform` may make any type.
  if (direction === 'output' || field.input?.transform || !isClass(designType) || designType === Object)
    return undefined;
  const { name } = designType;
  if (isOwnClass(designType)) {
    if (holdsObjects || ('cls' in type && type.cls)) return undefined;
    const remedy = isDescribedClass(designType) ? '@ValidateNested()' : 'a @Transform that makes one';
    return `is declared as ${name}, but the handler gets the JSON as it was sent. Add ${remedy}.`;
  }
  const given = type.kind === 'integer' ? 'number' : type.kind === 'date-time' ? 'date' : type.kind;
  if (given === 'any' || given === (SCALARS.get(designType) ?? COLLECTIONS.get(designType))) return undefined;
  return (
    `is declared as ${name}, but its decorators give the handler ${/^[ao]/.test(given) ? 'an' : 'a'} ${given}. ` +
    'Make the two agree, or convert the value with a @Transform.'
  );
}
