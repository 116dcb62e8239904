import { isGeneratorFunction } from 'node:util/types';
import { embedSchema } from '../../contracts/index.js';
import type { Skill } from '../../skills/execution/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { isObjectSchema, objectSchema } from './object-schema.js';

/** What TypeScript leaves of a return type that may be a stream. */
const MAY_BE_STREAM = /^(Object|Function|Observable|\w*Subject|Async\w+)$/;

/**
 * A skill's data as a tool's `structuredContent`, which has to be one object. Any other value goes within
 * `result`, and the values of a stream, unless there is just one, within `results`.
 */
export class ToolOutput {
  readonly schema: JsonObject | undefined;
  private readonly isWrapped: boolean;
  private readonly mayStream: boolean;

  constructor(skill?: Skill) {
    const data = skill?.description.output?.schema;
    this.isWrapped = data !== undefined && !isObjectSchema(data);
    this.mayStream = skill !== undefined && data !== undefined && mayStream(skill);
    if (!data || (!this.isWrapped && !this.mayStream)) {
      this.schema = data;
      return;
    }
    const $defs: JsonObject = {};
    const value = embedSchema(data, $defs);
    const one = this.isWrapped ? objectSchema({ result: value }, ['result']) : value;
    const several = objectSchema({ results: { type: 'array', items: value } }, ['results']);
    this.schema = this.mayStream ? { type: 'object', anyOf: [one, several] } : { ...one };
    if (Object.keys($defs).length > 0) this.schema.$defs = $defs;
  }

  /** `undefined` where there is no data, or the schema has no place for so many values. */
  toStructured(values: JsonValue[]): JsonObject | undefined {
    const [first = null] = values;
    if (values.length === 1) return isJsonObject(first) && !this.isWrapped ? first : { result: first };
    return this.mayStream || (!this.schema && values.length > 1) ? { results: values } : undefined;
  }
}

function mayStream({ target: { prototype, method }, definition }: Skill): boolean {
  if (isGeneratorFunction(Reflect.get(prototype, method))) return true;
  // Of a route's Observable only the last value counts, unless it sends events.
  if (definition.route?.input) return definition.route.isEventStream;
  const returned = Reflect.getMetadata('design:returntype', prototype, method) as
    { name: string } | undefined;
  return !returned || MAY_BE_STREAM.test(returned.name);
}
