import { isActive } from '../../../../a2a/src/wire/states.js';
import type { ListTasksResponse, SendRequest, Task, TaskEvent } from '../../../../a2a/src/wire/types.js';
import { pause } from '../../page/pause.js';
import {
  errorInWords,
  RefusalError,
  resultOf,
  results,
  rpcRequest,
  type Connection,
  type RpcRequest,
} from '../agent/rpc.js';
import { FrameLog } from './frame-log.js';
import { KnownTask } from './known-task.js';
import { readStandInId, standInId, traceOf, type Trace } from './unconfirmed.js';

const QUIET_MS = 2000;
const POLL_MS = { first: 500, longest: 4000 };

/** The last message or cancel, until the agent shows that it has it. A cancel has no `message`. */
export type Delivery = { message?: Trace } & (
  | { phase: 'sending' }
  /** It may have arrived, or not. */
  | { phase: 'unconfirmed'; reason: string }
  | { phase: 'refused'; reason: string }
);

/** Why the task cannot be read. An agent that is `away` is tried again; one that `refuses` needs other credentials. */
export interface Outage {
  kind: 'away' | 'refuses';
  reason: string;
}

/**
 * The page's dealings with one task. Its state is what the agent has said (`task`), what it has yet to
 * confirm (`delivery`), and whether it can be heard (`outage`).
 *
 * One loop keeps that true, whatever went wrong: it asks for the task, and reads a stream only while events
 * come. A browser has six connections to a host for all its tabs, so a quiet task must hold none. A message
 * whose response was lost is found by its context, which the page names itself for that reason.
 */
export class TaskSession {
  readonly task: KnownTask;
  readonly log = new FrameLog();
  delivery?: Delivery;
  outage?: Outage;
  /** The question that was answered last, and each answer to it whose response was lost. */
  private answered?: { questionId: string | undefined; lost: Trace[] };
  private work = new AbortController();

  constructor(
    private readonly connection: () => Connection,
    private readonly onChange: (session: TaskSession) => void,
    id?: string,
  ) {
    const message = readStandInId(id);
    this.task = new KnownTask(message ? undefined : id);
    if (message) this.delivery = { phase: 'unconfirmed', message, reason: 'No response to it was seen.' };
  }

  /** What opens this session again: the task's id, or a stand-in while a request may have made a task. */
  get id(): string | undefined {
    const { message, phase } = this.delivery ?? {};
    return this.task.id ?? (message && phase !== 'refused' ? standInId(message) : undefined);
  }

  /** The request under the ids of an unconfirmed one that says the same. Sending that cannot make a second task. */
  twinOf(request: SendRequest): SendRequest | undefined {
    const { messageId, contextId, digest } = this.doubtful ?? {};
    if (!messageId || digest !== traceOf(request.message).digest) return undefined;
    return { ...request, message: { ...request.message, messageId, contextId } };
  }

  send(request: SendRequest): void {
    const { doubtful, task } = this;
    if (request.message.taskId) {
      const questionId = task.status?.message?.messageId;
      const lost = this.answered && this.answered.questionId === questionId ? this.answered.lost : [];
      this.answered = { questionId, lost: doubtful ? [...lost, doubtful] : lost };
    }
    this.deliver(traceOf(request.message), async (signal) => {
      if (doubtful) {
        await this.look(signal, doubtful).catch((error: unknown) => {
          if (!isLasting(error)) throw error;
        });
        // The agent has this message, or has gone on without it.
        if (this.delivery?.phase !== 'sending') return;
      }
      await this.read(rpcRequest('SendStreamingMessage', request), signal);
    });
  }

  cancel(): void {
    this.deliver(undefined, (signal) => this.read(rpcRequest('CancelTask', { id: this.task.id }), signal));
  }

  /** Stops waiting for a request that hangs. */
  giveUp(): void {
    if (this.delivery?.phase !== 'sending') return;
    this.delivery = { ...this.delivery, phase: 'unconfirmed', reason: 'You stopped waiting.' };
    this.resume();
  }

  /** Looks at the task now, and goes on following it. */
  resume(): void {
    if (this.delivery?.phase !== 'sending') void this.follow(this.restart());
  }

  /** Stops reading. The task itself goes on. */
  close(): void {
    this.work.abort();
  }

  private get doubtful(): Trace | undefined {
    return this.delivery?.phase === 'unconfirmed' ? this.delivery.message : undefined;
  }

  private restart(): AbortSignal {
    this.close();
    this.work = new AbortController();
    this.outage = undefined;
    this.onChange(this);
    return this.work.signal;
  }

