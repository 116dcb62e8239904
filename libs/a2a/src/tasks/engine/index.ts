export { Engine, type Committed } from './engine.js';
export { Recovery } from './recovery.js';
export { Retention, type RetentionOptions } from './retention.js';
