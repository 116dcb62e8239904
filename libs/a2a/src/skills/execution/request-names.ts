import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { RequestNames } from '../../tasks/format/index.js';
import { rawOf } from '../nest/index.js';
import { userOf, type Admission } from '../pipeline/index.js';

type Fields = Record<string, unknown>;

/** What says nothing of the caller, or is made anew for each run. */
const PLUMBING = new Set([
  ...Object.keys(new IncomingMessage(undefined as unknown as Socket)),
  ...'baseUrl body headers next originalUrl params query raw rawBody res route user'.split(' '),
]);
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
