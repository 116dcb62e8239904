import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FileTarget } from '../../content/to-parts.js';
import { isFinal } from '../../wire/states.js';
import { RunOver } from '../exceptions.js';
import { readChildStep, RESPONSE, statusEntry, stepNames, type Entry } from '../format/index.js';
import type { Watcher } from '../log/index.js';
import type { Commit, TaskFold, TaskWriter } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { Branches } from './branches.js';
import { lastEntry } from './last-entry.js';
import { waits, type Interruption, type Outcome, type RunResult } from './outcome.js';
import { RunOutput } from './output.js';
import type { RunServices } from './services.js';
import { redoWarning, reportError, warnOfUnreached } from './task-error.js';
import { WriteQueue } from './write-queue.js';

/** A producer that is this far ahead of the store waits for it. */
const AHEAD_BYTES = 256 * 1024;

const LOST: Interruption = {
  kind: 'lost',
  reason: 'The task was canceled, or another process took it over.',
};

/**
 * `'bare'` is for a skill that answers with a bare message, and stores nothing. `'recall'` goes through what
 * an ended task has recorded, only to meet its undos: it does no step, and its output is discarded.
 */
export type RunKind = 'stored' | 'bare' | 'recall';

/** It stops taking work; the store is away; the process is shutting down. */
type RunEvent = 'close' | 'stall' | 'hurry';

/** One run of a handler on a task. It ends in one of two ways: `conclude`, in good order, or `interrupt`, at once. */
export class Run implements Watcher {
  readonly fold: TaskFold;
  readonly output: RunOutput;
  readonly branches = new Branches(() => this.conclude({ kind: 'suspended' }));
  readonly done: Promise<RunResult>;
  /** Set once the run takes no new work. What is under way may still finish, until it `isOver`. */
  private outcome: Outcome | Interruption | undefined;
  private over = false;
  private finish!: (result: RunResult) => void;
  private readonly writes: WriteQueue;
  private readonly beganAt: number;
  private readonly listeners = new Set<{ event: RunEvent; listener(): void }>();
  private controller: AbortController | undefined;
  private reason = 'The run is over.';

  constructor(
    private readonly writer: TaskWriter,
    readonly services: RunServices,
    readonly kind: RunKind = 'stored',
  ) {
    this.fold = writer.fold;
    this.beganAt = writer.fold.version;
    this.done = new Promise((resolve) => (this.finish = resolve));
    this.output = new RunOutput(this.fold, kind === 'recall' ? undefined : this);
    this.writes = new WriteQueue(writer, kind === 'stored' ? services : undefined, {
      onLost: () => this.interrupt(LOST),
      onStall: () => this.emit('stall'),
      onEvent: () => this.branches.onEvent(),
    });
  }

  get isOpen(): boolean {
    return this.outcome === undefined;
  }

  get isOver(): boolean {
    return this.over;
  }

  /** Whether it has come to a question or a wait, so that another run will follow. */
  get isWaiting(): boolean {
    return this.outcome !== undefined && waits(this.outcome);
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

  readonly overError = (): RunOver => new RunOver(this.reason);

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
    const listening = { event, listener };
    if (event === 'close' && !this.isOpen) listener();
    else this.listeners.add(listening);
    return () => void this.listeners.delete(listening);
  }

  /** Has the run suspend now, if it is only staying a moment for a child or a step's next attempt. Tells whether a moment more would help. */
  hurry(): boolean {
    this.branches.hurry();
    const isSending = (key: string): boolean => readChildStep(stepNames(key).at(-1) ?? '')?.kind === 'call';
    return (
      this.emit('hurry') ||
      [...this.branches.steps.keys()].some(isSending) ||
      this.branches.isBlocked ||
      this.isWaiting
    );
  }

  /** Resolves when the run is over, to whether its task is too. */
  async hasTaskEnded(): Promise<boolean> {
    const { stored } = await this.done;
    if (stored || this.kind !== 'stored') return isFinal(this.fold.status.state);
    const head = await this.services.log.head(this.fold.id).catch(() => undefined);
    return head !== undefined && isFinal(head.state);
  }

