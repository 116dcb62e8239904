// The only code that reaches into class-validator, class-transformer and Swagger’s metadata.
export { designTypeOf, isClass, memberOf, type Class } from './classes.js';
export { addKeywords, classKeywords, propertyKeywords } from './keywords.js';
export { checkLibraries } from './self-check.js';
export {
  apiSchemaOf,
  documentedOf,
  inLists,
  isDescribedClass,
  readSwaggerType,
  swaggerSchema,
  type Documented,
} from './swagger.js';
export {
  excludedProperties,
  excludesAll,
  exposedProperties,
  instanceOf,
  isTransformed,
  MAX_TRANSFORMED_KEYS,
  marksOf,
  transformingClass,
  transformOf,
  transformOptionsOf,
  typeHintOf,
  wirePropertyOf,
  type TypeHint,
  type WireProperty,
} from './transformer.js';
export {
  groupedProperties,
  isDtoClass,
  NO_VALIDATION,
  validationsOf,
  type Condition,
  type Constraint,
  type ConstraintArguments,
  type GroupOptions,
  type Validation,
} from './validator.js';
