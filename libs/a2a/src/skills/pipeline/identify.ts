import { jsonCopy } from '../../content/to-parts.js';
import type { Caller } from '../../tasks/caller.js';

type Identify = (request: object) => Caller | undefined | Promise<Caller | undefined>;

/** The app's `identify`, held to its promise, or else the default. Mistaking a user for nobody would open their tasks to all. */
export function identifier(identify: Identify | undefined): Identify {
  if (!identify) return identifyUser;
  return async (request) => {
    const caller = await identify(request);
    if (caller == null) return undefined;
    if (typeof caller.id === 'string' && caller.id !== '') return jsonCopy(caller);
    throw new Error(
      'The `identify` option must give an object whose `id` is a string that is not empty, or undefined.',
    );
  };
}

function identifyUser(request: object): Caller | undefined {
  const { user } = request as { user?: { id?: unknown; sub?: unknown } | null | false };
  if (user == null || user === false) return undefined;
  for (const id of [user.id, user.sub]) {
    if ((typeof id === 'string' && id !== '') || typeof id === 'number' || typeof id === 'bigint')
      return { id: String(id) };
  }
  throw new Error(
    'request.user has no `id` or `sub`. Say who the caller is with the `identify` option of A2aModule.',
  );
}
