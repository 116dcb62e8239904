import { isJsonObject, objectOf, pointerKeys, type JsonObject } from '../../wire/json.js';

/**
 * A self-contained schema as a part of another, whose `$defs` these are. Its definitions are added to them,
 * under new names where theirs are taken, and its references follow.
 */
export function embedSchema(schema: JsonObject, $defs: JsonObject): JsonObject {
  const { $schema: _dialect, $defs: own, ...body } = structuredClone(schema);
  const definitions = Object.entries(objectOf(own));
  const names = new Map<string | undefined, string>();
  const reserve = (key: string | undefined, wanted: string): void => {
    const stem = wanted.replace(/\W/g, '_');
    let name = stem;
    for (let n = 2; Object.hasOwn($defs, name); n++) name = `${stem}${n}`;
    $defs[name] = {};
    names.set(key, name);
  };
  for (const [name] of definitions) reserve(name, name);

  const repoint = (node: unknown): void => {
    if (typeof node !== 'object' || node === null) return;
    Object.values(node).forEach(repoint);
    if (!isJsonObject(node) || typeof node.$ref !== 'string' || !/^#(\/|$)/.test(node.$ref)) return;
    const [section, name] = pointerKeys(decodeURIComponent(node.$ref));
    const key = section === '$defs' ? name : undefined;
    if (!names.has(key)) reserve(key, typeof body.title === 'string' ? body.title : 'Root');
    node.$ref = ['#/$defs', names.get(key), ...node.$ref.split('/').slice(key === undefined ? 1 : 3)].join(
      '/',
    );
  };
  repoint([body, own]);
  for (const [name, definition] of definitions) $defs[names.get(name)!] = definition;
  if (names.has(undefined)) $defs[names.get(undefined)!] = structuredClone(body);
  return body;
}
