import { dereference, format as formats } from '@cfworker/json-schema';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { withSentence } from '../json-schema/index.js';

/** Zod's checks of these pass nothing that the format refuses. Those of `email` or `uri` do. */
const EXACT_IN_ZOD = ['date-time', 'date', 'uuid', 'ipv4', 'ipv6'];

/** Early versions of Zod 4 call these `date-time` too, where their options allow them. */
const NO_DATE_TIMES = ['2030-01-31T09:00:00', '2030-01-31T09:00Z'];

/** A schema's own account of its output, less what a caller that checks results could not rely on. */
export function asPromised(document: JsonObject, vendor: string): JsonObject {
  for (const node of new Set(Object.values<unknown>(dereference(document)))) {
    if (!isJsonObject(node)) continue;
    // Such a caller must not break when a field is added.
    if (node.additionalProperties === false && vendor !== 'nest-a2a') delete node.additionalProperties;
    const { format, description } = node;
    if (typeof format !== 'string' || !Object.hasOwn(formats, format) || (vendor === 'zod' && isExact(node)))
      continue;
    delete node.format;
    node.description = withSentence(description, `Format: ${format}.`);
  }
  return JSON.parse(JSON.stringify(document)) as JsonObject;
}

function isExact({ format, pattern }: JsonObject): boolean {
  const isLax =
    format === 'date-time' &&
    typeof pattern === 'string' &&
    NO_DATE_TIMES.some((text) => text.match(pattern));
  return EXACT_IN_ZOD.includes(format as string) && !isLax;
}
