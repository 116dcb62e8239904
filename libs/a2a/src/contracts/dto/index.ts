// Contracts of DTO classes: reading input, writing results and publishing both, all from one plan.
export { dtoContract, mirrored } from './dto-contract.js';
export { addKeywords, isDtoClass, type Class } from './metadata/index.js';
export { originOf } from './origin.js';
export { planFor } from './plan/index.js';
export { writeUnknown } from './write.js';
