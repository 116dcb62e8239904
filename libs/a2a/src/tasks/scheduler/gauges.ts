import type { BatchObservableResult } from '@opentelemetry/api';
import { meter } from '../../platform/telemetry/metrics.js';
import { ACTIVE_STATES, WAITING_STATES } from '../../wire/states.js';
import type { TaskLog } from '../log/index.js';
import type { TaskFilter } from '../store.js';

/** Reads the gauges from the store's indexes whenever an SDK collects, until the returned function is called. */
export function observeTasks({ index }: TaskLog, agentIds: string[]): () => void {
  const own = meter();
  const tasks = (name: string, description: string) =>
    own.createObservableGauge(name, { unit: '{task}', description });
  const open = tasks('a2a.tasks.open', 'Tasks that have not ended.');
  const stuck = tasks('a2a.tasks.stuck', 'Tasks whose handler cannot come back to where it stopped.');
  const notUndone = tasks('a2a.tasks.undo_failed', 'Tasks with a step whose undo was given up on.');
  const age = own.createObservableGauge('a2a.approval.oldest_age', {
    unit: 's',
    description: 'How long the oldest question for a person or for the app has been waiting.',
  });

  async function observeAgent(result: BatchObservableResult, agentId: string): Promise<void> {
    const labels = { 'a2a.agent.id': agentId };
    const count = async (filter: TaskFilter): Promise<number> =>
      (await index.count({ agentId, ...filter })).reduce((sum, skill) => sum + skill.count, 0);
    for (const state of [...ACTIVE_STATES, ...WAITING_STATES])
      result.observe(open, await count({ states: [state] }), { ...labels, 'a2a.task.state': state });
    result.observe(stuck, await count({ attention: ['stuck'] }), labels);
    result.observe(notUndone, await count({ attention: ['undo'] }), labels);
    for (const answeredBy of ['app', 'person'] as const) {
      const filter = { agentId, answeredBy, states: WAITING_STATES };
      const [oldest] = await index.list(filter, { limit: 1, oldestFirst: true });
      const seconds = oldest ? Math.max(0, Date.now() - oldest.updatedAt) / 1000 : 0;
      result.observe(age, seconds, { ...labels, 'a2a.answered_by': answeredBy });
    }
  }

  // A store that is away has been logged, and must not be read as zero.
  const observe = async (result: BatchObservableResult): Promise<void> => {
    await Promise.allSettled(agentIds.map((agentId) => observeAgent(result, agentId)));
  };
  const gauges = [open, stuck, notUndone, age];
  own.addBatchObservableCallback(observe, gauges);
  return () => own.removeBatchObservableCallback(observe, gauges);
}
