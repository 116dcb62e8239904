import { setImmediate as nextTurn } from 'node:timers/promises';
import type { WorkEntry } from '../format/index.js';
import { Journal } from '../state/journal.js';
import { Replay } from './replay.js';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] }));
afterEach(() => jest.useRealTimers());

const step = (key: string, after?: number): WorkEntry => ({ type: 'ended', kind: 'step', key, after });

/** A replay of these entries, and all that it and its branches have done, in order. */
function replayOf(entries: WorkEntry[], mayDiffer = false) {
  const journal = new Journal();
  for (const entry of entries) journal.apply(entry);
  const seen: string[] = [];
  const replay = new Replay(journal.all, undefined, {
    mayDiffer,
    mustHeed: () => false,
    patienceMs: 1500,
    onResumePoint() {},
    onIdle() {},
    onBack: (passed) => seen.push(['back', ...passed.map(({ key }) => `without ${key}`)].join(' ')),
    onStuck: ({ key }, instead) => seen.push(`stuck: ${instead} for ${key}`),
  });
  const note = (word: string) => () => void seen.push(word);
  return {
    replay,
    recall: (key: string) =>
      void replay.recall(journal.operations.get(key)!, key, Promise.resolve()).then(note(key)),
    begin: (what: string) => void replay.admit({ what, kind: 'work' }).then(note(what), note('refused')),
    after: async (ms: number) => {
      await nextTurn();
      jest.advanceTimersByTime(ms);
      await nextTurn();
      return seen;
    },
  };
}

it('hands outcomes over in the order of the log, and admits new work after the last', async () => {
  const { recall, begin, after } = replayOf([step('a'), step('b', 0)]);
  begin('new');
  recall('b');
  expect(await after(0)).toEqual([]);
  recall('a');
  expect(await after(0)).toEqual(['a', 'back', 'b', 'new']);
});

it('passes over a record that others have followed, after half a second', async () => {
  const { recall, after } = replayOf([step('a'), step('b')]);
  recall('b');
  expect(await after(499)).toEqual([]);
  expect(await after(1)).toEqual(['back without a', 'b']);
});

it('is stuck where new work comes in the place of the last record, unless it may differ', async () => {
  const [strict, free] = [replayOf([step('pay')]), replayOf([step('pay')], true)];
  strict.begin('transfer');
  free.begin('transfer');
  expect(await strict.after(1500)).toEqual(['stuck: transfer for pay']);
  expect(await free.after(0)).toEqual(['back without pay', 'transfer']);
});

it('waits for a handler that is only busy, however long', async () => {
  expect(await replayOf([step('a')]).after(1e9)).toEqual([]);
});

it('refuses those who wait to be admitted when the run ends', async () => {
  const { replay, begin, after } = replayOf([step('a')]);
  begin('new');
  replay.close(() => new Error('Over.'));
  expect(await after(1e9)).toEqual(['refused']);
});

it('notes a call that does not follow from an outcome', async () => {
  const { replay, after } = replayOf([]);
  replay.takeTurn();
  await Promise.resolve();
  replay.noteCall();
  expect(replay.hasStrayed).toBe(false);
  await after(0);
  replay.noteCall();
  expect(replay.hasStrayed).toBe(true);
});
