import { textOf } from '../../content/parts.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import { isFinal, isWaiting } from '../../wire/states.js';
import type { Part, Task } from '../../wire/types.js';
import { mayDecide, type Assignee } from '../assignees.js';
import { checkCaller, type Caller } from '../caller.js';
import { givenKey, namesOf, type Assignment } from '../format/index.js';
import {
  audienceOf,
  isInDoubt,
  mayHaveEffect,
  isWork,
  type Operation,
  type TaskFold,
} from '../state/index.js';
import type { AnsweredBy } from '../store.js';

/** The question that a task waits on. */
export interface OpenQuestion {
  /** Unique in the task. Pass it to `A2aTasks.answer` as `questionId`. */
  id: string;
  /** The `key` that `ask` was given. */
  key: string | undefined;
  /** The `about` that `ask` was given. */
  about?: JsonValue;
  /** What was asked, without the description of the answer's shape that callers also get. */
  text: string;
  /** The question as the handler gave it, with any data and files. */
  parts: Part[];
  /** The JSON Schema of the answer. Without one, the answer is text. */
  schema: JsonObject | undefined;
  answeredBy: AnsweredBy;
  /** When it gives up. */
  until?: Date;
  /** For a question from `assign`, whose `answeredBy` is `'app'`. */
  assignment?: AssignmentRecord;
}

/** Whom a question is assigned to. */
export interface AssignmentRecord {
  /** Those who are asked now, with any that an escalation has added. */
  to: Assignee[];
  /** The ids of those who may not answer. */
  except: string[];
  /** When it was first asked. */
  since: Date;
  /** Who is added, and when. */
  escalation?: { at: Date; to: Assignee[]; done: boolean };
  /** The error of the task's latest notice that has not gone out. */
  notifyError?: string;
}

/** One step of a task. */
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
  /** Why its undo has not succeeded. */
  undoError?: string;
  /** It has no result, but may have had its effect. */
  isUncertain?: boolean;
  /** It is a point of no return. */
  commit?: boolean;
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
  /** The task as its caller sees it. */
  task: Task;
  agentId: string;
  /** Absent while the caller has not said which skill it wants. */
  skillId: string | undefined;
  /** Its owner. An anonymous task has none. */
  caller: Caller | undefined;
  /** The question that it waits on. */
  question: OpenQuestion | undefined;
  /** In the order in which they were first recorded. */
  steps?: StepRecord[];
  /** Empty unless the task asks or sleeps. Parallel branches can wait for several things. */
  waitingFor?: WaitRecord[];
  /** Why the task failed. `id` is the one in the log and in the caller's message, for an error that was not meant. */
  error?: { id?: string; name: string; message: string; step?: string };
  /** Set while a rerun cannot get back to where the last run stopped. The message names the cause and the remedy. */
  stuck?: { message: string; since: Date };
  /** The events that no `waitFor` took. They broke its schema or, with no `errors`, the task ended first. */
  skippedEvents?: { name: string; data?: JsonValue; at: Date; errors: Problem[] }[];
  /** The task that `retry` made from this one. */
  retriedAs?: string;
  /** The failed task that this one was made from. */
  retryOf?: string;
  /** What was done to the task through `A2aTasks`, with the `by` that was given. */
  actions?: {
    action: 'answered' | 'canceled' | 'retried' | 'resumed' | 'dismissed';
    by?: Caller;
    at: Date;
  }[];
}

