import { createParamDecorator, type PipeTransform, type Type } from '@nestjs/common';
import { isSchema, type InputOf, type Schema } from '../../contracts/index.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import type { SecurityRequirement } from '../../wire/card.js';
import { SKILL } from '../nest/index.js';

/** Options of `@AgentSkill`. */
export interface SkillOptions {
  /** What the skill does, for the people and the models that choose it. */
  description: string;
  /** Default: the method's name in kebab case. */
  id?: string;
  /** Default: the id in words. */
  name?: string;
  /** Default: `[id]`. */
  tags?: string[];
  /** Requests in words, for the card and for a router. */
  examples?: string[];
  /** The contract's version. Methods with one `id` and different versions run side by side. Default: 1. */
  version?: number;
  /** Takes the messages that nothing else claims. */
  default?: boolean;
  /** Aborts a run and fails the task. */
  timeoutMs?: number;
  /** How often a run that a crash cuts short starts again. Default: 3 once the task has a record, and else 0. */
  restarts?: number;
  /** Runs on any worker of the cluster. Without a cluster it runs in this process. */
  queue?: boolean;
  /** `'message'` answers with a bare Message: nothing is stored, and invalid input is rejected. Default: `'task'`. */
  respondWith?: 'task' | 'message';
  /** `'extended'` hides the skill from unidentified callers, and needs `securitySchemes`. Default: `'public'`. */
  visibility?: 'public' | 'extended';
  /** Default: from the parameters. */
  inputModes?: string[];
  /** Default: from `@Emits`. */
  outputModes?: string[];
  /** Default: the agent's. */
  onInvalidInput?: 'ask' | 'reject';
  /**
   * Runs only after a "yes" where the skill or its data was read from words: by a router, or by the keys of JSON in a
   * sentence. Default: true on a route that is not a GET.
   */
  confirm?: boolean;
  /** How long its tasks are kept after their end. Default: `retention.finishedMs`, and for a GET route at most an hour. */
  keepMs?: number;
  /** For a route: the input that its parameters and Swagger decorators do not show. */
  input?: Schema;
  /** Shown on the card; guards enforce it. Default: the agent's. */
  securityRequirements?: SecurityRequirement[];
}

/** Options of `@RouteSkill`: those of `@AgentSkill`, with the words of `@ApiOperation` as the default `description`. */
export type RouteSkillOptions = Partial<SkillOptions>;

/** Options of `@Emits('data')`. */
export interface EmitsDataOptions<S extends Schema = Schema> {
  /** Default: the method's return type. */
  type?: S;
  /** Adds a sentence for people. */
  text?: (value: InputOf<S>) => string;
  /** The data's own media type, such as `application/a2ui+json`. */
  mediaType?: string;
}

/** Options of `@DataPart`. */
export interface DataPartOptions {
  /** Default: the parameter's class. */
  type?: Schema;
  /** Without data in the message, the parameter is `undefined` and nothing is asked. */
  optional?: boolean;
}

/** Options of `@FileParts`. */
export interface FilePartsOptions {
  /** Media types, such as `text/csv` or `image/*`. A file's name never counts. Default: any. */
  accept?: string | string[];
  /** Default: 1. */
  min?: number;
  /** Default: any number. */
  max?: number;
}

export interface Emitted {
  kind: 'data' | 'text' | 'file';
  type?: Schema;
  text?: (value: never) => string;
  mediaType?: string;
}

/** What one of the library's parameter decorators asks for. */
export class SkillParameter {
  constructor(
    readonly source:
      | ({ kind: 'data' } & DataPartOptions)
      | ({ kind: 'files' } & FilePartsOptions)
      | { kind: 'text' | 'task' },
  ) {}
}

/** What `@AgentSkill` or `@RouteSkill` leaves on a method. */
export interface Declared {
  decorator: '@AgentSkill' | '@RouteSkill';
  options: RouteSkillOptions;
}

export const EMITS = Symbol('nest-a2a:emits');

type Pipe = PipeTransform | Type<PipeTransform>;

/** Going through Nest gets the pipes injected, and leaves the parameter `undefined` where the method is also a route. */
const parameter = createParamDecorator<SkillParameter>(() => undefined);

/**
 * Makes a method of a controller or a provider a skill of the agent. On a route it means the same as `@RouteSkill`.
 *
 * @example
 * ```ts
 * @AgentSkill({ description: 'Scores a lead.' })
 * @Emits('data', LeadScore)
 * score(@DataPart() lead: Lead): LeadScore {}
 * ```
 */
