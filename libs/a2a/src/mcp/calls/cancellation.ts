import type { Call } from '../../protocol/operations.js';
import { digest } from '../../tasks/format/index.js';
import type { Exchange } from './exchange.js';

// A client of 2025 cancels by the id of its request, in a request of its own that may reach another process.
// So the task's context is named after the client's session and that id, and any process finds it in the store.

/** Absent for a client with no session, as all of 2026 are. */
export function contextOfCall({ headers }: Call, requestId: unknown): string | undefined {
  const session = headers['mcp-session-id'];
  return session ? digest([session, requestId]) : undefined;
}

/** Cancels the task that this request of the same client began. A notification has no answer, so it may find none. */
export function cancelCall({ served, call }: Exchange, requestId: unknown): Promise<void> {
  const { operations, engine, endpoint } = served;
  return operations.perform(call, 'CancelTask', async (gate) => {
    const contextId = contextOfCall(call, requestId);
    const filter = { agentId: endpoint.agent.id, contextId };
    const [head] = contextId ? await engine.log.index.list(filter, { limit: 1 }) : [];
    if (head && (await gate.tryOpen(head))) await engine.cancel(head);
    else await gate.admit();
  });
}
