import { Logger, type ExecutionContext, type Paramtype } from '@nestjs/common';
import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { contractFor, isDtoClass } from '../contracts/contract-for.js';
import type { Contract } from '../contracts/contract.js';
import type { Schema } from '../contracts/schema.js';
import { EMITS, SKILL, SkillParameter, type Emitted, type SkillOptions } from './decorators.js';

/** Where one argument of a handler comes from. */
export interface Parameter {
  index: number;
  source: 'data' | 'text' | 'files' | 'task' | ((context: ExecutionContext) => unknown);
  /** What pipes are told about it; `undefined` where no pipe runs. */
  metadata: { type: Paramtype; metatype?: unknown; data?: unknown; schema?: unknown } | undefined;
  pipes: unknown[];
}

export interface InputDefinition {
  data?: { contract: Contract; optional: boolean };
  files?: { accept: string[]; min: number; max: number };
}

export interface OutputDefinition {
  /** Empty where the value decides. */
  kinds: Partial<Record<Emitted['kind'], Emitted>>;
  contract?: Contract;
}

/** What a method's decorators say, read and checked. */
export interface SkillDefinition {
  /** `Class.method`, for errors. */
  where: string;
  id: string;
  version: number;
  options: SkillOptions;
  parameters: Parameter[];
  input: InputDefinition;
  output: OutputDefinition;
}

interface RouteArgument {
  index: number;
  data?: unknown;
  pipes?: unknown[];
  schema?: Schema;
  factory?: (data: unknown, context: ExecutionContext) => unknown;
}

type HttpRequest = Record<string, Record<string, unknown> | undefined>;

/** Nest's own parameter decorators that mean something on a skill, and the request's property that each gives. */
const FROM_REQUEST: Partial<Record<number, string>> = {
  [RouteParamtypes.REQUEST]: '',
  [RouteParamtypes.HEADERS]: 'headers',
  [RouteParamtypes.IP]: 'ip',
  [RouteParamtypes.SESSION]: 'session',
};

const REFUSED: Partial<Record<number, string>> = {
  [RouteParamtypes.PARAM]: '@Param() has no value on a skill. Move the value into the @DataPart() DTO.',
  [RouteParamtypes.QUERY]: '@Query() has no value on a skill. Move the value into the @DataPart() DTO.',
  [RouteParamtypes.RESPONSE]: '@Res() cannot be used on a skill. Return the result instead.',
  [RouteParamtypes.FILE]: '@UploadedFile() has no value on a skill. Use @FileParts().',
  [RouteParamtypes.FILES]: '@UploadedFiles() has no value on a skill. Use @FileParts().',
};

