import type { FileStorage } from '../../content/file-storage.js';
import type { Outbound } from '../../outbound/outbound.js';
import type { Limits } from '../../wire/limits.js';
import type { TaskLog } from '../log/index.js';

/** What runs draw on. */
export interface RunServices {
  log: TaskLog;
  limits: Limits;
  outbound: Outbound;
  storage: FileStorage | undefined;
  inlineBytes: number;
}
