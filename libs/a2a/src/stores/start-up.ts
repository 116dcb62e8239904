import type { TaskHead, TaskStore } from '../tasks/store.js';
import { ACTIVE_STATES, WAITING_STATES } from '../wire/states.js';

const OPEN_STATES = [...ACTIVE_STATES, ...WAITING_STATES];
const PAGE = 500;

/** `where` names a skill whose tasks can wait, in an app that has named no store. */
export function assertMayForget(where: string | undefined): void {
  if (where === undefined || process.env.NODE_ENV !== 'production') return;
  throw new Error(
    `${where} takes @CurrentTask(), so its tasks may wait, and a restart would lose them all. In production, give ` +
      'A2aModule a store: sqliteStore() from nest-a2a/sqlite, postgresStore() from nest-a2a/postgres, ' +
      'or memoryStore() if they may be lost.',
  );
}

/**
 * For an agent whose id follows its name. If it has no task yet, while an agent that this app lacks has open tasks of
 * its skills, then it is probably that agent under a new name. Only the app can say, which it does by giving an `id`.
 */
export async function assertNotRenamed(
  store: TaskStore,
  agent: { id: string; name: string; skillIds: string[] },
  appAgentIds: string[],
): Promise<void> {
  if ((await store.list({ agentId: agent.id }, { limit: 1 })).length > 0) return;
  const filter = { states: OPEN_STATES, skills: agent.skillIds.map((id) => ({ id })) };
  for (let after: TaskHead | undefined; ;) {
    const heads = await store.list(filter, { limit: PAGE, after });
    const hidden = heads.find(({ agentId }) => !appAgentIds.includes(agentId));
    if (hidden) {
      throw new Error(
        `The store has open tasks of the skill "${hidden.skill?.id}" under the agent id "${hidden.agentId}", and none ` +
          `under "${agent.id}", which comes from the name "${agent.name}". If you have renamed the agent, give it ` +
          `id: '${hidden.agentId}', so that they go on. If it is another agent, give it id: '${agent.id}'.`,
      );
    }
    if (heads.length < PAGE) return;
    after = heads.at(-1);
  }
}
