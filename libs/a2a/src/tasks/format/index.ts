export {
  agentMessage,
  entryText,
  eventsOf,
  RESPONSE,
  statusEntry,
  type ArtifactEntry,
  type ChildTask,
  type Entry,
  type Question,
  type RequestNotes,
  type StatusEntry,
  type TaskIds,
} from './entries.js';
export { digest, isTaskId, timeOrderedId } from './ids.js';
