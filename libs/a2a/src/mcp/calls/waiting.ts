import { textOf } from '../../content/parts.js';
import type { Accepted } from '../../protocol/intake.js';
import { reply, viewTask } from '../../protocol/replies.js';
import { Cursor } from '../../tasks/reading/index.js';
import type { Run } from '../../tasks/workflow/index.js';
import { A2aError } from '../../wire/errors.js';
import { readMarker } from '../../wire/question-marker.js';
import { isActive } from '../../wire/states.js';
import type { SendRequest, TaskStatus } from '../../wire/types.js';
import type { Exchange } from './exchange.js';
import { standingOf, type Standing } from '../results/standing.js';

/** How often in one wait a client hears that the task is alive. */
const BEATS = 5;
const PROGRESS_LENGTH = 1000;

/** Tells the client how the task is getting on. Absent where it has not asked. */
export type Progress = ((message: string) => void) | undefined;

/** A stored task at a version, and the run that this request has started. */
interface Start {
  standing: Standing;
  version: number;
  run?: Run;
}

/** Where the task stands once the message has had its effect, or the call has waited long enough. */
export async function afterMessage(
  exchange: Exchange,
  accepted: Accepted,
  request: SendRequest,
  progress: Progress,
): Promise<Standing> {
  const { log } = exchange.served.engine;
  if (accepted.kind === 'unstored') {
    await reply(log, exchange.call, accepted, request);
    return standingOf(accepted.run.fold);
  }
  if (accepted.kind === 'repeated') {
    const { head } = accepted;
    return untilSettled(exchange, { standing: await viewTask(log, head, standingOf), ...head }, progress);
  }
  const { task, version, run } = accepted.committed;
  const { fold } = accepted.draft;
  const first = run ? { task, skill: fold.skill } : standingOf(fold);
  const standing = await untilSettled(exchange, { standing: first, version, run }, progress);
  // Where the run has turned the input down, this removes the task and throws, as for any other binding.
  if (run && standing.task.status.state === 'TASK_STATE_REJECTED')
    await reply(log, exchange.call, accepted, request);
  return standing;
}

/** Waits until the task ends or needs its caller, for `waitMs` at most. The task goes on whether or not anyone waits. */
export async function untilSettled(exchange: Exchange, start: Start, progress: Progress): Promise<Standing> {
  const { standing, run } = start;
  if (isSettled(standing.task.status)) return standing;
  const { served, call, waitMs } = exchange;
  const { log } = served.engine;
  const { id } = standing.task;
  const cursor = new Cursor(log, id, start.version);
  if (!run) cursor.catchUp();
  call.onClose(() => cursor.close());
  const timer = setTimeout(() => cursor.close(), waitMs);
  const beat = progress && setInterval(() => progress('Still working.'), waitMs / BEATS);
  try {
    const version = await follow(cursor, start.version, progress);
    return run?.fold.version === version
      ? standingOf(run.fold)
      : await viewTask(log, { id, version }, standingOf);
  } catch (error) {
    // The task is stored, so a caller that heard of a failure and called again would have the work done twice.
    if (error instanceof A2aError && error.kind === 'Unavailable') return standing;
    throw error;
  } finally {
    clearTimeout(timer);
    clearInterval(beat);
    cursor.close();
  }
}

/** The version at which the task settles, or else at which the cursor was closed. */
async function follow(cursor: Cursor, version: number, progress: Progress): Promise<number> {
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    for (const entry of page.entries) {
      version += 1;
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
