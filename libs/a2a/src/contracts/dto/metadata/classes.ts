export type Class = new () => object;

export function isClass(value: unknown): value is Class {
  return typeof value === 'function' && value.prototype !== undefined;
}

/** A class and its ancestors, the oldest first. */
export function lineage(cls: object): object[] {
  const parent: unknown = Object.getPrototypeOf(cls);
  return isClass(parent) ? [...lineage(parent), cls] : [cls];
}

/** The type that TypeScript recorded for a decorated property: `Object` for an interface or a union. */
export function designTypeOf(cls: Class, property: string): unknown {
  return Reflect.getMetadata('design:type', cls.prototype as object, property);
}

/** The getter, setter or method of this name, wherever it is inherited from. */
export function memberOf(prototype: object | null, property: string): PropertyDescriptor | undefined {
  if (!prototype || Object.getPrototypeOf(prototype) === null) return undefined;
  return (
    Object.getOwnPropertyDescriptor(prototype, property) ??
    memberOf(Object.getPrototypeOf(prototype) as object | null, property)
  );
}
