export { compileJsonSchema } from './check.js';
