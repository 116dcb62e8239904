export { callerContractFor } from './caller-contract.js';
export { contractFor, serializeUnknown } from './contract-for.js';
export type { Checked, Contract, Generated } from './contract.js';
export {
  hiddenBy,
  isDtoClass,
  originOf,
  writeInstances,
  type RouteValidation,
  type SchemaUse,
} from './dto/index.js';
export { fromJsonSchema } from './from-json-schema.js';
export { JsonSchema } from './json-schema-decorator.js';
export { declaredKeys, describeShape, embedSchema } from './json-schema/index.js';
export { routeSchemaOf, swaggerContractOf, swaggerSchemaOf } from './route-schemas.js';
export { SchemaError } from './schema-error.js';
export {
  AnyJson,
  isSchema,
  type DtoClass,
  type InputOf,
  type OutputOf,
  type Schema,
  type StandardSchema,
} from './schema.js';
export { isZodDto } from './standard/index.js';
export { Report } from './values/index.js';
