import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import {
  isWithin,
  nameOfWait,
  parentOf,
  type Answerer,
  type ArtifactEntry,
  type BegunEntry,
  type CallPart,
  type ChildTask,
  type EndedEntry,
  type NoticeEntry,
  type OperationKind,
  type Outcome,
  type Question,
  type StoredError,
  type UndoState,
  type WatchedChild,
  type WorkEntry,
} from '../format/index.js';

/** All that the log says of one step, question, sleep, `waitFor` or part of a call. */
export interface Operation {
  readonly key: string;
  readonly kind: OperationKind;
  /** The key of the step around it, or `''`. */
  readonly parent: string;
  /** That of a sleep or an event. */
  readonly name?: string;
  /** How many runs had been suspended when it began, and the position of the latest outcome then. */
  readonly epoch: number;
  after: number;
  /** Outcomes are numbered in the order of the log. `Infinity` while it has none, unless it is done in passing. */
  position: number;
  outcome?: Outcome;
  hasInner?: boolean;
  /** It is done in the midst of a replay, and has its place among older outcomes. It ended after the one at `endedAfter`. */
  inPassing?: boolean;
  endedAfter?: number;
  dropped?: boolean;
  /** It must not be done twice, and new work may have come in its place. */
  mayRepeat?: boolean;
  startedAt?: number;
  endedAt?: number;
  /** A wait's deadline, or the time of a step's next attempt. */
  until?: number;
  /** How many attempts have ended, and why the latest failed. */
  attempts: number;
  error?: StoredError;
  /** An attempt has begun and not ended. */
  running?: boolean;
  /** An earlier attempt may have had its effect. */
  uncertain?: boolean;
  takesKey?: boolean;
  /** That of the first attempt which may have had its effect, or else of the latest. */
  code?: string;
  acts?: boolean;
  forkOf?: string;
  commit?: boolean;
  undo?: { state: UndoState; attempts: number; reason?: string; retryAt?: number; isLost?: boolean };
  checked?: boolean;
  call?: CallPart;
  watch?: WatchedChild;
  question?: Question;
  answer?: Part[];
  answerer?: Answerer;
}

/** One event that the app gave the task. */
export interface KeptEvent {
  index: number;
  name: string;
  data: JsonValue | undefined;
  at: number;
  /** Why a `waitFor` passed over it. */
  problems?: Problem[];
}

/** The gap between an outcome and one that was recorded in passing after it. */
export const IN_PASSING = 2 ** -20;

type AllFields<T> = { [Field in keyof Required<T>]: T[Field] };

/** It names every field, since objects of one shape are smaller, and many times quicker to copy. */
function operationLike(one: Operation): AllFields<Operation> {
  return {
    key: one.key,
    kind: one.kind,
    parent: one.parent,
    name: one.name,
    epoch: one.epoch,
    after: one.after,
    position: one.position,
    outcome: one.outcome,
    hasInner: one.hasInner,
    inPassing: one.inPassing,
    endedAfter: one.endedAfter,
    dropped: one.dropped,
    mayRepeat: one.mayRepeat,
    startedAt: one.startedAt,
    endedAt: one.endedAt,
    until: one.until,
    attempts: one.attempts,
    error: one.error,
    running: one.running,
    uncertain: one.uncertain,
    takesKey: one.takesKey,
    code: one.code,
    acts: one.acts,
    forkOf: one.forkOf,
    commit: one.commit,
    undo: one.undo,
    checked: one.checked,
    call: one.call,
    watch: one.watch,
    question: one.question,
    answer: one.answer,
    answerer: one.answerer,
  };
}

export function isWork({ kind }: Operation): boolean {
  return kind === 'step' || kind === 'child';
}

export function isDone({ outcome }: Operation): boolean {
  return outcome !== undefined && !outcome.error;
}

export function hasFailed({ outcome }: Operation): boolean {
  return Boolean(outcome?.error ?? outcome?.failed);
}

/** Whether its work has had its effect, or may have. */
export function mayHaveEffect(operation: Operation): boolean {
  return isDone(operation) || Boolean(operation.running || operation.uncertain);
}

/** Whether it is a step that has no result, but may have had its effect. */
export function isInDoubt(operation: Operation): boolean {
  return operation.kind === 'step' && !isDone(operation) && mayHaveEffect(operation);
}

export function mayBeCommitted(operation: Operation): boolean {
  return Boolean(operation.commit) && mayHaveEffect(operation);
}

