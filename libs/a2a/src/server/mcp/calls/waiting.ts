import { textOf } from '../../../content/parts.js';
import type { Accepted } from '../../protocol/intake.js';
import { reply, viewTask } from '../../protocol/replies.js';
import { Cursor } from '../../../tasks/reading/index.js';
import type { Run } from '../../../tasks/workflow/index.js';
import { A2aError } from '../../../wire/errors.js';
import { readMarker } from '../../../wire/question-marker.js';
import { isActive } from '../../../wire/states.js';
import type { SendRequest, TaskStatus } from '../../../wire/types.js';
import { snapshotOf, type Snapshot } from '../results/snapshot.js';
import type { Exchange } from './exchange.js';

/** How often in one wait a client hears that the task is alive. */
const BEATS = 5;
const PROGRESS_LENGTH = 1000;

/** A stored task at a version, and the run that this request has started. */
interface WaitStart {
  snapshot: Snapshot;
  version: number;
  run?: Run;
}

/** Where the task stands once the message has had its effect, or the call has waited long enough. */
export async function afterMessage(
  exchange: Exchange,
  accepted: Accepted,
  request: SendRequest,
): Promise<Snapshot> {
  const { log } = exchange.served.engine;
  if (accepted.kind === 'unstored') {
    await reply(log, exchange.call, accepted, request);
    return snapshotOf(accepted.run.fold);
  }
  if (accepted.kind === 'repeated') {
    const { head } = accepted;
    return untilSettled(exchange, { snapshot: await viewTask(log, head, snapshotOf), ...head });
  }
  const { task, version, run } = accepted.committed;
  const { fold } = accepted.draft;
  const first = run ? { task, skill: fold.skill, history: [] } : snapshotOf(fold);
  const snapshot = await untilSettled(exchange, { snapshot: first, version, run });
  // Where the run has turned the input down, this removes the task and throws, as for any other binding.
  if (run && snapshot.task.status.state === 'TASK_STATE_REJECTED')
    await reply(log, exchange.call, accepted, request);
  return snapshot;
}

/** Waits until the task ends, needs its caller or gets stuck, for `waitMs` at most. */
export async function untilSettled(exchange: Exchange, start: WaitStart): Promise<Snapshot> {
  const { snapshot, run } = start;
  if (isSettled(snapshot.task.status)) return snapshot;
  const { served, call, waitMs, progress } = exchange;
  const { log } = served.engine;
  const { id } = snapshot.task;
  const cursor = new Cursor(log, id, start.version);
  if (!run) cursor.catchUp();
  call.onClose(() => cursor.close());
  const timer = setTimeout(() => cursor.close(), waitMs);
  const beat = progress && setInterval(() => progress('Still working.'), waitMs / BEATS);
  try {
    const version = await follow(cursor, start.version, progress);
    return run?.fold.version === version
      ? snapshotOf(run.fold)
      : await viewTask(log, { id, version }, snapshotOf);
  } catch (error) {
    // The task is stored, so a caller that heard of a failure and called again would have the work done twice.
    if (error instanceof A2aError && error.kind === 'Unavailable') return snapshot;
    throw error;
  } finally {
    clearTimeout(timer);
    clearInterval(beat);
    cursor.close();
  }
}

/** The version at which the task settles, or else at which the cursor was closed. */
async function follow(cursor: Cursor, version: number, progress: Exchange['progress']): Promise<number> {
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    for (const entry of page.entries) {
      version += 1;
      if (entry.type === 'stuck') return version;
      if (entry.type !== 'status') continue;
      if (isSettled(entry.status)) return version;
      const words = progress && textOf(entry.status.message?.parts ?? []);
      if (words) progress(words.slice(0, PROGRESS_LENGTH));
    }
  }
  return version;
}

/** A question for the app is nothing that the caller can act on. */
function isSettled({ state, message }: TaskStatus): boolean {
  return !isActive(state) && readMarker(message).answeredBy !== 'app';
}
