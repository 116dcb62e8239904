import { parseSseStream, StreamResponse } from '@a2a-js/sdk';
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import { readPart } from '../../wire/read/part.js';
import type { Part, SendRequest, Task, TaskEvent } from '../../wire/types.js';
import { protoEvent } from '../../wire/legacy/write-proto.js';
import { fromSdkEvent } from './sdk-values.js';
import type { Transport, TransportOptions } from './transport.js';

/** The fields that 0.3's protobuf names otherwise than 1.0's. */
const RENAMED = new Map([
  ['content', 'parts'],
  ['msg', 'message'],
  ['update', 'message'],
]);

/** HTTP+JSON in 0.3. The SDK's codec for it drops a chunk's `append`, a part's metadata and a file's name. */
export function legacyRestTransport(url: string, fetchImpl: typeof fetch): Transport {
  const request = (
    method: string,
    path: string,
    { headers, signal }: TransportOptions,
    { body, accept = 'application/json' }: { body?: object; accept?: string } = {},
  ): Promise<Response> =>
    fetchImpl(`${url.replace(/\/+$/, '')}/v1/${path}`, {
      method,
      headers: { ...headers, 'A2A-Version': '0.3', 'Content-Type': 'application/json', Accept: accept },
      body: body && JSON.stringify(body),
      signal,
    });
  async function* events(method: string, path: string, options: TransportOptions, body?: object) {
    const response = await request(method, path, options, { body, accept: 'text/event-stream' });
    for await (const { type, data } of parseSseStream(response)) {
      if (type === 'error') throw new Error(`the stream ended with the error ${data}`);
      yield readEvent(JSON.parse(data));
    }
  }
  const taskPath = (id: string): string => `tasks/${encodeURIComponent(id)}`;
  const readTask = async (response: Response): Promise<Task> =>
    readEvent({ task: await response.json() }).task as Task;

  return {
    async send(sent, options) {
      const response = await request('POST', 'message:send', options, { body: writeRequest(sent) });
      return readEvent(await response.json());
    },
    sendStreaming: (sent, options) => events('POST', 'message:stream', options, writeRequest(sent)),
    subscribe: (id, options) => events('GET', `${taskPath(id)}:subscribe`, options),
    getTask: (id, options) => request('GET', taskPath(id), options).then(readTask),
    cancel: (id, options) => request('POST', `${taskPath(id)}:cancel`, options).then(readTask),
  };
}

function writeRequest({ message, configuration }: SendRequest): object {
  // The first 0.3 servers refuse a file's name and a part's metadata, so metadata goes only where it has a meaning.
  const parts = message.parts.map((part): Part => {
    const mediaType = part.data === undefined ? part.mediaType : undefined;
    return { ...part, mediaType, filename: undefined };
  });
  const written = protoEvent({ message: { ...message, parts } }, false) as { message: object };
  return { message: written.message, configuration: { blocking: !configuration?.returnImmediately } };
}

function readEvent(json: unknown): TaskEvent {
  return fromSdkEvent(StreamResponse.fromJSON(upgrade(json as JsonValue)));
}

function upgrade(value: JsonValue): JsonValue {
  if (Array.isArray(value)) return value.map(upgrade);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([old, inner]) => {
      const name = RENAMED.get(old) ?? old;
      if (name === 'parts' && Array.isArray(inner)) return [name, inner.map(upgradePart)];
      if (name === 'state' && inner === 'TASK_STATE_CANCELLED') return [name, 'TASK_STATE_CANCELED'];
      return [name, name === 'metadata' ? inner : upgrade(inner)];
    }),
  );
}

/** A data part holds its value one level down. */
function upgradePart(part: JsonValue, index: number): JsonValue {
  const flat = isJsonObject(part) && isJsonObject(part.data) ? { ...part, data: part.data.data ?? {} } : part;
  return readPart(flat, `parts[${index}]`) as JsonValue;
}
