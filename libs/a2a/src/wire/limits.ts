/** What one caller can make the agent hold. Each refusal names the option. */
export interface Limits {
  /** The size of a request body. Default: 16 MiB. */
  requestBytes: number;
  /** How deep a request's JSON may nest. Default: 100. */
  depth: number;
  /** Keys in a request's JSON. A repeated name counts once, except past an object's 1,000th key. Default: 100,000. */
  keys: number;
  /** Parts in one message. Default: 1,000. */
  parts: number;
  /** The size of a downloaded or stored file. Default: 256 MiB. */
  fileBytes: number;
  /** Unfinished tasks of one identified caller; then 429. Default: 10,000. */
  openTasks: number;
  /** Tasks running in this process; then 503. The last tenth is kept for tenants and callers who have few. Default: 10,000. */
  runningTasks: number;
  /** What is stored for one task. Default: 64 MiB. */
  taskBytes: number;
  /** Messages to one task. Default: 1,000. */
  turns: number;
  /** Webhooks on one task. Default: 10. */
  webhooks: number;
}

export const MIB = 1024 * 1024;

export const DEFAULT_LIMITS: Limits = {
  requestBytes: 16 * MIB,
  depth: 100,
  keys: 100_000,
  parts: 1000,
  fileBytes: 256 * MIB,
  openTasks: 10_000,
  runningTasks: 10_000,
  taskBytes: 64 * MIB,
  turns: 1000,
  webhooks: 10,
};