/** Whether it is a commit in doubt that has no idempotency key to guard another attempt. */
export function couldPayTwice(
  step: Pick<Operation, 'commit' | 'uncertain' | 'takesKey' | 'hasInner'>,
): boolean {
  return Boolean(step.commit && step.uncertain && step.takesKey === false && !step.hasInner);
}

/** What the log says of a handler's operations. */
export class Journal {
  /** In the order in which they were first recorded. */
  readonly operations = new Map<string, Operation>();
  /** Those of the handler itself that have begun, have no outcome, and are not dropped. */
  readonly open = new Set<Operation>();
  readonly events: KeptEvent[] = [];
  readonly children = new Map<string, ChildTask>();
  /** The ids of the children that came to nothing after the task had ended. */
  readonly abandoned = new Set<string>();
  /** The digest of each block of the files that came by URL. */
  readonly files = new Map<string, string>();
  /** The operations that have been given new idempotency keys. */
  readonly owners = new Map<string, string>();
  /** What each step published, so that a run which skips the step still has its output. */
  readonly stepOutput = new Map<string, ArtifactEntry[]>();
  /** The latest attempt at each notice of an assignment. */
  readonly notices = new Map<string, NoticeEntry>();
  /** The position of the latest outcome. */
  position = 0;
  epoch = 0;
  /** No failure has a later position. */
  lastFailureAt = 0;
  hasDropped = false;
  hasUndo = false;
  /** A child that the task ended without has left work that no undo takes back. */
  hasChildInDoubt = false;
  /** How often the work of a `commit` step has begun. */
  commitsBegun = 0;
  /** By name, the events that no wait has had, oldest first. */
  private readonly unread = new Map<string, Set<KeptEvent>>();

  get all(): Operation[] {
    return [...this.operations.values()];
  }

  get hasFailure(): boolean {
    return this.lastFailureAt > 0;
  }

  /** The operations within this step, at any depth. */
  inside(key: string): Operation[] {
    return this.operations.get(key)?.hasInner ? this.all.filter(({ parent }) => isWithin(parent, key)) : [];
  }

  /** Whether an operation has begun since this one ended. */
  isFollowed({ position }: Operation): boolean {
    return this.all.some(({ after }) => after >= position);
  }

  /** The failures that nothing has followed, with the failures inside them. */
  lastFailures(): Operation[] {
    const latest = new Map<string, number>();
    for (const { after, parent } of this.all) latest.set(parent, Math.max(latest.get(parent) ?? 0, after));
    const isLast = ({ position, parent, inPassing, endedAfter }: Operation): boolean => {
      const outer = this.operations.get(parent);
      if (outer && (isDone(outer) || (outer.outcome && !isLast(outer)))) return false;
      return inPassing ? endedAfter === this.position : position > (latest.get(parent) ?? 0);
    };
    return this.all.filter((one) => hasFailed(one) && isLast(one));
  }

  /** The keys of the errors that nothing has followed, which are forgotten once their cause may be gone. */
  lastErrors(mayRepeat = (one: Operation): boolean => !couldPayTwice(one)): string[] {
    return this.lastFailures().flatMap((one) => (one.outcome?.error && mayRepeat(one) ? one.key : []));
  }

  /** Whether nothing but questions, and work that failed for certain, depends on the task's input. */
  get isCorrectable(): boolean {
    const errors = new Set(this.lastErrors());
    return this.all.every((one) => one.kind === 'question' || (errors.has(one.key) && !mayHaveEffect(one)));
  }

  /** Whether a `commit` step is under way, is done or may be. */
  get isCommitted(): boolean {
    return (
      this.commitsBegun > 0 && this.all.some((one) => one.commit && (mayHaveEffect(one) || !one.outcome))
    );
  }

  /** The steps that count for an undo, newest first: those that may have had an effect, and that no commit has followed. */
  undoable(): Operation[] {
    const { all } = this;
    const commits = all.filter(mayBeCommitted);
    const isCommitted = (step: Operation): boolean =>
      commits.some((commit) => commit !== step && step.after < commit.position && step.after <= commit.after);
    return all
      .filter((step) => step.undo && mayHaveEffect(step) && !isCommitted(step))
      .sort((a, b) => (a.position === b.position ? 0 : b.position - a.position));
  }

  /** The oldest event of this name that is still to be had, unless it came after `until`. */
  nextEvent(name: string, until = Infinity): KeptEvent | undefined {
    const event = this.unread.get(name)?.values().next().value;
    return event && event.at <= until ? event : undefined;
  }

  /** The events that no wait has had. */
  get unreadEvents(): KeptEvent[] {
    return [...this.unread.values()].flatMap((some) => [...some]);
  }

