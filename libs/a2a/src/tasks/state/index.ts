export type { Append, Commit } from './append.js';
export { applyArtifactUpdate, joinText } from './artifacts.js';
export { TaskFold } from './fold.js';
export { isAsleep, TaskWriter } from './task-writer.js';
export type { Awaited } from './waiting.js';

export { parseForRun, type Recorder } from './generated.js';
