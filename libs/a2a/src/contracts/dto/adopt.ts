import { isPlain, isWritableDate, readDateTime, readDay, type Properties } from '../values/index.js';
import { classOf, viewOf } from './class-view.js';
import type { Plan, ValueType } from './plan/index.js';

/**
 * An instance that stands for an object typed as the DTO, so that getters, constraints and transforms find
 * what they expect. `renamed` says that the object has the wire's names already.
 */
export function adopt(plan: Plan, source: Properties, renamed: boolean): Properties {
  const instance = Object.create(plan.cls.prototype as object) as Properties;
  let initials: Properties | undefined;
  for (const key of Object.keys(source)) if (!(key in instance)) instance[key] = source[key];
  for (const { property, output, computed, initial } of plan.fields) {
    const name = renamed && output && output.name in source ? output.name : property;
    let value = source[name];
    if (value === undefined && initial !== undefined && !renamed)
      value = (initials ??= plan.create())[property];
    if (value === undefined) continue;
    if (computed || (renamed && plan.hasSetters))
      Object.defineProperty(instance, property, { value, configurable: true });
    else instance[property] = value;
  }
  return instance;
}

/** What an object's own class excludes, where that is not the declared one: a subclass, or an entity. */
export function hiddenByOwnClass(plan: Plan, source: object): Set<string> | undefined {
  const cls = isPlain(source) ? undefined : classOf(source);
  return cls && cls !== plan.cls ? viewOf(cls).excluded : undefined;
}

/** A value may come in the form that it has on the wire, as after a step or `ClassSerializerInterceptor`. */
export function inHandlerForm(type: ValueType, value: unknown): unknown {
  switch (type.kind) {
    case 'date-time':
      return typeof value === 'string' ? (readDateTime(value) ?? value) : value;
    case 'date':
      return typeof value === 'string' ? (readDay(value) ?? readDateTime(value) ?? value) : value;
    case 'string':
      return typeof value === 'object' && isWritableDate(value) ? value.toISOString() : value;
    case 'set':
      return Array.isArray(value) ? new Set(value) : value;
    case 'map':
      return isPlain(value) ? new Map(Object.entries(value)) : value;
    default:
      return value;
  }
}
