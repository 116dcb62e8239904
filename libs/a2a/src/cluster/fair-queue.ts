import { gathered } from '../tasks/gathering.js';
import type { JobQueue } from './backend.js';
import { DEADLINE_MS, within } from './health.js';

/** BullMQ's largest. A queue that has been this many rounds without once being empty is first come, first served until it is. */
const LAST_ROUND = 2 ** 21 - 1;

export interface QueuedTask {
  id: string;
  version: number;
  share?: string;
}

/**
 * Fair queuing on BullMQ's priorities, of which the lowest goes first. A job's priority is the round in which it is to
 * run: the one after the round that is being served or, if its share has jobs waiting, after the last of those.
 */
export class FairQueue {
  /** The round of the last job that this process has added for each share. */
  private readonly rounds = new Map<string, number>();

  constructor(readonly jobs: JobQueue) {}

  readonly addRun = gathered(async (tasks: QueuedTask[]) => {
    const { first = 0, last = 0 } = (await within(DEADLINE_MS, this.jobs.priorities())) ?? {};
    // Outside that range, the job has left the queue.
    for (const [share, round] of this.rounds) if (round < first || round > last) this.rounds.delete(share);
    return Promise.all(tasks.map((task) => this.add('run', task, this.nextRound(task, first))));
  });

  add(kind: string, { id, version }: QueuedTask, priority?: number): Promise<unknown> {
    return within(DEADLINE_MS, this.jobs.add(kind, { taskId: id }, { jobId: `${id}-v${version}`, priority }));
  }

  private nextRound({ share }: QueuedTask, current: number): number {
    const before = share === undefined ? undefined : this.rounds.get(share);
    const round = Math.min((before ?? current) + 1, LAST_ROUND);
    if (share !== undefined) this.rounds.set(share, round);
    return round;
  }
}
