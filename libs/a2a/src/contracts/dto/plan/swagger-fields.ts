import type { JsonObject } from '../../../wire/json.js';
import { inLists, type Documented, type Validation } from '../metadata/index.js';
import type { Slot } from './plan.js';
import type { Rule } from './rules.js';

/** Swagger says whether a value must be there only where no validator does. */
export function withPresence(slot: Slot, swagger: Documented, validation: Validation): Slot {
  if (validation.nested || slot.rules.some((rule) => rule.builtIn) || (slot.required && validation.each))
    return slot;
  const isUntyped = slot.type.kind === 'any' && swagger.leaf.type === undefined;
  return {
    ...slot,
    required: swagger.required,
    nullable: swagger.nullable || isUntyped,
  };
}

/** Swagger's type and constraints for a property, less those on which its validators have their say. */
export function swaggerKeywords(swagger: Documented, slot: Slot, rules: Rule[]): JsonObject {
  let depth = 0;
  let leafType = slot.type;
  for (; 'item' in leafType; leafType = leafType.item.type) depth++;
  if (depth !== swagger.depth || slot.type.kind === 'map') return {};

  const builtIns = rules.flatMap(({ builtIn }) => builtIn ?? []);
  const settled = new Set(builtIns.flatMap(({ keywords }) => Object.keys(keywords ?? {})));
  // The plugin guesses these from validators that JSON Schema cannot state, such as a pattern with a flag.
  if (builtIns.some(({ keywords }) => !keywords)) settled.add('format').add('pattern');
  if (builtIns.length > 0 && leafType.kind !== 'any') settled.add('type');
  const unsettled = (schema: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(schema).filter(([keyword]) => !settled.has(keyword)));

  const leaf = leafType.kind === 'dto' || leafType.kind === 'union' ? {} : unsettled(swagger.leaf);
  const { type, ...rest } = inLists({ depth, list: unsettled(swagger.list) }, leaf);
  return type === undefined || (depth > 0 && builtIns.length > 0) ? rest : { type, ...rest };
}
