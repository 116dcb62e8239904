import type { Origin } from '../contract.js';
import { isPlain, type Properties } from '../values/index.js';
import {
  checkLibraries,
  excludedProperties,
  excludesAll,
  exposedProperties,
  isDescribedClass,
  isDtoClass,
  typeHintOf,
  wirePropertyOf,
  type Class,
  type WireProperty,
} from './metadata/index.js';
import { planFor, type Plan } from './plan/index.js';

/** How the instances of any class go out, when no schema says what to expect. */
export interface ClassView {
  /** Only for a DTO class. Throws if the class cannot serve as one. */
  plan: (() => Plan) | undefined;
  /** The same for any class that lists the properties of its results, also with only Swagger or `@Expose`. */
  resultPlan: (() => Plan) | undefined;
  exposed: string[];
  /** Whether `@Exclude` covers the property, on itself or on the class. */
  excludes(property: string): boolean;
  /** Whether class-transformer's decorators hide or add anything. */
  decorated: boolean;
  member(property: string): Member | undefined;
}

interface Member extends WireProperty {
  /** The class that its `@Type` names. */
  cls: Class | undefined;
}

/** An object used as a dictionary has no end of keys. */
const MAX_REMEMBERED_MEMBERS = 1000;

const views = new WeakMap<Class, ClassView>();

export function viewOf(cls: Class): ClassView {
  let view = views.get(cls);
  if (!view) views.set(cls, (view = createView(cls)));
  return view;
}

/** Read from the prototype, since data may have a property named `constructor`. */
export function classOf(instance: object): Class | undefined {
  const cls: unknown = (Object.getPrototypeOf(instance) as object | null)?.constructor;
  return typeof cls === 'function' && cls.prototype ? (cls as Class) : undefined;
}

/** The class of this instance, if its decorators keep that property out of results. */
export function hiddenBy(instance: object, property: string): Class | undefined {
  const cls = Array.isArray(instance) || isPlain(instance) ? undefined : classOf(instance);
  return cls && !wirePropertyOf(cls, property, 'output') ? cls : undefined;
}

/** Whether this property of an instance would change if its `json` went through its class's `@Transform` once more, as euros to cents do. */
export function isChangedAgain(instance: object, property: string, json: unknown): boolean {
  const cls = Array.isArray(instance) || isPlain(instance) ? undefined : classOf(instance);
  const transform = cls && wirePropertyOf(cls, property, 'input')?.transform;
  try {
    return transform !== undefined && JSON.stringify(transform(json, instance)) !== JSON.stringify(json);
  } catch {
    return true;
  }
}

/**
 * Tells the properties of an object that must not be sent, even where the `declared` class has one of that name. They
 * are what its own class excludes or, in a plain object, what is not enumerable: a step's result keeps them that way.
 */
export function hiddenIn(source: object, declared?: Class): ((property: string) => boolean) | undefined {
  if (isPlain(source))
    return (property) =>
      !Object.prototype.propertyIsEnumerable.call(source, property) && Object.hasOwn(source, property);
  const cls = classOf(source);
  return cls && cls !== declared ? (property) => viewOf(cls).excludes(property) : undefined;
}

/** A value that need not be JSON, less the properties that must not be sent. What has none is not copied. */
export function withoutHidden(value: unknown, seen = new Map<object, unknown>()): unknown {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  if (seen.has(value)) return seen.get(value);
  const copy = (
    Array.isArray(value) ? [] : Object.create(Object.getPrototypeOf(value) as object | null)
  ) as object;
  seen.set(value, copy);
  let differs = false;
  for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(value))) {
    const isHidden = isPlain(value) ? !member.enumerable : hiddenBy(value, key) !== undefined;
    const shown = isHidden ? undefined : withoutHidden(member.value, seen);
    differs ||= isHidden || !Object.is(shown, member.value);
    if (!isHidden) Object.defineProperty(copy, key, 'value' in member ? { ...member, value: shown } : member);
  }
  if (!differs) seen.set(value, value);
  return differs ? copy : value;
}

function createView(cls: Class): ClassView {
  checkLibraries();
  const members = new Map<string, Member | undefined>();
  const exposed = exposedProperties(cls, 'output');
  const excluded = new Set(excludedProperties(cls));
  const isClosed = excludesAll(cls);
  return {
    plan: isDtoClass(cls) ? () => planFor(cls) : undefined,
    resultPlan:
      isDtoClass(cls) || (isDescribedClass(cls) && excluded.size === 0) ? () => planFor(cls) : undefined,
    exposed,
    excludes: (property) => excluded.has(property) || (isClosed && !exposed.includes(property)),
    decorated: exposed.length > 0 || excluded.size > 0 || isClosed,
    member(property) {
      if (members.has(property)) return members.get(property);
      const onWire = wirePropertyOf(cls, property, 'output');
      const target = typeHintOf(cls, property)?.target;
      const member = onWire && {
        ...onWire,
        cls: typeof target === 'function' ? (target as Class) : undefined,
      };
      if (members.size < MAX_REMEMBERED_MEMBERS) members.set(property, member);
      return member;
    },
  };
}

/** The origin of what class-transformer made from `value`. `declared` is the class that it took a plain object for. */
export function originOf(value: unknown, declared?: Class): Origin {
  const isObject = typeof value === 'object' && value !== null;
  const items = Array.isArray(value) ? (value as unknown[]) : value instanceof Set ? [...value] : undefined;
  const cls = isObject && !items && !isPlain(value) && !(value instanceof Map) ? classOf(value) : declared;
  // Where a place is not the value's own, an interceptor has put an envelope around the value.
  const origin: Origin = {
    hasClass: cls !== undefined,
    hasTransformed: (property) => cls !== undefined && viewOf(cls).member(property)?.transform !== undefined,
    beforeOtherTransform: (property, own) =>
      isObject &&
      cls &&
      cls !== own &&
      !Object.prototype.isPrototypeOf.call(own, cls) &&
      origin.hasTransformed(property)
        ? { value: (value as Properties)[property] }
        : undefined,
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
