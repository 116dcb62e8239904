import { jsonCopy } from '../../wire/json.js';
import { checkCaller, type Caller } from '../../tasks/caller.js';

export type Identify = (request: object) => Caller | undefined | Promise<Caller | undefined>;

/** On Fastify, middleware gets only Node's own request, and so leaves its user in `raw`. */
export function userOf(request: object): unknown {
  const { user, raw } = request as { user?: unknown; raw?: { user?: unknown } };
  return user ?? raw?.user;
}

/** The app's `identify`, held to its promise, or else the default. Mistaking a user for nobody would open their tasks to all. */
export function identifier(identify: Identify | undefined): Identify {
  if (!identify) return identifyUser;
  return async (request) => {
    const user = userOf(request);
    const isInRaw = user !== undefined && user !== (request as { user?: unknown }).user;
    const caller = await identify(
      isInRaw ? (Object.create(request, { user: { value: user } }) as object) : request,
    );
    return caller == null ? undefined : checkCaller(jsonCopy(caller), 'What the `identify` option gives');
  };
}

/** The default, which knows of no tenants. */
export function identifyUser(request: object): Caller | undefined {
  const user = userOf(request) as { id?: unknown; sub?: unknown } | null | false | undefined;
  if (user == null || user === false) return undefined;
  for (const id of [user.id, user.sub]) {
    if ((typeof id === 'string' && id !== '') || typeof id === 'number' || typeof id === 'bigint')
      return { id: String(id) };
  }
  throw new Error(
    'request.user has no `id` or `sub`. Say who the caller is with the `identify` option of A2aModule.',
  );
}
