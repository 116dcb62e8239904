import { PostgresQueueBackend } from 'bullmq';
import { gathered } from '../tasks/gathering.js';

type Completion = Parameters<PostgresQueueBackend['moveToCompleted']>;

/**
 * BullMQ's own client names these columns, so they hold for its whole major version. The statement waits for
 * no row, since a check for stalled jobs locks the same ones in another order.
 */
const FORGET = `
  DELETE FROM job WHERE queue = $1 AND id = ANY (ARRAY(
    SELECT id FROM job WHERE queue = $1 AND id = ANY ($2) AND lock_token = ANY ($3) FOR UPDATE SKIP LOCKED
  )) RETURNING id`;

/**
 * Deletes the finished jobs of one moment in one statement. BullMQ would take a transaction for each, in which it
 * marks the job as completed, tells every listener, deletes it, and looks for another in a queue that is often empty.
 */
export class WorkerBackend extends PostgresQueueBackend {
  private readonly forget = gathered(async (jobs: { id: string | undefined; token: string }[]) => {
    const values = [this.queueName, jobs.map(({ id }) => id), jobs.map(({ token }) => token)];
    const { rows } = await this.connection.pool.query<{ id: string }>(FORGET, values);
    return jobs.map(({ id }) => rows.some((row) => row.id === id));
  });

  /** A job that is locked or lost, and a server that is away, are left to BullMQ. */
  override async moveToCompleted(
    ...completion: Completion
  ): ReturnType<PostgresQueueBackend['moveToCompleted']> {
    const [{ id }, , , token] = completion;
    const isGone = await this.forget({ id, token }).catch(() => false);
    return isGone ? { result: undefined, finishedOn: Date.now() } : super.moveToCompleted(...completion);
  }
}
