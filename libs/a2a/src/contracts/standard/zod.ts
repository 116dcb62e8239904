import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../../wire/json.js';
import type { Direction } from '../contract.js';
import { isDtoClass } from '../dto/index.js';
import { ADVISORY, asPublished } from '../json-schema/index.js';
import { isStandardSchema, type StandardSchema } from '../schema.js';
import { andThen, readDateTime, samplesOf, varies, type Properties } from '../values/index.js';
import type { Defaults } from './zod-defaults.js';

/** The little that is read of Zod's definitions. Zod itself is never imported. */
interface ZodNode {
  _zod: {
    /** The schema that this is a copy of, as by `.describe()`. */
    parent?: ZodNode;
    def: {
      type?: string;
      coerce?: boolean;
      in?: ZodNode;
      out?: StandardSchemaV1;
      options?: ZodNode[];
      keyType?: { _zod: { values?: unknown } };
      shape?: Record<string, StandardSchemaV1>;
      innerType?: StandardSchemaV1;
      checks?: ZodNode[];
      check?: string;
      pattern?: RegExp;
      /** A getter, which calls the function that was given to `.default()`. */
      defaultValue?: unknown;
    };
  };
}

/** Zod's options for JSON Schema. By itself it refuses dates and transforms, and drops a pattern's flags. */
export function zodOptions(direction: Direction): Properties {
  const override = ({ zodSchema, jsonSchema }: { zodSchema: ZodNode; jsonSchema: JsonObject }): void => {
    const { def } = zodSchema._zod;
    const checks = (def.checks ?? []).map((check) => check._zod.def);
    if (direction === 'input' && catchesDates(def))
      throw new Error(
        'a date comes as text, so .catch() would replace every one. Use z.coerce.date() there.',
      );
    if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
    if ([def, ...checks].some(({ pattern }) => pattern && !asPublished(pattern))) {
      delete jsonSchema.pattern;
      delete jsonSchema.allOf;
    }
    if (isGenerated(def)) delete jsonSchema.default;
    const rewritesFirst =
      def.coerce ||
      def.type === 'catch' ||
      def.in?._zod.def.type === 'transform' ||
      checks.some(({ check }) => check === 'overwrite');
    if (direction === 'input' && rewritesFirst) jsonSchema.$comment = ADVISORY;
  };
  return { unrepresentable: 'any', override };
}

type Definition = ZodNode['_zod']['def'];

/** A date is revived where Zod reports that it wants one, and `.catch()` swallows that report. */
function catchesDates({ type, innerType }: Definition): boolean {
  return (
    type === 'catch' &&
    innerType !== undefined &&
    holds(innerType, 'input', (def) => def.type === 'date' && !def.coerce) &&
    !holds(innerType, 'input', (def) => def.in?._zod.def.type === 'transform')
  );
}

function isGenerated(def: Definition): boolean {
  return (def.type === 'default' || def.type === 'prefault') && varies(samplesOf(() => def.defaultValue));
}

/** Whether the schema turns a value into another, so that running it twice is not the same as once. */
export function converts(schema: StandardSchemaV1): boolean {
  return holds(schema, 'output', ({ type }) => type === 'pipe');
}

/** Whether the schema has a default that differs each time. */
export function generates(schema: StandardSchemaV1): boolean {
  return partsOf(schema).some(({ _zod }) => isGenerated(_zod.def));
}

/** Those that input goes through. The JSON Schema leaves out the second schema of a pipe. */
function partsOf(schema: StandardSchemaV1): ZodNode[] {
  const parts = new Set(nodesOf(schema, 'input'));
  for (const { _zod } of parts)
    for (const part of _zod.def.out ? nodesOf(_zod.def.out, 'input') : []) parts.add(part);
  return [...parts];
}

/** The names, at any depth, of the fields that have or hold such a default. */
export function generatingFields(schema: StandardSchemaV1): string[] {
  return nodesOf(schema, 'input').flatMap(({ _zod }) =>
    Object.entries(_zod.def.shape ?? {}).flatMap(([name, field]) => (generates(field) ? name : [])),
  );
}

function holds(schema: StandardSchemaV1, direction: Direction, test: (def: Definition) => boolean): boolean {
  return nodesOf(schema, direction).some(({ _zod }) => test(_zod.def));
}

/** Zod shows each part of a schema to `override` as it makes the JSON Schema. */
function nodesOf(schema: StandardSchemaV1, direction: Direction): ZodNode[] {
  const { vendor, jsonSchema } = (schema as StandardSchema)['~standard'];
  const found = new Set<ZodNode>();
  const override = ({ zodSchema }: { zodSchema: ZodNode }): void => {
    // Early versions of Zod 4 do not show a parent, even where it is used by itself too.
    for (let node: ZodNode | undefined = zodSchema; node; node = node._zod.parent) found.add(node);
  };
  if (vendor === 'zod')
    jsonSchema?.[direction]({
      target: 'draft-2020-12',
      libraryOptions: { unrepresentable: 'any', override },
    });
  return [...found];
}

