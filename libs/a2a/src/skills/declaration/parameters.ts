import type { ExecutionContext, Paramtype } from '@nestjs/common';
import { IncomingFile } from '../../content/incoming-file.js';
import { essenceOf } from '../../content/media-type.js';
import { contractFor, isDtoClass, isZodDto, type Contract, type Schema } from '../../contracts/index.js';
import { TaskContext } from '../../tasks/task-context.js';
import {
  parameterTypes,
  routeArguments,
  type NestInternals,
  type RouteArgument,
  type Target,
} from '../nest/index.js';
import { PLACES, type SkillRoute } from '../route/index.js';
import { SkillParameter, type FilePartsOptions } from './decorators.js';

/** Where one argument of a handler comes from. */
export interface Parameter {
  index: number;
  source: 'data' | 'text' | 'files' | 'task' | ((context: ExecutionContext) => unknown);
  /** What pipes are told about it; `undefined` where no pipe runs. */
  metadata: { type: Paramtype; metatype?: unknown; data?: unknown; schema?: unknown } | undefined;
  pipes: unknown[];
  /** On a route, the part of the input that it takes. */
  inputPath?: string[];
  /** It takes something from the request other than the input, which a later run may lack. */
  readsRequest?: boolean;
}

export interface InputDefinition {
  data?: { contract: Contract; optional: boolean };
  files?: { accept: string[]; min: number; max: number };
}

/** Nest's own parameter decorators that mean something on a skill. */
const FROM_REQUEST = ['REQUEST', 'HEADERS', 'IP', 'SESSION'];

const REFUSED: Partial<Record<string, string>> = {
  PARAM: '@Param() has no value on a skill. Move the value into the @DataPart() DTO.',
  QUERY: '@Query() has no value on a skill. Move the value into the @DataPart() DTO.',
  RESPONSE: '@Res() cannot be used on a skill. Return the result instead.',
  FILE: '@UploadedFile() has no value on a skill. Use @FileParts().',
  FILES: '@UploadedFiles() has no value on a skill. Use @FileParts().',
};

/** A method's parameters, and the input that they ask for. `attempt` takes each mistake, with its remedy. */
export function readParameters(
  target: Target,
  route: SkillRoute | undefined,
  nest: NestInternals,
  attempt: <T>(read: () => T) => T | undefined,
): { parameters: Parameter[]; input: InputDefinition } {
  const input: InputDefinition = {};
  if (route) input.data = { contract: route.input.contract, optional: route.input.layout.takesNothing };
  if (route?.uploads) input.files = { accept: ['*/*'], min: 0, max: route.uploads.max };
  const types = parameterTypes(target);
  const decorated = routeArguments(target);
  // The question lists what the pipes refuse in this order.
  if (route) decorated.sort((a, b) => a.index - b.index);
  const parameters = decorated.flatMap((argument) => {
    const metatype = types[argument.index];
    const read = (): Parameter =>
      route && argument.builtIn
        ? routeParameter(argument, metatype, route, nest)
        : skillParameter(argument, metatype, input, route, nest);
    return attempt(read) ?? [];
  });
  // A route's handler gets nothing for a bare parameter over HTTP either.
  if (!route && parameters.length === decorated.length) attempt(() => checkBare(types, parameters, input));
  return { parameters, input };
}

/** One of Nest's own decorators on a route, which gives what it gives over REST. */
function routeParameter(
  argument: RouteArgument,
  metatype: unknown,
  { input: { layout } }: SkillRoute,
  { routes }: NestInternals,
): Parameter {
  const { index, builtIn = '', data, schema, pipes = [] } = argument;
  if (builtIn === 'NEXT') throw new Error('@Next() cannot be used on a skill. Return the result instead.');
  const source = routes.sourceOf(argument);
  const place = PLACES[builtIn];
  if (!place) {
    const isInput = ['FILE', 'FILES', 'RAW_BODY'].includes(builtIn);
    const isPiped = isInput || builtIn.endsWith('COOKIES');
    const metadata = isPiped ? ({ type: 'custom', metatype, data, schema } as const) : undefined;
    return { index, source, pipes, metadata, inputPath: isInput ? [] : undefined, readsRequest: !isInput };
  }
  const key = place === 'body' && layout.body === 'field' ? 'body' : data;
  const [name] = [...layout.fields].find(([, field]) => field.place === place && field.key === key) ?? [];
  const metadata = {
    type: place === 'path' ? 'param' : (place as Paramtype),
    metatype,
    data,
    schema,
  } as const;
  return { index, source, pipes, metadata, inputPath: name === undefined ? [] : [name] };
}

/** Adds to `input` what the parameter asks for. */
function skillParameter(
  argument: RouteArgument,
  metatype: unknown,
  input: InputDefinition,
  route: SkillRoute | undefined,
  { routes }: NestInternals,
): Parameter {
  const { index, builtIn = '', data, factory, schema, pipes = [] } = argument;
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
    if (route)
      throw new Error("the input of a route's skill is the route's. Replace @DataPart() with @Body().");
    if (input.data)
      throw new Error('a skill has one input. Put the fields of both data parameters into one DTO.');
    const contract = contractFor(source.type ?? (metatype as Schema), { direction: 'input' });
    input.data = { contract, optional: source.optional ?? false };
    // The pipe of nestjs-zod would run the class's transforms a second time.
    return {
      index,
      source: 'data',
      pipes,
      metadata: { type: 'body', metatype: isZodDto(metatype) ? Object : metatype },
    };
  }
  if (source?.kind === 'files') {
    if (input.files)
      throw new Error('a skill has one @FileParts() parameter. List all its media types in accept.');
    input.files = readFiles(source, metatype);
  }
  if (source) {
    const metadata = source.kind === 'text' ? ({ type: 'custom', metatype } as const) : undefined;
    return { index, source: source.kind, pipes, metadata };
  }
  if (factory)
    return {
      index,
      source: (context) => factory(data, context),
      pipes,
      metadata: { type: 'custom', metatype, data, schema },
      readsRequest: true,
    };
  if (!FROM_REQUEST.includes(builtIn))
    throw new Error(
      REFUSED[builtIn] ?? `a ${builtIn} parameter has no value on a skill. Remove it, or use @Req().`,
    );
  return { index, source: routes.sourceOf(argument), pipes, metadata: undefined, readsRequest: true };
}

function checkBare(types: unknown[], parameters: Parameter[], input: InputDefinition): void {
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
