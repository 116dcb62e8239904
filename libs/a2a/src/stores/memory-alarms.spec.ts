import type { TaskHead, TaskStore } from '../tasks/store.js';
import { describeTaskStore } from '../testing/describe-task-store.js';
import { append, creating, headOf, range, T0, taskId } from '../testing/store-suite/fixtures.js';
import { memoryStore } from './memory-store.js';

const DONE = { state: 'TASK_STATE_COMPLETED' } as const;

it('evicts no task that sleeps or has an alarm, and reports the heads of those it does', async () => {
  const store = memoryStore({ maxTasks: 1 });
  const evicted: TaskHead[] = [];
  await store.open({ onEvicted: (_, heads) => evicted.push(...heads!) });
  await append(
    store,
    creating(1, DONE, { alarmAt: T0 }),
    creating(2, { lease: 'wait:1' }),
    creating(3, DONE),
  );
  await append(store, creating(4, { state: 'TASK_STATE_INPUT_REQUIRED' }, { alarmAt: T0 }));
  await append(store, creating(5));
  expect(evicted).toEqual([headOf(3, DONE)]);

  await store.setAlarm!({ id: taskId(1), version: 1 }, null);
  await append(store, creating(6));
  expect((await store.heads(range(7).map(taskId))).map(({ id }) => id)).toEqual([2, 4, 5, 6].map(taskId));
});

describe('a store with none of the optional parts', () => {
  describeTaskStore(() => {
    const store = memoryStore();
    const write = store.append.bind(store);
    return Object.assign<TaskStore, Partial<TaskStore>>(store, {
      takeAlarms: undefined,
      setAlarm: undefined,
      append: (writes) => write(writes.map((one) => ({ ...one, alarmAt: undefined, answeredBy: undefined }))),
    });
  });
});
