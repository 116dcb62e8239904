import { dereference, validate, type Schema } from '@cfworker/json-schema';
import { compileJsonSchema } from '../contracts/json-schema/index.js';
import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../wire/json.js';
import { CliError, reasonOf } from './output.js';

/** A schema whose references are known to resolve inside it. Nothing here reads a file or a URL. */
export class SchemaDocument {
  readonly root: JsonObject;
  private readonly lookup: Record<string, Schema | boolean>;

  /** `label` names the schema in errors. */
  constructor(schema: JsonObject, label: string) {
    this.root = structuredClone(schema);
    try {
      // What the client would refuse, such as a broken pattern, must not get into a generated module.
      compileJsonSchema(schema, { formats: false });
      this.lookup = dereference(this.root as Schema);
      const checked = new Set<JsonValue>();
      for (const node of Object.values(this.lookup)) this.refuseLoops(node as JsonValue, [], checked);
    } catch (error) {
      throw new CliError(
        `Cannot use the schema of ${label}: ${reasonOf(error).replace(/\.$/, '')}. Choose other skills with --skill.`,
      );
    }
  }

  /** What the schema's `$ref` points at, if it has one. */
  target(schema: JsonObject): JsonValue | undefined {
    const uri = (schema as Schema).__absolute_ref__;
    return uri === undefined ? undefined : (this.lookup[uri] as JsonValue | undefined);
  }

  accepts(schema: JsonValue, value: JsonValue): boolean {
    return validate(value, schema as Schema, '2020-12', this.lookup).valid;
  }

  /** Recursion must pass through a property or an item, or no validator would ever finish. */
  private refuseLoops(schema: JsonValue, trail: JsonValue[], checked: Set<JsonValue>): void {
    if (!isJsonObject(schema) || checked.has(schema)) return;
    if (trail.includes(schema)) throw new Error('it is defined as itself');
    const target = this.target(schema);
    const { allOf, anyOf, oneOf, not = true } = schema;
    for (const next of [target ?? true, not, ...listOf(allOf), ...listOf(anyOf), ...listOf(oneOf)]) {
      this.refuseLoops(next, [...trail, schema], checked);
    }
    checked.add(schema);
  }
}

/** A keyword's named schemas. A Map, because a property may be called `constructor` or `__proto__`. */
export function mapOf(keyword: JsonValue | undefined): Map<string, JsonValue> {
  return new Map(Object.entries(objectOf(keyword)));
}

/** The only values that the schema allows, if it lists them. */
export function literalsOf(schema: JsonObject): JsonValue[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}
