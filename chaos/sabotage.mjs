// Stores that each break one promise on purpose, to show that the checks would notice.
import { setTimeout as sleep } from 'node:timers/promises';

const has = (write, type) => write.entries.some((entry) => JSON.parse(entry).type === type);
const sometimes = () => Math.random() < 0.3;

/** Each changes a write on its way to the store. */
export const SABOTAGE = {
  // A task's later writes would set its alarm again, so all of them lose it.
  timers: (write) => (/[0-3]$/.test(write.taskId) ? { ...write, alarmAt: null } : write),
  events: (write) =>
    has(write, 'event') && sometimes() ? { ...write, entries: ['{"type":"lost"}'] } : write,
  async deadlines(write) {
    if (!has(write, 'unanswered')) return write;
    await sleep(500);
    return { ...write, after: 'unfinished' };
  },
  undo: (write) => ({
    ...write,
    entries: write.entries.map((entry) => entry.replace('"undo":true', '"undo":false')),
  }),
  // The agent leaves the option out. One that only the store had lost, a later run would put back.
  commit: (write) => write,
};

export function sabotaged(store, broken) {
  if (!broken) return store;
  const append = store.append.bind(store);
  store.append = async (writes) => append(await Promise.all(writes.map(SABOTAGE[broken])));
  return store;
}
