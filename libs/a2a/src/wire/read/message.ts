import { invalidParam } from '../errors.js';
import { defined, type Fields } from './fields.js';
import { isJsonObject, type JsonValue } from '../json.js';
import type { Limits } from '../limits.js';
import { readPart } from './part.js';
import type { Message } from '../types.js';

const ROLES = new Set<unknown>(['ROLE_USER', 'ROLE_AGENT', 'user', 'agent', 1, 2]);

/** Whether this is 0.3's protobuf JSON, which HTTP+JSON uses and which calls the parts `content`. */
export function isLegacyProto(message: Fields): boolean {
  return message.get('parts') === undefined && Array.isArray(message.get('content'));
}

/** A caller's message. Some callers put its ids beside it, in `request`. */
export function readMessage(message: Fields, request: Fields, limits: Pick<Limits, 'parts'>): Message {
  const proto = isLegacyProto(message);
  const name = proto ? 'content' : 'parts';
  const field = message.at(name);
  const parts = message.list(name);
  if (!parts) throw invalidParam(field, 'must hold at least one part');
  if (parts.length > limits.parts) {
    throw invalidParam(field, `holds ${parts.length} parts, and limits.parts allows ${limits.parts}`);
  }
  if (!ROLES.has(message.get('role') ?? message.missing('role'))) {
    throw invalidParam(message.at('role'), 'must be "ROLE_USER" ("user" in A2A 0.3)');
  }
  return defined<Message>({
    messageId: message.id('messageId') ?? message.missing('messageId'),
    // A role names the direction (spec 4.1.5), so a caller that is itself an agent is still the user here.
    role: 'ROLE_USER',
    parts: parts.map((part, index) => readPart(proto ? unwrapData(part) : part, `${field}[${index}]`)),
    contextId: message.id('contextId') ?? request.id('contextId'),
    taskId: message.id('taskId') ?? request.id('taskId'),
    metadata: message.struct('metadata'),
    extensions: message.strings('extensions'),
    referenceTaskIds: message.ids('referenceTaskIds'),
  });
}

/** 0.3's protobuf JSON nests a part's data one level deeper. */
function unwrapData(part: JsonValue): JsonValue {
  if (!isJsonObject(part) || !isJsonObject(part.data) || part.kind != null) return part;
  const { data = {}, ...rest } = part.data;
  return Object.keys(rest).length === 0 ? { ...part, data } : part;
}
