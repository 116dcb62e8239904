import { dereference, type Schema } from '@cfworker/json-schema';
import {
  isJsonObject,
  jsonCopy,
  listOf,
  objectOf,
  type JsonObject,
  type JsonValue,
} from '../../wire/json.js';
import { SchemaError } from '../contract.js';
import { ADVISORY } from './keywords.js';

/** Every subschema, by its URI. */
export type Lookup = Record<string, Schema | boolean>;

/** For the format `url`, on which the validator's own pattern takes exponential time. */
const WEB_ADDRESS = String.raw`^(?:https?|ftp)://[^\s/.]+\.[^\s/]+(?:/\S*)?$`;

/** A copy of a schema in the form that the validator is given. */
export function prepare(schema: JsonObject, formats: boolean): { root: JsonObject; lookup: Lookup } {
  try {
    if (!isJsonObject(schema)) throw new Error('it is not an object');
    // The validator writes on the schema that it is given.
    const root = jsonCopy(schema);
    const lookup = dereference(root);
    const nodes = [...new Set<unknown>(Object.values(lookup))].filter(isJsonObject);
    for (const node of nodes) adjustKeywords(node, lookup, formats);
    for (const node of nodes) unionToConditions(node, lookup);
    return { root, lookup };
  } catch (error) {
    throw new SchemaError(`This JSON Schema cannot be used: ${(error as Error).message}`, { cause: error });
  }
}

export function targetOf(node: JsonObject, lookup: Lookup): JsonValue | undefined {
  const { __absolute_ref__: ref, __absolute_recursive_ref__: recursiveRef } = node as Schema;
  return lookup[ref ?? recursiveRef ?? ''] as JsonValue | undefined;
}

function adjustKeywords(node: JsonObject, lookup: Lookup, formats: boolean): void {
  if (typeof node.$ref === 'string' && targetOf(node, lookup) === undefined) {
    throw new Error(
      `"${node.$ref}" is not in it, and a $ref is never fetched. Put the definition under $defs.`,
    );
  }
  if (node.$comment === ADVISORY) for (const keyword of Object.keys(node)) delete node[keyword];
  if (!formats) delete node.format;
  if (node.format === 'url') {
    delete node.format;
    node.allOf = [...listOf(node.allOf), { pattern: WEB_ADDRESS }];
  }
  if (typeof node.pattern !== 'string') return;
  try {
    new RegExp(node.pattern, 'u');
  } catch {
    // One written for JavaScript without the `u` flag is left to its owner. One that is broken either way throws.
    new RegExp(node.pattern);
    delete node.pattern;
  }
}

/**
 * Rewrites a union whose branch can be told at a glance as conditions, so that only that branch is tried.
 * The problems are then that branch's.
 */
function unionToConditions(node: JsonObject, lookup: Lookup): void {
  const keyword = node.oneOf ? 'oneOf' : 'anyOf';
  const branches = listOf(node[keyword]).map(objectOf);
  if (branches.length < 2) return;
  const targets = branches.map((branch) => ({ ...objectOf(targetOf(branch, lookup)), ...branch }));
  const conditions = byNull(keyword, branches) ?? byType(branches, targets) ?? byTag(branches, targets);
  if (!conditions) return;
  node.allOf = [...listOf(node.allOf), ...conditions];
  delete node[keyword];
}

function byNull(keyword: string, branches: JsonObject[]): JsonObject[] | undefined {
  const [other, ...more] = branches.filter((branch) => JSON.stringify(branch) !== '{"type":"null"}');
  return keyword === 'anyOf' && other && more.length === 0
    ? [{ if: { type: 'null' }, else: other }]
    : undefined;
}

const when = (condition: JsonObject, branch: JsonObject | undefined): JsonObject => ({
  if: { not: condition },
  else: branch ?? {},
});

function byType(branches: JsonObject[], targets: JsonObject[]): JsonObject[] | undefined {
  const types = targets.map(({ type }) => type).filter((type) => typeof type === 'string');
  if (new Set(types.map((type) => (type === 'integer' ? 'number' : type))).size < branches.length)
    return undefined;
  return [{ type: types }, ...types.map((type, index) => when({ type }, branches[index]))];
}

function byTag(branches: JsonObject[], targets: JsonObject[]): JsonObject[] | undefined {
  for (const key of Object.keys(objectOf(targets[0]?.properties))) {
    const tags = targets
      .filter(({ type, required }) => type === 'object' && listOf(required).includes(key))
      .map(({ properties }) => objectOf(objectOf(properties)[key]).const)
      .filter((tag) => tag !== undefined && typeof tag !== 'object');
    if (new Set(tags).size < branches.length) continue;
    const tagged = (tag: JsonObject): JsonObject => ({
      type: 'object',
      required: [key],
      properties: { [key]: tag },
    });
    return [
      tagged({ enum: tags }),
      ...tags.map((tag, index) => when(tagged({ const: tag }), branches[index])),
    ];
  }
  return undefined;
}
