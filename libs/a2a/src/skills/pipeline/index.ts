export { identifier } from './identify.js';
export { changedInput, Pipeline, type Admission, type PipelineSettings } from './pipeline.js';
export { messageOf, messagesOf } from './refusal.js';
export { LiveCall, skillCall, type Operation, type SkillCall } from './skill-call.js';
