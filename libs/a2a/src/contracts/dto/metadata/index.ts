// The only code that reaches into class-validator, class-transformer and Swagger’s metadata.
export { addKeywords, classKeywords, propertyKeywords } from './added-keywords.js';
export {
  excludedProperties,
  excludesAll,
  exposedProperties,
  transformOf,
  typeHintOf,
  wirePropertyOf,
  type TypeHint,
  type WireProperty,
} from './transformer.js';
export {
  decorationsOf,
  exemptionsOf,
  isDtoClass,
  type Class,
  type Decoration,
  type Exemptions,
} from './validator.js';
