import { Logger } from '@nestjs/common';
import { contractFor, isDtoClass, type Contract, type Schema } from '../../contracts/index.js';
import { EMITS, SKILL, type Emitted, type SkillOptions } from './decorators.js';
import { checkKnown, type KnownOptions } from '../../settings/known-options.js';
import { readParameters, type InputDefinition, type Parameter } from './parameters.js';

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

/** The method's definition, if it is a skill. A mistake throws, with the class, the method and the remedy. */
export function readDefinition(prototype: object, method: string): SkillDefinition | undefined {
  const options = skillOptions(prototype, method);
  if (!options) {
    if (Reflect.hasOwnMetadata(EMITS, prototype, method)) {
      new Logger('A2A').warn(
        `${prototype.constructor.name}.${method} has @Emits but is no skill. Add @AgentSkill().`,
      );
    }
    return undefined;
  }
  const where = `${prototype.constructor.name}.${method}`;
  try {
    const { id = kebabCase(method), version = 1 } = options;
    checkKnown(options, SKILL_OPTIONS, '@AgentSkill');
    checkOptions({ ...options, id, version });
    const { parameters, input } = readParameters(prototype, method);
    return { where, id, version, options, parameters, input, output: readOutput(prototype, method, where) };
  } catch (cause) {
    throw new Error(`${where}: ${(cause as Error).message}`, { cause });
  }
}

/** An override has none of the inherited method's guards, so, as with a route, it is a skill only if it says so. */
function skillOptions(prototype: object | null, method: string): SkillOptions | undefined {
  if (!prototype) return undefined;
  const own = Reflect.getOwnMetadata(SKILL, prototype, method) as SkillOptions | undefined;
  if (own || Object.hasOwn(prototype, method)) return own;
  return skillOptions(Reflect.getPrototypeOf(prototype), method);
}

function checkOptions(options: SkillOptions & { id: string; version: number }): void {
  const { id, version, description, timeoutMs = 1, restarts = 0, respondWith, queue, confirm } = options;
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
  if (respondWith === 'message' && confirm)
    throw new Error("respondWith: 'message' cannot ask, so it cannot confirm. Remove one of them.");
  if (respondWith === 'message' && (queue || restarts > 0)) {
    throw new Error(
      "respondWith: 'message' stores nothing, so it cannot be queued or restarted. Remove one of them.",
    );
  }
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
