import { randomUUID } from 'node:crypto';
import type { Accepted } from '../../protocol/intake.js';
import { reply, viewTask } from '../../protocol/replies.js';
import { digest } from '../../../tasks/format/index.js';
import { A2aError } from '../../../wire/errors.js';
import { callerError } from '../../protocol/bindings/failures.js';
import type { Part, SendRequest, TaskStatus } from '../../../wire/types.js';
import { snapshotOf, type Snapshot } from '../results/snapshot.js';
import { textOf } from '../../../content/parts.js';
import { Cursor } from '../../../tasks/reading/index.js';
import type { Run } from '../../../tasks/workflow/index.js';
import { answerMetadata, readMarker } from '../../../wire/question-marker.js';
import { isActive } from '../../../wire/states.js';
import type { Exchange } from './exchange.js';

// What a client can do to a task, by whichever request. Each runs the guards once, as the nearest A2A operation.

/** Read before the guards, which have to see the operation and the data that it decides. None of it is told before them. */
export async function peek({ served }: Exchange, taskId: string): Promise<Snapshot | undefined> {
  const head = await served.operations.headOf(taskId);
  return head && served.engine.log.view(head, snapshotOf);
}

export function read(exchange: Exchange, taskId: string, { waits = true } = {}): Promise<Snapshot> {
  const { operations, engine } = exchange.served;
  return operations.perform(exchange.call, 'GetTask', async (gate) => {
    const { head } = await gate.openTask(taskId);
    const snapshot = await viewTask(engine.log, head, snapshotOf);
    return waits ? untilSettled(exchange, { snapshot, version: head.version }) : snapshot;
  });
}

export function send(
  exchange: Exchange,
  taskId: string,
  parts: Part[],
  { closeCancels, questionId }: { closeCancels?: boolean; questionId?: string } = {},
): Promise<Snapshot> {
  const { operations } = exchange.served;
  const request: SendRequest = {
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, taskId, ...answerMetadata(questionId) },
  };
  return operations.perform(exchange.call, 'SendMessage', async (gate, span) => {
    const accepted = await operations.take(gate, span, request, false);
    if (closeCancels) cancelOnClose(exchange, accepted);
    return afterMessage(exchange, accepted, request);
  });
}

export function cancel({ served, call }: Exchange, taskId: string, text?: string): Promise<Snapshot> {
  const { operations, engine } = served;
  return operations.perform(call, 'CancelTask', async (gate) => {
    const fold = await engine.cancel((await gate.openTask(taskId)).head, { text });
    if (!fold) throw new A2aError('TaskNotCancelable', 'The task has ended already, so it was not canceled.');
    return snapshotOf(fold);
  });
}

/** For a cancel that is only a wish: the task may have ended, or be past its point of no return. */
export function unlessTooLate(error: unknown): void {
  if (!(error instanceof A2aError && error.kind === 'TaskNotCancelable')) throw error;
}

/** A client of 2026 stops a call by closing it. Until it has an answer, it has no id with which to come back. */
export function cancelOnClose(exchange: Exchange, accepted: Accepted): void {
  if (!exchange.capabilities) return;
  const reason = 'The client closed its call.';
  exchange.call.onClose(() => {
    if (exchange.isAnswered) return;
    if (accepted.kind === 'unstored') return accepted.run.interrupt({ kind: 'failed', reason });
    const { id } = accepted.kind === 'stored' ? accepted.committed.task : accepted.head;
    // Nobody is left to hear of a refusal, and `callerError` logs anything else.
    cancel(exchange, id, reason).catch(callerError);
  });
}

/**
 * A client of 2025 cancels by the id of its request, in a request of its own that may reach another process. So the
 * task's context is named after the client's session and that id, and any process finds it in the store.
 */
export function contextOfCall({ call }: Exchange, requestId: unknown): string | undefined {
  const session = call.headers['mcp-session-id'];
  return session ? digest([session, requestId]) : undefined;
}