export function kebabCase(name: string): string {
  const words =
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .match(/[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+/g) ?? [];
  return words.join('-').toLowerCase();
}

/** The method's definition, if it is a skill. A mistake throws, with the class, the method and the remedy. */
export function readDefinition(prototype: object, method: string): SkillDefinition | undefined {
  const options = Reflect.getMetadata(SKILL, prototype, method) as SkillOptions | undefined;
  if (!options) return undefined;
  const where = `${prototype.constructor.name}.${method}`;
  try {
    const { id = kebabCase(method), version = 1 } = options;
    checkOptions({ ...options, id, version });
    const input: InputDefinition = {};
    const parameters = readParameters(prototype, method, input);
    return { where, id, version, options, parameters, input, output: readOutput(prototype, method, where) };
  } catch (cause) {
    throw new Error(`${where}: ${(cause as Error).message}`, { cause });
  }
}

function checkOptions(options: SkillOptions & { id: string; version: number }): void {
  const { id, version, description, timeoutMs = 1, restarts = 0, respondWith, queue } = options;
  if (!description) throw new Error('@AgentSkill needs a description, by which callers choose the skill.');
  if (!/^\w[\w.-]*$/.test(id)) {
    throw new Error(
      `the id "${id}" goes into URLs and media types. Use only letters, digits, "-", "_" and ".".`,
    );
  }
  if (!Number.isSafeInteger(version) || version < 1)
    throw new Error('version must be a whole number from 1.');
  if (!(timeoutMs > 0 && timeoutMs < 2 ** 31))
    throw new Error('timeoutMs must be above 0 and below 24 days.');
  if (!(restarts >= 0)) throw new Error('restarts must be 0 or more.');
  if (respondWith === 'message' && (queue || restarts > 0)) {
    throw new Error(
      "respondWith: 'message' stores nothing, so it cannot be queued or restarted. Remove one of them.",
    );
  }
}

function readParameters(prototype: object, method: string, input: InputDefinition): Parameter[] {
  const declared = Reflect.getMetadata(ROUTE_ARGS_METADATA, prototype.constructor, method) as
    Record<string, RouteArgument> | undefined;
  const types = (Reflect.getMetadata('design:paramtypes', prototype, method) ?? []) as unknown[];
  const parameters = Object.entries(declared ?? {}).map(([key, argument]): Parameter => {
    const { index, data, factory, schema, pipes = [] } = argument;
    const metatype = types[index];
    const builtIn = factory ? undefined : Number.parseInt(key, 10);
    if (builtIn === RouteParamtypes.BODY && data !== undefined) {
      throw new Error(
        "@Body('field') hides the shape of the input. Take the whole DTO with @Body() or @DataPart().",
      );
    }
    const own = data instanceof SkillParameter ? data.source : undefined;
    const source =
      builtIn === RouteParamtypes.BODY ? ({ kind: 'data', type: schema, optional: false } as const) : own;

    if (source?.kind === 'data') {
      if (input.data)
        throw new Error('a skill has one input. Put the fields of both data parameters into one DTO.');
      const contract = contractFor(source.type ?? (metatype as Schema));
      input.data = { contract, optional: source.optional ?? false };
      return { index, source: 'data', pipes, metadata: { type: 'body', metatype } };
    }
    if (source?.kind === 'files') {
      const { accept = '*/*', min = 1, max = Infinity } = source;
      if (input.files)
        throw new Error('a skill has one @FileParts() parameter. List all its media types in accept.');
      if (!(min >= 0 && max >= min)) throw new Error('@FileParts() needs 0 <= min <= max.');
      input.files = { accept: [accept].flat(), min, max };
    }
    if (source) {
      return {
        index,
        source: source.kind,
        pipes,
        metadata: source.kind === 'text' ? { type: 'custom', metatype } : undefined,
      };
    }
    if (factory) {
      return {
        index,
        source: (context) => factory(data, context),
        pipes,
        metadata: { type: 'custom', metatype, data, schema },
      };
    }
    return { index, source: fromRequest(builtIn ?? -1, data), pipes, metadata: undefined };
  });

  const bare = types.findIndex((_, index) => !parameters.some((parameter) => parameter.index === index));
  if (bare >= 0 && parameters.length === 0) {
    throw new Error(
      `parameter ${bare} would get no value. Add @DataPart(), @TextPart(), @FileParts() or @CurrentTask().`,
    );
  }
  return parameters;
}

function fromRequest(type: number, field: unknown): Parameter['source'] {
  const property = FROM_REQUEST[type];
  if (property === undefined) {
    throw new Error(
      REFUSED[type] ??
        `a ${RouteParamtypes[type]} parameter has no value on a skill. Remove it, or use @Req().`,
    );
  }
  return (context) => {
    const request = context.switchToHttp().getRequest<HttpRequest>();
    if (!property) return request;
    return typeof field === 'string' ? request[property]?.[field.toLowerCase()] : request[property];
  };
}

function readOutput(prototype: object, method: string, where: string): OutputDefinition {
  const kinds: OutputDefinition['kinds'] = {};
  for (const emitted of (Reflect.getMetadata(EMITS, prototype, method) ?? []) as Emitted[]) {
    if (!['data', 'text', 'file'].includes(emitted.kind))
      throw new Error("@Emits takes 'data', 'text' or 'file'.");
    if (kinds[emitted.kind]) throw new Error(`@Emits('${emitted.kind}') stands twice. Keep one.`);
    kinds[emitted.kind] = emitted;
  }
  if (!kinds.data) return { kinds };
  if (kinds.data.type) return { kinds, contract: contractFor(kinds.data.type) };

  const returned = Reflect.getMetadata('design:returntype', prototype, method) as
    { name: string } | undefined;
  if (returned && (isDtoClass(returned) || !ERASED.test(returned.name))) {
    return { kinds, contract: contractFor(returned as Schema) };
  }
  new Logger('A2A').warn(
    `${where}: TypeScript erases this return type, so no output schema is published. Name it: @Emits('data', YourDto).`,
  );
  return { kinds };
}

/** What is left of a return type that has type arguments, or is an interface or a primitive. */
const ERASED =
  /^(Promise|Observable|Object|Array|String|Number|Boolean|Async(Generator|Iterable(Iterator)?))$/;
