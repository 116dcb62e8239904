import { SpanKind } from '@opentelemetry/api';
import { traced } from '../../platform/telemetry/spans.js';
import type { ChildAccess } from '../../tasks/workflow/index.js';
import { asBreak, hasCode, isPassing } from '../errors.js';
import type { Peer } from '../peer.js';

/** How a task that has no run reaches its children at this agent. */
export function childAccess(peer: Peer): ChildAccess {
  return {
    cancel: (taskId, parent) => {
      const attributes = { 'peer.service': peer.name, 'a2a.task.id': taskId };
      return traced('a2a client cancel', { kind: SpanKind.CLIENT, attributes }, async () => {
        const scope = { parent, isChild: true };
        try {
          return { state: (await peer.cancel(taskId, scope)).status.state };
        } catch (error) {
          if (hasCode(error, 'TaskNotFound')) return {};
          if (!hasCode(error, 'TaskNotCancelable', 'UnsupportedOperation')) throw error;
          return { state: (await peer.getTask(taskId, scope)).status.state, isRefused: true };
        }
      });
    },
    get: (taskId, parent, signal) =>
      peer
        .getTask(taskId, { parent, isChild: true, signal })
        .catch((error: unknown) =>
          isPassing(asBreak(peer.name, error, signal)) ? undefined : Promise.reject(error),
        ),
  };
}
