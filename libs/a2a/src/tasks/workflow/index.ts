export { Alarms, needsCleanUp } from './alarms.js';
export type { Blocked, Undo } from './branches.js';
export {
  ChildBusy,
  internalsOf,
  RUN_INTERNALS,
  threadIdOf,
  type RelayedAnswer,
  type RunInternals,
} from './internals.js';
export type { Outcome, RunResult } from './outcome.js';
export type { Draft, Placement } from './output.js';
export { isStill, markOf, Peers, type ChildAccess, type ParentTask } from './peers.js';
export { render, type Rendered } from './render.js';
export { Run } from './run.js';
export type { Catalog, InputRules, Runnable, RunStart } from './runnable.js';
export type { RunServices } from './services.js';
export { describeError, reportError, taskErrorOf } from './task-error.js';