type Validate = (value: unknown, defaults?: Defaults) => ReturnType<StandardSchemaV1.Props['validate']>;

interface ZodPayload {
  value: unknown;
  issues: unknown[];
}

interface ZodRun {
  (payload: ZodPayload, context: { async: boolean; defaults?: Defaults }): ZodPayload | Promise<ZodPayload>;
  __originalRun?: ZodRun;
}

interface ZodSchema extends StandardSchemaV1 {
  _zod: { run: ZodRun };
  clone(): ZodSchema;
}

/**
 * Zod's own `validate` first tries a run that cannot wait, and drops the promise of any async check that it starts there.
 * If that is rejected, the process ends. So a schema with the app's code gets one run, which waits only if it has to.
 */
export function validatorOf(schema: StandardSchemaV1): Validate {
  const hasDefaults = generates(schema);
  if (!('_zod' in schema) || !(hasDefaults || holds(schema, 'input', hasAppCode)))
    return (value) => schema['~standard'].validate(value);
  for (const node of hasDefaults ? partsOf(schema) : []) {
    const { options, in: first, out } = node._zod.def;
    // A union of one has taken its option's `run` already.
    const { type, keyType } = ((options?.length === 1 && options[0]) || node)._zod.def;
    if (type === 'object' || type === 'tuple' || keyType?._zod.values) report(node, 'keep');
    if (first && out && generates(out)) report(first, 'follow');
  }
  const zod = schema as ZodSchema;
  return (value, defaults) =>
    andThen(zod._zod.run({ value, issues: [] }, { async: true, defaults }), (payload) => {
      if (payload.issues.length === 0) return { value: payload.value };
      // Only Zod can put its issues into words, so a copy of the schema is made to find these.
      const copy = zod.clone();
      copy._zod.run = () => payload;
      return copy['~standard'].validate(value);
    });
}

const reporting = { keep: new WeakSet<ZodNode>(), follow: new WeakSet<ZodNode>() };

/** Has this part of a schema tell a parse's `defaults` what it made. The app's own parses have none. */
function report(node: ZodNode, method: 'keep' | 'follow'): void {
  if (reporting[method].has(node)) return;
  reporting[method].add(node);
  const { _zod } = node as ZodNode & ZodSchema;
  // What `zod/compile` has put here would replace this when it is first called.
  const run = _zod.run.__originalRun ?? _zod.run;
  _zod.run = (payload, context) => {
    const done = context.defaults?.[method](payload.value);
    if (!done) return run(payload, context);
    return andThen(run(payload, context), (made) => {
      if (made.issues.length === 0) done(made.value as Properties);
      return made;
    });
  };
}

function hasAppCode({ type, checks = [] }: Definition): boolean {
  return (
    ['pipe', 'transform', 'custom'].includes(type ?? '') ||
    checks.some((check) => check._zod.def.check === 'custom')
  );
}

interface ZodIssue extends StandardSchemaV1.Issue {
  expected?: string;
  /** Those of each branch of a union. */
  errors?: ZodIssue[][];
}

/** Puts a Date wherever `z.date()` met a date-time string. Says whether there was any such place. */
export function reviveDates(holder: Properties, issues: readonly ZodIssue[], at: PropertyKey[]): boolean {
  const remedies = remediesFor(holder, issues, at).filter((remedy) => remedy !== undefined);
  for (const [parent, key, date] of remedies) parent[key] = date;
  return remedies.length > 0;
}

/** Undefined for an issue that no Date would mend. */
type Remedy = [parent: Properties, key: string, date: Date] | undefined;

function remediesFor(holder: Properties, issues: readonly ZodIssue[], at: PropertyKey[]): Remedy[] {
  return issues.flatMap((issue): Remedy[] => {
    const path = [...at, ...((issue.path ?? []) as PropertyKey[])];
    if (issue.errors?.length) {
      const branches = issue.errors.map((branch) => remediesFor(holder, branch, path));
      // Another branch may want text where this one has a date.
      return branches.find((remedies) => remedies.every(Boolean)) ?? branches.flat();
    }
    if (issue.expected !== 'date') return [undefined];
    const key = path.pop() as string;
    const parent = path.reduce<Properties | undefined>(
      (node, step) => node?.[step as string] as Properties | undefined,
      holder,
    );
    const text = parent?.[key];
    const date = typeof text === 'string' ? readDateTime(text) : undefined;
    return [parent && date && [parent, key, date]];
  });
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
