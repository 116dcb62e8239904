import { objectOf, type JsonObject } from '../../../wire/json.js';
import { SchemaError } from '../../contract.js';
import {
  designTypeOf,
  isDescribedClass,
  isDtoClass,
  type Class,
  type Documented,
  type TypeHint,
  type Validation,
} from '../metadata/index.js';
import type { TypeName } from './built-ins.js';
import type { Plan, Slot, ValueType } from './plan.js';
import type { Rule } from './rules.js';

/** All that is known about a property's type. */
export interface PropertyFacts {
  cls: Class;
  property: string;
  validation: Validation;
  rules: Rule[];
  hint: TypeHint | undefined;
  /** Those of `@JsonSchema`. */
  keywords: JsonObject;
  swagger: Documented | undefined;
  /** Whether Swagger gives types here, and a nested class needs no validators. */
  swaggerDeclares: boolean;
  planOf: (cls: Class) => Plan;
}

export const SCALARS = new Map<unknown, TypeName>([
  [String, 'string'],
  [Number, 'number'],
  [Boolean, 'boolean'],
  [Date, 'date'],
]);

export const COLLECTIONS = new Map<unknown, 'array' | 'set' | 'map'>([
  [Array, 'array'],
  [Set, 'set'],
  [Map, 'map'],
]);

export function slotFor(facts: PropertyFacts): Slot {
  const { cls, property, rules, validation } = facts;
  const { nested } = validation;
  const designType = designTypeOf(cls, property);
  const depth = statedDepth(facts);
  const kind = collectionOf(facts, designType, depth);
  if (!kind) return slot(leafOf(facts, rules, designType), rules, nested);

  const itemRules = rules.filter((rule) => rule.each);
  const stated = typeOf(itemRules);
  const innerLists = stated === 'array' ? Math.max(depth - 1, 1) : stated ? 0 : Math.max(depth - 1, 0);
  let itemType = leafOf(facts, innerLists > 0 ? [] : itemRules, undefined);
  const isStrict = nested || (facts.swaggerDeclares && itemType.kind === 'dto');
  for (let n = 0; n < innerLists; n++) itemType = { kind: 'array', item: slot(itemType, [], isStrict) };
  const item = slot(itemType, itemRules, isStrict);
  const whole = slot(
    { kind, item },
    rules.filter((rule) => !rule.each),
    nested,
  );
  // class-validator holds a missing list to the rules for its items.
  const each = slot(itemType, itemRules, nested);
  const hasOwnRule = itemRules.some((rule) => !rule.builtIn && !rule.conditional);
  return {
    ...whole,
    required: whole.required || each.required || hasOwnRule,
    nullable: whole.nullable && each.nullable && !hasOwnRule,
  };
}

function slot(type: ValueType, rules: Rule[], nested: boolean): Slot {
  const refuses = (value: unknown): boolean =>
    nested || rules.some((rule) => rule.builtIn && !rule.test(value, {}, value));
  return { type, rules, required: refuses(undefined), nullable: !refuses(null) };
}

function typeOf(rules: Rule[]): TypeName | undefined {
  const types = rules.map((rule) => rule.builtIn?.type);
  return types.includes('integer') ? 'integer' : types.find((type) => type !== undefined);
}

/** How many lists Swagger or `@JsonSchema` puts around the value. TypeScript keeps only the outermost, at best. */
function statedDepth({ keywords, swagger, swaggerDeclares, validation, hint }: PropertyFacts): number {
  const holdsDtos = validation.nested || isDtoClass(hint?.target);
  let depth = 0;
  for (let at = keywords; holdsDtos && (at.items || at.type === 'array'); at = objectOf(at.items)) depth++;
  return Math.max(depth, swagger && (swaggerDeclares || holdsDtos) ? swagger.depth : 0);
}

function collectionOf(
  { rules, validation }: PropertyFacts,
  designType: unknown,
  depth: number,
): 'array' | 'set' | 'map' | undefined {
  const type = typeOf(rules.filter((rule) => !rule.each));
  if (type === 'array') return 'array';
  if (type) return type === 'object' && designType === Map ? 'map' : undefined;
  if (COLLECTIONS.has(designType)) return COLLECTIONS.get(designType);
  const isSingle = SCALARS.has(designType) || isDtoClass(designType);
  return !isSingle && (validation.each || depth > 0) ? 'array' : undefined;
}

function leafOf(facts: PropertyFacts, rules: Rule[], designType: unknown): ValueType {
  const { hint, validation, keywords, swaggerDeclares, planOf } = facts;
  const where = `${facts.cls.name}.${facts.property}`;
  const swagger = swaggerDeclares ? facts.swagger : undefined;
  const discriminator = hint?.options.discriminator;
  if (discriminator) {
    const variants = discriminator.subTypes.map(({ name, value }): [unknown, Plan] => {
      if (typeof value === 'function') return [name, planOf(value)];
      throw new SchemaError(`${where}: the class for "${name}" is undefined. Declare it before this class.`);
    });
    const keep = hint.options.keepDiscriminatorProperty ?? false;
    return { kind: 'union', key: discriminator.property, keep, variants: new Map(variants) };
  }

  const named = hint ? hint.target : designType;
  const target = !hint && !SCALARS.has(named) ? (swagger?.cls ?? named) : named;
  const isNested =
    validation.nested || swaggerDeclares ? isDescribedClass(target) : hint && isDtoClass(target);
  if (isNested) return { kind: 'dto', plan: planOf(target as Class) };
  if (validation.nested) throw unknownClass(where, hint);

  const stated = typeOf(rules);
  if (stated === 'string' && hint?.target === Date) {
    throw new SchemaError(
      `${where} has @Type(() => Date) and a validator for strings, so no value can pass. Use @IsDate(), or remove @Type.`,
    );
  }
  const isOpen =
    validation.allowed || keywords.type !== undefined || rules.some((rule) => rule.builtIn?.keywords?.enum);
  // Where Swagger's type is not TypeScript's, it is the wire's, and its keywords enforce it.
  const scalar = SCALARS.get(target);
  const isRetyped = swagger?.leaf.type !== undefined && swagger.leaf.type !== scalar;
  const kind = stated ?? ((isOpen || isRetyped) && target !== Date ? undefined : scalar) ?? 'any';
  if (kind === 'date')
    return { kind: (keywords.format ?? swagger?.leaf.format) === 'date' ? 'date' : 'date-time' };
  if (kind !== 'any' && kind !== 'object' && kind !== 'array') return { kind };
  return { kind: kind === 'object' ? kind : 'any', cls: isOwnClass(hint?.target) ? hint.target : undefined };
}

export function isOwnClass(value: unknown): value is Class {
  return typeof value === 'function' && value !== Object && !SCALARS.has(value) && !COLLECTIONS.has(value);
}

function unknownClass(where: string, hint: TypeHint | undefined): SchemaError {
  const remedy = !hint
    ? 'Add @Type(() => TheClass).'
    : isOwnClass(hint.target)
      ? `Give the properties of ${hint.target.name} class-validator decorators.`
      : 'Its @Type must name one DTO class, or list several under `discriminator`. For an open object, use @IsObject() instead.';
  return new SchemaError(`${where} has @ValidateNested(), but no DTO class is known for it. ${remedy}`);
}
