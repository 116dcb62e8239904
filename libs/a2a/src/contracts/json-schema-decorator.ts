import { Transform, type TransformOptions } from 'class-transformer';
import type { JsonObject } from '../wire/json.js';
import { transformOptionsOf } from './transformer-metadata.js';
import { lineage, type Class } from './validator-metadata.js';

const ofClass = new WeakMap<object, JsonObject>();

/**
 * Adds JSON Schema keywords, such as `description` or `examples`, to what is published for a class or a
 * property. One that constrains, such as `minimum`, is also enforced, on the value as it is on the wire.
 */
export function JsonSchema(keywords: JsonObject): ClassDecorator & PropertyDecorator {
  return (target: object, property?: string | symbol): void => {
    if (property === undefined) {
      ofClass.set(target, { ...ofClass.get(target), ...keywords });
      return;
    }
    // Mapped types copy only the metadata of class-validator and class-transformer, so the keywords ride
    // on a transform that changes nothing.
    const options: TransformOptions & { keywords: JsonObject } = { groups: ['nest-a2a'], keywords };
    Transform(({ value }): unknown => value, options)(target, property);
  };
}

/** A class's keywords. It inherits all but the title and the description. */
export function classKeywords(cls: Class): JsonObject {
  return lineage(cls).reduce<JsonObject>(
    ({ title: _title, description: _description, ...inherited }, next) => ({
      ...inherited,
      ...ofClass.get(next),
    }),
    {},
  );
}

export function propertyKeywords(cls: Class): Map<string, JsonObject> {
  const byProperty = new Map<string, JsonObject>();
  for (const [property, options] of transformOptionsOf(cls)) {
    if ('keywords' in options) {
      byProperty.set(property, { ...byProperty.get(property), ...(options.keywords as JsonObject) });
    }
  }
  return byProperty;
}