  add(entry: Entry): void {
    if (this.over) return;
    const { taskBytes } = this.services.limits;
    if (this.writer.add(entry, taskBytes)) void this.writes.flush();
    else
      this.interrupt({ kind: 'failed', reason: `The task grew past limits.taskBytes (${taskBytes} bytes).` });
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

  /** Ends the run in good order: its output goes out first and, where another run follows, its steps finish. */
  conclude(given: Outcome): void {
    if (!this.isOpen) return;
    // A wait that is not over ends the run, even if the handler has not awaited it.
    const outcome: Outcome =
      given.kind === 'completed' && this.branches.isBlocked ? { kind: 'suspended' } : given;
    this.close(outcome);
    this.writeLast(outcome).catch((error: unknown) => this.fail(error));
  }

  interrupt(interruption: Interruption): void {
    if (interruption.kind === 'lost') {
      this.writes.abandon();
      this.finish({ stored: false });
    }
    if (this.over) return;
    if (interruption.kind === 'failed') {
      const { reason, error = { name: 'Error', message: reason } } = interruption;
      this.writer.add({ ...statusEntry(this.fold, 'TASK_STATE_FAILED', reason), error });
    } else if (interruption.kind === 'handed-over') {
      this.writer.add({ type: 'handed-over' });
    }
    this.reason = interruption.reason;
    this.close(interruption);
    this.end(interruption.kind === 'failed');
  }

  /** Fails the task at once, for output that cannot be sent. */
  fail(error: unknown): void {
    if (!this.over) this.interrupt({ kind: 'failed', ...reportError(this.fold, error) });
  }

  onCommit({ write, entries, version }: Commit): void {
    // A store may confirm its writes out of order, and one from before this run is no rival.
    if (write === this.writes.current?.write || version <= this.beganAt) return;
    if (entries.every(({ type }) => type === 'event')) this.writes.learn(version);
    else this.interrupt(LOST);
  }

  onHead(head: TaskHead | undefined): void {
    if (this.over) return;
    if (head?.lease !== this.writer.lease) return this.interrupt(LOST);
    this.writer.dueAt = head.dueAt ?? 0;
    this.writes.learn(head.version);
  }

  private emit(event: RunEvent): boolean {
    const listening = [...this.listeners].filter((one) => one.event === event);
    for (const one of listening) one.listener();
    return listening.length > 0;
  }

  private close(outcome: Outcome | Interruption): void {
    const wasOpen = this.isOpen;
    this.outcome = outcome;
    if (!wasOpen) return;
    this.branches.refuse(this.overError);
    this.emit('close');
  }

  private async writeLast(outcome: Outcome): Promise<void> {
    if (waits(outcome)) await this.branches.settled();
    this.output.release();
    while (this.output.busy) await this.output.busy;
    if (this.over) return;
    if (outcome.kind === 'completed' && outcome.streamed) this.endStream();
    const made = lastEntry(outcome, this.fold, () => this.branches.waits, this.fileTarget);
    const entry = made instanceof Promise ? await made : made;
    // No limit blocks the status that ends a task, but a question is not that.
    if (waits(outcome)) this.add(entry);
    else if (!this.over) this.writer.add(entry);
    if (this.over) return;
    if (waits(outcome))
      for (const key of this.branches.toRedo) this.services.warnOnce(redoWarning(this.fold, key));
    if (outcome.kind === 'completed') warnOfUnreached(this.fold, this.branches.reached);
    this.end(true, outcome.kind === 'ended' ? outcome.refusal : undefined);
  }

  /** Tells readers that the streamed result is whole. */
  private endStream(): void {
    if (this.writer.markLastChunk(RESPONSE) || !this.fold.artifacts.has(RESPONSE)) return;
    const artifact = { artifactId: RESPONSE, parts: [{ text: '' }] };
    this.add({ type: 'artifact', artifact, append: true, lastChunk: true });
  }

  private end(isLast: boolean, refusal?: RunResult['refusal']): void {
    this.over = true;
    this.output.discard();
    this.controller?.abort(this.overError());
    void this.writes.flush().then((stored) => this.finish({ stored: stored && isLast, refusal }));
  }
}
