import { applyArtifactUpdate } from '../../../a2a/src/tasks/state/artifacts.js';
import { isFinal } from '../../../a2a/src/wire/states.js';
import type { Artifact, Message, TaskEvent, TaskStatus } from '../../../a2a/src/wire/types.js';
import { errorInWords, RefusalError, results, rpcRequest, type Connection, type RpcRequest } from './rpc.js';

const MAX_FRAMES = 1000;
const REDRAW_MS = 30;

export interface Frame {
  number: number;
  direction: 'sent' | 'received';
  /** Milliseconds since the first request. */
  elapsed: number;
  body: unknown;
}

export type Turn = { status: TaskStatus; message?: undefined } | { message: Message; status?: undefined };

/** One request and all that follows from it: its task's events, the answers, a cancel. A store for React. */
export class Exchange {
  taskId?: string;
  contextId?: string;
  status?: TaskStatus;
  artifacts: Artifact[] = [];
  turns: Turn[] = [];
  /** The latest frames only. */
  frames: Frame[] = [];
  frameCount = 0;
  error?: string;
  /** A message is on its way, and nothing has come back yet. */
  sending = false;
  /** The task goes on, but no stream follows it. */
  detached = false;

  private readonly start = performance.now();
  private readonly listeners = new Set<() => void>();
  private reading = new AbortController();
  private revision = 0;
  private redrawDue = false;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  readonly getRevision = (): number => this.revision;

  get isOpen(): boolean {
    return this.status !== undefined && !isFinal(this.status.state);
  }

  async send(connection: Connection, request: RpcRequest, message: Message): Promise<void> {
    const signal = this.restart();
    this.sending = true;
    this.turns.push({ message });
    await this.attempt(signal, () => this.read(connection, request, signal));
    await this.follow(connection, signal);
  }

  async reconnect(connection: Connection): Promise<void> {
    await this.follow(connection, this.restart());
  }

  async cancel(connection: Connection): Promise<void> {
    const signal = this.restart();
    await this.attempt(signal, () =>
      this.read(connection, rpcRequest('CancelTask', { id: this.taskId }), signal),
    );
    await this.follow(connection, signal);
  }

  /** Stops reading. The task itself goes on. */
  close(): void {
    this.reading.abort();
  }

  private restart(): AbortSignal {
    this.close();
    this.reading = new AbortController();
    this.error = undefined;
    this.sending = this.detached = false;
    this.changed();
    return this.reading.signal;
  }

  /** A sending stream closes at a question, which the app or another client may answer. */
  private async follow(connection: Connection, signal: AbortSignal): Promise<void> {
    if (signal.aborted || !this.isOpen) return;
    const params = { id: this.taskId };
    await this.attempt(signal, async () => {
      try {
        await this.read(connection, rpcRequest('SubscribeToTask', params), signal);
      } catch (error) {
        // A task that has ended meanwhile takes no subscriber.
        if (!(error instanceof RefusalError)) throw error;
        await this.read(connection, rpcRequest('GetTask', params), signal);
      }
    });
    if (!signal.aborted) this.detached = this.isOpen;
  }

  private async attempt(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!signal.aborted) this.error = errorInWords(error);
    }
    if (!signal.aborted) this.sending = false;
    this.changed();
  }

  private async read(connection: Connection, request: RpcRequest, signal: AbortSignal): Promise<void> {
    this.log('sent', request);
    const givesTask = request.method === 'GetTask' || request.method === 'CancelTask';
    const onFrame = (frame: unknown): void => this.log('received', frame);
    for await (const result of results(connection, request, { signal, onFrame })) {
      // A copy, because appending changes artifacts in place and the log must stay as it came.
      this.apply(structuredClone(givesTask ? { task: result } : result) as TaskEvent);
    }
  }

  private apply({ task, message, statusUpdate, artifactUpdate }: TaskEvent): void {
    this.sending = false;
    this.contextId ??= (task ?? message)?.contextId;
    if (message) this.turns.push({ message });
    if (task) [this.taskId, this.artifacts] = [task.id, task.artifacts ?? []];
    if (artifactUpdate) applyArtifactUpdate(this.artifacts, artifactUpdate);
    const status = (task ?? statusUpdate)?.status;
    if (status && !sameStatus(status, this.status)) {
      this.status = status;
      this.turns.push({ status });
    }
    this.changed();
  }

  private log(direction: Frame['direction'], body: unknown): void {
    this.frames.push({ number: ++this.frameCount, direction, elapsed: performance.now() - this.start, body });
    if (this.frames.length > MAX_FRAMES) this.frames.shift();
    this.changed();
  }

  /** A stream can bring thousands of events a second, so they share a redraw. */
  private changed(): void {
    if (this.redrawDue) return;
    this.redrawDue = true;
    setTimeout(() => {
      this.redrawDue = false;
      this.revision++;
      for (const listener of this.listeners) listener();
    }, REDRAW_MS);
  }
}

/** A snapshot repeats the status that was last seen. */
function sameStatus(a: TaskStatus, b: TaskStatus | undefined): boolean {
  return a.state === b?.state && a.timestamp === b.timestamp && a.message?.messageId === b.message?.messageId;
}
