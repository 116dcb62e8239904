// A handler that waits is not kept in memory. It runs again from the top, and has to come to the same place.
//
// What it does through its `TaskContext` is an operation: a step, a question, a sleep, a `waitFor`, or part of a call
// to a child. Each takes the one path in `scope.ts`: look its record up, compare, do it, record it. Around that path,
// - `replay.ts` hands recorded outcomes over in the order of the log, and admits no new work until the run is back
//   where the last one stopped. If it cannot get there, the task is stuck. `replays.ts` makes one for each body.
// - `waits.ts` knows which branches wait, wakes them, and ends the run when only they are left.
// - `output.ts` holds back what a run publishes on its way back, since the caller has it.
// - `unknown-commits.ts` stops a handler that goes on without knowing whether it has paid.
// - `run.ts` is one run from its start to its last write.

export { storedFileId } from './attachments.js';
export { Branches, type Branch } from './branches.js';
export {
  filesOf,
  hidesDoubt,
  inOrder,
  inputOf,
  mayHaveActed,
  ownStep,
  recordOfStep,
  relay,
  type RelayedAnswer,
} from './bridge.js';
export { hasCommitted, leavesWork, leftBy, leftByChild } from './child-commits.js';
export { ChildBusy, ChildOperations, doubtChild, watchCall } from './child.js';
export { RunContext, scopeOf, type ResponseRules } from './context.js';
export { mustNotRepeat, stopBeforeSignIn, stopForLateEvents } from './differences.js';
export { BROKE_DOWN, leavesDoubt, Requests } from './doubt.js';
export { endEntry, STUCK_WORDS, stuckEntries, type Conclusion } from './ending.js';
export { isLibraryError, reportError, restoreClass, taskErrorOf } from './errors.js';
export {
  declaredFields,
  hasDefaults,
  keepDefaults,
  namedFields,
  keepFields,
  withoutDefaults,
} from './fields.js';
export { render, type Draft, type Placement, type Rendered } from './output.js';
export {
  isCommitted,
  isStill,
  markOf,
  Peers,
  type ChildAccess,
  type OwnAgent,
  type ParentTask,
} from './peers.js';
export { RunSecrets } from './run-secrets.js';
export { Run, type Hooks, type RunResult } from './run.js';
export {
  replayForHooks,
  restartsOf,
  type Catalog,
  type InputRules,
  type Runnable,
  type RunStart,
} from './runnable.js';
export { watchStepRequests } from './scope.js';
export type { RunServices } from './services.js';
export { ownerOfKey } from './step.js';
export { assertMayEnd } from './unknown-commits.js';
export { addBuiltInClass, Codec } from './values.js';
