export { identifier } from './identify.js';
export { messageOf, messagesOf, Pipeline, type Admission, type PipelineSettings } from './pipeline.js';
export { LiveCall, skillCall, type Operation, type SkillCall } from './skill-call.js';
