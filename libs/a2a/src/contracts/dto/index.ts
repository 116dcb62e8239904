// Contracts of DTO classes: reading input, writing results and publishing both, all from one plan.
export { hiddenBy, originOf, withoutHidden } from './class-view.js';
export { dtoContract, mirrored } from './dto-contract.js';
export {
  addKeywords,
  apiSchemaOf,
  isClass,
  isDescribedClass,
  isDtoClass,
  readSwaggerType,
  swaggerSchema,
  type Class,
} from './metadata/index.js';
export { isOwnClass, planFor, planOnRoute, type Plan, type RouteValidation } from './plan/index.js';
export { publish } from './publish.js';
export { review, type SchemaUse } from './review.js';
export { writeInstances, writeUnknown } from './write.js';
