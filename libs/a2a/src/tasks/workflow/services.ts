import type { FileStorage } from '../../content/file-storage.js';
import type { Outbound } from '../../platform/outbound/outbound.js';
import type { Limits } from '../../wire/limits.js';
import type { Clock } from '../clock.js';
import type { TaskLog } from '../log/index.js';
import type { Alarms } from '../state/index.js';
import type { Peers } from './peers.js';
import type { Codec } from './values.js';

/** What runs draw on. */
export interface RunServices {
  log: TaskLog;
  limits: Limits;
  outbound: Outbound;
  storage: FileStorage | undefined;
  inlineBytes: number;
  clock: Clock;
  alarms: Alarms;
  peers: Peers;
  codec: Codec;
  /** The address of a task on the dashboard, if there is one. */
  pageOf: (taskId: string) => string | undefined;
}
