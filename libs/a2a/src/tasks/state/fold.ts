import { kindOf } from '../../content/parts.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Artifact, Message, Part, Task, TaskStatus } from '../../wire/types.js';
import { copyArtifact, mergeArtifact } from './artifacts.js';
import type { Caller } from '../caller.js';
import {
  type ActionEntry,
  type ArtifactEntry,
  type Entry,
  type GuardedEntry,
  type Question,
  type RequestNotes,
  type RetryEntry,
  type StatusEntry,
  type TaskError,
} from '../format/index.js';
import { ReplayRecord } from '../replay/index.js';
import type { SkillRef } from '../store.js';
import { awaitedBy, type Awaited } from './waiting.js';

/** All that a task's log says, up to some version. Applying an entry costs the same whatever came before. */
export class TaskFold {
  id = '';
  agentId = '';
  contextId = '';
  version = 0;
  bytes = 0;
  skill: SkillRef | null = null;
  caller: Caller | undefined;
  status: TaskStatus = { state: 'TASK_STATE_SUBMITTED' };
  readonly artifacts = new Map<string, Artifact>();
  readonly history: Message[] = [];
  turns = 0;

  /** The first message, with the corrections that followed. */
  input: Message = { messageId: '', role: 'ROLE_USER', parts: [] };
  data: JsonValue | undefined;
  /** `data` still needs the caller's yes. */
  unconfirmed = false;
  /** What a router last read from the caller's words, unless the caller has sent its own input since. */
  understood: JsonValue | undefined;
  request: RequestNotes = {};
  guarded: GuardedEntry | undefined;
  /** The values of defaults that differ each time. See `parseForRun`. */
  generated: Map<string, JsonObject> | undefined;

  /** The latest question, which is open while the task waits. */
  question: Question | undefined;
  readonly replay = new ReplayRecord();
  error: TaskError | undefined;
  actions: readonly ActionEntry[] = [];
  retry: RetryEntry | undefined;
  /** The position of that entry. */
  retriedAt = 0;

  get awaited(): Awaited[] {
    return awaitedBy(this.status, this.question, this.replay.suspension?.waits);
  }

  apply(entry: Entry, bytes: number): void {
    this.version += 1;
    this.bytes += bytes;
    switch (entry.type) {
      case 'artifact':
        return this.applyArtifact(entry);
      case 'status':
        return this.applyStatus(entry);
      case 'message':
        return this.applyMessage(entry.message, entry.request, entry.input);
      case 'created':
        ({ id: this.id, agentId: this.agentId, contextId: this.contextId } = entry);
        return;
      case 'assigned':
        ({ skill: this.skill, caller: this.caller } = entry);
        return;
      case 'data':
        this.data = entry.part === undefined ? entry.value : this.input.parts[entry.part]?.data;
        this.understood = undefined;
        this.unconfirmed = false;
        return;
      case 'guarded':
        this.guarded = entry;
        return;
      case 'generated':
        (this.generated ??= new Map()).set(entry.of, entry.values);
        return;
      case 'understood':
        this.understood = entry.value;
        this.unconfirmed = entry.unconfirmed ?? false;
        if (entry.unconfirmed) this.data = entry.value;
        return;
      case 'answer': {
        const given = { parts: this.history.at(-1)?.parts ?? [], data: entry.data };
        return this.replay.answered(this.question, given, this.version);
      }
      case 'action':
        this.actions = [...this.actions, entry];
        return;
      case 'inherited':
        return entry.entry.type === 'status'
          ? this.applyQuestion(entry.entry)
          : this.replay.published(entry.entry);
      case 'retry':
        this.retry = entry;
        this.retriedAt = this.version;
        return this.replay.startOver([]);
      default:
        this.replay.apply(entry, this.version, this.question);
    }
  }

  /** The task as callers see it. Later entries do not change what this returns. */
  toTask(historyLength?: number): Task {
    const task: Task = { id: this.id, contextId: this.contextId, status: this.status };
    if (this.artifacts.size > 0) task.artifacts = Array.from(this.artifacts.values(), copyArtifact);
    if (historyLength !== 0) task.history = this.history.slice(historyLength ? -historyLength : 0);
    if (this.understood !== undefined) task.metadata = { understood: this.understood };
    if (this.replay.usesAlarm) this.showWaits(task);
    return task;
  }

  /** A question with no deadline needs no more than its status. */
  private showWaits(task: Task): void {
    const waitingFor = this.awaited
      .filter(({ kind, until }) => kind !== 'answer' || until !== undefined)
      .map(({ kind, name, until }) => ({
        kind,
        ...(name !== undefined && (kind === 'sleep' || kind === 'event') && { name }),
        ...(until !== undefined && { until: new Date(until).toISOString() }),
      }));
    if (waitingFor.length > 0) task.metadata = { ...task.metadata, waitingFor };
  }

  private applyArtifact(entry: ArtifactEntry): void {
    const id = entry.artifact.artifactId;
    const existing = this.artifacts.get(id);
    this.replay.changing(entry, () => existing && copyArtifact(existing));
    const merged = mergeArtifact(existing, entry);
    if (!merged) this.artifacts.delete(id);
    else if (merged !== existing) this.artifacts.set(id, merged);
  }

  private applyStatus(entry: StatusEntry): void {
    this.status = entry.status;
    this.error = entry.error;
    this.applyQuestion(entry);
  }

  private applyQuestion({ status, question }: StatusEntry): void {
    if (!question) return;
    if (status.message) this.history.push(status.message);
    this.question = question;
    this.replay.asked(this.question);
  }

  private applyMessage(message: Message, request: RequestNotes, isInput: boolean | undefined): void {
    this.history.push(message);
    this.turns += 1;
    if (this.turns === 1) {
      this.input = message;
      this.request = request;
      return;
    }
    const before = this.request;
    this.request = {
      agentUrl: request.agentUrl ?? before.agentUrl,
      metadata: isInput ? { ...before.metadata, ...request.metadata } : before.metadata,
      extensions: request.extensions ?? before.extensions,
      acceptedOutputModes: request.acceptedOutputModes ?? before.acceptedOutputModes,
      references: [...new Set([...(before.references ?? []), ...(request.references ?? [])])],
      trace: request.trace ?? before.trace,
    };
    if (isInput) this.replaceInput(message.parts);
  }

  /** What was agreed to or published for the old input does not hold for the new. */
  private replaceInput(parts: Part[]): void {
    const kinds = new Set(parts.map(kindOf));
    const kept = this.input.parts.filter((part) => !kinds.has(kindOf(part)));
    this.input = { ...this.input, parts: [...kept, ...parts] };
    this.replay.answers.clear();
    this.replay.startOver(this.artifacts.keys());
  }
}
