import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';

type Request = Record<PropertyKey, unknown>;

const OF_THE_MESSAGE = new Set(['body', 'rawBody', 'params', 'query', 'route']);

/** Gives a request what middleware has left on another and it lacks: the user, a session, request-scoped providers. */
export function carryOver(from: object, to: object): void {
  const [source, target] = [from, to] as [Request, Request];
  if (source.raw && target.raw) carryOver(source.raw, target.raw);
  for (const name of Object.keys(source))
    if (!OF_THE_MESSAGE.has(name) && !name.startsWith('_') && target[name] == null)
      Reflect.set(target, name, source[name]);
  if (source[REQUEST_CONTEXT_ID] && !target[REQUEST_CONTEXT_ID])
    Object.defineProperty(target, REQUEST_CONTEXT_ID, { value: source[REQUEST_CONTEXT_ID] });
}
