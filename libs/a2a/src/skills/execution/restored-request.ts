import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { jsonCopy } from '../../wire/json.js';
import { digest, type RequestNames } from '../../tasks/format/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { rawOf, StandInReply } from '../nest/index.js';
import { userOf, type Admission } from '../pipeline/index.js';
import type { SkillRoute } from '../route/index.js';

// A run that comes after a wait, from a queue or from the app has no request. It gets a stand-in, with the caller
// as its user. `where: { tenant: user.tenant }` with no tenant would match every row, so the task notes the names
// of what the live request had, and to read one that the stand-in lacks stops the run.

type Fields = Record<string, unknown>;
type Stop = (message: string) => never;

/** What says nothing of the caller, or is made anew for each run. */
const PLUMBING = new Set([
  ...Object.keys(new IncomingMessage(undefined as unknown as Socket)),
  ...'baseUrl body headers next originalUrl params query raw rawBody res route user'.split(' '),
]);
/** The adapters have these as getters. */
const ADDRESS = ['ip', 'ips', 'host', 'hostname', 'protocol', 'socket'];

/** The names in a live request. Those of its headers and properties matter only if the skill `readsRequest`. */
export function namesIn({ request, caller }: Admission, readsRequest: boolean): RequestNames | undefined {
  const user = userOf(request) as Fields | undefined;
  const names: RequestNames = {};
  if (typeof user === 'object' && user !== null) {
    names.user = fieldsOf(user);
    const ids = ['id', 'sub', '_id', 'userId'].filter(
      (name) => ['string', 'number'].includes(typeof user[name]) && String(user[name]) === caller?.id,
    );
    names.ids = Object.fromEntries(ids.map((name) => [name, typeof user[name] as 'string' | 'number']));
  }
  if (readsRequest) {
    const has = (holder: Fields) => Object.keys(holder).filter((name) => holder[name] != null);
    const own = [...has(request as Fields), ...has(rawOf(request))];
    names.headers = Object.keys((request as IncomingMessage).headers);
    names.properties = [...new Set(own)].filter((name) => !PLUMBING.has(name) && !name.startsWith('_'));
    if (has(Object((request as { res?: Fields }).res?.locals)).length > 0) names.properties.push('res');
  }
  return names.user || names.headers ? names : undefined;
}

/** An ORM keeps an entity's fields, and a class its methods, on their prototypes. */
function fieldsOf(user: object): string[] {
  const names = new Set(Object.keys(user).filter((name) => (user as Fields)[name] !== undefined));
  let prototype = Reflect.getPrototypeOf(user);
  for (let depth = 0; prototype && prototype !== Object.prototype; depth++) {
    for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(prototype)))
      if ('get' in descriptor || (depth === 0 && name !== 'constructor' && name !== 'toJSON'))
        names.add(name);
    prototype = Reflect.getPrototypeOf(prototype);
  }
  return [...names];
}

/** The request of a run that has no live one. `restored` is what `restoreRequest` gave. */
export function restoredRequest(
  fold: TaskFold,
  at: { path: string; route: SkillRoute | undefined; isFastify: boolean },
  restored: Fields | undefined,
  stop: Stop,
): object {
  const { caller, request: notes } = fold;
  const { user: fields = [], ids } = notes.had ?? {};
  const base = at.route
    ? routeFields(fold, at.route)
    : { method: 'POST', url: at.path, query: {}, params: {}, headers: {} };
  const request: Fields = {
    ...base,
    ...restored,
    headers: { ...base.headers, ...(restored?.headers as Fields) },
  };
  if (at.isFastify) request.raw ??= request;
  if (caller && !(restored && 'user' in restored)) {
    const user: Fields = (request.user = { ...caller });
    // The caller's id may be made of several fields, and then is not the user's.
    if (fields.includes('id')) delete user.id;
    for (const [name, type] of Object.entries(ids ?? {}))
      user[name] = type === 'number' ? Number(caller.id) : caller.id;
  }
  const { user } = request;
  // A user who has been deleted would have no tenant.
  if (user == null && notes.had?.user) {
    delete request.user;
    addTraps(request, ['user'], (name) => `request.${name}`, stop, false);
  } else if (typeof user === 'object' && user !== null && fields.some((name) => !(name in user))) {
    const copy = Object.create(
      Reflect.getPrototypeOf(user),
      Object.getOwnPropertyDescriptors(user),
    ) as object;
    request.user = addTraps(copy, fields, (name) => `request.user.${name}`, stop, true);
  }
  return request;
}

/**
 * That request as a handler sees it: in its parameters, in request-scoped providers and through nestjs-cls. Other
 * interceptors see it bare, since they read headers just to log them.
 */
export function forHandler(request: object, had: RequestNames | undefined, stop: Stop): object {
  if (!had?.headers) return request;
  const { headers: own, raw } = request as { headers: Fields; raw?: object };
  const headers = addTraps({ ...own }, had.headers, (name) => `the header ${name}`, stop, false);
  const header = (name: string): unknown => headers[name.toLowerCase()];
  const view = Object.assign(Object.create(request) as Fields, { headers, header, get: header });
  if (raw === request) view.raw = view;
  if (had.properties?.includes('res') && !view.res) {
    const res = new StandInReply();
    Reflect.deleteProperty(res, 'locals');
    view.res = addTraps(res, ['locals'], (name) => `request.res.${name}`, stop, false);
  }
  return addTraps(view, [...(had.properties ?? []), ...ADDRESS], (name) => `request.${name}`, stop, false);
}

function addTraps<T extends object>(
  holder: T,
  names: string[],
  inWords: (name: string) => string,
  stop: Stop,
  enumerable: boolean,
): T {
  for (const name of names) {
    if (name in holder) continue;
    const get = (): never =>
      stop(
        `The run has no live request, and read ${inWords(name)}, which only the caller's request had. ` +
          "Keep the value in what A2aModule's `identify` gives, or have its `restoreRequest` set it. Anything but the user may be set to undefined.",
      );
    const set = (value: unknown): void =>
      void Object.defineProperty(holder, name, { value, writable: true, enumerable: true });
    Object.defineProperty(holder, name, { get, set, enumerable, configurable: true });
  }
  return holder;
}

function routeFields({ data, guarded }: TaskFold, { method, input, config }: SkillRoute) {
  const formed = input.requestFor(data);
  const { url, path, template, headers } = formed;
  // The app may have corrected the input since, and no guard has a say in that.
  const taken =
    guarded && guarded.of === digest(data ?? null)
      ? guarded.request
      : { params: formed.params, query: input.queryOf(formed), body: formed.body };
  const routeOptions = { method, url: template, config: { ...config, method, url: template } };
  return {
    method,
    url,
    originalUrl: url,
    path,
    route: { path: template },
    routeOptions,
    headers,
    ...jsonCopy(taken),
  };
}
