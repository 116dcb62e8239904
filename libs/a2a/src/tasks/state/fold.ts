import { kindOf } from '../../content/parts.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { isActive, isFinal, isWaiting } from '../../wire/states.js';
import type { Artifact, Message, Part, Task, TaskStatus } from '../../wire/types.js';
import { copyArtifact, mergeArtifact } from './artifacts.js';
import type { Caller } from '../caller.js';
import {
  isAppAnswer,
  isSameQuestion,
  namesOf,
  type ActionEntry,
  type ArtifactEntry,
  type Entry,
  type GuardedEntry,
  type Question,
  type RequestNotes,
  type RetryEntry,
  type StatusEntry,
  type TaskError,
  type WorkEntry,
} from '../format/index.js';
import type { SkillRef } from '../store.js';
import { isWork, Journal, type Operation } from './journal.js';
import { DOUBT_WORDS, doubtOf, isWarned, warned } from './warning.js';

/** One thing that a task waits for. */
export interface Awaited {
  kind: 'answer' | 'sleep' | 'event' | 'retry' | 'child';
  /** Of the sleep, the event, the step that will be tried again, or the other agent; the `key` of a question. */
  name: string | undefined;
  until: number | undefined;
}

/**
 * Where the last run that waited came to an end: after the outcome at `position`, or else as it came to the question
 * `key`. The caller has all that was published up to there.
 */
export type ResumePoint = ({ position: number; epoch: number; key?: undefined } | { key: string }) & {
  published?: number;
};

interface Stuck {
  message: string;
  /** When it first was, and last. */
  since: number;
  at: number;
  tries: number;
  /** What a resume needs `force` to waive. */
  risks?: string[];
  /** An operator has resumed it. */
  asCodeIs?: boolean;
}

