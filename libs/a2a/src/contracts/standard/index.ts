// Contracts of Zod schemas and other Standard Schemas.
export { standardContract } from './standard-contract.js';
export { converts, isZodDto, zodSchemaOf } from './zod.js';
