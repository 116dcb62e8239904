import type { AgentSettings } from './agent-settings.js';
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

export function checkContext(
  { where, options, takesTask }: SkillDefinition,
  target: Target,
  nest: NestInternals,
  mistakes: Mistakes,
): void {
  const mayRunLater = options.queue || options.restarts || takesTask;
  if (!mayRunLater || !nest.cls) return;
  const isMounted = Object.values(nest.namesOf('interceptors', target)).flat().includes('ClsInterceptor');
  if (isMounted && !nest.hasEmptyCls) return;
  mistakes.add(
    `${where} may run when its request is gone, and would then find nestjs-cls empty, since no middleware or guard runs. ` +
      'Give ClsModule `interceptor: { mount: true, setup }`, where `setup` reads request.user, ' +
      "and have A2aModule's `identify` keep the fields that it reads, such as the tenant. If it needs none, `setup` may be empty.",
  );
}
