import { SpanKind } from '@opentelemetry/api';
import type { ChildAccess } from '../../tasks/run/index.js';
import { traced } from '../../telemetry/spans.js';
import { AgentCallError, isPassing } from '../errors.js';
import type { Peer } from '../peer.js';

/** TaskNotFound and TaskNotCancelable. */
const OVER = [-32001, -32002];

export function childAccess(peer: Peer): ChildAccess {
  return {
    cancel: (taskId, parent) => {
      const attributes = { 'peer.service': peer.name, 'a2a.task.id': taskId };
      return traced('a2a client cancel', { kind: SpanKind.CLIENT, attributes }, async () => {
        await peer.cancel(taskId, { parent }).catch((error: unknown) => {
          if (!(error instanceof AgentCallError && OVER.includes(error.code ?? 0))) throw error;
        });
      });
    },
    status: (taskId, parent) =>
      peer.getTask(taskId, { parent }).then(
        ({ status }) => status,
        (error: unknown) => (isPassing(error) ? undefined : Promise.reject(error)),
      ),
  };
}
