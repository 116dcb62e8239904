export { givenKey } from './asking.js';
export { filesOf, RunContext, type ResponseRules } from './context.js';
export { findPeer, internalsOf, registerPeer, type ParentTask, type RunInternals } from './internals.js';
export type { Draft, Placement } from './output.js';
export { render, type Rendered } from './render.js';
export { Run } from './run.js';
export type { Catalog, Handover, Runnable } from './runnable.js';
export type { RunServices } from './services.js';
