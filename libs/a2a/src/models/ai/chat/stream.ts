import type { UIMessageChunk } from 'ai';
import type { EventStream } from '../../../server/protocol/operations.js';
import type { TaskLog } from '../../../tasks/log/index.js';
import type { Operation, TaskFold } from '../../../tasks/state/index.js';
import type { Task, TaskEvent, TaskState } from '../../../wire/types.js';
import { Chunks } from './chunks.js';
import { turnsOf } from './messages.js';
import type { ChatRequest } from './request.js';

/** How long the chat is held up by a task that only waits. */
const PATIENCE_MS = 10_000;
const QUIET_MS = { first: 500, most: 5000 };

/** Whether the task waits for something that may take days. The chat then goes on without it. */
export function isAway(fold: TaskFold, now: number): boolean {
  if (fold.stuck) return true;
  const open = fold.hasOperations ? [...fold.journal.open] : [];
  const isFar = ({ kind, startedAt = 0, until = Infinity }: Operation): boolean =>
    kind === 'child'
      ? Date.now() - startedAt > PATIENCE_MS
      : kind === 'question' || (fold.isSuspended && (kind === 'event' || until - now > PATIENCE_MS));
  return open.length > 0 && open.every(isFar);
}

/** A task's events as the AI SDK's UI message stream. It is no generator, since `return` has to work during a `next`. */
export class ChatStream implements AsyncIterableIterator<UIMessageChunk[]> {
  private out = new Chunks(undefined);
  private task: Pick<Task, 'id'> | undefined;
  private state: TaskState = 'TASK_STATE_COMPLETED';
  private isOver = false;

  /** With `sent`, the page has all that came before that request. Without, the message is written from its start. */
  constructor(
    private readonly events: EventStream,
    private readonly services: { log: TaskLog; clock: { now(): number } },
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
    const { log, clock } = this.services;
    const next = this.events.next();
    for (let ms = QUIET_MS.first; ; ms = Math.min(2 * ms, QUIET_MS.most)) {
      let timer: NodeJS.Timeout | undefined;
      const quiet = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
      const batch = await Promise.race([next, quiet]).finally(() => clearTimeout(timer));
      if (batch) return batch.done ? undefined : batch.value;
      const head = this.task && (await log.head(this.task.id));
      if (
        head &&
        (await log.view(head, (fold) => isAway(fold, clock.now()) && fold.status.state === this.state))
      )
        return undefined;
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
    this.task = { id: task.id };
    // A plain "yes" may have been taken for an approval, and then an earlier message goes on.
    const isKnown = sent?.approval ?? (sent && said?.messageId === sent.message.messageId);
    this.out = isKnown ? new Chunks(task.id) : answer;
    this.out.begin(answerId, task.status.state);
    if (sent?.approval) this.out.decision(sent.approval.questionId, sent.approval.approved);
  }
}
