import {
  continuesCall,
  endOfCall,
  readChildStep,
  stepNames,
  type Entry,
  type SentMessage,
} from '../format/index.js';
import type { StepLog } from '../replay/index.js';
import type { TaskFold } from '../state/index.js';

/** What a retry leaves behind of a failed task's work. */
export interface RetryPlan {
  /** The keys of the steps, waits and questions that are done again. */
  redo: Set<string>;
  /** Those among them that start a child. They need new idempotency keys, or the old child would answer. */
  afresh: string[];
  /** Those that send a message again which may have arrived. */
  resent: string[];
  /** The ids of the calls whose children may have completed all the same. */
  openCalls: string[];
  /** The steps that are done again though the handler began others after they had failed. */
  overtaken: string[];
}

/**
 * A failure that the handler caught stays, since later steps were done because of it. So a retry does again
 * only the failure that ended the task, and whatever went wrong after the last step had begun.
 */
export function planRetry(fold: TaskFold, entries: Entry[]): RetryPlan {
  const steps = [...fold.replay.steps.values()];
  const wentOnAt = Math.max(fold.replay.wentOnAt, entries.findLastIndex(isUnannounced));
  const isLast = ({ position = Infinity }: StepLog): boolean => position > wentOnAt;
  const fatal = fold.error?.stepKey;

  const redo = new Set<string>();
  for (const step of steps) {
    const isFatal = fatal !== undefined && `${fatal}/`.startsWith(`${step.key}/`);
    if (step.state !== 'done' && (isFatal || isLast(step))) redo.add(step.key);
  }
  const overtaken = new Set(
    entries
      .slice(0, wentOnAt)
      .flatMap((entry) => (entry.type === 'step-failed' && entry.retryAt === undefined ? entry.key : [])),
  );
  const [afresh, resent]: [string[], string[]] = [[], []];
  const openCalls = new Set(fold.retry?.openCalls);
  for (const { id, first, all, taskId, state } of callsOf(steps)) {
    if (state === 'completed' || openCalls.has(id)) continue;
    if (state === 'open') {
      if (isLast(first)) openCalls.add(id);
      continue;
    }
    const isFatal = taskId !== undefined && taskId === fold.error?.childId;
    if (!isFatal && !isLast(first)) continue;
    // A message that brought no response goes out as it did, so that an agent which got it knows it again.
    (first.key === id ? resent : afresh).push(first.key);
    for (const { key } of all) redo.add(key);
  }
  const timedOut = lastTimeOut(entries);
  if (timedOut !== undefined) redo.add(timedOut);
  return {
    redo,
    afresh,
    resent,
    openCalls: [...openCalls],
    overtaken: [...overtaken].filter((key) => redo.has(key) && beginsWork(key)),
  };
}

/** Version 0.1.0 writes no `went-on`, and no times. So any new step of its may have followed from a failure. */
function isUnannounced(entry: Entry): boolean {
  return entry.type === 'step' && entry.startedAt === undefined && beginsWork(entry.key);
}

function beginsWork(key: string): boolean {
  return !continuesCall(stepNames(key).at(-1) ?? '');
}

interface Call {
  /** Its first message's id or, if that brought no response, its step's key. */
  id: string;
  first: StepLog;
  all: StepLog[];
  taskId: string | undefined;
  state: 'open' | 'failed' | 'completed';
}

/** The calls to other agents whose first message is recorded. */
function callsOf(steps: StepLog[]): Call[] {
  const calls = new Map<string, Call>();
  for (const step of steps) {
    const name = stepNames(step.key).at(-1) ?? '';
    const child = readChildStep(name);
    const end = step.state === 'done' ? endOfCall(name, step.result) : undefined;
    if (child?.kind === 'call' && step.state === 'done') {
      const sent = step.result as unknown as SentMessage;
      const [id, taskId] = sent.failure ? [step.key, undefined] : [sent.messageId, sent.response.task?.id];
      calls.set(id, { id, first: step, all: [step], taskId, state: end ?? 'open' });
    }
    const call = child && child.kind !== 'call' ? calls.get(child.of) : undefined;
    call?.all.push(step);
    if (call && end) call.state = end;
  }
  return [...calls.values()];
}

/** The key of a question or a `waitFor` whose time-out was the last thing to happen, and would only fail the task again. */
function lastTimeOut(entries: Entry[]): string | undefined {
  const index = entries.findLastIndex(({ type }) =>
    /^(step|step-failed|went-on|wait-over|answer|unanswered)$/.test(type),
  );
  const last = entries[index];
  if (last?.type === 'wait-over')
    return last.event === undefined && last.key.startsWith('event') ? last.key : undefined;
  if (last?.type !== 'unanswered') return undefined;
  const asked = entries.slice(0, index).findLast((entry) => entry.type === 'status' && entry.question);
  return asked?.type === 'status' && !asked.question?.child ? asked.question?.key : undefined;
}
