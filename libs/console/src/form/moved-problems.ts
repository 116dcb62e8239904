import { isJsonObject, type JsonValue } from '../../../a2a/src/wire/json.js';
import type { Problem } from '../../../a2a/src/wire/problem.js';

type Value = JsonValue | undefined;

/** The problems after an edit of their data. Each stays with its list item, and goes when that does. */
export function movedProblems(problems: readonly Problem[], before: Value, after: Value): Problem[] {
  return problems.flatMap((problem) => {
    const path = movedPath(problem.pointer.split('/').slice(1), before, after);
    return path ? [{ ...problem, pointer: path.map((key) => `/${key}`).join('') }] : [];
  });
}

function movedPath([key, ...rest]: string[], before: Value, after: Value): string[] | undefined {
  if (key === undefined) return [];
  if (before !== undefined && after === undefined) return undefined;
  const to = Array.isArray(before) && Array.isArray(after) ? movedIndex(Number(key), before, after) : key;
  const path = to === undefined ? to : movedPath(rest, childOf(before, key), childOf(after, to));
  return to === undefined ? to : path && [to, ...path];
}

/** What the lists share at their starts and their ends tells where items came or went. */
function movedIndex(index: number, before: JsonValue[], after: JsonValue[]): string | undefined {
  const shift = after.length - before.length;
  const keeps = (from: number, to: number, by: number): boolean =>
    JSON.stringify(before.slice(from, to)) === JSON.stringify(after.slice(from + by, to + by));
  if (shift === 0 || keeps(0, index + 1, 0)) return String(index);
  return index + shift >= 0 && keeps(index, before.length, shift) ? String(index + shift) : undefined;
}

function childOf(value: Value, key: string): Value {
  if (Array.isArray(value)) return value[Number(key)];
  return isJsonObject(value) ? value[key.replaceAll('~1', '/').replaceAll('~0', '~')] : undefined;
}
