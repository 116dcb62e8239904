import { Logger } from '@nestjs/common';
import { jsonCopy } from '../../content/to-parts.js';
import type { Caller } from '../../tasks/caller.js';

type Identify = (request: object) => Caller | undefined | Promise<Caller | undefined>;
type User = { id?: unknown; sub?: unknown } | null | false | undefined;

/** On Fastify, middleware gets only Node's own request, and so leaves its user in `raw`. */
interface UserRequest {
  user?: User;
  raw?: { user?: User };
}

/** The app's `identify`, held to its promise, or else the default. Mistaking a user for nobody would open their tasks to all. */
export function identifier(identify: Identify | undefined): Identify {
  let hasWarned = false;
  const nobody = ({ user, raw }: UserRequest): undefined => {
    if (hasWarned || user || !raw?.user) return;
    hasWarned = true;
    new Logger('A2A').warn(
      'Middleware has set request.raw.user, but the caller is taken for anonymous, so its tasks have no owner. ' +
        'Have the `identify` option of A2aModule read request.raw.user.',
    );
  };
  if (!identify) return (request) => identifyUser(request) ?? nobody(request);
  return async (request) => {
    const caller = await identify(request);
    if (caller == null) return nobody(request);
    if (typeof caller.id === 'string' && caller.id !== '') return jsonCopy(caller);
    throw new Error(
      'The `identify` option must give an object whose `id` is a string that is not empty, or undefined.',
    );
  };
}

function identifyUser({ user, raw }: UserRequest): Caller | undefined {
  if (user == null || user === false) return user !== false && raw?.user ? callerOf(raw.user) : undefined;
  const caller = callerOf(user);
  if (caller) return caller;
  throw new Error(
    'request.user has no `id` or `sub`. Say who the caller is with the `identify` option of A2aModule.',
  );
}

function callerOf(user: Exclude<User, null | false | undefined>): Caller | undefined {
  for (const id of [user.id, user.sub]) {
    if ((typeof id === 'string' && id !== '') || typeof id === 'number' || typeof id === 'bigint')
      return { id: String(id) };
  }
  return undefined;
}
