import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { shareProviders } from '../nest/index.js';
import type { Exchange } from './forwarding.js';
import { userOf } from './identify.js';

type Fields = Record<string, unknown>;

/** A property of a call's request, for which middleware at a door has left another value. */
export interface Replacement {
  holder: Fields;
  name: string;
  value: unknown;
}

const OF_THE_MESSAGE = new Set(['body', 'rawBody', 'params', 'query', 'route']);

/** What each request has one of its own of. A door's session is saved before the handler could change it. */
const OF_THE_EXCHANGE = new Set([
  ...Object.keys(new IncomingMessage(undefined as unknown as Socket)),
  ...'baseUrl originalUrl headers hostname ip ips protocol raw res next id log session sessionID'.split(' '),
]);

/**
 * Gives a call what middleware has left at a door and it lacks: the user, a session, request-scoped providers. What
 * it has with another value is given back, unless that is only what a `stranger` gets there. Where the door
 * misses middleware that the call has met, `atAgent` has a stranger's values behind that, and no others give way.
 */
export function carryOver(
  door: Exchange,
  call: Exchange,
  stranger: Exchange | undefined,
  atAgent?: (Fields | undefined)[],
): Replacement[] {
  const isUnknown =
    stranger && (atAgent || isDeepStrictEqual(userOf(stranger.request), userOf(door.request)));
  const [targets, defaults] = [holdersOf(call), isUnknown ? holdersOf(stranger) : []];
  return holdersOf(door).flatMap((source, index) => {
    const holder = targets[index];
    if (!source || !holder) return [];
    shareProviders(source, holder);
    return Object.entries(source).flatMap(([name, value]) => {
      if (OF_THE_MESSAGE.has(name) || name.startsWith('_')) return [];
      if (holder[name] == null) Reflect.set(holder, name, value);
      const addsToUser = name === 'user' && hasAllOf(Object(value), Object(holder.user));
      const isKept =
        value === undefined ||
        value === holder[name] ||
        OF_THE_EXCHANGE.has(name) ||
        // Middleware on the agent's path may have added to the user.
        (name === 'user' ? hasAllOf(Object(holder.user), Object(value)) : !isData(value)) ||
        (!addsToUser && isDeepStrictEqual(defaults[index]?.[name], value)) ||
        (atAgent && !addsToUser && !isDeepStrictEqual(atAgent[index]?.[name], holder[name]));
      return isKept ? [] : { holder, name, value };
    });
  });
}

export function replace(replacements: Replacement[]): void {
  for (const { holder, name, value } of replacements) Reflect.set(holder, name, value);
}

/** The same properties, with the values that they have now. */
export function asTheyAre(replacements: Replacement[]): Replacement[] {
  return replacements.map((one) => ({ ...one, value: one.holder[one.name] }));
}

/** Over gRPC, the request has its `res` or its `raw` from the first door. */
export function holdersOf({ request, reply }: Exchange): (Fields | undefined)[] {
  const { raw, res } = request as { raw?: Fields; res?: { locals?: Fields } };
  return [request as Fields, raw, (reply as { locals?: Fields }).locals, res?.locals];
}

/** Anything else, such as a connection or a transaction, may end with the door's response. */
function isData(value: unknown): boolean {
  if (value instanceof AbortSignal) return false;
  try {
    structuredClone(value);
    return true;
  } catch {
    return false;
  }
}

function hasAllOf(whole: Fields, part: object): boolean {
  const fields = Object.entries(part);
  return fields.length > 0 && fields.every(([name, value]) => isDeepStrictEqual(whole[name], value));
}
