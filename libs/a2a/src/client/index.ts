export { fromJsonSchema } from '../contracts/index.js';
export type { TrustedKeys } from '../platform/signing/trusted-keys.js';
export type { ParentTask } from '../tasks/workflow/index.js';
export { AgentClient } from './agent-client.js';
export type { RemoteSkill, RemoteSkillVersion } from './connection/card-skills.js';
export {
  A2aClientModule,
  type AgentClientAsyncOptions,
  getAgentToken,
  InjectAgent,
} from './client.module.js';
export { type CallArguments, type CallResult, defineSkill, type SkillContract } from './define-skill.js';
export { AgentCallError, type FailureDetails, type FailureReason, InputRequiredError } from './errors.js';
export type {
  ConnectOptions,
  AgentEndpoint,
  AgentHeaders,
  AnswerOptions,
  CallOptions,
  OwnAgentOptions,
  RequestOptions,
  SendOptions,
} from './options.js';
export { connectAgent } from './peer-client.js';
export type { AgentQuestion, AgentReply } from './replies/reply.js';
export { type PushDelivery, verifyPush, type VerifyPushOptions } from './verify-push.js';
