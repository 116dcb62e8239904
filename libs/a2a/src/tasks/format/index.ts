export {
  callStepName,
  childDigest,
  continuesCall,
  endOfCall,
  readChildStep,
  turnStepName,
  type ChildOutcome,
  type SentMessage,
} from './child-steps.js';
export {
  agentMessage,
  entryText,
  eventsOf,
  RESPONSE,
  statusEntry,
  type ActionEntry,
  type ArtifactEntry,
  type Entry,
  type RetryEntry,
  type StatusEntry,
  type TaskError,
  type TaskIds,
} from './entries.js';
export { digest, isTaskId, timeOrderedId } from './ids.js';
export {
  givenKey,
  idempotencyKeyOf,
  keyOf,
  questionDigest,
  questionLabel,
  stepLabel,
  stepNames,
  threadDigest,
  undoKeyOf,
  waitLabel,
} from './keys.js';
export { type GuardedEntry, type MessageEntry, type Question, type RequestNotes } from './messages.js';
export { readEntry } from './upgrade.js';
export type {
  ChildTask,
  StatusMark,
  StepEntry,
  StepFailedEntry,
  StepFailure,
  Wait,
  WatchedChild,
  WorkEntry,
} from './work.js';
