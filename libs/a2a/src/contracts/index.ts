export { callerContractFor } from './caller-contract.js';
export { contractFor, serializeUnknown } from './contract-for.js';
export type { Checked, Contract } from './contract.js';
export { isDtoClass, originOf } from './dto/index.js';
export { fromJsonSchema } from './from-json-schema.js';
export { JsonSchema } from './json-schema-decorator.js';
export { declaredKeys, describeShape } from './json-schema/index.js';
export {
  AnyJson,
  isSchema,
  type DtoClass,
  type InputOf,
  type OutputOf,
  type Schema,
  type StandardSchema,
} from './schema.js';
