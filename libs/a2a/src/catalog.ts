import type { Endpoint } from './server/protocol/endpoint.js';
import { findSkill, type Agent } from './skills/agent/index.js';
import type { Catalog, Runnable } from './tasks/workflow/index.js';
import type { SkillRef } from './tasks/store.js';

/** The app's agents, as the engine sees them. They are added once their skills have been found. */
export class AgentCatalog implements Catalog {
  private readonly served = new Map<string, { agent: Agent; endpoint: Endpoint }>();

  constructor(readonly agentIds: string[]) {}

  add(agent: Agent, endpoint: Endpoint): void {
    this.served.set(agent.description.id, { agent, endpoint });
  }

  skillsOf(agentId: string): Runnable[] {
    return this.served.get(agentId)?.agent.skills.all ?? [];
  }

  find(agentId: string, skill: SkillRef | null): Runnable | undefined {
    return findSkill(this.served.get(agentId)?.agent, skill);
  }

  isRemoved(agentId: string, skill: SkillRef | null): boolean {
    const isLater = ({ id, version }: SkillRef): boolean => id === skill?.id && version > skill.version;
    return !this.find(agentId, skill) && this.skillsOf(agentId).some(isLater);
  }

  urlOf(agentId: string): string {
    const endpoint = this.served.get(agentId)?.endpoint;
    if (endpoint?.storage && !endpoint.publicUrl) {
      throw new Error(
        'A2aTasks.start needs publicUrl where there is a files.storage: no request says where the files of such a task can be fetched.',
      );
    }
    return endpoint ? (endpoint.publicUrl ?? endpoint.httpOrigin('localhost')) + endpoint.agent.path : '';
  }
}
