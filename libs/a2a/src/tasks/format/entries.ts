import { randomUUID } from 'node:crypto';
import type { Artifact, Message, Part, TaskEvent, TaskState, TaskStatus } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import type { MessageEntry, Question } from './messages.js';
import type { WorkEntry } from './work.js';

// This folder is the stored format of a task. It may gain entries and optional fields, and any other change
// needs a new format version and a migration. `upgrade.ts` reads the earlier formats.

/** The id of the artifact that holds a handler's result. */
export const RESPONSE = 'response';

/** Why a task failed, which only the app may know. */
export interface TaskError {
  /** Under which it was logged, if it was. */
  id?: string;
  name: string;
  message: string;
  /** For a failure that was meant, what metrics tell it by: a 4xx status, or the exception's class. */
  type?: string;
  /** The step that threw it. */
  stepKey?: string;
  /** The handler was cut short, or is a route's that broke down, so what it did outside steps may be done. */
  uncertain?: boolean;
  /** The child whose end it reports. */
  childId?: string;
}

export interface StatusEntry {
  type: 'status';
  status: TaskStatus;
  question?: Question;
  error?: TaskError;
}

/** What someone in the app did to the task. */
export interface ActionEntry {
  type: 'action';
  action: 'answered' | 'canceled' | 'retried' | 'resumed' | 'dismissed';
  by?: Caller;
  at: number;
  /** The task that retries this one. */
  as?: string;
}

/** The entries before it were copied from the failed task that this one retries. */
export interface RetryEntry {
  type: 'retry';
  of: string;
  /** The task whose idempotency keys this one uses. */
  keysOf: string;
  /** The operations whose keys are made from another text, since they were done afresh. */
  exceptions: Record<string, string>;
  /** By the id of a child that failed, that of its own retry, with which this task goes on. */
  successors?: Record<string, string>;
  /** The ids in the results of steps that were undone, here or before an earlier retry. */
  undoneIds?: string[];
}

export interface ArtifactEntry {
  type: 'artifact';
  artifact: Artifact;
  append: boolean;
  lastChunk: boolean;
  /** The steps under way that produced it, outermost first. */
  steps?: string[];
  /** It only puts the artifact back as it was at the last question. */
  reset?: boolean;
}

/** One entry of a task's log. Callers see the statuses and the artifacts; the rest lets a run start again. */
export type Entry =
  | { type: 'created'; id: string; agentId: string; contextId: string }
  | MessageEntry
  | WorkEntry
  | ActionEntry
  | RetryEntry
  /** A question, who answered it, or a step's output that a retry has copied. It is no event of this task. */
  | { type: 'inherited'; entry: StatusEntry | ActionEntry | ArtifactEntry }
  | StatusEntry
  | ArtifactEntry;

export interface TaskIds {
  id: string;
  contextId: string;
}

export function statusEntry(task: TaskIds, state: TaskState, parts?: Part[] | string): StatusEntry {
  const status: TaskStatus = { state, timestamp: timestamp() };
  if (parts?.length) {
    status.message = agentMessage(task, typeof parts === 'string' ? [{ text: parts }] : parts);
  }
  return { type: 'status', status };
}

const bareStatuses = new Map<TaskState, { timestamp: string | undefined; text: string }>();

/** An entry as it is stored. Tasks that reach one state in one millisecond share the text. */
export function entryText(entry: Entry): string {
  if (entry.type !== 'status' || entry.status.message || entry.question || entry.error)
    return JSON.stringify(entry);
  const { state, timestamp } = entry.status;
  let known = bareStatuses.get(state);
  if (!known || known.timestamp !== timestamp)
    bareStatuses.set(state, (known = { timestamp, text: JSON.stringify(entry) }));
  return known.text;
}

export function agentMessage(task: TaskIds, parts: Part[], messageId: string = randomUUID()): Message {
  return { messageId, role: 'ROLE_AGENT', parts, taskId: task.id, contextId: task.contextId };
}

const FROM_APP = 'a2a-app-';

/** The app's answer, as the history shows it. */
export function appAnswer(parts: Part[]): Message {
  return { messageId: FROM_APP + randomUUID(), role: 'ROLE_USER', parts };
}

/** A caller can choose such an id too, so this must grant nothing. */
export function isAppAnswer({ messageId }: Message): boolean {
  return messageId.startsWith(FROM_APP);
}

/** What callers see of these entries. */
export function eventsOf({ id: taskId, contextId }: TaskIds, entries: readonly Entry[]): TaskEvent[] {
  const events: TaskEvent[] = [];
  for (const entry of entries) {
    if (entry.type === 'artifact') {
      const { artifact, append, lastChunk } = entry;
      events.push({ artifactUpdate: { taskId, contextId, artifact, append, lastChunk } });
    } else if (entry.type === 'status') {
      events.push({ statusUpdate: { taskId, contextId, status: entry.status } });
    }
  }
  return events;
}

let last = { time: 0, text: '' };

/** Formatting a date is slow, and a busy process needs the same millisecond many times. */
function timestamp(): string {
  const time = Date.now();
  if (time !== last.time) last = { time, text: new Date(time).toISOString() };
  return last.text;
}
