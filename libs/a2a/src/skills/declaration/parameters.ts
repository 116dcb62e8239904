import type { ExecutionContext, Paramtype } from '@nestjs/common';
import { IncomingFile } from '../../content/incoming-file.js';
import { essenceOf } from '../../content/media-type.js';
import { contractFor, isDtoClass, type Contract, type Schema } from '../../contracts/index.js';
import { TaskContext } from '../../tasks/task-context.js';
import { SkillParameter, type FilePartsOptions } from './decorators.js';
import { routeArguments } from '../nest/index.js';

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

type HttpRequest = Record<string, Record<string, unknown> | undefined>;

/** Nest's own parameter decorators that mean something on a skill, and the request's property that each gives. */
const FROM_REQUEST: Partial<Record<string, string>> = {
  REQUEST: '',
  HEADERS: 'headers',
  IP: 'ip',
  SESSION: 'session',
};

const REFUSED: Partial<Record<string, string>> = {
  PARAM: '@Param() has no value on a skill. Move the value into the @DataPart() DTO.',
  QUERY: '@Query() has no value on a skill. Move the value into the @DataPart() DTO.',
  RESPONSE: '@Res() cannot be used on a skill. Return the result instead.',
  FILE: '@UploadedFile() has no value on a skill. Use @FileParts().',
  FILES: '@UploadedFiles() has no value on a skill. Use @FileParts().',
};

/** A method's parameters, and the input that they ask for. A mistake throws, with the remedy. */
export function readParameters(
  prototype: object,
  method: string,
): { parameters: Parameter[]; input: InputDefinition } {
  const input: InputDefinition = {};
  const types = (Reflect.getMetadata('design:paramtypes', prototype, method) ?? []) as unknown[];
  const parameters = routeArguments(prototype, method).map((argument): Parameter => {
    const { index, builtIn, data, factory, schema, pipes = [] } = argument;
    const metatype = types[index];
    if (builtIn === 'BODY' && data !== undefined) {
      throw new Error(
        "@Body('field') hides the shape of the input. Take the whole DTO with @Body() or @DataPart().",
      );
    }
    const own = data instanceof SkillParameter ? data.source : undefined;
    const source =
      builtIn === 'BODY'
        ? ({ kind: 'data', type: schema as Schema | undefined, optional: false } as const)
        : own;

    if (source?.kind === 'data') {
      if (input.data)
        throw new Error('a skill has one input. Put the fields of both data parameters into one DTO.');
      const contract = contractFor(source.type ?? (metatype as Schema));
      input.data = { contract, optional: source.optional ?? false };
      return { index, source: 'data', pipes, metadata: { type: 'body', metatype } };
    }
    if (source?.kind === 'files') {
      if (input.files)
        throw new Error('a skill has one @FileParts() parameter. List all its media types in accept.');
      input.files = readFiles(source, metatype);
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
    return { index, source: fromRequest(builtIn ?? '', data), pipes, metadata: undefined };
  });

  // Any other may be meant for the method's other callers, or be filled by another library's decorator.
  const isForgotten = (type: unknown): boolean =>
    parameters.length === 0 || type === TaskContext || (!input.data && isDtoClass(type));
  const bare = types.findIndex(
    (type, index) => isForgotten(type) && !parameters.some((one) => one.index === index),
  );
  if (bare >= 0) {
    throw new Error(
      `parameter ${bare} would get no value. Add @DataPart(), @TextPart(), @FileParts() or @CurrentTask().`,
    );
  }
  return { parameters, input };
}

function readFiles(
  { accept = '*/*', min = 1, max = Infinity }: FilePartsOptions,
  type: unknown,
): InputDefinition['files'] {
  if (type === IncomingFile)
    throw new Error('@FileParts() gives a list. Declare the parameter as IncomingFile[].');
  if (!(min >= 0 && max >= min)) throw new Error('@FileParts() needs 0 <= min <= max.');
  const patterns = [accept].flat();
  const odd = patterns.find((pattern) => pattern !== '*' && !essenceOf(pattern));
  if (odd !== undefined)
    throw new Error(`@FileParts() accepts media types, such as application/pdf or image/*, not "${odd}".`);
  return { accept: patterns, min, max };
}

function fromRequest(type: string, field: unknown): Parameter['source'] {
  const property = FROM_REQUEST[type];
  if (property === undefined) {
    throw new Error(
      REFUSED[type] ?? `a ${type} parameter has no value on a skill. Remove it, or use @Req().`,
    );
  }
  return (context) => {
    const request = context.switchToHttp().getRequest<HttpRequest>();
    if (!property) return request;
    return typeof field === 'string' ? request[property]?.[field.toLowerCase()] : request[property];
  };
}
