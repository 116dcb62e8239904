export { callerContractFor } from './caller-contract.js';
export { contractFor } from './contract-for.js';
export { SchemaError, type Checked, type Contract, type Generated, type Transformed } from './contract.js';
export {
  hiddenBy,
  isChangedAgain,
  isTransformed,
  marksOf,
  transformingClass,
  isDtoClass,
  originOf,
  writeInstances,
  writeUnknown,
  type RouteValidation,
} from './dto/index.js';
export {
  declaredKeys,
  describeShape,
  DIALECT,
  embedSchema,
  enumValues,
  propertiesOf,
  resolveRef,
  SchemaSimplifier,
  simplified,
  type PlainSchema,
  fieldPathsOf,
} from './json-schema/index.js';
export { generatedNamesOf, routeSchemaOf, swaggerContractOf, swaggerSchemaOf } from './route-schemas.js';
export {
  AnyJson,
  fromJsonSchema,
  isSchema,
  JsonSchema,
  type DtoClass,
  type InputOf,
  type OutputOf,
  type Schema,
  type StandardSchema,
} from './schema.js';
export { isZodDto } from './standard/index.js';
export { atTime, clip, CONTENT, keepGenerated, isPlain, Report } from './values/index.js';
