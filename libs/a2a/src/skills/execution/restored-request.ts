import { isPlain } from '../../contracts/index.js';
import { jsonCopy } from '../../wire/json.js';
import { digest } from '../../tasks/format/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import type { Run } from '../../tasks/workflow/index.js';
import { StandInReply, type ClsService } from '../nest/index.js';
import type { SkillRoute } from '../route/index.js';
import { addTraps, trappingAll, type Trap } from './traps.js';

// A run that comes after a wait, from a queue or from the app has no request. It gets a stand-in, with the caller
// as its user. `where: { tenant: user.tenant }` with no tenant would match every row, so the task notes the names
// of what the live request had, and to read one that the stand-in lacks stops the run.

type Fields = Record<string, unknown>;

/** The adapters have these as getters. */
const ADDRESS = ['ip', 'ips', 'host', 'hostname', 'protocol', 'socket'];

const IDENTITY = ['id', 'tenant', 'groups'];

/** The fields of a protocol's envelope that hold what the caller sent. */
const SENT = ['params', 'message', 'metadata', 'configuration'];

/** The request of a run that has no live one. `restored` is what `restoreRequest` gave. */
export function restoredRequest(
  run: Run,
  at: { path: string; route: SkillRoute | undefined; isFastify: boolean },
  restored: Fields | undefined,
): object {
  const { fold } = run;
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
      addTraps(Object(holder), path.slice(-1), trapAt(`request.user.${above.join('.')}.`, run));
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
    addTraps(request, ['user'], trapAt('request.', run));
  } else if (typeof user === 'object' && user !== null && fields.some((name) => !(name in user))) {
    const copy = Object.create(
      Reflect.getPrototypeOf(user),
      Object.getOwnPropertyDescriptors(user),
    ) as object;
    request.user = addTraps(copy, fields, trapAt('request.user.', run), true);
  }
  return request;
}

/**
 * That request as a handler sees it: in its parameters, in request-scoped providers and through nestjs-cls. Other
 * interceptors see it bare, since they read headers just to log them.
 */
export function forHandler(request: object, run: Run): object {
  const { had } = run.fold.request;
  if (!had?.headers) return had && !had.user ? withBareUserTrapped(request, run) : request;
  const { headers: own, raw, query } = request as Record<string, Fields>;
  const headers = addTraps({ ...own }, had.headers, trapAt('the header ', run));
  const header = (name: string): unknown => headers[name.toLowerCase()];
  const view = Object.assign(Object.create(request) as Fields, { headers, header, get: header });
  if (raw === request) view.raw = view;
  // A body that is made for a skill has only its input's fields.
  if (!('route' in request) && view.body)
    view.body = addTraps({ ...view.body }, SENT, trapAt('request.body.', run));
  if (had.query) view.query = addTraps({ ...query }, had.query, trapAt('request.query.', run));
  if (had.properties?.includes('res') && !view.res) {
    const res = new StandInReply();
    Reflect.deleteProperty(res, 'locals');
    view.res = addTraps(res, ['locals'], trapAt('request.res.', run));
  }
  return addTraps(view, [...(had.properties ?? []), ...ADDRESS], trapAt('request.', run));
}

/** A task that the app started has had no live request. If its user is no more than an identity, any other field may be missing. */
function withBareUserTrapped(request: object, run: Run): object {
  const { user } = request as Fields;
  if (!isPlain(user) || !Object.keys(user).every((name) => IDENTITY.includes(name))) return request;
  const trap: Trap = (name) =>
    run.stick(
      `The run has no live request, and read request.user.${name}, which the task's caller lacks. Give A2aTasks.start the ` +
        "whole user, or have A2aModule's `restoreRequest` load it. It may set that field to undefined.",
    );
  const [bare, trapped] = [request as Fields, trappingAll(user, trap)];
  const view = Object.create(request, {
    user: {
      // An interceptor may load the whole user after a request-scoped provider has got this view.
      get: () => (bare.user === user ? trapped : bare.user),
      set(other: unknown) {
        bare.user = other;
      },
      enumerable: true,
    },
  }) as Fields;
  if (bare.raw === request) view.raw = view;
  return view;
}

const RETRAP = Symbol('nest-a2a:traps');
const retrapping = new WeakSet<ClsService>();

/** Sets traps for the keys of nestjs-cls that middleware or guards had set, and the interceptors have not. */
export function trapContext(cls: ClsService | undefined, run: Run): void {
  const store = cls?.get();
  const keys = run.fold.request.had?.cls?.filter((key) => store && !(key in store));
  if (!cls || !store || !keys?.length) return;
  const trap: Trap = (key) =>
    run.stick(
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

function trapAt(path: string, run: Run): Trap {
  return (name) =>
    run.stick(
      `The run has no live request, and read ${path}${name}, which only the caller's request had. ` +
        "Keep the value in what A2aModule's `identify` gives, or have its `restoreRequest` set it. Anything but the user may be set to undefined.",
    );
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
