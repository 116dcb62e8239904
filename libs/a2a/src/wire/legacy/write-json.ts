import { defined } from '../read/fields.js';
import { isJsonObject, type JsonObject } from '../json.js';
import { WRAPPED_DATA } from '../read/part.js';
import { stateInWords } from '../states.js';
import type { Artifact, Message, Part, PushConfig, Task, TaskEvent, TaskStatus } from '../types.js';

/** A task as A2A 0.3 JSON. */
export function legacyTask(task: Task): object {
  return defined({
    kind: 'task',
    ...task,
    status: legacyStatus(task.status),
    artifacts: task.artifacts?.map(legacyArtifact),
    history: task.history?.map(legacyMessage),
  });
}

/** `final` marks the status that closes a stream. */
export function legacyEvent(
  { task, message, statusUpdate, artifactUpdate }: TaskEvent,
  final: boolean,
): object {
  if (artifactUpdate) {
    return { kind: 'artifact-update', ...artifactUpdate, artifact: legacyArtifact(artifactUpdate.artifact) };
  }
  if (statusUpdate) {
    return { kind: 'status-update', ...statusUpdate, status: legacyStatus(statusUpdate.status), final };
  }
  return task ? legacyTask(task) : message ? legacyMessage(message) : {};
}

export function legacyPushConfig(config: PushConfig): object {
  return { taskId: config.taskId, pushNotificationConfig: legacyWebhook(config) };
}

export function legacyWebhook({ id, url, token, authentication }: PushConfig): object {
  return defined({
    id,
    url,
    token,
    authentication:
      authentication &&
      defined({ schemes: [authentication.scheme], credentials: authentication.credentials }),
  });
}

/** A 0.3 data part holds an object and has no media type, so its metadata carries the difference. */
export function legacyData({ data = null, mediaType, metadata }: Part): {
  data: JsonObject;
  metadata?: JsonObject;
} {
  const typed = mediaType ? { ...metadata, mimeType: mediaType } : metadata;
  return isJsonObject(data)
    ? defined({ data, metadata: typed })
    : { data: { value: data }, metadata: { ...typed, [WRAPPED_DATA]: true } };
}

function legacyMessage(message: Message): object {
  const role = message.role === 'ROLE_USER' ? 'user' : 'agent';
  return { kind: 'message', ...message, role, parts: message.parts.map(legacyPart) };
}

function legacyStatus({ state, message, timestamp }: TaskStatus): object {
  return defined({ state: stateInWords(state), message: message && legacyMessage(message), timestamp });
}

function legacyArtifact(artifact: Artifact): object {
  return { ...artifact, parts: artifact.parts.map(legacyPart) };
}

function legacyPart(part: Part): object {
  const { text, raw, url, filename, mediaType, metadata } = part;
  if (text !== undefined) return metadata ? { kind: 'text', text, metadata } : { kind: 'text', text };
  if (part.data !== undefined) return { kind: 'data', ...legacyData(part) };
  const file = defined({ bytes: raw, uri: url, name: filename, mimeType: mediaType });
  return defined({ kind: 'file', file, metadata });
}
