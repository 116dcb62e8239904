import type { CanActivate, Type } from '@nestjs/common';
import type { RunServices } from '../tasks/run-services.js';
import type { SkillRef } from '../tasks/store.js';
import type { CardFields } from '../wire/card.js';
import { readDefinition, type SkillDefinition } from './definition.js';
import type { AgentDescription } from './description.js';
import { takeGuards, unbuiltEnhancer, type NestInternals, type Target } from './nest-internals.js';
import { Pipeline, type PipelineSettings } from './pipeline.js';
import type { SkillRouter } from './router.js';
import { SkillSet } from './routing.js';
import { Skill } from './skill.js';

/** An agent's options, apart from its bindings. */
export interface AgentSettings {
  name: string;
  /** What the agent does, for the people and the models that choose it. */
  description: string;
  /** Scopes stored tasks and names media types, so keep it. Default: `name` in kebab case. */
  id?: string;
  /** Default: `'1.0.0'`. */
  version?: string;
  /** Absolute: the app's global prefix does not apply. Default: `'/a2a'`. */
  path?: string;
  /** Also serves this agent's card at the origin's `/.well-known/`. Default: true for a sole agent. */
  primary?: boolean;
  /** The modules whose controllers and providers hold this agent's skills. Default: every module. */
  include?: Type[];
  /** Nest guards for every operation of this agent. They run after the global ones and before a skill's. */
  guards?: (CanActivate | Type<CanActivate>)[];
  /** Metadata such as `Public()` for the operations that belong to no skill: listing, routing, the extended card. */
  decorators?: MethodDecorator[];
  /** Picks the skill for a message that no rule could place. */
  router?: Type<SkillRouter>;
  /** `'reject'` fails the request where `'ask'` puts a question. Default: `'ask'`. */
  onInvalidInput?: 'ask' | 'reject';
  /** Repeats the `response` artifact's parts in the completed status, for callers that read only that. */
  resultInStatus?: boolean;
  /** More fields for the card. */
  card?: CardFields;
}

export type ResolvedAgent = AgentSettings &
  Required<Pick<AgentSettings, 'id' | 'version' | 'path' | 'primary'>>;

export interface FoundSkill {
  definition: SkillDefinition;
  target: Target & { module: Type };
}

/** An agent, ready to be called. */
export interface Agent {
  description: AgentDescription;
  skills: SkillSet;
  /** The skills that exist for an unidentified caller; `skills` itself where that is all of them. */
  publicSkills: SkillSet;
  /** The guards for operations that belong to no skill. */
  pipeline: Pipeline;
  router: ((request: object) => SkillRouter | Promise<SkillRouter>) | undefined;
}

export function discoverSkills(nest: NestInternals): FoundSkill[] {
  return [...nest.methods()].flatMap((target) => {
    const definition = readDefinition(target.prototype, target.method);
    return definition ? [{ definition, target }] : [];
  });
}

export async function buildAgent(
  options: ResolvedAgent,
  found: FoundSkill[],
  shared: Omit<PipelineSettings, 'agentGuards'>,
  services: RunServices,
): Promise<Agent> {
  const { id, name, description, version, path, primary, include, card = {} } = options;
  const { nest } = shared;
  const settings = { ...shared, agentGuards: await provideGuards(nest, options.guards) };

  const included = found.filter(({ target }) => !include || include.includes(target.module));
  // A class that several modules provide is still one skill.
  const own = included.filter(
    (one) =>
      one ===
      included.find(
        ({ target }) => target.prototype === one.target.prototype && target.method === one.target.method,
      ),
  );
  own.forEach(checkEnhancers);
  const ids = own.map(({ definition }) => definition.id);
  const all = own
    .map(({ definition, target }) => new Skill(definition, target, options, settings, services))
    .sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id) || a.version - b.version);
  const visible = all.filter((skill) => skill.description.visibility === 'public');
  checkSkills(options, all, visible);

  const skills = new SkillSet(all, services.limits);
  return {
    description: {
      id,
      name,
      description,
      version,
      path,
      primary,
      card,
      skills: all.map((skill) => skill.description),
    },
    skills,
    publicSkills: visible.length === all.length ? skills : new SkillSet(visible, services.limits),
    pipeline: await pipelineWithoutSkill(options, settings),
    router: options.router && (await nest.provide(options.router)),
  };
}

export function findSkill(agent: Agent | undefined, ref: SkillRef | null): Skill | undefined {
  return agent?.skills.all.find(({ id, version }) => id === ref?.id && version === ref.version);
}

function checkSkills(agent: ResolvedAgent, all: Skill[], visible: Skill[]): void {
  if (visible.length === 0) {
    const remedy = agent.include ? 'in one of the modules in its `include`' : 'that a module registers';
    throw new Error(
      `The agent "${agent.name}" has no public skill. Put @AgentSkill() on a method of a controller or provider ${remedy}.`,
    );
  }
  for (const skill of all) {
    const { where, options } = skill.definition;
    const twin = all.find(
      (other) => other.id.toLowerCase() === skill.id.toLowerCase() && other.version === skill.version,
    );
    if (twin && twin !== skill) {
      throw new Error(
        `${twin.definition.where} and ${where} are both version ${skill.version} of the skill "${skill.id}". ` +
          'Give one another id or version, or give the agents their own modules with `include`.',
      );
    }
    const rival = all.find((other) => other.definition.options.default && other.id !== skill.id);
    if (options.default && rival) {
      throw new Error(
        `${where} and ${rival.definition.where} are both the default skill of "${agent.name}". Remove \`default\` from one.`,
      );
    }
    if (options.visibility === 'extended' && Object.keys(agent.card?.securitySchemes ?? {}).length === 0) {
      throw new Error(
        `${where} has visibility: 'extended', so callers must be able to sign in. Add card.securitySchemes to "${agent.name}".`,
      );
    }
  }
}

function checkEnhancers({ definition, target }: FoundSkill): void {
  const enhancer = unbuiltEnhancer(target);
  if (!enhancer) return;
  throw new Error(
    `${definition.where}: Nest does not build ${enhancer.name} for a custom provider, so it would never run. ` +
      `List ${target.prototype.constructor.name} itself in the module's providers, or bind an instance of ${enhancer.name}.`,
  );
}

function provideGuards(
  nest: NestInternals,
  guards: AgentSettings['guards'] = [],
): Promise<PipelineSettings['agentGuards']> {
  return Promise.all(
    guards.map((guard) => (typeof guard === 'function' ? nest.provide(guard) : Promise.resolve(() => guard))),
  );
}

/** Guards see a stand-in class and method where there is no skill. */
async function pipelineWithoutSkill(
  { decorators = [] }: ResolvedAgent,
  settings: PipelineSettings,
): Promise<Pipeline> {
  class A2aAgent {
    handle(this: void): void {}
  }
  const { prototype } = A2aAgent;
  const descriptor = Object.getOwnPropertyDescriptor(prototype, 'handle');
  Reflect.decorate(decorators, prototype, 'handle', descriptor);
  // No module holds this class, so Nest would not build the guards of a decorator such as `Auth()`.
  const bound = await provideGuards(settings.nest, takeGuards(prototype.handle));
  const agentGuards = [...settings.agentGuards, ...bound];
  return new Pipeline({ prototype, method: 'handle' }, [], { ...settings, agentGuards });
}
