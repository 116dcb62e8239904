import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { jsonCopy } from '../../wire/json.js';
import { digest, type RequestNames } from '../../tasks/format/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { rawOf, StandInReply, type ClsService } from '../nest/index.js';
import { userOf, type Admission } from '../pipeline/index.js';
import type { SkillRoute } from '../route/index.js';

// A run that comes after a wait, from a queue or from the app has no request. It gets a stand-in, with the caller
// as its user. `where: { tenant: user.tenant }` with no tenant would match every row, so the task notes the names
// of what the live request had, and to read one that the stand-in lacks stops the run.

type Fields = Record<string, unknown>;
type Stop = (message: string) => never;
/** Stops the run for having read this name. */
type Trap = (name: string) => never;

/** What says nothing of the caller, or is made anew for each run. */
const PLUMBING = new Set([
  ...Object.keys(new IncomingMessage(undefined as unknown as Socket)),
  ...'baseUrl body headers next originalUrl params query raw rawBody res route user'.split(' '),
]);
/** The adapters have these as getters. */
const ADDRESS = ['ip', 'ips', 'host', 'hostname', 'protocol', 'socket'];
/** What loggers read from nestjs-cls, and a later run does without. */
const FOR_LOGS = /^(x-)?(req(uest)?|correlation|trace|span)[-_]?id$|^log(ger)?$/i;
/** A field's name, as opposed to a key that is data, such as an id or an address. */
const FIELD_NAME = /^[a-z_]+$/i;

/** The names in a live request. Those of its headers and properties matter only if the skill `readsRequest`. */
export function namesIn(
  { request, caller, cls, onRoute }: Admission,
  readsRequest: boolean,
): RequestNames | undefined {
  const user = userOf(request) as Fields | undefined;
  const names: RequestNames = {};
  if (typeof user === 'object' && user !== null) {
    names.user = fieldsOf(user);
    const inner = caller && leftOut(user, caller, []);
    if (inner?.length) names.inner = inner;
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
    // A route's query is its input.
    const query = onRoute ? [] : has(Object((request as Fields).query));
    if (query.length > 0) names.query = query;
    if (cls) names.cls = has(cls).filter((key) => !FOR_LOGS.test(key));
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

/** The paths of the fields that `identify` has left out of the objects within the user that it kept. */
function leftOut(live: unknown, kept: unknown, path: string[]): string[][] {
  if (typeof live !== 'object' || typeof kept !== 'object' || !live || !kept || live === kept) return [];
  return Object.entries(Object.getOwnPropertyDescriptors(live)).flatMap(([name, { value }]) => {
    const own = (kept as Fields)[name];
    if (own !== undefined) return path.length < 5 ? leftOut(value, own, [...path, name]) : [];
    return path.length > 0 && value !== undefined && FIELD_NAME.test(name) ? [[...path, name]] : [];
  });
}

/** The request of a run that has no live one. `restored` is what `restoreRequest` gave. */
export function restoredRequest(
  fold: TaskFold,
  at: { path: string; route: SkillRoute | undefined; isFastify: boolean },
  restored: Fields | undefined,
  stop: Stop,
): object {
  const { caller, request: notes } = fold;
  const { user: fields = [], ids, inner = [] } = notes.had ?? {};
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
    const user: Fields = (request.user = inner[0] ? jsonCopy(caller) : { ...caller });
    for (const path of inner) {
      const above = path.slice(0, -1);
      const holder = above.reduce<unknown>((one, name) => (one as Fields | undefined)?.[name], user);
      addTraps(Object(holder), path.slice(-1), trapAt(`request.user.${above.join('.')}.`, stop));
    }
    // The caller's id may be made of several fields, and then is not the user's.
    if (fields.includes('id')) delete user.id;
    for (const [name, type] of Object.entries(ids ?? {}))
      user[name] = type === 'number' ? Number(caller.id) : caller.id;
  }
  const { user } = request;
  // A user who has been deleted would have no tenant.
  if (user == null && notes.had?.user) {
    delete request.user;
    addTraps(request, ['user'], trapAt('request.', stop));
  } else if (typeof user === 'object' && user !== null && fields.some((name) => !(name in user))) {
    const copy = Object.create(
      Reflect.getPrototypeOf(user),
      Object.getOwnPropertyDescriptors(user),
    ) as object;
    request.user = addTraps(copy, fields, trapAt('request.user.', stop), true);
  }
  return request;
}

/**
 * That request as a handler sees it: in its parameters, in request-scoped providers and through nestjs-cls. Other
 * interceptors see it bare, since they read headers just to log them.
 */
export function forHandler(request: object, had: RequestNames | undefined, stop: Stop): object {
  if (!had?.headers) return request;
  const { headers: own, raw, query } = request as Record<string, Fields>;
  const headers = addTraps({ ...own }, had.headers, trapAt('the header ', stop));
  const header = (name: string): unknown => headers[name.toLowerCase()];
  const view = Object.assign(Object.create(request) as Fields, { headers, header, get: header });
  if (raw === request) view.raw = view;
  if (had.query) view.query = addTraps({ ...query }, had.query, trapAt('request.query.', stop));
  if (had.properties?.includes('res') && !view.res) {
    const res = new StandInReply();
    Reflect.deleteProperty(res, 'locals');
    view.res = addTraps(res, ['locals'], trapAt('request.res.', stop));
  }
  return addTraps(view, [...(had.properties ?? []), ...ADDRESS], trapAt('request.', stop));
}

const RETRAP = Symbol('nest-a2a:traps');
const retrapping = new WeakSet<ClsService>();

/** Sets traps for the keys of nestjs-cls that middleware or guards had set, and the interceptors have not. */
export function trapContext(cls: ClsService | undefined, had: RequestNames | undefined, stop: Stop): void {
  const store = cls?.get();
  const keys = had?.cls?.filter((key) => store && !(key in store));
  if (!cls || !store || !keys?.length) return;
  const trap: Trap = (key) =>
    stop(
      `The run has no live request, and read the key ${key} of nestjs-cls, which only the caller's request had. ` +
        "Have the `setup` of ClsModule's interceptor set it, if only to undefined.",
    );
  store[RETRAP] = (inner: object): object => addTraps(inner, keys, trap);
  addTraps(store, keys, trap);
  if (retrapping.has(cls)) return;
  retrapping.add(cls);
  // A nested context, such as a transaction's, is a copy, which has the symbol but not the traps.
  const runWith = cls.runWith.bind(cls);
  cls.runWith = (inner: { [RETRAP]?(store: object): object } | undefined, work) =>
    runWith(inner?.[RETRAP]?.(inner) ?? inner ?? {}, work);
}

function trapAt(path: string, stop: Stop): Trap {
  return (name) =>
    stop(
      `The run has no live request, and read ${path}${name}, which only the caller's request had. ` +
        "Keep the value in what A2aModule's `identify` gives, or have its `restoreRequest` set it. Anything but the user may be set to undefined.",
    );
}

function addTraps<T extends object>(holder: T, names: string[], trap: Trap, enumerable = false): T {
  for (const name of names) {
    if (name in holder) continue;
    const set = (value: unknown): void =>
      void Object.defineProperty(holder, name, { value, writable: true, enumerable: true });
    Object.defineProperty(holder, name, { get: () => trap(name), set, enumerable, configurable: true });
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
