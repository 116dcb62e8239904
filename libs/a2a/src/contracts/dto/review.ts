import { refuseAll, type Direction } from '../contract.js';
import {
  designTypeOf,
  documentedOf,
  groupedProperties,
  isClass,
  isDescribedClass,
  isDtoClass,
  memberOf,
  transformOptionsOf,
  validationsOf,
  wirePropertyOf,
  type Class,
} from './metadata/index.js';
import {
  COLLECTIONS,
  isOwnClass,
  SCALARS,
  type Field,
  type Plan,
  type Slot,
  type ValueType,
} from './plan/index.js';

/** Where a schema is used, which decides what is a mistake in it. */
export interface SchemaUse {
  direction: Direction;
}

const reviewed = { input: new WeakSet<Plan>(), output: new WeakSet<Plan>() };

/** Throws `SchemaError` for all in a class, and in those that it reaches, that would not mean what it seems to. */
export function review(root: Plan, { direction }: SchemaUse): void {
  if (reviewed[direction].has(root)) return;
  const plans = [...plansIn(root, direction)];
  // The discriminator may be all that a variant takes.
  const variants = new Set(plans.flatMap(({ fields }) => fields.flatMap(({ slot }) => variantsIn(slot))));
  refuseAll(
    plans.flatMap((plan) => [
      ...(direction === 'input' && !variants.has(plan) ? whyNoInput(plan) : []),
      ...whyDropped(plan, direction),
      ...(direction === 'input' ? [...whyGrouped(plan), ...whyNotStored(plan)] : []),
      ...plan.fields.flatMap((field) => {
        const why =
          field[direction] && (whyNoValuePasses(field.slot) ?? whyOtherType(plan.cls, field, direction));
        return why ? `${plan.cls.name}.${field.property} ${why}` : [];
      }),
    ]),
  );
  reviewed[direction].add(root);
}

/** A plan, and all those that its properties reach. */
export function plansIn(root: Plan, direction: Direction): Set<Plan> {
  const plans = new Set([root]);
  for (const plan of plans) {
    for (const { slot } of plan.fields.filter((field) => field[direction])) {
      const leaf = innermost(slot.type);
      for (const nested of leaf.kind === 'dto' ? [leaf.plan] : variantsIn(slot)) plans.add(nested);
    }
  }
  return plans;
}

function variantsIn({ type }: Slot): Plan[] {
  const leaf = innermost(type);
  return leaf.kind === 'union' ? [...leaf.variants.values()] : [];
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

/**
 * The properties that were meant to cross and would not. In a result, one with no decorator is meant to stay behind,
 * as a password's hash is. In input, what a caller sent for it would be lost.
 */
function whyDropped({ cls, fields, placeholders }: Plan, direction: Direction): string[] {
  const isInput = direction === 'input';
  const documented = [...documentedOf(cls)].flatMap(([property, { readOnly, writeOnly, isInferred }]) =>
    (isInput ? readOnly : writeOnly || isInferred) ? [] : property,
  );
  const others = isInput ? [...placeholders, ...transformOptionsOf(cls).map(([property]) => property)] : [];
  const dropped = [...new Set([...others, ...documented])].filter(
    (property) =>
      !fields.some((field) => field.property === property) &&
      !memberOf(cls.prototype as object, property) &&
      wirePropertyOf(cls, property, direction),
  );
  if (dropped.length === 0) return [];
  const decorator = isDtoClass(cls) ? 'a class-validator decorator, such as @Allow()' : '@ApiProperty()';
  return [
    `${cls.name} would drop ${dropped.map((name) => `"${name}"`).join(', ')} from ${isInput ? 'input' : 'results'}. ` +
      `To keep a property, give it ${decorator}. To leave it out, give it @Exclude().`,
  ];
}

function whyGrouped({ cls }: Plan): string[] {
  const grouped = groupedProperties(cls).map((property) => `${cls.name}.${property}`);
  if (grouped.length === 0) return [];
  return [
    `The rules of ${grouped.join(', ')} depend on a validation group, and a skill has none. ` +
      'Give the skill a class without groups, or put it on a route whose pipe names them.',
  ];
}

function whyNotStored({ cls, generated }: Plan): string[] {
  return generated.flatMap(({ property, name, canBeStored }) =>
    canBeStored || name === undefined
      ? []
      : `${cls.name}.${property} has an initialiser that differs each time, and its value cannot be stored for a ` +
        'later run. Let it give text, a number or a Date, or make the value in a step.',
  );
}

/** Validators that demand different types refuse every value, as `@IsObject()` and `@IsInt({ each: true })` on a Record do. */
function whyNoValuePasses({ type, rules }: Slot): string | undefined {
  const SAME: Record<string, string> = { integer: 'number', date: 'object' };
  const types = new Set(
    rules.flatMap(({ builtIn }) => (builtIn?.type ? (SAME[builtIn.type] ?? builtIn.type) : [])),
  );
  if (types.size < 2) return 'item' in type ? whyNoValuePasses(type.item) : undefined;
  return (
    `has validators for different types (${[...types].join(', ')}), so no value can pass. ` +
    "Remove one, give those for a list's items { each: true }, and in place of a Record declare a Map."
  );
}

/** Why the contract may have another shape than the property's TypeScript type, with the remedy. */
function whyOtherType(cls: Class, field: Field, direction: Direction): string | undefined {
  const designType = designTypeOf(cls, field.property);
  const { type, rules } = field.slot;
  const swagger = documentedOf(cls).get(field.property);
  const holdsObjects = ['dto', 'union'].includes(innermost(type).kind);
  if (designType === Object && holdsObjects) {
    const isKnownList = rules.some(({ builtIn }) => builtIn?.type === 'array') || Boolean(swagger?.depth);
    const mayBeRecord =
      validationsOf(cls).get(field.property)?.each || swagger?.leaf.additionalProperties !== undefined;
    if (isKnownList || !mayBeRecord || (swagger?.cls && swagger.cls !== Object)) return undefined;
    return (
      `has a type that TypeScript does not record, so it may be a list, one object or a Record. ` +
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
