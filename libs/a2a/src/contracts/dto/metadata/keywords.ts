import { Transform, type TransformOptions } from 'class-transformer';
import type { JsonObject } from '../../../wire/json.js';
import { lineage, type Class } from './classes.js';
import { transformOptionsOf } from './transformer.js';

const ofClass = new WeakMap<object, JsonObject>();

/** Keeps what `@JsonSchema` says of a class or a property. */
export function addKeywords(keywords: JsonObject, target: object, property?: string | symbol): void {
  if (property === undefined) {
    ofClass.set(target, { ...ofClass.get(target), ...keywords });
    return;
  }
  // Mapped types copy only the metadata of class-validator and class-transformer, so the keywords ride
  // on a transform that changes nothing.
  const options: TransformOptions & { keywords: JsonObject } = { groups: ['nest-a2a'], keywords };
  Transform(({ value }): unknown => value, options)(target, property);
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
