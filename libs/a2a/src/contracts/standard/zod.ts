import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../../wire/json.js';
import type { Direction } from '../contract.js';
import { isDtoClass } from '../dto/index.js';
import { ADVISORY, asPublished } from '../json-schema/index.js';
import { isStandardSchema } from '../schema.js';
import { readDateTime, type Properties } from '../values/index.js';

/** The little that is read of Zod's definitions. Zod itself is never imported. */
interface ZodNode {
  _zod: {
    def: {
      type?: string;
      coerce?: boolean;
      in?: ZodNode;
      checks?: ZodNode[];
      check?: string;
      pattern?: RegExp;
    };
  };
}

/** Zod's options for JSON Schema. By itself it refuses dates and transforms, and drops a pattern's flags. */
export function zodOptions(direction: Direction): Properties {
  const override = ({ zodSchema, jsonSchema }: { zodSchema: ZodNode; jsonSchema: JsonObject }): void => {
    const { def } = zodSchema._zod;
    const checks = (def.checks ?? []).map((check) => check._zod.def);
    if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
    if ([def, ...checks].some(({ pattern }) => pattern && !asPublished(pattern))) {
      delete jsonSchema.pattern;
      delete jsonSchema.allOf;
    }
    const rewritesFirst =
      def.coerce ||
      def.type === 'catch' ||
      def.in?._zod.def.type === 'transform' ||
      checks.some(({ check }) => check === 'overwrite');
    if (direction === 'input' && rewritesFirst) jsonSchema.$comment = ADVISORY;
  };
  return { unrepresentable: 'any', override };
}

/** Whether a schema holds a transform or a codec. `convert` makes its JSON Schema with the given options. */
export function hasPipe(convert: (options: Properties) => unknown): boolean {
  let found = false;
  const override = ({ zodSchema }: { zodSchema: ZodNode }): void => {
    found ||= zodSchema._zod.def.type === 'pipe';
  };
  convert({ unrepresentable: 'any', override });
  return found;
}

interface ZodIssue extends StandardSchemaV1.Issue {
  expected?: string;
  /** Those of each branch of a union. */
  errors?: ZodIssue[][];
}

/** Puts a Date wherever `z.date()` met a date-time string. Says whether there was any such place. */
export function reviveDates(holder: Properties, issues: readonly ZodIssue[], at: PropertyKey[]): boolean {
  let revived = false;
  for (const issue of issues) {
    const path = [...at, ...((issue.path ?? []) as PropertyKey[])];
    for (const branch of issue.errors ?? []) revived = reviveDates(holder, branch, path) || revived;
    if (issue.expected !== 'date') continue;
    const key = path.pop() as string;
    const parent = path.reduce<Properties | undefined>(
      (node, step) => node?.[step as string] as Properties | undefined,
      holder,
    );
    const text = parent?.[key];
    const date = typeof text === 'string' ? readDateTime(text) : undefined;
    if (parent && date) {
      parent[key] = date;
      revived = true;
    }
  }
  return revived;
}

interface ZodDto {
  schema: StandardSchemaV1 & { array(): StandardSchemaV1 };
}

/** Whether this is a class from nestjs-zod's `createZodDto`, to which no validators were added. */
export function isZodDto(value: unknown): value is ZodDto {
  const { isZodDto: isMarked, schema } = (value ?? {}) as Properties;
  return typeof value === 'function' && isMarked === true && isStandardSchema(schema) && !isDtoClass(value);
}

export function zodSchemaOf({ schema }: ZodDto, isList: boolean): StandardSchemaV1 {
  return isList ? schema.array() : schema;
}