  /** When an open operation can go on. */
  dueAt({ kind, name = '', until = Infinity }: Operation): number {
    return (kind === 'event' ? this.nextEvent(name, until)?.at : undefined) ?? until;
  }

  /** The values of outcomes and of events are shared, since whoever hands one out copies it. */
  copy(): Journal {
    const { operations, open, events, unread, ...fields } = this;
    const copy: Journal = Object.assign(new Journal(), structuredClone(fields));
    for (const one of operations.values())
      copy.operations.set(one.key, one.question ? structuredClone(one) : operationLike(one));
    for (const { key } of open) copy.open.add(copy.operations.get(key) as Operation);
    for (const event of events) copy.events.push({ ...event });
    for (const [name, some] of unread)
      copy.unread.set(name, new Set(Array.from(some, ({ index }) => copy.events[index] as KeptEvent)));
    return copy;
  }

  apply(entry: WorkEntry): void {
    switch (entry.type) {
      case 'begun':
        return this.begin(entry);
      case 'ended':
        return this.end(entry);
      case 'dropped':
        for (const operation of entry.keys.flatMap((key) => this.operations.get(key) ?? []))
          this.drop(operation);
        for (const key of entry.mayRepeat ?? [])
          Object.assign(this.operations.get(key) ?? {}, { mayRepeat: true });
        return;
      case 'reopened':
        for (const [key, owner] of Object.entries(entry.owners ?? {})) this.owners.set(key, owner);
        for (const key of entry.inPassing ?? [])
          Object.assign(this.operations.get(key) ?? {}, { inPassing: true, undo: undefined });
        return this.reopen(entry.keys);
      case 'undo': {
        const { key, state, reason, retryAt, again } = entry;
        const step = this.operations.get(key);
        const { attempts = 0, isLost } = step?.undo ?? {};
        if (step) step.undo = { state, reason, retryAt, attempts: again ? 0 : attempts + 1, isLost };
        return;
      }
      case 'child': {
        const key = `${entry.child.peer} ${entry.child.taskId}`;
        if (entry.abandoned) this.abandoned.add(entry.child.taskId);
        this.hasChildInDoubt ||= entry.mayBeDone === true;
        if (entry.open) this.children.set(key, entry.child);
        else this.children.delete(key);
        return;
      }
      case 'event': {
        const { name, data, at } = entry;
        const event = { index: this.events.length, name, data, at };
        this.events.push(event);
        return void this.unread.set(name, (this.unread.get(name) ?? new Set()).add(event));
      }
      case 'event-skipped':
        return void Object.assign(this.take(entry.event) ?? {}, { problems: entry.problems ?? [] });
      case 'notice':
        // An attempt that was taken for lost may fail after a later one has succeeded.
        if (!this.notices.get(entry.id)?.sent) this.notices.set(entry.id, entry);
        return;
      case 'file':
        return void this.files.set(entry.url, entry.sha256);
      case 'suspended':
        this.epoch += 1;
        for (const [key, watch] of Object.entries(entry.children ?? {}))
          this.find({
            key,
            kind: 'child',
            call: { role: 'wait for', peer: watch.peer, taskId: watch.taskId },
          }).watch = watch;
    }
  }

  asked(question: Question, at: number): void {
    const { key = '', until } = question;
    if (this.operations.get(key)?.outcome) this.reopen([key]);
    this.begin({ type: 'begun', kind: 'question', key, at, until });
    (this.operations.get(key) as Operation).question = question;
  }

  /** With no `parts`, the question has ended with no answer. */
  answered({ key = '', child }: Question, parts: Part[] | undefined, outcome: Outcome): void {
    this.end({ type: 'ended', kind: 'question', key, ...outcome, failed: !parts && !child });
    (this.operations.get(key) as Operation).answer = parts;
  }

  /** One that may have had an effect, holds steps that stand or has a place to keep, stays open. Any other is forgotten. */
  reopen(keys: string[]): void {
    const going = new Set(keys);
    for (const key of keys) {
      const operation = this.operations.get(key);
      if (!operation) continue;
      this.stepOutput.delete(key);
      this.open.delete(operation);
      const hasInner =
        operation.hasInner &&
        this.all.some((one) => isWithin(one.parent, key) && (one.uncertain || !going.has(one.key)));
      operation.inPassing &&= !operation.parent;
      if (!hasInner && !operation.uncertain && !operation.inPassing) this.operations.delete(key);
      else {
        Object.assign(operation, { outcome: undefined, attempts: 0, until: undefined });
        if (!operation.inPassing) operation.position = Infinity;
        if (!operation.parent && !operation.dropped) this.open.add(operation);
      }
    }
  }

