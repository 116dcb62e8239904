export type { Page, TaskVersion } from './log-reader.js';
export { TaskLog } from './task-log.js';
export type { Watcher } from './watchers.js';
