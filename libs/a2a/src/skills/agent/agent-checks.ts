import { Logger } from '@nestjs/common';
import type { AgentSettings, ResolvedAgent } from './agent-settings.js';
import type { Mistakes, SkillDefinition } from '../declaration/index.js';
import { unbuiltEnhancer, type NestInternals, type Target } from '../nest/index.js';
import type { Skill } from '../execution/index.js';

export function checkSkills(agent: AgentSettings, all: Skill[], visible: Skill[], mistakes: Mistakes): void {
  if (visible.length === 0) {
    const remedy = agent.include ? 'in one of the modules in its `include`' : 'that a module registers';
    mistakes.add(
      `The agent "${agent.name}" has no public skill. Put @AgentSkill() on a method of a controller or provider ${remedy}.`,
    );
  }
  for (const skill of all) {
    const { where, options } = skill.definition;
    const twin = all.find(
      (other) => other.id.toLowerCase() === skill.id.toLowerCase() && other.version === skill.version,
    );
    if (twin && twin !== skill) {
      mistakes.add(
        `${twin.definition.where} and ${where} are both version ${skill.version} of the skill "${skill.id}". ` +
          'Give one another id or version, or give the agents their own modules with `include`.',
      );
    }
    const rival = all.find((other) => other.definition.options.default && other.id !== skill.id);
    if (options.default && rival && all.indexOf(rival) > all.indexOf(skill)) {
      mistakes.add(
        `${where} and ${rival.definition.where} are both the default skill of "${agent.name}". Remove \`default\` from one.`,
      );
    }
    if (options.visibility === 'extended' && Object.keys(agent.card?.securitySchemes ?? {}).length === 0) {
      mistakes.add(
        `${where} has visibility: 'extended', so callers must be able to sign in. Add card.securitySchemes to "${agent.name}".`,
      );
    }
  }
}

export function checkEnhancers(definition: SkillDefinition, target: Target, mistakes: Mistakes): void {
  const enhancer = unbuiltEnhancer(target);
  if (!enhancer) return;
  mistakes.add(
    `${definition.where}: Nest does not build ${enhancer.name} for a custom provider, so it would never run. ` +
      `List ${target.prototype.constructor.name} itself in the module's providers, or bind an instance of ${enhancer.name}.`,
  );
}

/** Only a warning, since middleware or a gateway may do the checking. */
export function warnIfUnguarded(agent: AgentSettings, { where, options }: SkillDefinition): void {
  const required = options.securityRequirements ?? agent.card?.securityRequirements;
  if (!required?.length || agent.guards?.length) return;
  new Logger('A2A').warn(
    `The card says that ${where} needs credentials, but no guard checks them. Add \`guards\` to the agent "${agent.name}".`,
  );
}

export function warnOfLostQuery({ where, route }: SkillDefinition): void {
  if (!route?.input?.layout.losesQuery) return;
  new Logger('A2A').warn(
    `The @Query() of ${where} is always empty in its skill, since nothing says which fields belong in it. ` +
      'Give it a class, or name each field with @ApiQuery({ name }).',
  );
}

export function warnOfSkippedMiddleware(
  agent: ResolvedAgent,
  { where, route }: SkillDefinition,
  nest: NestInternals,
): void {
  for (const path of nest.pathMiddleware.skippedFor(route?.paths ?? [], agent.path))
    new Logger('A2A').warn(
      `app.use('${path}', …) runs for the route of ${where}, but not for its skill. ` +
        'If it protects the route, bind it in a module instead, with consumer.apply(…).forRoutes(…).',
    );
}
