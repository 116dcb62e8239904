import type { TaskRecord } from '../tasks/app/index.js';
import type { Entry, StatusEntry } from '../tasks/format/index.js';
import type { TaskLog } from '../tasks/log/index.js';
import { TaskFold } from '../tasks/state/index.js';
import type { TaskHead } from '../tasks/store.js';
import { readProblems } from '../wire/extensions/structured-input.js';
import { MIB } from '../wire/limits.js';
import { isActive } from '../wire/states.js';
import type { Part } from '../wire/types.js';
import { rowOf } from './task-list.js';
import type { Happening, TaskDetail } from './views.js';

/** Of the steps and the reports of progress, of which a task may have thousands. */
const MAX_ROUTINE = 200;

/**
 * `head` must be from before `record`, and the log is read after both. So the request on show is never
 * older than the question, and a page that has missed a change is given it at its next look.
 */
export async function taskDetail(log: TaskLog, head: TaskHead, record: TaskRecord): Promise<TaskDetail> {
  const { task, question, error, retryOf, retriedAs, waitingFor = [], steps = [] } = record;
  const { fold, said } = await readStory(log, head.id);
  const done = steps.map(({ name, state, attempts, error, undo, startedAt, endedAt }): Happening => ({
    kind: 'step',
    at: (endedAt ?? startedAt)?.toISOString(),
    step: { name, state, attempts, error: error?.message, undo },
  }));
  const all = [...said, ...done].sort(
    (a, b) => (a.at ?? '').localeCompare(b.at ?? '') || rankOf(a) - rankOf(b),
  );
  const dropped = new Set(all.filter(isRoutine).slice(0, -MAX_ROUTINE));
  return {
    ...rowOf(head),
    version: head.version,
    state: task.status.state,
    answeredBy: question?.answeredBy,
    request: requestOf(fold),
    understood: task.metadata?.understood !== undefined,
    question: question && { id: question.id, prompt: question.parts, schema: question.schema },
    waitingFor: waitingFor.map(({ kind, name, until }) => ({ kind, name, until: until?.toISOString() })),
    artifacts: task.artifacts ?? [],
    error,
    retryOf,
    retriedAs,
    timeline: all.filter((happening) => !dropped.has(happening)),
    leftOut: dropped.size,
  };
}

/** A record has only the last status, and no times for its messages. */
async function readStory(log: TaskLog, id: string): Promise<{ fold: TaskFold; said: Happening[] }> {
  const fold = new TaskFold();
  const said: Happening[] = [];
  const { version = 0 } = (await log.head(id)) ?? {};
  while (fold.version < version) {
    const { entries } = await log.read(id, fold.version, 4 * MIB);
    if (entries.length === 0) break;
    for (const entry of entries) {
      fold.apply(entry, 0);
      tell(said, entry);
    }
  }
  // A message is stored together with the status that follows it.
  for (let index = said.length - 2; index >= 0; index--) said[index]!.at ??= said[index + 1]!.at;
  return {
    fold,
    said: said.filter((one) => one.kind !== 'status' || !isActive(one.state) || one.parts.length > 0),
  };
}

function tell(said: Happening[], entry: Entry): void {
  if (entry.type === 'message') said.push({ kind: 'message', parts: entry.message.parts });
  if (entry.type === 'status') said.push(statusOf(entry));
  // What came before was copied from the failed task, whose own timeline has it with its times.
  if (entry.type === 'retry') said.splice(0, said.length, { kind: 'retry' });
  if (entry.type !== 'action') return;
  const { action, by, at } = entry;
  // Only this entry shows that the last message was the app's, since a caller can make one look so.
  const index = action === 'answered' ? said.findLastIndex(({ kind }) => kind === 'message') : -1;
  const [answer] = index < 0 ? [] : said.splice(index, 1);
  const parts = answer?.kind === 'message' ? answer.parts : undefined;
  said.push({ kind: 'action', action, by: by?.id, at: new Date(at).toISOString(), parts });
}

function statusOf({ status, question }: StatusEntry): Happening {
  const parts = status.message?.parts ?? [];
  return {
    kind: 'status',
    at: status.timestamp,
    state: status.state,
    parts: question?.prompt ?? parts,
    answeredBy: question && (question.answeredBy ?? 'caller'),
    problems: readProblems(parts),
  };
}

/** The order within one millisecond: the cause, then the work, then what came of it. */
function rankOf(happening: Happening): number {
  return ['retry', 'action', 'message', 'step', 'status'].indexOf(happening.kind);
}

function isRoutine(happening: Happening): boolean {
  if (happening.kind === 'step') return !happening.step.error && !happening.step.undo;
  return happening.kind === 'status' && isActive(happening.state);
}

/** A message may hold several pieces of data, and an approver must see the one that the skill was given. */
function requestOf({ input, data }: TaskFold): Part[] {
  return data === undefined
    ? input.parts
    : [{ data }, ...input.parts.filter((part) => part.data === undefined)];
}
