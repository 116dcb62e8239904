// Contracts of DTO classes. A class's decorators are read once into a `Plan`. Reading input, writing results and the
// published schemas all follow that plan, so they cannot disagree. Each constraint is still class-validator's own code.
// Only its walk is replaced: that one lets a list or nothing pass for a nested object, names properties as the class
// does and not as the caller does, and is slower.
export { hiddenBy, isChangedAgain, originOf, withoutHidden } from './class-view.js';
export { dtoContract, callerChecks } from './dto-contract.js';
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
export { plansIn, review, type SchemaUse } from './review.js';
export { writeInstances, writeUnknown } from './write.js';
export { isTransformed, marksOf, transformingClass } from './metadata/index.js';
