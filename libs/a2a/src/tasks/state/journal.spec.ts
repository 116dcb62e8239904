import type { BegunEntry, EndedEntry, WorkEntry } from '../format/index.js';
import { Journal, type Operation } from './journal.js';

const error = { name: 'Error', message: 'No.' };
/** `'a/b'` is the step b inside a. */
const keyOf = (path: string) => path.replace(/(\w+)\/?/g, '/"$1"#0');
const begun = (path: string, more?: Partial<BegunEntry>): WorkEntry => ({
  type: 'begun',
  kind: 'step',
  key: keyOf(path),
  ...more,
});
const ended = (path: string, more?: Partial<EndedEntry>): WorkEntry => ({
  type: 'ended',
  kind: 'step',
  key: keyOf(path),
  ...more,
});
const hold = (path: string) => [begun(path, { undo: true }), ended(path)];
const keys = (operations: Operation[]) => operations.map(({ key }) => key);

function journalOf(...entries: WorkEntry[]): Journal {
  const journal = new Journal();
  for (const entry of entries) journal.apply(entry);
  return journal;
}

it.each<[string, WorkEntry[], string[]]>([
  ['is under way', [], []],
  ['is done', [ended('pay')], []],
  ['may be done', [ended('pay', { error, uncertain: true })], []],
  ['was cut short, and then failed', [begun('pay', { commit: true }), ended('pay', { error })], []],
  ['has failed for certain', [ended('pay', { error })], ['b', 'a']],
  ['is followed by another hold', [ended('pay'), ...hold('c')], ['c']],
])('knows what to undo where a commit %s', (_, entries, undone) => {
  const journal = journalOf(...hold('a'), ...hold('b'), begun('pay', { commit: true }), ...entries);
  expect(keys(journal.undoable())).toEqual(undone.map(keyOf));
  expect(journal.isCommitted).toBe(!undone.includes('a'));
});

it('knows the failures that nothing has followed', () => {
  const journal = journalOf(ended('card', { error }), ended('x/y', { error }), ended('x', { error }));
  expect(keys(journal.lastFailures())).toEqual(['x', 'x/y'].map(keyOf));
});

it('lets input be corrected until work may have had an effect', () => {
  const after = (more: Partial<EndedEntry>) => journalOf(ended('load', more)).isCorrectable;
  expect([after({ error }), after({ error, uncertain: true }), after({})]).toEqual([true, false, false]);
});

it('gives events out oldest first, and none that came after a deadline', () => {
  const event = (at: number): WorkEntry => ({ type: 'event', name: 'paid', at });
  const journal = journalOf(event(1), event(5), {
    type: 'ended',
    kind: 'event',
    key: 'event "paid"#0',
    event: 0,
  });
  expect([journal.nextEvent('paid')?.at, journal.nextEvent('paid', 4)]).toEqual([5, undefined]);
});

it('forgets what is reopened, but for the steps around one that stands', () => {
  const journal = journalOf(...['a/b/c/pay', 'a/b/c', 'a/b', 'a/d'].map((path) => ended(path)));
  journal.reopen(['a/b', 'a/b/c', 'a/d'].map(keyOf));
  expect(keys(journal.all)).toEqual(['a', 'a/b', 'a/b/c', 'a/b/c/pay'].map(keyOf));
  expect(keys(journal.all.filter(({ outcome }) => outcome))).toEqual([keyOf('a/b/c/pay')]);
});
