// Contracts of Zod schemas and other Standard Schemas.
export { converts, standardContract } from './standard-contract.js';
export { isZodDto, zodSchemaOf } from './zod.js';
