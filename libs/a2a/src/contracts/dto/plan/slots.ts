import type { JsonObject } from '../../../wire/json.js';
import { SchemaError } from '../../schema-error.js';
import { isDtoClass, type Class, type Decoration, type TypeHint } from '../metadata/index.js';
import type { TypeName } from './built-ins.js';
import type { Plan, Slot, ValueType } from './plan.js';
import type { Rule } from './rules.js';

/** All that is known about a property's type. */
export interface Evidence {
  /** `Class.property`, for errors. */
  where: string;
  decorations: Decoration[];
  rules: Rule[];
  /** The type that TypeScript recorded: `Object` for an interface or a union. */
  designType: unknown;
  hint: TypeHint | undefined;
  keywords: JsonObject;
  planOf: (cls: Class) => Plan;
}

const SCALARS = new Map<unknown, TypeName>([
  [String, 'string'],
  [Number, 'number'],
  [Boolean, 'boolean'],
  [Date, 'date'],
]);

const COLLECTIONS = new Map<unknown, 'array' | 'set' | 'map'>([
  [Array, 'array'],
  [Set, 'set'],
  [Map, 'map'],
]);

export function slotFor(evidence: Evidence): Slot {
  const { rules, decorations, designType } = evidence;
  const nested = decorations.some(({ type }) => type === 'nestedValidation');
  const kind = collectionOf(evidence);
  if (!kind) return slot(leafOf(evidence, rules, designType), rules, nested);

  const itemRules = rules.filter((rule) => rule.each);
  const itemType: ValueType =
    typeOf(itemRules) === 'array'
      ? { kind: 'array', item: slot(leafOf(evidence, [], undefined), [], nested) }
      : leafOf(evidence, itemRules, undefined);
  const item = slot(itemType, itemRules, nested);
  const whole = slot(
    { kind, item },
    rules.filter((rule) => !rule.each),
    nested,
  );
  // class-validator holds a missing list to the rules for its items.
  const hasOwnRule = itemRules.some((rule) => !rule.builtIn && !rule.conditional);
  return {
    ...whole,
    required: whole.required || item.required || hasOwnRule,
    nullable: whole.nullable && item.nullable && !hasOwnRule,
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

function collectionOf({ rules, decorations, designType }: Evidence): 'array' | 'set' | 'map' | undefined {
  const type = typeOf(rules.filter((rule) => !rule.each));
  if (type === 'array') return 'array';
  if (type) return type === 'object' && designType === Map ? 'map' : undefined;
  if (COLLECTIONS.has(designType)) return COLLECTIONS.get(designType);
  const isSingle = SCALARS.has(designType) || isDtoClass(designType);
  return !isSingle && decorations.some(({ each, type }) => each && type !== 'conditionalValidation')
    ? 'array'
    : undefined;
}

function leafOf(evidence: Evidence, rules: Rule[], designType: unknown): ValueType {
  const { where, hint, decorations, keywords, planOf } = evidence;
  const has = (type: string): boolean => decorations.some((decoration) => decoration.type === type);
  const discriminator = hint?.options.discriminator;
  if (discriminator) {
    const variants = discriminator.subTypes.map(({ name, value }): [unknown, Plan] => {
      if (typeof value === 'function') return [name, planOf(value)];
      throw new SchemaError(`${where}: the class for "${name}" is undefined. Declare it before this class.`);
    });
    const keep = hint.options.keepDiscriminatorProperty ?? false;
    return { kind: 'union', key: discriminator.property, keep, variants: new Map(variants) };
  }

  const target = hint ? hint.target : designType;
  if ((hint || has('nestedValidation')) && isDtoClass(target))
    return { kind: 'dto', plan: planOf(target as Class) };
  if (has('nestedValidation')) throw unknownClass(where, hint);

  const stated = typeOf(rules);
  if (stated === 'string' && hint?.target === Date) {
    throw new SchemaError(
      `${where} has @Type(() => Date) and a validator for strings, so no value can pass. Use @IsDate(), or remove @Type.`,
    );
  }
  const isOpen =
    has('whitelistValidation') ||
    keywords.type !== undefined ||
    rules.some((rule) => rule.builtIn?.keywords?.enum);
  const kind = stated ?? (isOpen && target !== Date ? undefined : SCALARS.get(target)) ?? 'any';
  if (kind === 'date') return { kind: keywords.format === 'date' ? 'date' : 'date-time' };
  if (kind !== 'any' && kind !== 'object' && kind !== 'array') return { kind };
  return { kind: kind === 'object' ? kind : 'any', cls: isOwnClass(hint?.target) ? hint.target : undefined };
}

function isOwnClass(value: unknown): value is Class {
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
