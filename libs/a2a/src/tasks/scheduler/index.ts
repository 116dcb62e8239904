export { removedEntry } from './unrunnable.js';
export { EndedTask } from './ended-task.js';
export { Engine, type Committed } from './engine.js';
export { observeTasks } from './gauges.js';
export { Recovery } from './recovery.js';
export { DEFAULT_WAITING_MS, Retention, type RemovedTask, type RetentionOptions } from './retention.js';
export { Waking } from './waking.js';
export { lastRetryOf, retryKeyOf, retryOf } from './retries.js';