/** Cancels the task that this request of the same client began. A notification has no answer, so it may find none. */
export function cancelCall(exchange: Exchange, requestId: unknown): Promise<void> {
  const { operations, engine, endpoint } = exchange.served;
  return operations.perform(exchange.call, 'CancelTask', async (gate) => {
    const contextId = contextOfCall(exchange, requestId);
    const filter = { agentId: endpoint.agent.id, contextId };
    const [head] = contextId ? await engine.log.index.list(filter, { limit: 1 }) : [];
    if (head && (await gate.tryOpen(head))) await engine.cancel(head).catch(unlessTooLate);
    else await gate.admit();
  });
}

/** How often in one wait a client hears that the task is alive. */
const BEATS = 5;
const PROGRESS_LENGTH = 1000;

/** A stored task at a version, and the run that this request has started. */
interface WaitStart {
  snapshot: Snapshot;
  version: number;
  run?: Run;
}

/** Where the task stands once the message has had its effect, or the call has waited long enough. */
export async function afterMessage(
  exchange: Exchange,
  accepted: Accepted,
  request: SendRequest,
): Promise<Snapshot> {
  const { log } = exchange.served.engine;
  if (accepted.kind === 'unstored') {
    await reply(log, exchange.call, accepted, request);
    return snapshotOf(accepted.run.fold);
  }
  if (accepted.kind === 'repeated') {
    const { head } = accepted;
    return untilSettled(exchange, { snapshot: await viewTask(log, head, snapshotOf), ...head });
  }
  const { task, version, run } = accepted.committed;
  const { fold } = accepted.draft;
  const first = run ? { task, skill: fold.skill, history: [] } : snapshotOf(fold);
  const snapshot = await untilSettled(exchange, { snapshot: first, version, run });
  // Where the run has turned the input down, this removes the task and throws, as for any other binding.
  if (run && snapshot.task.status.state === 'TASK_STATE_REJECTED')
    await reply(log, exchange.call, accepted, request);
  return snapshot;
}

/** Waits until the task ends, needs its caller or gets stuck, for `waitMs` at most. */
async function untilSettled(exchange: Exchange, start: WaitStart): Promise<Snapshot> {
  const { snapshot, run } = start;
  if (isSettled(snapshot.task.status)) return snapshot;
  const { served, call, waitMs, progress } = exchange;
  const { log } = served.engine;
  const { id } = snapshot.task;
  const cursor = new Cursor(log, id, start.version);
  if (!run) cursor.catchUp();
  call.onClose(() => cursor.close());
  const timer = setTimeout(() => cursor.close(), waitMs);
  const beat = progress && setInterval(() => progress('Still working.'), waitMs / BEATS);
  try {
    const version = await follow(cursor, start.version, progress);
    return run?.fold.version === version
      ? snapshotOf(run.fold)
      : await viewTask(log, { id, version }, snapshotOf);
  } catch (error) {
    // The task is stored, so a caller that heard of a failure and called again would have the work done twice.
    if (error instanceof A2aError && error.kind === 'Unavailable') return snapshot;
    throw error;
  } finally {
    clearTimeout(timer);
    clearInterval(beat);
    cursor.close();
  }
}

/** The version at which the task settles, or else at which the cursor was closed. */
async function follow(cursor: Cursor, version: number, progress: Exchange['progress']): Promise<number> {
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    for (const entry of page.entries) {
      version += 1;
      if (entry.type === 'stuck') return version;
      if (entry.type !== 'status') continue;
      if (isSettled(entry.status)) return version;
      const words = progress && textOf(entry.status.message?.parts ?? []);
      if (words) progress(words.slice(0, PROGRESS_LENGTH));
    }
  }
  return version;
}

/** A question for the app is nothing that the caller can act on. */
function isSettled({ state, message }: TaskStatus): boolean {
  return !isActive(state) && readMarker(message).answeredBy !== 'app';
}
