import { SendMessageRequest, StreamResponse } from '@a2a-js/sdk';
import { readPart } from '../../wire/read/part.js';
import { ACTIVE_STATES, FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import type { Part, SendRequest, TaskEvent, TaskStatus } from '../../wire/types.js';
import { legacyData } from '../../wire/legacy/write-json.js';

const STATES = new Set([...ACTIVE_STATES, ...WAITING_STATES, ...FINAL_STATES]);

/** A request in the SDK's typed form. */
export function toSdkRequest(request: SendRequest, protocolVersion: string): SendMessageRequest {
  // On the way to 0.3 the SDK would drop a data part's media type.
  const parts = request.message.parts.map((part) =>
    protocolVersion === '0.3' && part.data !== undefined ? legacyData(part) : part,
  );
  const typed = SendMessageRequest.fromJSON({ ...request, message: { ...request.message, parts } });
  // The SDK reads `data: null` as no content.
  for (const part of typed.message?.parts ?? []) part.content ??= { $case: 'data', value: null };
  return typed;
}

/** An event of the SDK's as 1.0 JSON. The SDK accepts any object, so this throws if it is no event. */
export function fromSdkEvent(typed: StreamResponse): TaskEvent {
  const event = StreamResponse.toJSON(typed) as TaskEvent;
  const { task, message, statusUpdate, artifactUpdate } = event;
  if (task) {
    if (!task.id) throw new Error('the task has no id');
    checkStatus(task.status);
    for (const holder of [...(task.artifacts ?? []), ...(task.history ?? [])]) restoreParts(holder);
  } else if (statusUpdate?.taskId) {
    checkStatus(statusUpdate.status);
  } else if (artifactUpdate?.taskId && artifactUpdate.artifact) {
    restoreParts(artifactUpdate.artifact);
  } else if (message) {
    restoreParts(message);
  } else {
    throw new Error('it is not a task, a message or an update of a task');
  }
  return event;
}

function checkStatus(status: TaskStatus | undefined): void {
  if (!status || !STATES.has(status.state)) throw new Error('the task is in no known state');
  if (status.message) restoreParts(status.message);
}

/** The SDK drops an empty list, and the content of a part whose data is `null`. */
function restoreParts(holder: { parts: Part[] }): void {
  holder.parts = (holder.parts ?? []).map((part, index) => {
    const isEmpty = (part.text ?? part.raw ?? part.url ?? part.data) === undefined;
    return readPart(isEmpty ? { ...part, data: null } : part, `parts[${index}]`);
  });
}
