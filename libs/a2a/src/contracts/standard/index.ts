// Contracts of Zod schemas and other Standard Schemas.
export { standardContract } from './standard-contract.js';
export { converts, generatingFields, isZodDto, zodSchemaOf } from './zod.js';
