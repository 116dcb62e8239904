export {
  AgentSkill,
  CurrentTask,
  DataPart,
  Emits,
  FileParts,
  TextPart,
  type DataPartOptions,
  type EmitsDataOptions,
  type FilePartsOptions,
  type SkillOptions,
} from './decorators.js';
export { kebabCase, readDefinition, type OutputDefinition, type SkillDefinition } from './definition.js';
export { describeSkill, type AgentDescription, type SkillDescription } from './description.js';
export type { InputDefinition, Parameter } from './parameters.js';
