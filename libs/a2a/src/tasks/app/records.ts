import { textOf } from '../../content/parts.js';
import type { JsonObject } from '../../wire/json.js';
import { isFinal, isWaiting } from '../../wire/states.js';
import type { Part, Task } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import { givenKey, readChildStep, stepNames, type SentMessage } from '../format/index.js';
import type { StepLog } from '../replay/index.js';
import type { TaskFold } from '../state/index.js';
import type { AnsweredBy } from '../store.js';

/** The question that a task waits on. */
export interface OpenQuestion {
  /** Unique in the task. Pass it to `A2aTasks.answer` as `questionId`. */
  id: string;
  /** The `key` that `ask` was given. */
  key: string | undefined;
  /** What was asked, without the description of the answer's shape that callers also get. */
  text: string;
  parts: Part[];
  /** The JSON Schema of the answer. Without one, the answer is text. */
  schema: JsonObject | undefined;
  answeredBy: AnsweredBy;
}

/** One step of a task. A step with no `undo` is listed once its first attempt is over. */
export interface StepRecord {
  /** That of a step inside another is `outer / inner`. */
  name: string;
  /** `'retrying'` is between two attempts. */
  state: 'running' | 'retrying' | 'done' | 'failed';
  /** How many have come to an end. */
  attempts: number;
  startedAt?: Date;
  endedAt?: Date;
  /** Why the latest attempt failed. */
  error?: { name: string; message: string };
  /** For a step with an `undo`, once its task has ended without completing. */
  undo?: 'pending' | 'done' | 'failed' | 'unknown';
}

/** One thing that a task waits for. */
export interface WaitRecord {
  /** `'retry'` is the pause before a step's next attempt, and `'child'` a task at another agent. */
  kind: 'answer' | 'sleep' | 'event' | 'retry' | 'child';
  /** Of the sleep, the event, the step or the other agent; the `key` of a question. */
  name?: string;
  /** When it ends at the latest. */
  until?: Date;
}

/** A task, with what only the app may know about it. */
export interface TaskRecord {
  task: Task;
  agentId: string;
  /** Absent while the caller has not said which skill it wants. */
  skillId: string | undefined;
  caller: Caller | undefined;
  question: OpenQuestion | undefined;
  /** In the order in which they were first recorded. */
  steps?: StepRecord[];
  /** Empty unless the task asks or sleeps. Parallel branches can wait for several things. */
  waitingFor?: WaitRecord[];
  /** Why the task failed. `id` is the one in the log and in the caller's message, for an error that was not meant. */
  error?: { id?: string; name: string; message: string; step?: string };
  /** The task that `retry` made from this one. */
  retriedAs?: string;
  /** The failed task that this one was made from. */
  retryOf?: string;
  /** What was done to the task through `A2aTasks`, with the `by` that was given. */
  actions?: { action: 'answered' | 'canceled' | 'retried'; by?: Caller; at: Date }[];
}

export function recordOf(fold: TaskFold): TaskRecord {
  const { agentId, skill, caller, error, actions } = fold;
  const nameOf = stepNamer(fold);
  const isUndone = isFinal(fold.status.state) && fold.status.state !== 'TASK_STATE_COMPLETED';
  return {
    task: fold.toTask(),
    agentId,
    skillId: skill?.id,
    caller,
    question: questionOf(fold),
    steps: Array.from(fold.replay.steps.values(), (step) => stepRecord(step, nameOf(step.key), isUndone)),
    waitingFor: fold.awaited.map(({ kind, name, until }) => ({ kind, name, until: dateOf(until) })),
    error: error && {
      id: error.id,
      name: error.name,
      message: error.message,
      step: error.stepKey && nameOf(error.stepKey),
    },
    retriedAs: actions.find(({ as }) => as !== undefined)?.as,
    retryOf: fold.retry?.of,
    actions: actions.map(({ action, by, at }) => ({ action, by, at: new Date(at) })),
  };
}

function questionOf({ status, question }: TaskFold): OpenQuestion | undefined {
  if (!question || !isWaiting(status.state)) return undefined;
  const { id, key, prompt, schema, answeredBy = 'caller' } = question;
  return { id, key: givenKey(key), text: textOf(prompt), parts: prompt, schema, answeredBy };
}

function stepRecord(step: StepLog, name: string, isUndone: boolean): StepRecord {
  const { state, attempts, failure, undo } = step;
  return {
    name,
    state,
    attempts,
    startedAt: dateOf(step.startedAt),
    endedAt: dateOf(step.endedAt),
    error: failure && { name: failure.name, message: failure.message },
    undo: isUndone && (state === 'done' || step.cutShort) ? undo?.state : undefined,
  };
}

const CHILD_STEPS: Record<string, string> = { call: 'call', outcome: 'wait for', answer: 'answer' };

/** The steps of a call to another agent are named by digests, which say nothing to a person. */
function stepNamer({ replay }: TaskFold): (key: string) => string {
  const agents = new Map<string, string>();
  for (const { key, result } of replay.steps.values()) {
    const child = readChildStep(stepNames(key).at(-1) ?? '');
    const sent = child?.kind === 'call' ? (result as SentMessage | undefined) : undefined;
    if (child && sent && !sent.failure) agents.set(sent.messageId, child.of);
  }
  const inWords = (name: string): string => {
    const child = readChildStep(name);
    return child ? `${CHILD_STEPS[child.kind]} ${agents.get(child.of) ?? child.of}` : name;
  };
  return (key) => stepNames(key).map(inWords).join(' / ');
}

function dateOf(time: number | undefined): Date | undefined {
  return time === undefined ? undefined : new Date(time);
}
