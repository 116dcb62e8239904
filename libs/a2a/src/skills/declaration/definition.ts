import type { Type } from '@nestjs/common';
import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import { SKILL, type HttpRoute, type NestInternals, type Target } from '../nest/index.js';
import { apiDescription, skillRoute, type SkillRoute } from '../route/index.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { EMITS, type Declared, type SkillOptions } from './decorators.js';
import { Mistakes } from './mistakes.js';
import { readOutput, type OutputDefinition } from './output.js';
import { readParameters, type InputDefinition, type Parameter } from './parameters.js';

export interface FoundSkill {
  definition: SkillDefinition;
  target: Target & { module: Type };
}

/** What a method's decorators say, read and checked. */
export interface SkillDefinition {
  /** `Class.method`, for errors. */
  where: string;
  id: string;
  version: number;
  options: SkillOptions;
  parameters: Parameter[];
  /** It has a `@CurrentTask()` parameter. */
  takesTask: boolean;
  input: InputDefinition;
  output: OutputDefinition;
  /** The HTTP route that the method also serves. Its `method` tells, for one, that it only reads. */
  route: SkillRoute | undefined;
}

const SKILL_OPTIONS: KnownOptions<SkillOptions> = {
  description: true,
  id: true,
  name: true,
  tags: true,
  examples: true,
  version: true,
  default: true,
  timeoutMs: true,
  restarts: true,
  queue: true,
  respondWith: ['task', 'message'],
  visibility: ['public', 'extended'],
  inputModes: true,
  outputModes: true,
  onInvalidInput: ['ask', 'reject'],
  confirm: true,
  keepMs: true,
  input: true,
  securityRequirements: true,
};

export function kebabCase(name: string): string {
  const words =
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .match(/[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+/g) ?? [];
  return words.join('-').toLowerCase();
}

/** The definition of every skill in the app. Mistakes are thrown together, each with the class, the method and the remedy. */
export function readDefinitions(nest: NestInternals): FoundSkill[] {
  const mistakes = new Mistakes();
  const found = [...nest.methods()].flatMap((target) => {
    const definition = readDefinition(target, nest, mistakes);
    return definition ? [{ definition, target }] : [];
  });
  mistakes.throwIfAny();
  return found;
}

function readDefinition(
  target: Target,
  nest: NestInternals,
  mistakes: Mistakes,
): SkillDefinition | undefined {
  const { prototype, method } = target;
  const declared = declarationOf(prototype, method);
  if (!declared && !Reflect.hasOwnMetadata(EMITS, prototype, method)) return undefined;
  const where = `${prototype.constructor.name}.${method}`;
  if (!declared) {
    mistakes.add(`${where} has @Emits but is no skill. Add @AgentSkill(), or remove @Emits.`);
    return undefined;
  }
  const attempt = <T>(read: () => T): T | undefined => mistakes.attempt(where, read);
  const { decorator } = declared;
  const http = nest.routes.of(target);
  const {
    id = kebabCase(method),
    version = 1,
    description = http ? apiDescription(target) : '',
  } = declared.options;
  const options = { ...declared.options, description };
  attempt(() => checkKnown(options, SKILL_OPTIONS, decorator));
  attempt(() => checkOptions({ ...options, id, version }, decorator));

  const route = attempt(() => readRoute(target, http, nest, declared));
  if (!route && (http || decorator === '@RouteSkill')) return undefined;
  const { parameters, input } = readParameters(target, route, nest, attempt);
  const takesTask = parameters.some(({ source }) => source === 'task');
  if (route) attempt(() => checkRequestIsThere(route, takesTask, options));
  const output = attempt(() => readOutput(target, route));
  return output && { where, id, version, options, parameters, takesTask, input, output, route };
}

/** An override has none of the inherited method's guards, so, as with a route, it is a skill only if it says so. */
function declarationOf(prototype: object | null, method: string): Declared | undefined {
  if (!prototype) return undefined;
  const own = Reflect.getOwnMetadata(SKILL, prototype, method) as Declared | undefined;
  if (own || Object.hasOwn(prototype, method)) return own;
  return declarationOf(Reflect.getPrototypeOf(prototype), method);
}

function readRoute(
  target: Target,
  route: HttpRoute | undefined,
  nest: NestInternals,
  { decorator, options }: Declared,
): SkillRoute | undefined {
  if (route?.forBrowsers)
    throw new Error(
      `${route.forBrowsers} is for browsers, and gives a skill no result. Give an @AgentSkill a method of its own.`,
    );
  if (route) return skillRoute(target, route, nest, options.input);
  if (decorator === '@RouteSkill')
    throw new Error(
      '@RouteSkill is for a route of a controller. Add @Get(), @Post() or the like, or use @AgentSkill.',
    );
  if (options.input) throw new Error('`input` is for a route. Give the schema to @DataPart() instead.');
  return undefined;
}

function checkRequestIsThere({ needsRequest }: SkillRoute, takesTask: boolean, options: SkillOptions): void {
  const later =
    (takesTask && '@CurrentTask()') || (options.queue && '`queue`') || (options.restarts && '`restarts`');
  if (needsRequest && later)
    throw new Error(
      `${needsRequest} needs the caller's request, and with ${later} a run may come after that is gone. ` +
        'Remove one of them. A skill that waits returns its result, and takes files with @FileParts().',
    );
}

function checkOptions(
  options: SkillOptions & { id: string; version: number },
  decorator: Declared['decorator'],
): void {
  const { id, version, description, timeoutMs = 1, restarts = 0, respondWith, queue, confirm } = options;
  if (!description) {
    const other =
      decorator === '@RouteSkill' ? ' Give it one, or give the route an @ApiOperation({ summary }).' : '';
    throw new Error(`${decorator} needs a description, by which callers choose the skill.${other}`);
  }
  if (!/^\w[\w.-]*$/.test(id)) {
    throw new Error(
      `the id "${id}" goes into URLs and media types. Use only letters, digits, "-", "_" and ".".`,
    );
  }
  if (!Number.isSafeInteger(version) || version < 1)
    throw new Error('version must be a whole number from 1.');
  if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS))
    throw new Error('timeoutMs must be above 0 and below 24 days.');
  if (!((options.keepMs ?? 0) >= 0)) throw new Error('keepMs must be 0 or more.');
  if (!(restarts >= 0)) throw new Error('restarts must be 0 or more.');
  if (respondWith === 'message' && confirm)
    throw new Error("respondWith: 'message' cannot ask, so it cannot confirm. Remove one of them.");
  if (respondWith === 'message' && (queue || restarts > 0)) {
    throw new Error(
      "respondWith: 'message' stores nothing, so it cannot be queued or restarted. Remove one of them.",
    );
  }
}
