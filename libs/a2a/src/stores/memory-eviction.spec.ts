import type { TaskHead } from '../tasks/store.js';
import { adding, append, creating, headOf, range, T0, taskId } from '../testing/store-suite/fixtures.js';
import { memoryStore } from './memory-store.js';

const DONE = { state: 'TASK_STATE_COMPLETED' } as const;
const ASKS = { state: 'TASK_STATE_INPUT_REQUIRED' } as const;

it('evicts finished tasks, then those in which no handler has run, and then refuses new ones', async () => {
  const store = memoryStore({ maxTasks: 5 });
  const evicted: TaskHead[] = [];
  await store.open({ onEvicted: (_, heads) => evicted.push(...heads) });
  await append(store, creating(1, DONE, { alarmAt: T0 }), creating(2, { lease: 'wait:1' }));
  await append(store, creating(3), adding(3, 1, 'approve?', ASKS), creating(4, ASKS), creating(5, DONE));
  await append(store, creating(6));
  await append(store, creating(7));
  expect(evicted).toEqual([headOf(5, DONE), headOf(4, ASKS)]);
  expect(await append(store, creating(8), adding(3, 2, 'yes'))).toEqual(['full', 3]);

  await store.setAlarm({ id: taskId(1), version: 1 }, null);
  await append(store, creating(8));
  expect((await store.heads(range(9).map(taskId))).map(({ id }) => id)).toEqual([2, 3, 6, 7, 8].map(taskId));
});

it('refuses new tasks while those that it must keep fill its bytes', async () => {
  const store = memoryStore({ maxBytes: 1000 });
  expect(await append(store, creating(1), adding(1, 1, 'x'.repeat(1000)), creating(2))).toEqual([
    1,
    2,
    'full',
  ]);
  await store.remove([taskId(1)]);
  expect(await append(store, creating(2))).toEqual([1]);
});
