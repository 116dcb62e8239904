import type { StepRecord, TaskRecord } from '../../tasks/app/index.js';
import type { ActionEntry, Entry, StatusEntry } from '../../tasks/format/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { Operation } from '../../tasks/state/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { readProblems } from '../../wire/extensions/structured-input.js';
import { MIB } from '../../wire/limits.js';
import { isActive } from '../../wire/states.js';
import type { TimelineItem, TaskDetail } from './views.js';

/** Of what goes as planned, such as steps and reports of progress, a task may have thousands. */
const MAX_ROUTINE = 200;
/** The order within one millisecond: the cause, then the work, then what came of it. */
const RANKS: Partial<Record<TimelineItem['kind'], number>> = { skipped: 1, step: 1, status: 2 };

/** All that happened to a task, in order. Its record has only the last status, and no times for its messages. */
export async function readTimeline(
  log: TaskLog,
  { id, version }: TaskHead,
  steps: TimelineItem[],
): Promise<Pick<TaskDetail, 'timeline' | 'leftOut'>> {
  const logged: TimelineItem[] = [];
  for (let after = 0; after < version;) {
    const { entries } = await log.read(id, after, MIB);
    if (entries.length === 0) break;
    for (const entry of entries) add(logged, entry);
    after += entries.length;
  }
  // An entry without a time is stored together with the status that follows it.
  for (let index = logged.length - 2; index >= 0; index--) logged[index]!.at ??= logged[index + 1]!.at;

  const all = [...logged.filter(saysSomething), ...steps];
  const timeOf = ({ at }: TimelineItem): number => (at ? Date.parse(at) : 0);
  all.sort((a, b) => timeOf(a) - timeOf(b) || (RANKS[a.kind] ?? 0) - (RANKS[b.kind] ?? 0));
  const dropped = new Set(all.filter(isRoutine).slice(0, -MAX_ROUTINE));
  return { timeline: all.filter((item) => !dropped.has(item)), leftOut: dropped.size };
}

/** The part of a timeline that the record has. */
export function stepsIn({ steps = [], skippedEvents = [] }: TaskRecord): TimelineItem[] {
  return [
    ...steps.map(stepOf),
    ...skippedEvents.map(({ name, at, errors }): TimelineItem => ({
      kind: 'skipped',
      at: at.toISOString(),
      name,
      problems: errors,
    })),
  ];
}

/** A timeline of these assigned questions alone. */
export function answersIn(questions: Operation[]): TimelineItem[] {
  return questions.flatMap(({ question, outcome, answer: parts, answerer }): TimelineItem[] => {
    const at = question?.assignment && iso(question.assignment.since);
    const asked: TimelineItem = {
      kind: 'status',
      at,
      state: 'TASK_STATE_INPUT_REQUIRED',
      parts: question?.prompt ?? [],
      answeredBy: 'app',
    };
    if (!answerer) return outcome ? [asked, { kind: 'unanswered' }] : [asked];
    return [asked, { kind: 'action', action: 'answered', by: answerer.by.id, at: iso(answerer.at), parts }];
  });
}

function add(logged: TimelineItem[], entry: Entry): void {
  switch (entry.type) {
    case 'message':
      logged.push({
        kind: 'message',
        parts: entry.message.parts.map((part) => (part.raw ? { ...part, raw: '' } : part)),
      });
      break;
    case 'status':
      logged.push(statusOf(entry));
      break;
    case 'event':
      logged.push({
        kind: 'event',
        at: iso(entry.at),
        name: entry.name,
        parts: entry.data === undefined ? [] : [{ data: entry.data }],
      });
      break;
    case 'unanswered':
      logged.push({ kind: 'unanswered' });
      break;
    case 'escalated':
      logged.push({ kind: 'escalated', at: iso(entry.at) });
      break;
    case 'action':
      addAction(logged, entry);
      break;
    case 'retry':
      // What came before was copied from the failed task, whose own timeline has it with its times.
      logged.splice(0, logged.length, { kind: 'retry' });
  }
}

/** Only this entry shows that the last message was the app's answer, since a caller can make one look so. */
function addAction(logged: TimelineItem[], { action, by, at }: ActionEntry): void {
  const index = action === 'answered' ? logged.findLastIndex(({ kind }) => kind === 'message') : -1;
  const [answer] = index < 0 ? [] : logged.splice(index, 1);
  const parts = answer?.kind === 'message' ? answer.parts : undefined;
  logged.push({ kind: 'action', action, by: by?.id, at: iso(at), parts });
}

function statusOf({ status, question }: StatusEntry): TimelineItem {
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

function stepOf(step: StepRecord): TimelineItem {
  const { name, state, attempts, error, undo, undoError, startedAt, endedAt = startedAt } = step;
  return {
    kind: 'step',
    at: endedAt?.toISOString(),
    step: { name, state, attempts, error: error?.message, undo, undoError },
  };
}

/** That a run began goes without saying. */
function saysSomething(item: TimelineItem): boolean {
  return item.kind !== 'status' || !isActive(item.state) || item.parts.length > 0;
}

function isRoutine(item: TimelineItem): boolean {
  if (item.kind === 'step') return !item.step.error && !item.step.undo;
  return item.kind === 'status' ? isActive(item.state) : item.kind === 'event';
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
