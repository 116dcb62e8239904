import type { RunServices } from '../../tasks/workflow/index.js';
import type { SkillRef } from '../../tasks/store.js';
import { Mistakes, type AgentDescription, type FoundSkill } from '../declaration/index.js';
import { takeGuards, type NestInternals } from '../nest/index.js';
import { Entrance, Pipeline, type PipelineSettings } from '../pipeline/index.js';
import { SkillSet, type SkillRouter } from '../routing/index.js';
import { Skill } from '../execution/index.js';
import { checkContext, checkEnhancers, checkSkills } from './agent-checks.js';
import type { AgentSettings, ResolvedAgent } from './agent-settings.js';

/** An agent, ready to be called. */
export interface Agent {
  description: AgentDescription;
  limits: RunServices['limits'];
  skills: SkillSet;
  /** The skills that exist for an unidentified caller; `skills` itself where that is all of them. */
  publicSkills: SkillSet;
  /** The guards for operations that belong to no skill. */
  pipeline: Pipeline;
  /** The middleware that covers all of its operations. */
  entrance: Entrance;
  answersWithoutTaskId: AgentSettings['answersWithoutTaskId'];
  router: ((request: object) => SkillRouter | Promise<SkillRouter>) | undefined;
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
  const mistakes = new Mistakes();
  for (const { definition, target } of own) {
    checkEnhancers(definition, target, mistakes);
    checkContext(definition, target, nest, mistakes);
  }
  const ids = own.map(({ definition }) => definition.id);
  const all = own
    .map(({ definition, target }) => new Skill(definition, target, options, settings, services))
    .sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id) || a.version - b.version);
  const visible = all.filter((skill) => skill.description.visibility === 'public');
  checkSkills(options, all, visible, mistakes);
  mistakes.throwIfAny();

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
    limits: services.limits,
    skills,
    publicSkills: visible.length === all.length ? skills : new SkillSet(visible, services.limits),
    pipeline: await pipelineWithoutSkill(options, settings),
    entrance: new Entrance(nest, path),
    answersWithoutTaskId: options.answersWithoutTaskId,
    router: options.router && (await nest.provide(options.router)),
  };
}

export function findSkill(agent: Agent | undefined, ref: SkillRef | null): Skill | undefined {
  return agent?.skills.all.find(({ id, version }) => id === ref?.id && version === ref.version);
}

function provideGuards(
  nest: NestInternals,
  guards: AgentSettings['guards'] = [],
): Promise<PipelineSettings['agentGuards']> {
  return Promise.all(guards.map((guard) => nest.provide(guard)));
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