export function AgentSkill(options: SkillOptions): MethodDecorator {
  return declare({ decorator: '@AgentSkill', options: options ?? {} });
}

/**
 * Makes an HTTP route a skill as it is. Its path, query and body parameters are one flat input, which goes through
 * the app's own server as a request. The result is what the route answers.
 *
 * @example
 * ```ts
 * @Post(':id/refund')
 * @RouteSkill({ description: 'Refunds an order.' })
 * refund(@Param('id') id: string, @Body() body: RefundDto) {}
 * ```
 */
export function RouteSkill(options: RouteSkillOptions = {}): MethodDecorator {
  return declare({ decorator: '@RouteSkill', options });
}

function declare(declared: Declared): MethodDecorator {
  return (target, key) => {
    if (typeof target === 'function')
      throw new Error(`${target.name}.${String(key)}: a skill cannot be static. Make it an instance method.`);
    const other = Reflect.getOwnMetadata(SKILL, target, key) as Declared | undefined;
    if (other && other.decorator !== declared.decorator)
      throw new Error(
        `${target.constructor.name}.${String(key)} has both @AgentSkill and @RouteSkill. Keep one.`,
      );
    Reflect.defineMetadata(SKILL, declared, target, key);
  };
}

/**
 * Declares that the result is data. It is checked against the schema and stripped. `@Emits` stacks.
 * The default schema is the return type. Where TypeScript erases that, as in `Promise<Dto>`, only instances can be sent.
 *
 * @example
 * ```ts
 * @Emits('data', { type: Quote, text: ({ cents }) => `That is ${cents} cents.` })
 * ```
 */
export function Emits<S extends Schema>(kind: 'data', schema?: S | EmitsDataOptions<S>): MethodDecorator;
/** Declares that the result is text or a file. `@Emits` stacks. */
export function Emits(kind: 'text' | 'file', options?: { mediaType?: string }): MethodDecorator;
export function Emits(kind: Emitted['kind'], options?: Schema | Omit<Emitted, 'kind'>): MethodDecorator {
  if (kind !== 'data') checkKnown<object>(options, { mediaType: true }, `@Emits('${kind}')`);
  else if (!isSchema(options))
    checkKnown(options, { type: true, text: true, mediaType: true }, "@Emits('data')");
  const emitted: Emitted = isSchema(options) ? { kind, type: options } : { ...options, kind };
  return (target, key) => {
    const others = (Reflect.getOwnMetadata(EMITS, target, key) ?? []) as Emitted[];
    Reflect.defineMetadata(EMITS, [emitted, ...others], target, key);
  };
}

/** The validated input. By default its schema is the parameter's class. */
export function DataPart(schema?: Schema | DataPartOptions | Pipe, ...pipes: Pipe[]): ParameterDecorator {
  if (isSchema(schema)) return parameter(new SkillParameter({ kind: 'data', type: schema }), ...pipes);
  if (isPipe(schema)) return parameter(new SkillParameter({ kind: 'data' }), schema, ...pipes);
  checkKnown(schema, { type: true, optional: true }, '@DataPart');
  return parameter(new SkillParameter({ ...schema, kind: 'data' }), ...pipes);
}

/** The message's text parts, joined by newlines; `''` if there are none. */
export function TextPart(...pipes: Pipe[]): ParameterDecorator {
  return parameter(new SkillParameter({ kind: 'text' }), ...pipes);
}

/**
 * The message's files, as `IncomingFile[]`. Missing ones are asked for.
 *
 * @example
 * ```ts
 * read(@FileParts({ accept: 'text/csv', max: 1 }) [file]: [IncomingFile]) {}
 * ```
 */
export function FileParts(options?: FilePartsOptions): ParameterDecorator {
  checkKnown(options, { accept: true, min: true, max: true }, '@FileParts');
  return parameter(new SkillParameter({ ...options, kind: 'files' }));
}

/** Gives a handler its `TaskContext`, with which it asks, waits and does steps. Over REST it is `undefined`. */
export function CurrentTask(): ParameterDecorator {
  return parameter(new SkillParameter({ kind: 'task' }));
}

function isPipe(value: DataPartOptions | Pipe | undefined): value is Pipe {
  return typeof value === 'function' || (value !== undefined && 'transform' in value);
}
