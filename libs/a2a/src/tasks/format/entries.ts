import { randomUUID } from 'node:crypto';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Artifact, Message, Part, TaskEvent, TaskState, TaskStatus } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import type { SkillRef } from '../store.js';

// These types are the stored format. A change to them needs a new format version and a migration.

/** The id of the artifact that holds a handler's result. */
export const RESPONSE = 'response';

/** What a later run needs to know of the request that brought a message. */
export interface RequestNotes {
  agentUrl?: string;
  metadata?: JsonObject;
  extensions?: string[];
  acceptedOutputModes?: string[];
  /** The referenced tasks that the caller was allowed to read. */
  references?: string[];
  trace?: Record<string, string>;
}

/** What a waiting task waits for. */
export interface Question {
  /** A skill's name, valid input, the answer to an `ask`, or authentication. */
  kind: 'skill' | 'input' | 'ask' | 'auth';
  /** Unique in the task, and the same while the question is repeated. */
  id: string;
  prompt: Part[];
  schema?: JsonObject;
  /** How the handler knows an `ask` again, and what it asked. */
  key?: string;
  digest?: string;
  answeredBy?: 'person' | 'app';
  askedBy?: string;
  /** Any parts answer it, where otherwise text is needed. */
  open?: boolean;
}

/** A task on another agent that works for one of ours. */
export interface ChildTask {
  /** Names the client that can reach it; see `registerPeer`. */
  peer: string;
  taskId: string;
}

export interface StatusEntry {
  type: 'status';
  status: TaskStatus;
  question?: Question;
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
  | { type: 'assigned'; skill: SkillRef | null; caller?: Caller }
  /** With `input`, its parts replace those of their kinds in the skill's input. */
  | { type: 'message'; message: Message; request: RequestNotes; input?: boolean }
  /** The data that was picked from the input: that of the `part` at this index, or else `value`, or none. */
  | { type: 'data'; part?: number; value?: JsonValue }
  /** The last message answers the open `ask`. */
  | { type: 'answer'; data?: JsonValue }
  | { type: 'step'; key: string; result?: JsonValue }
  | { type: 'child'; child: ChildTask; open: boolean }
  | { type: 'restart' }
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
  if (entry.type !== 'status' || entry.status.message || entry.question) return JSON.stringify(entry);
  const { state, timestamp } = entry.status;
  let known = bareStatuses.get(state);
  if (!known || known.timestamp !== timestamp)
    bareStatuses.set(state, (known = { timestamp, text: JSON.stringify(entry) }));
  return known.text;
}

export function agentMessage(task: TaskIds, parts: Part[], messageId: string = randomUUID()): Message {
  return { messageId, role: 'ROLE_AGENT', parts, taskId: task.id, contextId: task.contextId };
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
