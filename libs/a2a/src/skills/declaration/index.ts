export {
  AgentSkill,
  CurrentTask,
  DataPart,
  Emits,
  FileParts,
  RouteSkill,
  TextPart,
  type DataPartOptions,
  type EmitsDataOptions,
  type FilePartsOptions,
  type RouteSkillOptions,
  type SkillOptions,
} from './decorators.js';
export { kebabCase, readDefinitions, type FoundSkill, type SkillDefinition } from './definition.js';
export { Mistakes } from './mistakes.js';
export type { OutputDefinition } from './output.js';
export { describeSkill, type AgentDescription, type SkillDescription } from './description.js';
export type { InputDefinition, Parameter } from './parameters.js';
