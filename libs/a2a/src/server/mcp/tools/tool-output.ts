import { isGeneratorFunction } from 'node:util/types';
import { embedSchema } from '../../../contracts/index.js';
import type { Skill } from '../../../skills/execution/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../wire/json.js';
import { isObjectSchema, isPlainObjectSchema, objectSchema } from './object-schemas.js';

/** What TypeScript leaves of a return type that may be a stream. */
const MAY_BE_STREAM = /^(Object|Function|Observable|\w*Subject|Async\w+)$/;

const OTHER = '_otherContent';

/**
 * A skill's data as a tool's `structuredContent`, which has to be one object. Any other value goes within
 * `result`, and the values of a stream, unless there is just one, within `results`. Some clients show their model
 * nothing else where there is `structuredContent`, so whatever else the result says goes within `_otherContent`.
 */
export class ToolOutput {
  readonly schema: JsonObject | undefined;
  private readonly isWrapped: boolean;
  /** The data's own schema might refuse `_otherContent`, so where there is some, the data goes within `result`. */
  private readonly isFull: boolean;
  private readonly mayStream: boolean;

  constructor(skill?: Skill) {
    const data = skill?.description.output?.schema;
    this.isWrapped = data !== undefined && !isObjectSchema(data);
    this.isFull = data !== undefined && !isPlainObjectSchema(data);
    this.mayStream = skill !== undefined && data !== undefined && mayStream(skill);
    if (!data || (!this.isFull && !this.mayStream)) {
      this.schema = data && withOtherContent(data);
      return;
    }
    const $defs: JsonObject = {};
    const value = embedSchema(data, $defs);
    const shapes = this.isWrapped ? [] : [this.isFull ? value : withOtherContent(value)];
    if (this.isFull) shapes.push(withOtherContent(objectSchema({ result: value }, ['result'])));
    if (this.mayStream)
      shapes.push(withOtherContent(objectSchema({ results: { type: 'array', items: value } }, ['results'])));
    this.schema = shapes.length > 1 ? { type: 'object', anyOf: shapes } : shapes[0]!;
    if (Object.keys($defs).length > 0) this.schema.$defs = $defs;
  }

  /** `undefined` where there is no data, or the schema has no place for so many values. */
  toStructured(values: JsonValue[], other: string): JsonObject | undefined {
    const [first = null] = values;
    const more = other ? { [OTHER]: other } : undefined;
    if (values.length === 1) {
      const isBare = isJsonObject(first) && !(other ? this.isFull : this.isWrapped);
      return { ...(isBare ? first : { result: first }), ...more };
    }
    return this.mayStream || (!this.schema && values.length > 1) ? { results: values, ...more } : undefined;
  }
}

/** As a pattern, so that `properties` stays the list of the data's own fields. */
function withOtherContent(schema: JsonObject): JsonObject {
  return { ...schema, patternProperties: { [`^${OTHER}$`]: { type: 'string' } } };
}

function mayStream({ target: { prototype, method }, definition }: Skill): boolean {
  if (isGeneratorFunction(Reflect.get(prototype, method))) return true;
  // Of a route's Observable only the last value counts, unless it sends events.
  if (definition.route?.input) return definition.route.isEventStream;
  const returned = Reflect.getMetadata('design:returntype', prototype, method) as
    { name: string } | undefined;
  return !returned || MAY_BE_STREAM.test(returned.name);
}
