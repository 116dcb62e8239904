// JSON Schema documents: checking a value against one, combining them, and putting one into words.
// The command line loads this folder, so nothing here may load class-validator or Nest.
export { embedSchema } from './embed.js';
export {
  ADVISORY,
  ANNOTATIONS,
  asPublished,
  both,
  DIALECT,
  enumValues,
  isPrimitive,
  itemsOf,
  orNull,
  primitives,
  resolveRef,
  typeOfValues,
  withSentence,
} from './keywords.js';
export { declaredKeys, describeShape } from './shape.js';
export { compileJsonSchema } from './walk.js';
