// JSON Schema documents: checking a value against one, combining and simplifying them, and putting one into words.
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
  typeOfValues,
  withSentence,
  resolveRef,
} from './keywords.js';
export { describeShape } from './shape.js';
export { declaredKeys, propertiesOf, SchemaSimplifier, simplified, type PlainSchema } from './simplify.js';
export { compileJsonSchema } from './walk.js';
export { fieldPathsOf } from './field-paths.js';