  published(entry: ArtifactEntry): void {
    for (const key of entry.steps ?? []) {
      const output = this.stepOutput.get(key);
      if (output) output.push(entry);
      else this.stepOutput.set(key, [entry]);
    }
  }

  /** The output of a step that has not ended is made again by the run that does its work. */
  runEnded(): void {
    for (const key of this.stepOutput.keys())
      if (!this.operations.get(key)?.outcome) this.stepOutput.delete(key);
  }

  private begin(entry: BegunEntry): void {
    const operation = this.find(entry);
    if (entry.undo) operation.undo ??= { state: 'pending', attempts: 0 };
    if (operation.undo && entry.undo !== undefined)
      operation.undo = { ...operation.undo, isLost: !entry.undo };
    this.hasUndo ||= entry.undo === true;
    if (entry.commit) [operation.commit, this.commitsBegun] = [true, this.commitsBegun + 1];
    // A new version of the handler may give those to a step that is over.
    if (operation.outcome) return;
    if (entry.dropped) return this.drop(Object.assign(operation, { after: this.position }));
    operation.startedAt ??= entry.at;
    operation.dropped = false;
    if (!operation.parent) this.open.add(operation);
    if (!isWork(operation))
      return void Object.assign(operation, { until: entry.until, checked: entry.checked });
    operation.uncertain ||= operation.running;
    if (!operation.uncertain) operation.code = entry.code;
    Object.assign(operation, { running: true, until: undefined, takesKey: entry.takesKey });
  }

  private end(entry: EndedEntry): void {
    const operation = this.find(entry);
    const { key, error, retryAt } = entry;
    operation.startedAt ??= entry.startedAt;
    operation.endedAt = entry.at;
    operation.attempts += 1;
    operation.error = error;
    operation.running = false;
    operation.takesKey = entry.takesKey;
    if (!operation.uncertain) operation.code = entry.code;
    operation.uncertain = error && (operation.uncertain || entry.uncertain);
    operation.until = retryAt;
    if (entry.event !== undefined) this.take(entry.event);
    if (retryAt !== undefined) return this.withdraw(key);
    if (entry.interrupted) return;
    // It may have been given up on, and have finished after all.
    if (!error) operation.undo &&= { state: 'pending', attempts: 0 };
    operation.outcome = entry;
    if (operation.inPassing) operation.endedAfter = this.position;
    // An outcome that replaces another keeps its place, where a rerun comes to it.
    else operation.position = Math.min(operation.position, ++this.position);
    operation.dropped = false;
    if (hasFailed(operation)) this.lastFailureAt = Math.max(this.lastFailureAt, operation.position);
    this.open.delete(operation);
  }

  /** A step that holds others has begun, whether or not the log says so. */
  private find(entry: Omit<BegunEntry, 'type'>): Operation {
    const { key, kind, after = this.position, inPassing, call, acts, forkOf } = entry;
    let operation = this.operations.get(key);
    if (!operation) {
      const parent = parentOf(key);
      if (parent) this.find({ key: parent, kind: 'step', after }).hasInner = true;
      const name = kind === 'sleep' || kind === 'event' ? nameOfWait(key) : undefined;
      // A question is recorded after the suspension that it is part of.
      const epoch = Math.max(0, this.epoch - (kind === 'question' ? 1 : 0));
      operation = operationLike({ key, kind, parent, name, epoch, after, position: Infinity, attempts: 0 });
      this.operations.set(key, operation);
      if (!parent) this.open.add(operation);
    }
    if (inPassing && !operation.inPassing)
      Object.assign(operation, { inPassing, after, position: after + IN_PASSING });
    if (acts) operation.acts = true;
    if (forkOf) operation.forkOf = forkOf;
    if (call) operation.call = { ...operation.call, ...call };
    return operation;
  }

  private drop(operation: Operation): void {
    operation.dropped = this.hasDropped = true;
    this.open.delete(operation);
  }

  /** The output of a failed attempt is no part of its step's, nor of any step's around that. */
  private withdraw(key: string): void {
    for (const [owner, entries] of this.stepOutput) {
      if (!isWithin(key, owner)) continue;
      this.stepOutput.set(
        owner,
        entries.filter(({ steps }) => !steps?.includes(key)),
      );
    }
  }

  private take(index: number): KeptEvent | undefined {
    const event = this.events[index];
    const unread = event && this.unread.get(event.name);
    if (event && unread?.delete(event) && unread.size === 0) this.unread.delete(event.name);
    return event;
  }
}
