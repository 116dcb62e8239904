import type { UIMessageChunk } from 'ai';
import type { EventStream } from '../../../server/protocol/operations.js';
import type { TaskLog } from '../../../tasks/log/index.js';
import type { Operation, TaskFold } from '../../../tasks/state/index.js';
import type { TaskHead } from '../../../tasks/store.js';
import { isActive } from '../../../wire/states.js';
import type { Task, TaskEvent, TaskState } from '../../../wire/types.js';
import { Chunks } from './chunks.js';
import { turnsOf } from './messages.js';
import type { ChatRequest } from './request.js';

interface Services {
  log: TaskLog;
  clock: { now(): number };
}

/** How long the chat is held up by a sleep, or by another app's agent, of which nobody can say what it waits for. */
const PATIENCE_MS = 30_000;
const QUIET_MS = { first: 500, most: 5000 };
const MAX_DEPTH = 5;

/** Whether an active task waits for something that may take days. The chat then goes on without it. */
export async function isAway(services: Services, head: TaskHead, depth = 0): Promise<boolean> {
  const { log, clock } = services;
  if (!isActive(head.state)) return false;
  if (head.attention === 'stuck') return true;
  const read = (fold: TaskFold) => ({
    open: fold.hasOperations ? [...fold.journal.open] : [],
    isSuspended: fold.isSuspended,
  });
  const { open = [], isSuspended } = (await log.view(head, read)) ?? {};
  const isFar = async ({ kind, call, startedAt = 0, until = Infinity }: Operation): Promise<boolean> => {
    if (kind !== 'child')
      return (
        kind === 'question' || (!!isSuspended && (kind === 'event' || until - clock.now() > PATIENCE_MS))
      );
    const child = call?.taskId && depth < MAX_DEPTH && (await log.head(call.taskId));
    return child ? isAway(services, child, depth + 1) : clock.now() - startedAt > PATIENCE_MS;
  };
  return open.length > 0 && (await Promise.all(open.map(isFar))).every(Boolean);
}

/** A task's events as the AI SDK's UI message stream. It is no generator, since `return` has to work during a `next`. */
export class ChatStream implements AsyncIterableIterator<UIMessageChunk[]> {
  private out = new Chunks(undefined);
  private taskId: string | undefined;
  private state: TaskState = 'TASK_STATE_COMPLETED';
  private isOver = false;

  /** With `sent`, the page has all that came before that request. Without, the message is written from its start. */
  constructor(
    private readonly events: EventStream,
    private readonly services: Services,
    private readonly sent?: ChatRequest,
  ) {}

  async next(): Promise<IteratorResult<UIMessageChunk[]>> {
    while (!this.isOver) {
      const events = await this.nextEvents();
      for (const event of events ?? []) this.write(event);
      if (!events) {
        this.out.finish(this.state);
        await this.return();
      }
      const value = this.out.take();
      if (value.length > 0) return { done: false, value };
    }
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<UIMessageChunk[]>> {
    this.isOver = true;
    await this.events.return?.();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** No event says that a task has begun to wait, so a quiet one is looked at. */
  private async nextEvents(): Promise<TaskEvent[] | undefined> {
    const next = this.events.next();
    for (let ms = QUIET_MS.first; ; ms = Math.min(2 * ms, QUIET_MS.most)) {
      let timer: NodeJS.Timeout | undefined;
      const quiet = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
      const batch = await Promise.race([next, quiet]).finally(() => clearTimeout(timer));
      if (batch) return batch.done ? undefined : batch.value;
      const head = this.taskId === undefined ? undefined : await this.services.log.head(this.taskId);
      if (head?.state === this.state && (await isAway(this.services, head))) return undefined;
    }
  }

  private write({ task, message, statusUpdate, artifactUpdate }: TaskEvent): void {
    if (task) this.begin(task);
    if (message) this.out.artifact(message.messageId, message.parts);
    if (artifactUpdate)
      this.out.artifact(
        artifactUpdate.artifact.artifactId,
        artifactUpdate.artifact.parts,
        artifactUpdate.append,
      );
    const { status } = task ?? statusUpdate ?? {};
    if (!status) return;
    this.state = status.state;
    this.out.status(status, true);
  }

  private begin(task: Task): void {
    const { sent } = this;
    const { said, answerId, answer } = turnsOf(task).at(-1)!;
    this.taskId = task.id;
    // A plain "yes" may have been taken for an approval, and then an earlier message goes on.
    const isKnown = sent?.approval ?? (sent && said?.messageId === sent.message.messageId);
    this.out = isKnown ? new Chunks(task.id) : answer;
    this.out.begin(answerId, task.status.state);
    if (sent?.approval) this.out.decision(sent.approval.questionId, sent.approval.approved);
  }
}
