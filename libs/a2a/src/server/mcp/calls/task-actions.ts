import { randomUUID } from 'node:crypto';
import type { Accepted } from '../../protocol/intake.js';
import { viewTask } from '../../protocol/replies.js';
import { digest, isTaskId } from '../../../tasks/format/index.js';
import { A2aError } from '../../../wire/errors.js';
import { callerError } from '../../protocol/bindings/failures.js';
import type { Part, SendRequest } from '../../../wire/types.js';
import { snapshotOf, type Snapshot } from '../results/snapshot.js';
import type { Exchange } from './exchange.js';
import { afterMessage, untilSettled } from './waiting.js';

// What a client can do to a task, by whichever request. Each runs the guards once, as the nearest A2A operation.

/** Read before the guards, which have to see the operation and the data that it decides. None of it is told before them. */
export async function peek({ served }: Exchange, taskId: string): Promise<Snapshot | undefined> {
  const { log } = served.engine;
  const head = isTaskId(taskId) ? await log.head(taskId) : undefined;
  return head?.agentId === served.endpoint.agent.id ? log.view(head, snapshotOf) : undefined;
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
  { closeCancels = false } = {},
): Promise<Snapshot> {
  const { operations } = exchange.served;
  const request: SendRequest = { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, taskId } };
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
