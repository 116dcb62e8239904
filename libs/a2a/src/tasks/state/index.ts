export { Alarms, needsCleanUp, pendingUndos } from './alarms.js';
export { applyArtifactUpdate, copyArtifact, joinText, mergeArtifact } from './artifacts.js';
export { audienceOf, escalatesAt, openAssignment, pendingNotices, type PendingNotice } from './assignment.js';
export { TaskFold, type Awaited, type ResumePoint } from './fold.js';
export {
  couldPayTwice,
  hasFailed,
  IN_PASSING,
  isDone,
  isInDoubt,
  isWork,
  mayBeCommitted,
  mayHaveEffect,
  type Journal,
  type KeptEvent,
  type Operation,
} from './journal.js';
export {
  attentionOf,
  isDoubtfulCommit,
  commitKeyOf,
  isAsleep,
  isRunning,
  TaskWriter,
  type Append,
  type Commit,
} from './task-writer.js';
export { generatedFor, parseForRun, withGenerated, type Recorder } from './generated.js';
export { DOUBT_WORDS, doubtOf, isWarned, warned, type Doubt } from './warning.js';
