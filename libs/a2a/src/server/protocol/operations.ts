import type { ProtocolVersion, TaskEvent } from '../../wire/types.js';

/** One request to one agent, whatever its binding. */
export interface Call {
  /** What guards get from `switchToHttp()`: the adapter's own objects, or stand-ins. */
  request: object;
  reply: object;
  headers: Record<string, string | string[] | undefined>;
  version: ProtocolVersion;
  /** Default: `'a2a'`. */
  protocol?: 'a2a' | 'mcp';
  /** A message that names no task continues none, whatever its words and its context. */
  namesItsTask?: boolean;
  /** The agent's URL as callers see it, with no trailing slash. */
  agentUrl: string;
  /** The extensions that the caller asked for and the card declares. */
  extensions: string[];
  /** Calls `listener` if the caller leaves before the response is whole. */
  onClose(listener: () => void): void;
}

/**
 * Events in batches that are never empty. Ask for the next batch only when the transport has taken the
 * last: the backlog then stays in the store. `return()` frees the reader at once, even during a `next()`,
 * and never ends the task.
 */
export type EventStream = AsyncIterableIterator<TaskEvent[]>;
