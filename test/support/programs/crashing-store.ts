import type { TaskStore, TaskWrite, WriteResult } from 'nest-a2a';

/**
 * One process's view of a store, in which the process dies for each task by itself: once `diesAt` has picked a
 * write, nothing more that it does for that task reaches the store, and it cannot see the task.
 */
export function crashingStore(
  store: TaskStore,
  diesAt: (write: TaskWrite) => 'before' | 'after' | undefined,
  onWritten: (write: TaskWrite) => void,
) {
  const dead = new Set<string>();
  const alive = <T extends { id: string }>(tasks: T[]) => tasks.filter(({ id }) => !dead.has(id));
  const overrides: Partial<TaskStore> = {
    open: async () => undefined,
    close: async () => undefined,
    async append(writes) {
      const passing = writes.filter((write) => {
        if (dead.has(write.taskId)) return false;
        const death = diesAt(write);
        if (death) dead.add(write.taskId);
        return death !== 'before';
      });
      const results = passing.length > 0 ? await store.append(passing) : [];
      return writes.map((write): WriteResult => {
        const result = results[passing.indexOf(write)];
        if (result?.outcome === 'written') onWritten(write);
        return result && !dead.has(write.taskId) ? result : { outcome: 'conflict' };
      });
    },
    read: async (id, ...rest) => (dead.has(id) ? [] : store.read(id, ...rest)),
    heads: async (ids) => alive(await store.heads(ids)),
    renew: (leases, dueAt) => store.renew(alive(leases), dueAt),
    overdue: async (...args) => alive(await store.overdue(...args)),
    takeAlarms: async (...args) => alive(await store.takeAlarms!(...args)),
    setAlarm: async (task, at) => !dead.has(task.id) && store.setAlarm!(task, at),
  };
  const view = new Proxy(store, {
    get: (target: any, name: keyof TaskStore) => overrides[name] ?? target[name]?.bind?.(target),
  }) as TaskStore;
  return { view, dead };
}
