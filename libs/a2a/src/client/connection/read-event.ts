// Reads what an agent sends as checked 1.0 JSON. It comes in three forms: 1.0's own; 0.3's JSON-RPC, which marks each
// object with its `kind`; and 0.3's HTTP+JSON, which is the JSON of that version's protobuf.
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import { defined, Fields } from '../../wire/read/fields.js';
import { isLegacyProto } from '../../wire/read/message.js';
import { readPart } from '../../wire/read/part.js';
import { STATES as STATE_NAMES, stateInWords } from '../../wire/states.js';
import type { Artifact, Message, Part, Task, TaskEvent, TaskState, TaskStatus } from '../../wire/types.js';

const STATES = new Map<unknown, TaskState>([
  ...STATE_NAMES.flatMap((state, at) =>
    [state, stateInWords(state), at + 1].map((key) => [key, state] as const),
  ),
  ['TASK_STATE_CANCELLED', 'TASK_STATE_CANCELED'],
]);

const USER_ROLES = new Set<unknown>(['ROLE_USER', 'user', 1]);
const CONTENT_FIELDS = ['text', 'data', 'raw', 'url', 'file'];

/** The result of a send, or one event of a stream or a webhook. */
export function readEvent(json: unknown): TaskEvent {
  const event = new Fields(json, 'result');
  const kind = event.get('kind');
  const member = (name: string, ofKind: string): Fields | undefined =>
    kind === undefined ? event.object(name) : kind === ofKind ? event : undefined;

  const task = member('task', 'task');
  if (task) return { task: readTask(task.json) };
  const message = member('message', 'message') ?? event.object('msg');
  if (message) return { message: readMessage(message) };
  const status = member('statusUpdate', 'status-update');
  if (status) return { statusUpdate: defined({ ...updateOf(status), status: readStatus(status) }) };
  const chunk = member('artifactUpdate', 'artifact-update');
  if (!chunk) throw new Error('it is not a task, a message or an update of a task');
  const artifactUpdate = defined({
    ...updateOf(chunk),
    artifact: readArtifact(chunk.object('artifact') ?? chunk.missing('artifact')),
    append: chunk.boolean('append') || undefined,
    lastChunk: chunk.boolean('lastChunk') || undefined,
  });
  return { artifactUpdate };
}

export function readTask(json: unknown): Task {
  const task = new Fields(json, 'task');
  return defined({
    id: task.string('id') ?? task.missing('id'),
    contextId: task.string('contextId') as string,
    status: readStatus(task),
    artifacts: each(task, 'artifacts', readArtifact),
    history: each(task, 'history', readMessage),
    metadata: task.struct('metadata'),
  });
}

function updateOf(update: Fields) {
  return {
    taskId: update.string('taskId') ?? update.missing('taskId'),
    contextId: update.string('contextId') as string,
    metadata: update.struct('metadata'),
  };
}

function readStatus(owner: Fields): TaskStatus {
  const status = owner.object('status');
  const state = STATES.get(status?.get('state'));
  if (!status || !state) throw new Error('the task is in no known state');
  const time = status.get('timestamp');
  const message = status.object('message') ?? status.object('update');
  return defined({
    state,
    message: message && readMessage(message),
    timestamp: typeof time === 'string' ? time : undefined,
  });
}

function readMessage(message: Fields): Message {
  return defined<Message>({
    messageId: message.string('messageId') ?? '',
    contextId: message.string('contextId'),
    taskId: message.string('taskId'),
    role: USER_ROLES.has(message.get('role')) ? 'ROLE_USER' : 'ROLE_AGENT',
    parts: readParts(message, isLegacyProto(message) ? 'content' : 'parts'),
    metadata: message.struct('metadata'),
    extensions: message.strings('extensions'),
    referenceTaskIds: message.strings('referenceTaskIds'),
  });
}

function readArtifact(artifact: Fields): Artifact {
  return defined({
    artifactId: artifact.string('artifactId') ?? '',
    name: artifact.string('name'),
    description: artifact.string('description'),
    parts: readParts(artifact, 'parts'),
    metadata: artifact.struct('metadata'),
    extensions: artifact.strings('extensions'),
  });
}

function readParts(owner: Fields, name: string): Part[] {
  // The SDKs write a part whose data is `null` with no content at all.
  const read = ({ json, path }: Fields): Part =>
    readPart(CONTENT_FIELDS.some((field) => field in json) ? json : { ...json, data: null }, path);
  return each(owner, name, read) ?? [];
}

function each<T>(owner: Fields, name: string, read: (item: Fields) => T): T[] | undefined {
  return owner.list(name)?.map((item, index) => read(new Fields(item, `${owner.at(name)}[${index}]`)));
}

/** 0.3's protobuf holds a data part's value one level down. Only the binding can tell that from data with a field `data`. */
export function unnestData(value: JsonValue, name = ''): JsonValue {
  if (Array.isArray(value)) return value.map((item) => unnestData(item, name));
  if (!isJsonObject(value) || name === 'metadata') return value;
  if (name === 'parts' || name === 'content') {
    return isJsonObject(value.data) && !value.kind ? { ...value, data: value.data.data ?? {} } : value;
  }
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, unnestData(inner, key)]));
}
