import { kindOf } from '../../content/parts.js';
import type { JsonValue } from '../../wire/json.js';
import type { Artifact, Message, Part, Task, TaskStatus } from '../../wire/types.js';
import { copyArtifact, mergeArtifact } from './artifacts.js';
import type { Caller } from '../caller.js';
import type {
  ArtifactEntry,
  ChildTask,
  Entry,
  Question,
  RequestNotes,
  StatusEntry,
} from '../format/index.js';
import type { SkillRef } from '../store.js';

export interface Answer {
  /** Of the question that was answered. */
  digest: string | undefined;
  parts: Part[];
  data: JsonValue | undefined;
}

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
  restarts = 0;

  /** The first message, with the corrections that followed. */
  input: Message = { messageId: '', role: 'ROLE_USER', parts: [] };
  data: JsonValue | undefined;
  request: RequestNotes = {};

  /** The latest question, which is open while the task waits. */
  question: Question | undefined;
  readonly answers = new Map<string, Answer>();
  lastAnswered: string | undefined;
  readonly steps = new Map<string, JsonValue | undefined>();
  /** What each step published, so that a run which skips the step still has its output. */
  readonly stepOutput = new Map<string, ArtifactEntry[]>();
  readonly children = new Map<string, ChildTask>();
  /** For each artifact changed since the last `ask`, what it held then. */
  readonly beforeChange = new Map<string, Artifact | undefined>();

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
        return;
      case 'answer':
        return this.applyAnswer(entry.data);
      case 'step':
        this.steps.set(entry.key, entry.result);
        return;
      case 'child': {
        const key = `${entry.child.peer} ${entry.child.taskId}`;
        if (entry.open) this.children.set(key, entry.child);
        else this.children.delete(key);
        return;
      }
      case 'restart':
        this.restarts += 1;
        return this.forgetUnfinishedSteps();
    }
  }

  /** The task as callers see it. Later entries do not change what this returns. */
  toTask(historyLength?: number): Task {
    const task: Task = { id: this.id, contextId: this.contextId, status: this.status };
    if (this.artifacts.size > 0) task.artifacts = Array.from(this.artifacts.values(), copyArtifact);
    if (historyLength !== 0) task.history = this.history.slice(historyLength ? -historyLength : 0);
    return task;
  }

  private applyArtifact(entry: ArtifactEntry): void {
    const id = entry.artifact.artifactId;
    const existing = this.artifacts.get(id);
    if (entry.reset) this.beforeChange.delete(id);
    else if (!this.beforeChange.has(id)) this.beforeChange.set(id, existing && copyArtifact(existing));

    const merged = mergeArtifact(existing, entry);
    if (!merged) this.artifacts.delete(id);
    else if (merged !== existing) this.artifacts.set(id, merged);

    for (const key of entry.steps ?? []) {
      const output = this.stepOutput.get(key);
      if (output) output.push(entry);
      else this.stepOutput.set(key, [entry]);
    }
  }

  private applyStatus({ status, question }: StatusEntry): void {
    this.status = status;
    if (!question) return;
    this.question = question;
    if (status.message) this.history.push(status.message);
    if (question.kind === 'ask') this.beforeChange.clear();
    this.forgetUnfinishedSteps();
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
    this.answers.clear();
    this.lastAnswered = undefined;
    for (const id of [...this.artifacts.keys(), ...this.beforeChange.keys()])
      this.beforeChange.set(id, undefined);
  }

  private applyAnswer(data: JsonValue | undefined): void {
    const { key = '', digest } = this.question ?? {};
    this.answers.set(key, { digest, parts: this.history.at(-1)?.parts ?? [], data });
    this.lastAnswered = key;
  }

  private forgetUnfinishedSteps(): void {
    for (const key of this.stepOutput.keys()) if (!this.steps.has(key)) this.stepOutput.delete(key);
  }
}
