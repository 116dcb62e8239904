export {
  A2aTasks,
  type ActionOptions,
  type EraseTarget,
  type NewTask,
  type RecoveryOptions,
  type A2aHealth,
  type TaskQuery,
} from './a2a-tasks.js';
export { EngineTasks } from './engine-tasks.js';
export {
  mayAnswer,
  operationName,
  questionOf,
  recordOf,
  type AssignmentRecord,
  type OpenQuestion,
  type StepRecord,
  type TaskRecord,
  type WaitRecord,
} from './records.js';
export { retryTask } from './retry.js';
export { familyRefusal } from './retry-children.js';
export { planRetry } from './retry-plan.js';
