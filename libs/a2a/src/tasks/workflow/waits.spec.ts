import { setImmediate as nextTurn } from 'node:timers/promises';
import { Clock } from '../clock.js';
import { Waits, type Wait } from './waits.js';

beforeEach(() => jest.useFakeTimers({ now: 0, doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] }));
afterEach(() => jest.useRealTimers());

function newWaits() {
  const seen: string[] = [];
  const run = { isWorking: false };
  const waits = new Waits(new Clock(), {
    isIdle: () => true,
    isWorking: () => run.isWorking,
    lingerMs: () => 0,
    onAllWaiting: (all) => seen.push(`suspended for ${all.map(({ key }) => key).join(', ')}`),
  });
  return {
    run,
    waits,
    wait: (key: string, dueAt: number, more?: Partial<Wait>) =>
      void waits.until({ key, dueAt: () => dueAt, ...more }).then(
        () => seen.push(key),
        () => seen.push(`${key} refused`),
      ),
    after: async (ms: number) => {
      jest.advanceTimersByTime(ms);
      for (let turn = 0; turn < 5; turn++) await nextTurn();
      return seen;
    },
  };
}

it('wakes branches in the order in which they fell due, and suspends for the rest', async () => {
  const { wait, after } = newWaits();
  wait('later', Infinity);
  wait('second', -1);
  wait('first', -2);
  expect(await after(0)).toEqual(['first', 'second', 'suspended for later']);
});

it('wakes those that fell due in one millisecond in the order of their events', async () => {
  const { wait, after } = newWaits();
  wait('second', 0, { eventIndex: () => 1, turn: 2 });
  wait('first', 0, { eventIndex: () => 0, turn: 1 });
  expect(await after(0)).toEqual(['first', 'second']);
});

it('does not suspend while a step is under way', async () => {
  const { run, waits, wait, after } = newWaits();
  run.isWorking = true;
  wait('event', Infinity);
  expect(await after(0)).toEqual([]);
  run.isWorking = false;
  waits.check();
  expect(await after(0)).toEqual(['suspended for event']);
});

it('stays for a short wait, unless it is told to suspend early', async () => {
  const [calm, closing] = [newWaits(), newWaits()];
  for (const { wait } of [calm, closing]) wait('nap', 50, { stayMs: 100 });
  closing.waits.suspendEarly();
  expect(await closing.after(0)).toEqual(['suspended for nap']);
  expect(await calm.after(49)).toEqual([]);
  expect(await calm.after(1)).toEqual(['nap']);
});

it('neither wakes nor suspends for a wait that has lost its race', async () => {
  const { wait, after } = newWaits();
  wait('lost', 0, { isAbandoned: () => true });
  wait('open', Infinity);
  expect(await after(0)).toEqual(['suspended for open']);
});

it('refuses every wait once the run is over', async () => {
  const { waits, wait, after } = newWaits();
  wait('before', 0);
  waits.close(() => new Error('Over.'));
  wait('after', 0);
  expect(await after(0)).toEqual(['before refused', 'after refused']);
});
