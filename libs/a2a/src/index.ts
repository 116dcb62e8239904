export { A2aModule } from './a2a.module.js';
export type { A2aOptions, AgentOptions } from './options.js';
export type { DashboardOptions } from './server/dashboard/options.js';
export type { AgentBinding } from './server/protocol/endpoint.js';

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
} from './skills/declaration/index.js';
export type {
  ExtractRequest,
  RoutableSkill,
  Route,
  RouterContext,
  SkillRouter,
} from './skills/routing/index.js';
export { skillCall, type Operation, type SkillCall } from './skills/pipeline/index.js';

export type { PushOptions } from './server/push/push.js';
export { memoryStore, type MemoryStoreOptions } from './stores/memory-store.js';

export {
  A2aTasks,
  mayAnswer,
  type ActionOptions,
  type RecoveryOptions,
  type AssignmentRecord,
  type NewTask,
  type OpenQuestion,
  type StepRecord,
  type A2aHealth,
  type EraseTarget,
  type TaskQuery,
  type TaskRecord,
  type WaitRecord,
} from './tasks/app/index.js';
export type { Assignee } from './tasks/assignees.js';
export type { Caller } from './tasks/caller.js';
export type { Cluster } from './tasks/cluster.js';
export {
  AuthRequiredException,
  InvalidInputException,
  isRunOver,
  StepFailedError,
  TaskCanceledException,
  TaskFailedException,
  TaskRejectedException,
} from './tasks/exceptions.js';
export type { RemovedTask, RetentionOptions } from './tasks/scheduler/index.js';
export type {
  AnsweredBy,
  SkillRef,
  StoredWebhook,
  TaskFilter,
  TaskHead,
  TaskPage,
  TaskStore,
  TaskWrite,
  WebhookProgress,
  WriteResult,
} from './tasks/store.js';
export {
  TaskContext,
  type AskOptions,
  type AssignOptions,
  type Deadline,
  type Decision,
  type EmitOptions,
  type Notice,
  type NoticeReason,
  type StepOptions,
  type StepRun,
} from './tasks/task-context.js';

export {
  AnyJson,
  JsonSchema,
  type DtoClass,
  type InputOf,
  type OutputOf,
  type Schema,
  type StandardSchema,
} from './contracts/index.js';

export { content, type Content, type ContentFields, type OutgoingFile } from './content/content.js';
export { diskStorage } from './content/disk-storage.js';
export type { FileRecord, FileStorage } from './content/file-storage.js';
export { IncomingFile, type ReadFileOptions } from './content/incoming-file.js';
export { firstDataPart, partsToFiles, partsToText } from './content/parts.js';
export { FileError } from './content/read-file.js';

export type { OutboundOptions } from './platform/outbound/outbound.js';

export type {
  AgentCard,
  AgentExtension,
  CardFields,
  SecurityRequirement,
  SecurityScheme,
} from './wire/card.js';
export type { JsonObject, JsonValue } from './wire/json.js';
export type { Limits } from './wire/limits.js';
export {
  isActive as isActiveState,
  isFinal as isFinalState,
  isWaiting as isWaitingState,
} from './wire/states.js';
export type { Problem } from './wire/problem.js';
export type { Artifact, Message, Part, Task, TaskEvent, TaskState, TaskStatus } from './wire/types.js';
