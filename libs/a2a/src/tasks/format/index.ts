export {
  agentMessage,
  appAnswer,
  entryText,
  eventsOf,
  isAppAnswer,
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
export { digest, isTaskId, timeOfId, timeOrderedId } from './ids.js';
export * from './keys.js';
export * from './messages.js';
export { readEntry } from './upgrade.js';
export * from './work.js';
