import type { JsonObject } from '../wire/json.js';
import { addKeywords } from './dto/index.js';

/**
 * Adds JSON Schema keywords, such as `description` or `examples`, to what is published for a class or a
 * property. One that constrains, such as `minimum`, is also enforced, on the value as it is on the wire.
 */
export function JsonSchema(keywords: JsonObject): ClassDecorator & PropertyDecorator {
  return (target: object, property?: string | symbol): void => {
    addKeywords(keywords, target, property);
  };
}
