export { Entrance } from './entrance.js';
export { bodyText, exceptionOf, headersFrom } from './forwarding.js';
export { InputOnBody, noteBodyAsSent, withInputOnBody } from './guarded-body.js';
export { identifier, identifyUser, userOf } from './identify.js';
export { Pipeline, type Admission, type PipelineSettings } from './pipeline.js';
export { messageOf, messagesOf } from './refusal.js';
export { changedInput } from './route-visit.js';
export { LiveCall, skillCall, type Operation, type SkillCall } from './skill-call.js';