export function recordOf(fold: TaskFold): TaskRecord {
  const { agentId, skill, caller, error, actions, stuck, journal } = fold;
  const isUndone = isFinal(fold.status.state) && fold.status.state !== 'TASK_STATE_COMPLETED';
  const isOver = isUndone || fold.isSuspended;
  const undoable = new Set(isUndone ? journal.undoable() : []);
  const steps = journal.all.filter(
    (one) => isWork(one) && (one.attempts > 0 || mayHaveEffect(one) || !one.dropped),
  );
  const fatal = journal.operations.get(error?.stepKey ?? '');
  const unread = new Set(isFinal(fold.status.state) ? journal.unreadEvents : []);
  const skipped = journal.events
    .filter((event) => event.problems ?? unread.has(event))
    .map(({ name, data, at, problems = [] }) => ({
      name,
      at: new Date(at),
      ...structuredClone({ data, errors: problems }),
    }));
  return {
    // As it ended, without the words that tell its caller of a retry.
    task: { ...fold.toTask(), status: fold.shownStatus },
    agentId,
    skillId: skill?.id,
    caller,
    question: questionOf(fold),
    steps: steps.map((step) => stepRecord(step, operationName(fold, step), undoable.has(step), isOver)),
    waitingFor: fold.awaited.map(({ kind, name, until }) => ({ kind, name, until: dateOf(until) })),
    error: error && {
      id: error.id,
      name: error.name,
      message: error.message,
      step: fatal && operationName(fold, fatal),
    },
    stuck: stuck && !stuck.asCodeIs ? { message: stuck.message, since: new Date(stuck.since) } : undefined,
    skippedEvents: skipped.length > 0 ? skipped : undefined,
    retriedAs: actions.find(({ as }) => as !== undefined)?.as,
    retryOf: fold.retry?.of,
    actions: actions.map(({ action, by, at }) => ({ action, by, at: new Date(at) })),
  };
}

/**
 * Whether this person may give the app's answer to the task's open question. Its owner never may, nor someone of another
 * tenant, and for a question from `assign` only those whom it names.
 */
export function mayAnswer(
  task: Pick<TaskRecord, 'caller' | 'question'>,
  person: Caller | undefined,
): boolean {
  const { caller, question } = task;
  if (!person || question?.answeredBy !== 'app') return false;
  return mayDecide(question.assignment, caller, checkCaller(person, 'The person of mayAnswer()'));
}

export function questionOf(fold: TaskFold): OpenQuestion | undefined {
  const { status, question } = fold;
  if (!question || !isWaiting(status.state)) return undefined;
  const { id, key, about, prompt, schema, answeredBy = 'caller' } = question;
  const open: OpenQuestion = {
    id,
    key: givenKey(key),
    about,
    text: textOf(prompt),
    parts: prompt,
    schema,
    answeredBy,
  };
  if (question.until !== undefined) open.until = new Date(question.until);
  if (question.assignment) open.assignment = assignmentRecord(question.assignment, fold);
  return open;
}

function assignmentRecord(assignment: Assignment, { journal }: TaskFold): AssignmentRecord {
  const { since, escalation } = assignment;
  return {
    ...audienceOf(assignment),
    since: new Date(since),
    escalation: escalation && {
      at: new Date(escalation.at),
      to: escalation.to,
      done: escalation.done ?? false,
    },
    notifyError: [...journal.notices.values()].findLast(({ error }) => error !== undefined)?.error,
  };
}

function stepRecord(step: Operation, name: string, isUndone: boolean, isOver: boolean): StepRecord {
  const { outcome, attempts, error, commit } = step;
  const undo = isUndone ? step.undo : undefined;
  const unfinished = step.running || !error ? 'running' : step.until === undefined ? 'failed' : 'retrying';
  return {
    name,
    state: !outcome ? unfinished : outcome.error ? 'failed' : 'done',
    attempts,
    startedAt: dateOf(step.startedAt),
    endedAt: dateOf(step.endedAt),
    error: error && { name: error.name, message: error.message },
    isUncertain: (isInDoubt(step) && (step.uncertain || isOver)) || undefined,
    undo: undo?.state,
    undoError: undo?.reason,
    commit,
  };
}

/** The name of a step, after those of the steps around it. The parts of a call are known by digests, which say nothing to a person. */
export function operationName(fold: TaskFold, { key, call, parent }: Operation): string {
  const { journal } = fold;
  const peer =
    call &&
    (call.peer ?? journal.all.find((one) => one.call?.peer && one.call.taskId === call.taskId)?.call?.peer);
  const own = call ? `${call.role} ${peer ?? 'another agent'}` : (namesOf(key).at(-1) ?? 'a question');
  const outer = journal.operations.get(parent);
  return outer ? `${operationName(fold, outer)} / ${own}` : own;
}

function dateOf(time: number | undefined): Date | undefined {
  return time === undefined ? undefined : new Date(time);
}
