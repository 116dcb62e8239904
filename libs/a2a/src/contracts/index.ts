export { callerContractFor } from './caller-contract.js';
export { contractFor, serializeUnknown, isDtoClass } from './contract-for.js';
export type { Checked, Contract } from './contract.js';
export { fromJsonSchema } from './from-json-schema.js';
export { JsonSchema } from './json-schema-decorator.js';
export { originOf } from './origin.js';
export {
  AnyJson,
  isSchema,
  type DtoClass,
  type InputOf,
  type OutputOf,
  type Schema,
  type StandardSchema,
} from './schema.js';
export { declaredKeys, describeShape } from './shape.js';
