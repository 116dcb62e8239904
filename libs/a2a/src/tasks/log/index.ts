export { TaskLog, type Page } from './task-log.js';
export type { Watcher } from './watchers.js';
