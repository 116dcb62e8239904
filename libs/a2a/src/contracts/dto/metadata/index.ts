// The only code that reaches into class-validator, class-transformer and Swagger’s metadata.
export { addKeywords, classKeywords, propertyKeywords } from './added-keywords.js';
export {
  crossingOf,
  excludedProperties,
  excludesAll,
  exposedProperties,
  transformOf,
  typeHintOf,
  type Crossing,
  type TypeHint,
} from './transformer.js';
export {
  decorationsOf,
  exemptionsOf,
  isDtoClass,
  type Class,
  type Decoration,
  type Exemptions,
} from './validator.js';
