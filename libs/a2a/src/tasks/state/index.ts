export type { Append, Commit } from './append.js';
export { applyArtifactUpdate, joinText } from './artifacts.js';
export { TaskFold } from './fold.js';
export { TaskWriter } from './task-writer.js';
