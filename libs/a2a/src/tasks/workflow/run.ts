import { setImmediate as nextTurn } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { FileTarget } from '../../content/outgoing-file.js';
import type { Contract } from '../../contracts/index.js';
import type { A2aError } from '../../wire/errors.js';
import { isActive, isFinal } from '../../wire/states.js';
import { RunOver } from '../exceptions.js';
import {
  isFromOutside,
  isWithin,
  RESPONSE,
  statusEntry,
  type EndedEntry,
  type Entry,
  type TaskError,
} from '../format/index.js';
import type { Watcher } from '../log/index.js';
import { commitKeyOf, TaskWriter, type Commit, type Operation, type TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import type { Notice, StepRun } from '../task-context.js';
import { conclusionInWords, stopForLateEvents } from './differences.js';
import { recordOpenChildren } from './child-commits.js';
import { endEntry, lastEntries, type Conclusion, type Interruption } from './ending.js';
import { reportError } from './errors.js';
import { RunOutput } from './output.js';
import { afterMicrotasks, shieldProcess } from './promises.js';
import { Replays } from './replays.js';
import type { RunSecrets } from './run-secrets.js';
import type { RunServices } from './services.js';
import { Waits, type WaitsHost } from './waits.js';
import { WriteQueue, type WriteQueueEvents } from './write-queue.js';
import { young } from './young.js';

/** A producer that is this far ahead of the store waits for it. */
const AHEAD_BYTES = 256 * 1024;
const RISKS_NAMED = 100;

export interface RunResult {
  /** Whether the entry that ends the run is in the store. */
  stored: boolean;
  refusal?: A2aError;
}

/** What the handler gave an operation that cannot be stored, and is needed when no run holds the task. */
export interface Hooks {
  undo?: (step: Operation, undo: StepRun) => unknown;
  timeoutMs?: number;
  commit?: boolean;
  contract?: Contract;
  notify?: (notice: Notice) => unknown;
}

/**
 * `'bare'` is for a skill that answers with a bare message, and stores nothing. `'dry-run'` goes through what
 * a task has recorded, only to find its `hooks`: it does no work, and its output is discarded.
 */
type RunKind = 'stored' | 'bare' | 'dry-run';

/** It stops taking work; the store is away; the process is shutting down; a branch asks. */
type RunEvent = 'close' | 'stall' | 'shutdown' | 'question';

const LOST: Interruption = {
  kind: 'lost',
  reason: 'The task was canceled, or another process took it over.',
};

/** One run of a handler on a task. It ends in one of two ways: `conclude`, in good order, or `interrupt`, at once. */
export class Run implements Watcher, WriteQueueEvents {
  readonly fold: TaskFold;
  readonly output: RunOutput;
  readonly replays: Replays;
  readonly done: Promise<RunResult>;
  /** The hooks of the operations that it has come to, and the steps under way, by key. */
  readonly hooks = new Map<string, Hooks>();
  readonly underWay = new Map<string, Promise<void>>();
  /** The ends of steps that the store may not have. If the task ends first, they are recorded after it. */
  readonly unrecorded = new Set<EndedEntry>();
  /** No step or child is on record, or an operator has resumed the task: it may go another way than the last run. */
  readonly mayDiffer: boolean;
  /** What the task was stuck on as this run began. */
  readonly risksBefore: readonly string[];
  private ownAsked: Map<string, string> | undefined;
  /** Whether it may outlast a short wait. With a time limit or no restarts, that would put the task at risk. */
  mayStay = false;
  /** Its handler gave an Observable, in which each subscription does the steps again. */
  mayResubscribe = false;
  /** Why a dry run did not get back to where the last run stopped. */
  obstacle: string | undefined;
  /** The caller's request that started it, if one did. */
  request: object | undefined;
  /** Set by a skill, as its handler begins. */
  secrets: RunSecrets | undefined;
  /** Set once the run takes no new work. What is under way may still finish, until it `isOver`. */
  private ending: Conclusion | Interruption | undefined;
  private over = false;
  private finish!: (result: RunResult) => void;
  private readonly writes: WriteQueue;
  private readonly beganAt: number;
  private readonly listeners = new Map<() => void, RunEvent>();
  private controller: AbortController | undefined;
  private reason = 'The run is over.';
  private ownWaits: Waits | undefined;
  private failures: WeakMap<object, string> | undefined;
  private hasTakenEvent = false;
  private suspendedAt: number | undefined;

  constructor(
    private readonly writer: TaskWriter,
    readonly services: RunServices,
    readonly kind: RunKind = 'stored',
  ) {
    const { fold } = writer;
    this.fold = fold;
    this.beganAt = fold.version;
    this.done = new Promise((resolve) => (this.finish = resolve));
    this.output = new RunOutput(fold, kind === 'dry-run' ? undefined : this);
    this.writes = new WriteQueue(writer, kind === 'stored' ? services : undefined, this);
    this.mayDiffer = !fold.hasOperations || (fold.stuck?.asCodeIs ?? !fold.hasWork);
    this.risksBefore = fold.stuck?.risks ?? [];
    this.replays = new Replays(this);
  }

  /** The digests of the questions that the handler has come to, by key. */
  get asked(): Map<string, string> {
    return (this.ownAsked ??= new Map());
  }

  get isOpen(): boolean {
    return this.ending === undefined;
  }

  /** How the calling branch stands to another that is at an operation, if there is one: whether it has awaited something else. */
  get besideBranch(): 'in turn' | 'out of turn' | undefined {
    const { ownWaits, underWay, fold } = this;
    const replay = this.replays.ofHandler;
    const isAtWork =
      underWay.size > 0 && [...underWay.keys()].some((key) => !fold.journal.operations.get(key)?.outcome);
    if (!isAtWork && !ownWaits?.isAwaited && !replay?.hasWaitingBranch) return undefined;
    return replay?.isStraying ? 'out of turn' : 'in turn';
  }

  get isOver(): boolean {
    return this.over;
  }

  /** Whether it has ended so that another run will follow. */
  get isWaiting(): boolean {
    return this.isStuck || this.ending?.kind === 'asking' || this.ending?.kind === 'suspended';
  }

  get isStuck(): boolean {
    return this.ending?.kind === 'stuck';
  }

  get needsCredentials(): boolean {
    return this.ending?.kind === 'asking' && this.ending.about === 'auth';
  }

  /** The token by which it holds its task, and when that runs out as far as it knows. */
  get lease(): { token: string | null; dueAt: number } {
    return { token: this.writer.lease, dueAt: this.writer.dueAt };
  }

  /** Made on demand, since most runs never look at it. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.over && !this.controller.signal.aborted) this.controller.abort(this.overError());
    return this.controller.signal;
  }

  get waits(): Waits {
    if (this.ownWaits) return this.ownWaits;
    const host: WaitsHost = {
      isIdle: () => this.replays.ofHandler?.isIdle ?? true,
      isWorking: () => this.underWay.size > 0,
      // Events come in bursts, and each would replay a long task.
      lingerMs: () => Math.max(this.fold.lingerMs, this.hasTakenEvent && this.stayMs > 150 ? this.stayMs : 0),
      onAllWaiting: (waits) => this.conclude({ kind: 'suspended', waits }),
    };
    this.ownWaits = new Waits(this.services.clock, young(host));
    if (!this.isOpen) this.ownWaits.close(this.overError);
    return this.ownWaits;
  }

  /** The longest wait that is not worth another run. That grows with what such a run would have to replay. */
  get stayMs(): number {
    return this.mayStay ? Math.min(100 + 2 * this.fold.journal.operations.size, 1000) : 0;
  }

  readonly overError = (): RunOver => {
    shieldProcess();
    return new RunOver(this.reason);
  };

  readonly fileTarget = (mediaType?: string): FileTarget => {
    const { storage, inlineBytes, limits } = this.services;
    return {
      taskId: this.fold.id,
      agentUrl: this.fold.request.agentUrl ?? '',
      storage: this.kind === 'bare' ? undefined : storage,
      inlineBytes,
      maxBytes: limits.fileBytes,
      maxInlineBytes: Math.min(limits.fileBytes, limits.taskBytes),
      mediaType,
      signal: this.signal,
    };
  };

  /** Gives a function that stops listening. */
  on(event: RunEvent, listener: () => void): () => void {
    const listening = (): void => listener();
    if (event === 'close' && !this.isOpen) listener();
    else this.listeners.set(listening, event);
    return () => void this.listeners.delete(listening);
  }

  emit(event: RunEvent): boolean {
    const listening = [...this.listeners].filter(([, own]) => own === event);
    for (const [listener] of listening) listener();
    return listening.length > 0;
  }

  /** Counts a step as under way, until the returned function is called and its outcome has been added. */
  begin(key: string): () => void {
    let finish!: () => void;
    const underWay = new Promise<void>((resolve) => (finish = resolve));
    this.underWay.set(key, underWay);
    const last = (): void => {
      if (this.underWay.get(key) === underWay) this.underWay.delete(key);
      finish();
      this.checkWaits();
    };
    return () => void setImmediate(last);
  }

  /** Records the end of an operation or of an attempt. Rejects if the run is over before that is stored. */
  async end(entry: EndedEntry): Promise<void> {
    this.hasTakenEvent ||= entry.event !== undefined;
    if (entry.kind === 'step' || entry.kind === 'child') this.unrecorded.add(entry);
    this.add(entry);
    await this.stored();
    this.unrecorded.delete(entry);
  }

  /** Notes which step threw an error. One that passes through several belongs to the innermost. */
  blame<T extends object>(error: T, key: string): T {
    if (!(this.failures ??= new WeakMap()).has(error)) this.failures.set(error, key);
    return error;
  }

  /** The step that threw this error, or the one that caused it. */
  stepOf(error: unknown): string | undefined {
    const { cause } = Object(error) as Error;
    return this.failures?.get(error as object) ?? this.failures?.get(cause as object);
  }

  /** Ends the run as stuck, whatever the handler catches. `message` names the cause and the remedy. */
  stick(message: string, risks?: string[]): never {
    this.conclude({ kind: 'stuck', message, risks });
    throw this.overError();
  }

  /** For changes that every later run would meet again: the task is stuck, until an operator resumes it in spite of them. */
  stickUnlessWaived(changes: string[], message: (names: string[]) => string, needsForce?: boolean): void {
    const { waived, stuck } = this.fold;
    const names = changes.filter((name) => !waived.includes(name));
    if (names.length === 0) return;
    // A force goes past only the risks that its message has named.
    if (needsForce) names.splice(RISKS_NAMED);
    if (needsForce || !stuck?.asCodeIs) this.stick(message(names), needsForce ? names : undefined);
    this.add({ type: 'waived', names });
  }

  /** The same for these operations, which only a force goes past. `risk` tells what is wrong with them from other risks. */
  stickAt(records: Operation[], message: (records: Operation[]) => string, risk = ''): void {
    const byName = new Map(records.map((one) => [risk + one.key, one]));
    this.stickUnlessWaived(
      [...byName.keys()],
      (names) => message(names.flatMap((name) => byName.get(name) ?? [])),
      true,
    );
  }

  /**
   * The handler has called the task, or returned. If that is after the run was suspended, a branch was not waiting
   * but awaiting something else, and would be held up by its siblings' waits. So the task is woken, and given more time.
   */
  noteStraggler(): void {
    const { fold, services, suspendedAt } = this;
    const lingerMs =
      suspendedAt === undefined ? 0 : Math.min(4 * (Date.now() - suspendedAt) + 1000, 3_600_000);
    if (lingerMs <= 2 * fold.lingerMs) return;
    this.suspendedAt = undefined;
    const wake = async ({ stored }: RunResult): Promise<unknown> => {
      const writer = new TaskWriter(fold);
      writer.add({ type: 'straggler', lingerMs });
      const append = writer.take();
      append.write.alarmAt = services.clock.now();
      return stored && services.log.append(() => append);
    };
    this.done.then(wake).catch(() => undefined);
  }

  /** Has the run suspend now, if it is only staying a moment. Tells whether a moment more would help. */
  suspendEarly(): boolean {
    this.ownWaits?.suspendEarly();
    return this.emit('shutdown') || Boolean(this.ownWaits?.size) || this.isWaiting;
  }

  /** Resolves when the run is over, to whether its task is too. */
  async hasTaskEnded(): Promise<boolean> {
    const { stored } = await this.done;
    if (stored || this.kind !== 'stored') return isFinal(this.fold.status.state);
    const head = await this.services.log.head(this.fold.id).catch(() => undefined);
    return head !== undefined && isFinal(head.state);
  }

  add(entry: Entry): void {
    const { fold, writer } = this;
    const { stuck } = fold;
    if (this.over) return;
    const { taskBytes } = this.services.limits;
    if (entry.type === 'begun' && entry.commit) writer.messageKey ??= commitKeyOf(fold);
    if (!writer.add(entry, taskBytes))
      return this.interrupt({
        kind: 'failed',
        reason: `The task grew past limits.taskBytes (${taskBytes} bytes).`,
      });
    if (stuck && !fold.stuck && isActive(fold.status.state))
      writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    void this.writes.flush();
  }

  /** Stores the entry, and with it this message key unless another write has that. */
  bid(entry: Entry, messageKey: string): Promise<void> {
    this.writes.bid = messageKey;
    this.add(entry);
    return this.stored();
  }

  /** Resolves when all so far is stored, and rejects if the run ended first. */
  async stored(): Promise<void> {
    await this.output.busy;
    if (this.over || !(await this.writes.flush())) throw this.overError();
  }

  /** What a producer should wait for before it makes more, if anything. */
  backPressure(): Promise<unknown> | undefined {
    if (this.output.busy) return this.output.busy;
    if (this.writer.pendingBytes > AHEAD_BYTES) return this.writes.flush();
    return this.output.heldCount % 1000 === 999 ? nextTurn() : undefined;
  }

  /**
   * Ends the run in good order: its output goes out first and, where another run follows, its steps finish. A rerun
   * has to be back where the last one stopped, unless it only asks for credentials.
   */
  conclude(end: Conclusion): void {
    if (!this.isOpen) return;
    const { fold } = this;
    let isEarly = this.replays.isBehind;
    const failed = isEarly && end.kind === 'ended' ? fold.journal.lastErrors() : [];
    const step = failed.find((key) => fold.journal.operations.get(key)?.inPassing);
    // A retry may fail at a step that it does again. A step that is new to the task is tried until the task gets past it.
    if (step !== undefined && (fold.journal.owners.has(step) || this.mayDiffer)) isEarly = false;
    else if (step !== undefined) {
      const error = fold.journal.operations.get(step)?.error;
      this.add({ type: 'reopened', keys: failed.filter((key) => isWithin(key, step)) });
      return this.abort('', error);
    }
    if (isEarly && end.kind !== 'stuck' && !(end.kind === 'asking' && end.about === 'auth')) {
      const admitted = this.replays.ofHandler?.admit({ kind: 'end', what: conclusionInWords(end) });
      return void admitted?.then(
        () => this.conclude(end),
        () => undefined,
      );
    }
    if (end.kind === 'stuck') this.obstacle = end.message;
    if (this.kind === 'dry-run') return this.interrupt(LOST);
    if (end.kind === 'stuck' && end.message !== this.fold.stuck?.message)
      new Logger('A2A').error(
        `Task ${this.fold.id} of the skill "${this.fold.skill?.id}" is stuck. ${end.message}`,
      );
    // What the handler does until then only follows from the throw that ends the run.
    if (end.kind === 'suspended' && !end.waits.some(({ question }) => question))
      afterMicrotasks(() => (this.suspendedAt = Date.now()));
    this.close(end);
    this.writeLast(end).catch((error: unknown) => this.fail(error));
  }

  interrupt(interruption: Interruption): void {
    if (interruption.kind === 'lost') {
      this.writes.abandon();
      this.finish({ stored: false });
    }
    if (this.over) return;
    this.reason = interruption.reason;
    this.close(interruption);
    if (interruption.kind === 'failed') {
      const { reason, error = { name: 'Error', message: reason, uncertain: true } } = interruption;
      this.writer.add(endEntry(this.fold, 'TASK_STATE_FAILED', [{ text: reason }], error));
    } else if (interruption.kind === 'handed-over') {
      this.writer.add({ type: 'handed-over' });
    }
    this.stop(interruption.kind === 'failed');
  }

  /** Fails the task at once. A rerun that has yet to get back cannot end its task, and is stuck. */
  abort(reason: string, error?: TaskError): void {
    if (!this.isOpen || !this.replays.isBehind || this.mayDiffer)
      return this.interrupt({ kind: 'failed', reason, error });
    const why = JSON.stringify(error?.message ?? reason);
    this.conclude({
      kind: 'stuck',
      message: `The run failed on its way to where the last one stopped: ${why}. It goes on by itself once the cause is gone.`,
    });
  }

  /** For an error that is not the handler's, such as output that cannot be sent. */
  fail(thrown: unknown): void {
    if (this.over) return;
    const { reason, error } = reportError(this.fold, thrown);
    this.abort(reason, error);
  }

  onLost(): void {
    this.interrupt(LOST);
  }

  onStall(): void {
    this.emit('stall');
  }

  /** An event can land between the handler's end and its last write. If that end would now be false, it is left to another run. */
  onEvents(): void {
    const hasEnded = this.ending?.kind === 'completed' || this.ending?.kind === 'ended';
    if (hasEnded && stopForLateEvents(this.fold)) this.onLost();
    else this.checkWaits();
  }

  /** To be called when a wait may be over, or a branch has stopped being busy. */
  checkWaits(): void {
    this.ownWaits?.check();
  }

  onCommit({ write, entries, version }: Commit): void {
    // A store may confirm its writes out of order, and one from before this run is no rival.
    if (write === this.writes.current?.write || version <= this.beganAt) return;
    if (entries.every(isFromOutside)) this.writes.learn(version);
    else this.interrupt(LOST);
  }

  onHead(head: TaskHead | undefined): void {
    if (this.over) return;
    if (head?.lease !== this.writer.lease) return this.interrupt(LOST);
    this.writer.dueAt = head.dueAt ?? 0;
    this.writes.learn(head.version);
  }

  private close(end: Conclusion | Interruption): void {
    const wasOpen = this.isOpen;
    this.ending = end;
    if (!wasOpen) return;
    this.replays.ofHandler?.close(this.overError);
    this.ownWaits?.close(this.overError);
    this.emit('close');
  }

  private async writeLast(end: Conclusion): Promise<void> {
    const { isWaiting, output } = this;
    while (isWaiting && this.underWay.size > 0) await Promise.all(this.underWay.values());
    while (output.busy) await output.busy;
    if (end.kind === 'ended' && this.fold.journal.children.size > 0) await recordOpenChildren(this);
    if (this.over) return;
    if (end.kind === 'completed' && end.streamed) this.endStream();
    const made = lastEntries(end, this.fold, this.fileTarget, this.services.clock, output.published);
    // No limit blocks the status that ends a task, or says that it is stuck. A question is not that.
    for (const entry of made instanceof Promise ? await made : made) {
      if (isWaiting && !this.isStuck) this.add(entry);
      else if (!this.over) this.writer.add(entry);
    }
    if (!this.over) this.stop(true, end.kind === 'ended' ? end.refusal : undefined);
  }

  /** Tells readers that the streamed result is whole. */
  private endStream(): void {
    if (this.writer.markLastChunk(RESPONSE) || !this.fold.artifacts.has(RESPONSE)) return;
    const artifact = { artifactId: RESPONSE, parts: [{ text: '' }] };
    this.add({ type: 'artifact', artifact, append: true, lastChunk: true });
  }

  private stop(isLast: boolean, refusal?: RunResult['refusal']): void {
    this.over = true;
    this.output.discard();
    this.controller?.abort(this.overError());
    void this.writes.flush().then((stored) => this.finish({ stored: stored && isLast, refusal }));
  }
}
