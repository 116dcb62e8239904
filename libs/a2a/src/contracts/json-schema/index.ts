// JSON Schema documents: checking a value against one, combining them, and putting one into words.
// The command line loads this room, so nothing here may load class-validator or Nest.
export { compileJsonSchema } from './check.js';
export { embedSchema } from './embed.js';
export { enumValues, isPrimitive, primitives, typeOfValues } from './enums.js';
export {
  ADVISORY,
  ANNOTATIONS,
  asPublished,
  both,
  DIALECT,
  listOf,
  objectOf,
  orNull,
  withSentence,
} from './keywords.js';
export { declaredKeys, describeShape } from './shape.js';
