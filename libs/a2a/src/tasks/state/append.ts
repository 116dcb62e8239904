import type { Entry, TaskIds } from '../format/index.js';
import type { TaskWrite } from '../store.js';

/** A write, with what it says in a form that readers in this process need not parse. */
export interface Append {
  task: TaskIds & { agentId: string };
  write: TaskWrite;
  entries: Entry[];
  bytes: number;
}

/** An append that is stored. */
export interface Commit extends Append {
  version: number;
  hasWebhooks: boolean;
}
