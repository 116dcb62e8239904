import type { RequestNames } from '../../tasks/format/index.js';
import type { ClsService } from '../nest/index.js';
import { addTraps, type Stop, type Trap } from './traps.js';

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
