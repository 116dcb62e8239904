import { statusEntry, type Entry } from '../format/index.js';
import { TaskFold, type Operation } from '../state/index.js';
import { planRetry } from './retry-plan.js';

const error = { name: 'Error', message: 'No.' };
const keyOf = (name: string) => `/"${name}"#0`;
const done = (name: string): Entry => ({ type: 'ended', kind: 'step', key: keyOf(name) });
const failed = (name: string): Entry => ({ type: 'ended', kind: 'step', key: keyOf(name), error });
const hold: Entry[] = [{ type: 'begun', kind: 'step', key: keyOf('hold'), undo: true }, done('hold')];
const undo = (state: 'done' | 'failed'): Entry => ({ type: 'undo', key: keyOf('hold'), state });

/** The plan for a task that the step `pay` has failed. */
function planOf(...entries: Entry[]) {
  const fold = new TaskFold();
  const end = { ...statusEntry(fold, 'TASK_STATE_FAILED'), error: { ...error, stepKey: keyOf('pay') } };
  for (const entry of [...entries, end]) fold.apply(entry, 0);
  const { refusal, reopened, renewed, dropped } = planRetry(fold);
  const names = (operations: Operation[]) => operations.map(({ key }) => key.split('"')[1]);
  return { refusal, reopened: names(reopened), renewed: names(renewed), dropped: names(dropped) };
}

it('reopens what ended the task, renews what was undone, and keeps a failure that was handled', () => {
  expect(planOf(...hold, failed('card'), done('invoice'), failed('pay'), undo('done'))).toEqual({
    reopened: ['pay'],
    renewed: ['hold'],
    dropped: [],
  });
});

it('needs force where a step began after the failure', () => {
  expect(planOf(failed('pay'), done('refund'))).toMatchObject({
    refusal: { force: true, message: expect.stringContaining('"refund" began after "pay"') },
    dropped: ['refund'],
  });
});

it('needs force where an undo has failed, and yields to none while one is pending', () => {
  expect(planOf(...hold, failed('pay'), undo('failed')).refusal?.force).toBe(true);
  expect(planOf(...hold, failed('pay')).refusal?.force).toBe(false);
});

it('refuses a task that has not failed', () => {
  expect(planRetry(new TaskFold()).refusal).toMatchObject({ force: false });
});

it('reads the input no more often for many undone steps than for one', () => {
  const readsFor = (count: number): number => {
    const toJSON = jest.fn(() => ['order-1042']);
    const message = { messageId: '1', role: 'ROLE_USER' as const, parts: [{ data: { toJSON } as never }] };
    const holds = Array.from({ length: count }, (_, index): Entry[] => [
      { type: 'begun', kind: 'step', key: keyOf(`hold ${index}`), undo: true },
      done(`hold ${index}`),
    ]);
    planOf({ type: 'message', message, request: {} }, ...holds.flat(), failed('pay'));
    return toJSON.mock.calls.length;
  };
  expect(readsFor(50)).toBe(readsFor(1));
});
