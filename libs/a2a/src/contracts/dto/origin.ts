import type { Origin } from '../contract.js';
import { isPlain, type Properties } from '../values/index.js';
import { classOf, viewOf } from './class-view.js';
import type { Class } from './metadata/index.js';

/** The origin of what class-transformer made from `value`. `declared` is the class that it took a plain object for. */
export function originOf(value: unknown, declared?: Class): Origin {
  const isObject = typeof value === 'object' && value !== null;
  const items = Array.isArray(value) ? (value as unknown[]) : value instanceof Set ? [...value] : undefined;
  const cls = isObject && !items && !isPlain(value) && !(value instanceof Map) ? classOf(value) : declared;
  // Where a place is not the value's own, an interceptor has put an envelope around the value.
  const origin: Origin = {
    hasClass: cls !== undefined,
    hasTransformed: (property) => cls !== undefined && viewOf(cls).member(property)?.transform !== undefined,
    property: (name) =>
      isObject && name in value
        ? originOf((value as Properties)[name], cls && viewOf(cls).member(name)?.cls)
        : origin,
    item(key) {
      if (value instanceof Map) return originOf(value.get(key), cls);
      if (isPlain(value)) return originOf(value[key], cls);
      return items ? originOf(items[Number(key)], cls) : origin;
    },
  };
  return origin;
}