const NOBODY = { caller: false, app: false };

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
  /** The fields of `data` that its schema declared. */
  fields: string[] | undefined;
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
  /**
   * Whether a question has given way to another, as at its deadline, since that side last spoke. Its next answer may
   * then be a late one to the first, and a yes to "Pay 10?" must not approve "Pay 9000?".
   */
  mayBeLate: Readonly<Record<'caller' | 'app', boolean>> = NOBODY;
  error: TaskError | undefined;
  actions: readonly ActionEntry[] = [];
  retry: RetryEntry | undefined;
  /** The position of the last outcome that was copied from the failed task. */
  retriedAt = 0;

  /** The last run ended with every branch waiting, and none has begun since. */
  isSuspended = false;
  /** Set from a rerun that differed, until a run gets further. */
  stuck: Stuck | undefined;
  /** The changes that an operator has let it go on in spite of. */
  waived: readonly string[] = [];
  resumePoint: ResumePoint | undefined;
  /** For each artifact changed since the resume point, what it held there. */
  readonly beforeChange = new Map<string, Artifact | undefined>();
  /** How long a run stays for branches that are still on their way. */
  lingerMs = 0;
  /** None of its waits is over, but the last run ended too early for a branch, or an unexpected event has come. */
  needsRun = false;
  restarts = 0;
  /** The last run was stopped by a shutdown, so the next one is no restart. */
  handedOver = false;
  /** Whether any entry so far can have given the task an alarm. */
  usesAlarm = false;
  private suspendedAt: number | undefined;
  /** `question` was put by this task, and not by the one that it retries. */
  private isAskedHere = false;
  private ownJournal: Journal | undefined;

  /** Made on demand, since most tasks have no operation. */
  get journal(): Journal {
    return (this.ownJournal ??= new Journal());
  }

  get hasOperations(): boolean {
    return Boolean(this.ownJournal?.operations.size);
  }

  /** Whether a step or a call to a child is on record. */
  get hasWork(): boolean {
    return this.hasOperations && this.journal.all.some(isWork);
  }

  /** The operations beside any question that a suspended task waits for. */
  get waits(): Operation[] {
    if (!this.isSuspended || this.stuck || isFinal(this.status.state)) return [];
    const isAsking = isWaiting(this.status.state);
    return [...this.journal.open].filter(({ kind, watch }) => kind !== 'question' && !(isAsking && watch));
  }

  /**
   * Whether this would be the first event of its name, for a task that waits only for others. It may be early, or a
   * deploy may have renamed the wait, which only a run can tell.
   */
  isUnexpected(event: string): boolean {
    if (!this.isSuspended || this.needsRun || isWaiting(this.status.state) || this.journal.nextEvent(event))
      return false;
    let hasOthers = false;
    for (const { kind, name } of this.journal.open) {
      if (kind === 'event' && name === event) return false;
      hasOthers ||= kind === 'event';
    }
    return hasOthers;
  }

  get awaited(): Awaited[] {
    const { question, status } = this;
    const waits = this.waits.map(({ kind, key, until, watch }): Awaited => {
      const name = watch?.peer ?? namesOf(key)[0];
      return { kind: kind === 'sleep' || kind === 'event' ? kind : watch ? 'child' : 'retry', name, until };
    });
    if (!question || !isWaiting(status.state)) return waits;
    const name = question.child?.peer ?? namesOf(question.key ?? '')[0];
    return [{ kind: 'answer', name, until: question.until }, ...waits];
  }

  /** Whether it is working only for a branch beside its question, which will be put again. */
  get asksAgain(): boolean {
    const asked =
      isActive(this.status.state) && !this.stuck && this.ownJournal?.operations.get(this.question?.key ?? '');
    return Boolean(asked && !asked.outcome && !asked.dropped);
  }

  /** The status, with any doubt that has come up since it was worded, as when an undo fails. A task has one final status in its log. */
  get shownStatus(): TaskStatus {
    const { status, ownJournal } = this;
    const isOpenToDoubt =
      isFinal(status.state) && status.state !== 'TASK_STATE_COMPLETED' && !isWarned(status);
    const doubt = ownJournal && isOpenToDoubt && doubtOf(ownJournal);
    return doubt ? warned(this, status, DOUBT_WORDS[doubt]) : status;
  }

  /** One that can be changed, and given further entries, while this one stays as it is. */
  copy(): TaskFold {
    const { ownJournal, ...fields } = this;
    return Object.assign(new TaskFold(), structuredClone(fields), { ownJournal: ownJournal?.copy() });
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
        this.fields = entry.fields ?? this.fields;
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
        if (entry.unconfirmed) [this.data, this.fields] = [entry.value, entry.fields];
        return;
      case 'waived':
        this.waived = [...this.waived, ...entry.names];
        return;
      case 'answer':
        return this.applyAnswer(this.history.at(-1)?.parts ?? [], entry);
      case 'unanswered':
        return this.applyAnswer();
      case 'escalated':
        return this.applyEscalation();
      case 'action':
        this.actions = [...this.actions, entry];
        return this.applyAction(entry);
      case 'inherited':
        if (entry.entry.type === 'action') return this.applyAction(entry.entry);
        return entry.entry.type === 'status'
          ? this.applyQuestion(entry.entry)
          : this.journal.published(entry.entry);
      case 'retry':
        this.retry = entry;
        [this.mayBeLate, this.isAskedHere] = [NOBODY, false];
        this.retriedAt = this.journal.position;
        for (const [key, owner] of Object.entries(entry.exceptions)) this.journal.owners.set(key, owner);
        for (const one of this.journal.all) {
          const taskId = entry.successors?.[one.call?.taskId ?? ''];
          if (one.call && taskId) one.call = { ...one.call, taskId };
        }
        return this.startOver();
      default:
        this.applyWork(entry);
    }
  }

  /** The task as callers see it. Later entries do not change what this returns. */
  toTask(historyLength?: number): Task {
    const task: Task = { id: this.id, contextId: this.contextId, status: this.shownStatus };
    if (this.artifacts.size > 0) task.artifacts = Array.from(this.artifacts.values(), copyArtifact);
    if (historyLength !== 0) task.history = this.history.slice(historyLength ? -historyLength : 0);
    if (this.understood !== undefined) task.metadata = { understood: this.understood };
    if (this.ownJournal?.isCommitted) task.metadata = { ...task.metadata, committed: true };
    if (this.usesAlarm) this.showWaits(task);
    if (this.actions.length > 0) this.showRetry(task);
    return task;
  }

  /** A caller who saw only the failure would send the task again. */
  private showRetry(task: Task): void {
    const retriedAs = this.actions.find(({ as }) => as)?.as;
    if (!retriedAs || !task.status.message) return;
    const text = `It has been tried again as task ${retriedAs}. Do not send this again.`;
    task.status = warned(this, task.status, text);
    task.metadata = { ...task.metadata, retriedAs };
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
    if (entry.reset) this.beforeChange.delete(id);
    else if (!this.beforeChange.has(id)) this.beforeChange.set(id, existing && copyArtifact(existing));
    if (entry.steps) this.journal.published(entry);
    const merged = mergeArtifact(existing, entry);
    if (!merged) this.artifacts.delete(id);
    else if (merged !== existing) this.artifacts.set(id, merged);
  }

  private applyStatus(entry: StatusEntry): void {
    this.status = entry.status;
    this.error = entry.error;
    // An operator's resume holds for the run that gets its secrets.
    const isResumed = this.stuck?.asCodeIs && entry.question?.forSecrets;
    if (this.stuck && !isActive(entry.status.state) && !isResumed) this.stuck = undefined;
    this.applyQuestion(entry);
  }

  private applyQuestion({ status, question }: StatusEntry): void {
    if (!question) return;
    if (this.isAskedHere && !isSameQuestion(this.question as Question, question)) this.giveWay();
    if (status.message) this.history.push(status.message);
    [this.question, this.isAskedHere] = [question, true];
    this.usesAlarm ||= (question.until ?? question.child ?? question.assignment) !== undefined;
    if (question.kind === 'ask') {
      const { journal } = this;
      const isRepeat =
        this.isSuspended || journal.open.has(journal.operations.get(question.key ?? '') as Operation);
      if (!isRepeat) this.runEnded({ key: question.key ?? '' });
      journal.asked(question, this.suspendedAt ?? Date.parse(status.timestamp ?? ''));
    } else if (this.hasOperations) {
      // New credentials or new input may mend what has just failed. For a commit in doubt, an operator has agreed to that.
      if (!question.forSecrets) this.journal.reopen(this.journal.lastErrors(() => true));
      this.runEnded();
    }
  }

  private giveWay(): void {
    const { kind, answeredBy, child } = this.question as Question;
    const last = this.history.at(-1);
    const isAnswered = last?.role === 'ROLE_USER';
    if (kind !== 'ask' || child?.isForApp) return;
    const side = answeredBy === 'app' ? 'app' : 'caller';
    if (!isAnswered || (side === 'caller' && isAppAnswer(last)))
      this.mayBeLate = { ...this.mayBeLate, [side]: true };
  }

  private applyAnswer(parts?: Part[], { data, fields }: { data?: JsonValue; fields?: string[] } = {}): void {
    this.isSuspended = false;
    if (this.question) this.journal.answered(this.question, parts, { value: data, fields });
  }

  private applyAction({ action, by, at }: ActionEntry): void {
    if (action === 'answered') this.mayBeLate = { ...this.mayBeLate, app: false };
    const asked = action === 'answered' && this.ownJournal?.operations.get(this.question?.key ?? '');
    if (asked && by) asked.answerer = { by, at };
  }

  private applyEscalation(): void {
    const { question } = this;
    const { assignment, key = '' } = question ?? {};
    if (!question || !assignment?.escalation) return;
    const escalation = { ...assignment.escalation, done: true };
    this.question = { ...question, assignment: { ...assignment, escalation } };
    (this.journal.operations.get(key) as Operation).question = this.question;
  }

  private applyWork(entry: WorkEntry): void {
    const isNews =
      entry.type === 'ended' || (entry.type === 'begun' && !this.journal.operations.has(entry.key));
    if (entry.type === 'event') this.needsRun ||= this.isUnexpected(entry.name);
    this.journal.apply(entry);
    switch (entry.type) {
      case 'begun':
      case 'ended':
        this.usesAlarm ||= 'undo' in entry && entry.undo === true;
        if (isNews && !entry.inPassing) this.stuck = undefined;
        return;
      case 'child':
      case 'event':
        this.usesAlarm = true;
        return;
      case 'suspended':
        [this.isSuspended, this.suspendedAt, this.stuck] = [true, entry.at, undefined];
        this.usesAlarm ||= this.waits.length > 0;
        return this.runEnded({
          position: this.journal.position,
          epoch: this.journal.epoch,
          published: entry.published,
        });
      case 'straggler':
        [this.lingerMs, this.needsRun] = [entry.lingerMs, true];
        return;
      case 'stuck': {
        const { since = entry.at, tries = 0 } = this.stuck ?? {};
        this.stuck = { message: entry.message, since, at: entry.at, tries: tries + 1, risks: entry.risks };
        this.isSuspended = this.usesAlarm = true;
        return this.runEnded();
      }
      case 'resumed':
        this.isSuspended = this.needsRun = false;
        if (this.stuck && entry.asCodeIs) this.stuck.asCodeIs = true;
        return;
      case 'handed-over':
        this.handedOver = true;
        return;
      case 'restart':
        if (!this.handedOver && !this.stuck) this.restarts += 1;
        this.handedOver = false;
        return this.runEnded();
    }
  }

  /** Without a new resume point, the next run takes back what this one has published since the last. */
  private runEnded(point?: ResumePoint): void {
    this.ownJournal?.runEnded();
    if (!point) return;
    this.resumePoint = point;
    this.beforeChange.clear();
  }

  /** The next run publishes all of its output again. */
  private startOver(): void {
    this.resumePoint = undefined;
    for (const id of [...this.artifacts.keys(), ...this.beforeChange.keys()])
      this.beforeChange.set(id, undefined);
  }

  private applyMessage(message: Message, request: RequestNotes, isInput: boolean | undefined): void {
    this.history.push(message);
    this.turns += 1;
    if (this.turns === 1) {
      this.input = message;
      this.request = request;
      return;
    }
    if (!isAppAnswer(message)) this.mayBeLate = { ...this.mayBeLate, caller: false };
    const before = this.request;
    this.request = {
      agentUrl: request.agentUrl ?? before.agentUrl,
      metadata: isInput ? { ...before.metadata, ...request.metadata } : before.metadata,
      extensions: request.extensions ?? before.extensions,
      acceptedOutputModes: request.acceptedOutputModes ?? before.acceptedOutputModes,
      references: [...new Set([...(before.references ?? []), ...(request.references ?? [])])],
      trace: request.trace ?? before.trace,
      had: request.had ?? before.had,
    };
    if (isInput) this.replaceInput(message.parts);
  }

  /** What was agreed to or published for the old input does not hold for the new. */
  private replaceInput(parts: Part[]): void {
    const kinds = new Set(parts.map(kindOf));
    const kept = this.input.parts.filter((part) => !kinds.has(kindOf(part)));
    this.input = { ...this.input, parts: [...kept, ...parts] };
    const journal = this.ownJournal;
    journal?.reopen(journal.all.flatMap(({ kind, key }) => (kind === 'question' ? key : [])));
    journal?.files.clear();
    this.startOver();
  }
}