  private deliver(message: Trace | undefined, work: (signal: AbortSignal) => Promise<void>): void {
    // That a second try is refused says nothing of the first.
    const isRepeat = message !== undefined && message.messageId === this.doubtful?.messageId;
    this.delivery = { phase: 'sending', message };
    const signal = this.restart();
    const settle = (failure?: unknown): void => {
      if (signal.aborted) return;
      if (this.delivery?.phase === 'sending') {
        const phase = isRefusal(failure) && !isRepeat ? 'refused' : 'unconfirmed';
        this.delivery = failure ? { phase, message, reason: errorInWords(failure) } : undefined;
      }
      this.onChange(this);
      void this.follow(signal);
    };
    work(signal).then(settle, settle);
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const { task } = this;
    let wait = POLL_MS.first;
    do {
      const sought = this.doubtful;
      if (!task.id && !sought) return;
      try {
        const hasNews = await this.look(signal, sought);
        this.outage = undefined;
        if (hasNews) wait = POLL_MS.first;
        if (hasNews && task.status && isActive(task.status.state) && !document.hidden) {
          // If the task has ended meanwhile, or the stream breaks, the next look shows it.
          const stream = this.read(rpcRequest('SubscribeToTask', { id: task.id }), signal);
          wait = await stream.then(
            () => 0,
            () => POLL_MS.first,
          );
        }
      } catch (error) {
        if (signal.aborted || task.hasEnded) return;
        this.outage = { kind: isLasting(error) ? 'refuses' : 'away', reason: errorInWords(error) };
      }
      this.onChange(this);
      if (task.hasEnded || this.outage?.kind === 'refuses') return;
      await pause(wait, signal);
      wait = Math.min(Math.max(wait * 1.5, POLL_MS.first), POLL_MS.longest);
    } while (!signal.aborted);
  }

  /** Reads the task, or else looks for the one that `sought` began. Says whether that brought news. */
  private async look(signal: AbortSignal, sought: Trace | undefined): Promise<boolean> {
    const { task } = this;
    const ask = <T>(request: RpcRequest): Promise<T> => resultOf<T>(this.connection(), request, signal);
    let { id } = task;
    if (id === undefined) {
      const { tasks } = await ask<ListTasksResponse>(
        rpcRequest('ListTasks', { contextId: sought?.contextId }),
      );
      id = tasks.find(({ history }) => history?.some(({ messageId }) => messageId === sought?.messageId))?.id;
      if (id === undefined) return false;
    } else if (
      task.status &&
      task.matches(await ask<Task>(rpcRequest('GetTask', { id, historyLength: 0 })))
    ) {
      return false;
    }
    const request = rpcRequest('GetTask', { id });
    const snapshot = await ask<Task>(request);
    this.log.add('sent', request);
    this.log.add('received', { jsonrpc: '2.0', id: request.id, result: snapshot });
    this.apply({ task: snapshot });
    this.noticeUnusedAnswer();
    return true;
  }

  /** A snapshot has every message, so an answer that is not in it has missed a question that is closed. */
  private noticeUnusedAnswer(): void {
    const { task, answered } = this;
    const message = this.delivery?.message;
    if (!message || !answered || answered.questionId === task.status?.message?.messageId) return;
    const cause = answered.lost.some((earlier) => task.has(earlier))
      ? 'Your earlier answer had arrived after all, and the task went on with that one.'
      : 'The question was no longer open.';
    this.delivery = { phase: 'refused', message, reason: `Your last answer was not used. ${cause}` };
    this.onChange(this);
  }

  /** Reads a request's response, and leaves a stream once the task is quiet or the tab is hidden. */
  private async read(request: RpcRequest, stop: AbortSignal): Promise<void> {
    const left = new AbortController();
    const signal = AbortSignal.any([stop, left.signal]);
    const onFrame = (frame: unknown): void => this.log.add('received', frame);
    let quiet: number | undefined;
    this.log.add('sent', request);
    try {
      for await (const result of results(this.connection(), request, { signal, onFrame })) {
        const event = (request.method === 'CancelTask' ? { task: result } : result) as TaskEvent;
        const sent = request.method === 'SendStreamingMessage' && (request.params as SendRequest).message;
        // Any result confirms the message. A stream's history lacks its files, and a bare reply has no history.
        if (sent) this.task.addMessage(sent);
        if (request.method !== 'SubscribeToTask') this.delivery = undefined;
        this.apply(event);
        clearTimeout(quiet);
        quiet = setTimeout(() => left.abort(), QUIET_MS);
        if (document.hidden) break;
      }
    } catch (error) {
      if (!left.signal.aborted) throw error;
    } finally {
      clearTimeout(quiet);
      left.abort();
    }
  }

  private apply(event: TaskEvent): void {
    const { task, delivery } = this;
    // A copy, because appending changes artifacts in place and the log must stay as it came.
    task.apply(structuredClone(event));
    if (delivery?.message) {
      if (task.has(delivery.message)) this.delivery = undefined;
    } else if (this.delivery && task.hasEnded) {
      const isCanceled = task.status?.state === 'TASK_STATE_CANCELED';
      this.delivery = isCanceled
        ? undefined
        : { phase: 'refused', reason: 'The task ended before it could be canceled.' };
    }
    this.onChange(this);
  }
}

/** Whether the agent said no, and so did nothing. After a 5xx, which may be a proxy's, nobody knows. */
function isRefusal(error: unknown): error is RefusalError {
  return error instanceof RefusalError && error.status < 500;
}

/** Whether the agent would say no again later. */
function isLasting(error: unknown): boolean {
  return isRefusal(error) && error.status !== 429;
}
