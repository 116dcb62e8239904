import { setImmediate as nextTurn } from 'node:timers/promises';
import { FileError } from '../../content/read-file.js';
import type { FileTarget } from '../../content/to-parts.js';
import { logError } from '../../telemetry/log-error.js';
import type { A2aError } from '../../wire/errors.js';
import { isWaiting } from '../../wire/states.js';
import type { TaskState } from '../../wire/types.js';
import type { Commit, TaskFold, TaskWriter } from '../state/index.js';
import { RESPONSE, statusEntry, type Entry, type StatusEntry } from '../format/index.js';
import { RunOver } from '../exceptions.js';
import { RunOutput } from './output.js';
import type { RunServices } from './services.js';
import { RunWriter } from './write-queue.js';
import type { TaskHead } from '../store.js';
import type { Watcher } from '../log/index.js';

/** A producer that is this far ahead of the store waits for it. */
const AHEAD_BYTES = 256 * 1024;

const LOST = 'The task was canceled, or another process took it over.';

/** One run of a handler on a task, from its start to the status that ends it. */
export class Run implements Watcher {
  readonly fold: TaskFold;
  readonly output: RunOutput;
  /** The steps under way. */
  readonly steps = new Set<Promise<unknown>>();
  /** `'closing'` takes no new work, but lets what is under way finish. */
  phase: 'open' | 'closing' | 'over' = 'open';
  /** Resolves when the run is over: to whether its last status is stored. */
  readonly done: Promise<boolean>;
  /** Called when the store is away. */
  onStall: (() => void) | undefined;
  /** Called as soon as the run takes no more output. */
  onEnd: (() => void) | undefined;
  /** Set when the handler turned its input down, for a request that can still be refused. */
  rejection: A2aError | undefined;
  private finish!: (stored: boolean) => void;
  private readonly store: RunWriter;
  private readonly beganAt: number;
  private controller: AbortController | undefined;
  private reason = 'The run is over.';

  constructor(
    readonly writer: TaskWriter,
    readonly services: RunServices,
    /** False for a skill that answers with a bare message. */
    readonly isStored = true,
  ) {
    this.fold = writer.fold;
    this.beganAt = writer.fold.version;
    this.done = new Promise((resolve) => (this.finish = resolve));
    this.output = new RunOutput(this.fold, this);
    this.store = new RunWriter(writer, isStored ? services.log : undefined, {
      onLost: () => this.abandon(LOST),
      onStall: () => this.onStall?.(),
    });
  }

  /** Made on demand, since most runs never look at it. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.phase === 'over' && !this.controller.signal.aborted) this.controller.abort(this.over());
    return this.controller.signal;
  }

  over(): RunOver {
    return new RunOver(this.reason);
  }

  readonly fileTarget = (mediaType?: string): FileTarget => {
    const { storage, inlineBytes, limits } = this.services;
    return {
      taskId: this.fold.id,
      agentUrl: this.fold.request.agentUrl ?? '',
      storage: this.isStored ? storage : undefined,
      inlineBytes,
      maxBytes: limits.fileBytes,
      maxInlineBytes: Math.min(limits.fileBytes, limits.taskBytes),
      mediaType,
      signal: this.signal,
    };
  };

  add(entry: Entry): void {
    if (this.phase === 'over') return;
    const { taskBytes } = this.services.limits;
    if (this.writer.add(entry, taskBytes)) void this.store.flush();
    else this.stop('TASK_STATE_FAILED', `The task grew past limits.taskBytes (${taskBytes} bytes).`);
  }

  /** Resolves when all so far is stored, and rejects if the run ended first. */
  async stored(): Promise<void> {
    await this.output.busy;
    if (this.phase === 'over' || !(await this.store.flush())) throw this.over();
  }

  /** What a producer should wait for before it makes more, if anything. */
  backPressure(): Promise<unknown> | undefined {
    if (this.output.busy) return this.output.busy;
    if (this.writer.pendingBytes > AHEAD_BYTES) return this.store.flush();
    return this.output.heldCount % 1000 === 999 ? nextTurn() : undefined;
  }

  /** Tells readers that the streamed result is whole. */
  endStream(): void {
    if (this.writer.markLastChunk(RESPONSE) || !this.fold.artifacts.has(RESPONSE)) return;
    const artifact = { artifactId: RESPONSE, parts: [{ text: '' }] };
    this.add({ type: 'artifact', artifact, append: true, lastChunk: true });
  }

  /** Ends the run in good order: its output goes out first and, where it `waits` for an answer, its steps finish. */
  close(status: () => StatusEntry | Promise<StatusEntry>, waits = false): void {
    if (this.phase !== 'open') return;
    this.phase = 'closing';
    this.onEnd?.();
    this.closeInOrder(status, waits).catch((error: unknown) => this.fail(error));
  }

  /** Ends the run at once. */
  stop(state: TaskState, text: string): void {
    if (this.phase === 'over') return;
    this.reason = text;
    this.end(statusEntry(this.fold, state, text));
  }

  /** Fails the task at once, for output that cannot be sent. */
  fail(error: unknown): void {
    if (this.phase !== 'over') this.stop('TASK_STATE_FAILED', this.report(error));
  }

  /** Logs an unexpected error, and gives what the caller may be told of it. */
  report(error: unknown): string {
    if (error instanceof FileError) return error.message;
    const { id, agentId, skill } = this.fold;
    const errorId = logError(error, `task ${id} (agent ${agentId}, skill ${skill?.id})`);
    return `The skill failed because of an internal error. Error id: ${errorId}`;
  }

  /** Ends the run with no status, once what it has done is stored, so that another run can take over. */
  suspend(reason: string): void {
    if (this.phase === 'over') return;
    this.reason = reason;
    this.markOver();
    void this.store.flush().then(() => this.finish(false));
  }

  /** Ends the run, and writes nothing more. */
  abandon(reason: string): void {
    if (this.phase !== 'over') {
      this.reason = reason;
      this.markOver();
    }
    this.store.abandon();
    this.finish(false);
  }

  onCommit({ write, version }: Commit): void {
    // A store may confirm its writes out of order, and one from before this run is no rival.
    if (write !== this.store.current?.write && version > this.beganAt) this.abandon(LOST);
  }

  onHead(head: TaskHead | undefined): void {
    if (this.phase === 'over') return;
    if (head?.lease === this.writer.lease) this.writer.dueAt = head.dueAt ?? 0;
    else this.abandon(LOST);
  }

  private async closeInOrder(
    status: () => StatusEntry | Promise<StatusEntry>,
    waits: boolean,
  ): Promise<void> {
    while (waits && this.steps.size > 0) await Promise.allSettled(this.steps);
    this.output.release();
    while (this.output.busy) await this.output.busy;
    if (this.phase === 'over') return;
    const made = status();
    this.end(made instanceof Promise ? await made : made);
  }

  private end(entry: StatusEntry): void {
    // No limit blocks the status that ends a task, but a question is not that.
    if (isWaiting(entry.status.state)) this.add(entry);
    else if (this.phase !== 'over') this.writer.add(entry);
    if (this.phase === 'over') return;
    this.markOver();
    void this.store.flush().then(this.finish);
  }

  private markOver(): void {
    const wasOpen = this.phase === 'open';
    this.phase = 'over';
    this.output.discard();
    this.controller?.abort(this.over());
    if (wasOpen) this.onEnd?.();
  }
}
