import type { Content } from '../../content/content.js';
import { fieldsOf } from '../../content/to-parts.js';
import type { FileTarget } from '../../content/outgoing-file.js';
import type { A2aError } from '../../wire/errors.js';
import type { Part, TaskState } from '../../wire/types.js';
import type { Clock } from '../clock.js';
import { RESPONSE, statusEntry, type Entry, type StatusEntry, type TaskError } from '../format/index.js';
import { DOUBT_WORDS, doubtOf, isWork, warned, type Doubt, type TaskFold } from '../state/index.js';
import { render } from './output.js';
import type { Wait } from './waits.js';

/** All that a stuck task's caller is told. */
export const STUCK_WORDS = "The task cannot go on just now, and waits for the agent's operators.";

/** How a run ends in good order. */
export type Conclusion =
  | { kind: 'completed'; streamed: boolean; resultInStatus: boolean; hidesDoubt: boolean }
  /** Failed, rejected or canceled. `refusal` is for a request that can still be turned down as a whole. */
  | { kind: 'ended'; state: TaskState; content: Content | undefined; error?: TaskError; refusal?: A2aError }
  /** For credentials or for other input. `question` is called last, when the run's output has gone out. */
  | { kind: 'asking'; about: 'auth' | 'input'; question(): StatusEntry | Promise<StatusEntry> }
  | { kind: 'suspended'; waits: Wait[] }
  | { kind: 'stuck'; message: string; risks?: string[] };

/** What ends a run from outside, at once. */
export type Interruption =
  | { kind: 'failed'; reason: string; error?: TaskError }
  /** What it has done is stored, and another run takes over. */
  | { kind: 'handed-over'; reason: string }
  /** It writes nothing more. */
  | { kind: 'lost'; reason: string };

/** The entries with which a run ends, once its output has gone out. */
export function lastEntries(
  end: Conclusion,
  fold: TaskFold,
  target: () => FileTarget,
  clock: Clock,
  published: number,
): Entry[] | Promise<Entry[]> {
  switch (end.kind) {
    case 'completed': {
      const parts = end.resultInStatus ? fold.artifacts.get(RESPONSE)?.parts.slice() : undefined;
      const entry = statusEntry(fold, 'TASK_STATE_COMPLETED', parts);
      if (end.hidesDoubt) entry.status = warned(fold, entry.status, DOUBT_WORDS.hidden);
      return [entry];
    }
    case 'ended':
      return Promise.resolve(render(fieldsOf(end.content ?? {}), target)).then((parts) => [
        endEntry(fold, end.state, parts, end.error),
      ]);
    case 'asking':
      return Promise.resolve(end.question()).then((entry) => [entry]);
    case 'suspended':
      return suspension(fold, end.waits, clock.now(), published);
    case 'stuck':
      return stuckEntries(fold, end.message, end.risks);
  }
}

/** The last status of a task that does not complete. `known` is a doubt that its journal may not show. */
export function endEntry(
  fold: TaskFold,
  state: TaskState,
  parts: Part[],
  error?: TaskError,
  known: Doubt | undefined = error?.uncertain ? 'uncertain' : undefined,
): StatusEntry {
  const { status } = statusEntry(fold, state, parts);
  const shown = fold.hasOperations ? doubtOf(fold.journal) : undefined;
  const doubt = shown === 'committed' ? shown : (known ?? shown);
  return { type: 'status', status: doubt ? warned(fold, status, DOUBT_WORDS[doubt]) : status, error };
}

export function stuckEntries(fold: TaskFold, message: string, risks?: string[]): Entry[] {
  const stuck: Entry = { type: 'stuck', message, at: Date.now(), risks };
  return fold.stuck ? [stuck] : [statusEntry(fold, 'TASK_STATE_WORKING', STUCK_WORDS), stuck];
}

/** The task waits for exactly what its branches wait for. Of several questions, one goes out at a time. */
async function suspension(
  { journal }: TaskFold,
  waits: Wait[],
  at: number,
  published: number,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  const awaited = new Set(waits.map(({ key }) => key));
  const keys = [...journal.open].flatMap(({ key }) => (awaited.has(key) ? [] : key));
  if (keys.length > 0) entries.push({ type: 'dropped', keys });
  for (const { key } of waits) {
    const record = journal.operations.get(key);
    if (record?.dropped && !isWork(record) && !record.question)
      entries.push({ type: 'begun', key, kind: record.kind, until: record.until, checked: record.checked });
  }
  const watched = waits.flatMap(({ key, child }) =>
    child && !journal.operations.get(key)?.watch ? [[key, child] as const] : [],
  );
  entries.push({
    type: 'suspended',
    at,
    published,
    children: watched.length > 0 ? Object.fromEntries(watched) : undefined,
  });
  const questions = waits.flatMap(({ question }) => question ?? []);
  const question = questions.find(({ isOpen }) => isOpen) ?? questions[0];
  return question ? [...entries, await question.entry()] : entries;
}
