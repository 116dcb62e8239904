import { stringify } from 'safe-stable-stringify';
import { isJsonObject, jsonCopy, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { SkillCall } from './skill-call.js';

type Call = Pick<SkillCall, 'skillId' | 'data'>;

/** What a guard may trust to be the request's own, though the data has it too. */
const ENVELOPE = new Set(['jsonrpc', 'id', 'method', 'params', 'message', 'configuration', 'metadata']);

/**
 * Runs a skill's guards with its input's fields on `request.body`, as on a route. The body is the protocol's envelope,
 * so `body.cents > 100` would otherwise let every amount through.
 */
export function withInputOnBody<T>(
  request: { body?: unknown },
  schema: JsonObject | undefined,
  call: Call,
  guard: () => Promise<T>,
): Promise<T> {
  const { body } = request;
  if (!schema || !isJsonObject(body)) return guard();
  const isInput = (key: string | symbol): key is string =>
    typeof key === 'string' && isField(key, schema, call);
  const holderOf = (key: string | symbol): object => (isInput(key) ? Object(call.data) : body);
  const copies: Record<string, unknown> = Object.create(null);
  const view: JsonObject = new Proxy(body, {
    get: (_, key) =>
      isInput(key) ? (copies[key] ??= frozenCopy(objectOf(call.data)[key])) : Reflect.get(body, key),
    has: (_, key) => Reflect.has(holderOf(key), key),
    ownKeys: () => [...new Set([...Reflect.ownKeys(body), ...Object.keys(objectOf(call.data))])],
    getOwnPropertyDescriptor(_, key): PropertyDescriptor | undefined {
      const own = Reflect.getOwnPropertyDescriptor(isInput(key) ? objectOf(call.data) : body, key);
      return own && { ...own, value: view[key as string], configurable: true };
    },
    set: (_, key, value) => (isInput(key) ? refuse(key, call) : Reflect.set(body, key, value)),
    deleteProperty: (_, key) => (isInput(key) ? refuse(key, call) : Reflect.deleteProperty(body, key)),
  });
  request.body = view;
  return guard().finally(() => {
    if (request.body === view) request.body = body;
  });
}

function isField(key: string, schema: JsonObject, call: Call): boolean {
  return (
    Object.hasOwn(Object(schema.properties), key) ||
    (!ENVELOPE.has(key) && Object.hasOwn(Object(call.data), key))
  );
}

const asSent = new WeakMap<object, JsonObject>();

/** For a body that may have fields of any name, as a chat's has: those that it has now are the caller's own. */
export function noteBodyAsSent(request: { body?: unknown }): void {
  if (isJsonObject(request.body)) asSent.set(request, { ...request.body });
}

/** The input's fields on `request.body` for interceptors and the handler, which may clone or log the body, so that a proxy will not do. */
export class InputOnBody {
  /** The fields that `during` has put there. */
  private placed: Map<string, JsonValue> | undefined;

  constructor(
    private readonly request: { body?: unknown },
    private readonly schema: JsonObject,
    private readonly call: Call,
  ) {}

  /** Does `work` with copies of the fields on the body, and then puts the envelope back. */
  during(work: () => Promise<void>): Promise<void> {
    this.assertAgrees();
    const { request, schema, call } = this;
    const { body } = request;
    const fields = Object.entries(objectOf(call.data)).filter(([key]) => isField(key, schema, call));
    const others = Object.entries(objectOf(body)).filter(([key]) => !isField(key, schema, call));
    const view = (request.body = Object.fromEntries([...others, ...jsonCopy(fields)]));
    this.placed = new Map(fields);
    return work().finally(() => {
      if (request.body === view) request.body = body;
    });
  }

  /** Stops a call whose body has been given one of the input's fields with another value, as by `body.owner = user.id` in middleware. */
  assertAgrees(): void {
    const { request, schema, call, placed } = this;
    const body = objectOf(request.body);
    for (const key of Object.keys(body)) {
      if (ENVELOPE.has(key) || placed?.has(key) || !Object.hasOwn(Object(schema.properties), key)) continue;
      // The value that was set, and not the input's, which a view would give. Clients send an empty `tenant`.
      const given: unknown = Object.getOwnPropertyDescriptor(body, key)?.value;
      if (
        given !== '' &&
        given !== asSent.get(request)?.[key] &&
        stringify(given) !== stringify(Reflect.get(Object(call.data), key))
      )
        refuse(key, call);
    }
    for (const [key, value] of placed ?? []) if (stringify(body[key]) !== stringify(value)) refuse(key, call);
  }
}

/** So that a change deep inside a field throws too. */
function frozenCopy(value: JsonValue | undefined): unknown {
  return typeof value === 'object'
    ? JSON.parse(JSON.stringify(value), (_, one: unknown) => Object.freeze(one))
    : value;
}

function refuse(key: string, { skillId }: Call): never {
  throw new Error(
    `Middleware, a guard or an interceptor changes request.body.${key}, which the skill "${skillId}" would not get. ` +
      'Set it in a pipe or the handler, or make the skill a route.',
  );
}
