import { SpanKind } from '@opentelemetry/api';
import type { ChildAccess } from '../../tasks/workflow/index.js';
import { traced } from '../../platform/telemetry/spans.js';
import { hasCode, isPassing } from '../errors.js';
import type { Peer } from '../peer.js';

export function childAccess(peer: Peer): ChildAccess {
  return {
    cancel: (taskId, parent) => {
      const attributes = { 'peer.service': peer.name, 'a2a.task.id': taskId };
      return traced('a2a client cancel', { kind: SpanKind.CLIENT, attributes }, async () => {
        const task = await peer.cancel(taskId, { parent, isChild: true }).catch((error: unknown) => {
          if (hasCode(error, 'TaskNotCancelable')) return peer.getTask(taskId, { parent, isChild: true });
          return hasCode(error, 'TaskNotFound') ? undefined : Promise.reject(error);
        });
        return task?.status.state;
      });
    },
    status: (taskId, parent) =>
      peer.getTask(taskId, { parent, isChild: true }).then(
        ({ status }) => status,
        (error: unknown) => (isPassing(error) ? undefined : Promise.reject(error)),
      ),
  };
}
