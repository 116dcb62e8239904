import { isJsonObject, type JsonObject } from '../../wire/json.js';
import type { SkillCall } from './skill-call.js';

/** What a guard may trust to be the request's own, though the data has it too. */
const ENVELOPE = new Set(['jsonrpc', 'id', 'method', 'params', 'message', 'configuration', 'metadata']);

/**
 * Runs a skill's guards with its input's fields on `request.body`, as on a route. The body is the protocol's envelope,
 * so `body.cents > 100` would otherwise let every amount through.
 */
export function withInputOnBody<T>(
  request: { body?: unknown },
  schema: JsonObject | undefined,
  call: SkillCall,
  guard: () => Promise<T>,
): Promise<T> {
  const { body } = request;
  if (!schema || !isJsonObject(body)) return guard();
  const isInput = (key: string | symbol): key is string =>
    typeof key === 'string' &&
    (Object.hasOwn(Object(schema.properties), key) ||
      (!ENVELOPE.has(key) && Object.hasOwn(Object(call.data), key)));
  const holderOf = (key: string | symbol): object => (isInput(key) ? Object(call.data) : body);
  const refuse = (key: string): never => {
    throw new Error(
      `A guard changes request.body.${key}, which the skill "${call.skillId}" would not get. ` +
        'Set it in a pipe or the handler, or make the skill a route.',
    );
  };
  const view = new Proxy(body, {
    get: (_, key) => Reflect.get(holderOf(key), key),
    has: (_, key) => Reflect.has(holderOf(key), key),
    set: (_, key, value) => (isInput(key) ? refuse(key) : Reflect.set(body, key, value)),
    deleteProperty: (_, key) => (isInput(key) ? refuse(key) : Reflect.deleteProperty(body, key)),
  });
  request.body = view;
  return guard().finally(() => {
    if (request.body === view) request.body = body;
  });
}
