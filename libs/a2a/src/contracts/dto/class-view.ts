import { isPlain } from '../values/index.js';
import {
  checkLibraries,
  excludedProperties,
  excludesAll,
  exposedProperties,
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
  exposed: string[];
  excluded: Set<string>;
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

function createView(cls: Class): ClassView {
  checkLibraries();
  const members = new Map<string, Member | undefined>();
  const exposed = exposedProperties(cls, 'output');
  const excluded = new Set(excludedProperties(cls));
  return {
    plan: isDtoClass(cls) ? () => planFor(cls) : undefined,
    exposed,
    excluded,
    decorated: exposed.length > 0 || excluded.size > 0 || excludesAll(cls),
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
