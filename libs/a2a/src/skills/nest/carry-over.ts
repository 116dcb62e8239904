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
  shareProviders(from, to);
}

/** Has a request that has no request-scoped providers yet use those of another. */
export function shareProviders(from: object, to: object): void {
  const value = (from as Request)[REQUEST_CONTEXT_ID];
  if (value && !(to as Request)[REQUEST_CONTEXT_ID]) Object.defineProperty(to, REQUEST_CONTEXT_ID, { value });
}
