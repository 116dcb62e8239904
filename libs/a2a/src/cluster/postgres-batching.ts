// BullMQ's Postgres backends, with one statement for all the jobs of a moment where BullMQ has a transaction for each.
import * as bullmq from 'bullmq';
import type { JobJson, PostgresQueueBackend, WorkerOptions } from 'bullmq';
import { gathered } from '../tasks/gathering.js';
import type { PriorityRange } from './backend.js';
import { DEADLINE_MS, within } from './health.js';

type FlowEntry = Parameters<PostgresQueueBackend['addFlow']>[0][number];

/**
 * Adds the jobs of one moment in one statement. That is a flow with no parents, since BullMQ's bulk
 * statement makes two temporary tables and is slower than adding a few jobs one by one.
 */
export class BatchingQueueBackend extends bullmq.PostgresQueueBackend {
  private readonly addEntry = gathered((entries: FlowEntry[]) =>
    within(DEADLINE_MS, this.addInOrder(entries)),
  );

  override async addJob(jobData: FlowEntry['jobData'], jobId: string): Promise<string> {
    const [error] = await this.addEntry({
      jobData,
      jobId,
      queueName: this.queueName,
      prefix: '',
      parentKeyOpts: {},
    });
    if (error) throw error;
    return jobId;
  }

  async priorities(): Promise<PriorityRange | undefined> {
    const { rows } = await this.connection.pool.query<PriorityRange>(PRIORITIES, [this.queueName]);
    return rows[0]?.first ? rows[0] : undefined;
  }

  /** Each job takes a lock. Two processes that added the same jobs in different orders would wait for each other. */
  private async addInOrder(entries: FlowEntry[]): ReturnType<PostgresQueueBackend['addFlow']> {
    const sorted = entries.toSorted((a, b) => (a.jobId < b.jobId ? -1 : Number(a.jobId > b.jobId)));
    const results = await this.addFlow(sorted);
    const places = new Map(sorted.map((entry, place) => [entry, place]));
    return entries.map((entry) => results[places.get(entry) as number] as (typeof results)[number]);
  }
}

// BullMQ's own client names these columns and this function, so they hold for the versions in the peer range.

const PRIORITIES = `
  SELECT min(priority) AS first, max(priority) AS last FROM job WHERE queue = $1 AND state = 'waiting' AND priority > 0`;

type Completion = Parameters<PostgresQueueBackend['moveToCompleted']>;

/** It waits for no row, since a check for stalled jobs locks the same ones in another order. */
const DELETE_JOBS = `
  DELETE FROM job WHERE queue = $1 AND id = ANY (ARRAY(
    SELECT id FROM job WHERE queue = $1 AND id = ANY ($2) AND lock_token = ANY ($3) FOR UPDATE SKIP LOCKED
  )) RETURNING id`;

/** A job for each token, while any wait. To try for one that is not there costs half as much as to take one. */
const TAKE_JOBS = `
  SELECT token, id, name, data::text, opts, deferred_failure AS "deferredFailure"
  FROM unnest(($2::text[])[1:(
    SELECT count(*) FROM (SELECT FROM job WHERE queue = $1 AND state = 'waiting' LIMIT cardinality($2)) AS waiting
  )]) AS token, move_to_active($1, token, $3, $4, NULL, NULL, NULL)`;

/**
 * Deletes the finished jobs of one moment in one statement, and takes their successors in another. BullMQ would
 * spend a transaction on each, in which it marks the job as completed, tells every listener, and then deletes it.
 */
export class BatchingWorkerBackend extends bullmq.PostgresQueueBackend {
  private readonly deleteJob = gathered(async (jobs: { id: string | undefined; token: string }[]) => {
    const values = [this.queueName, jobs.map(({ id }) => id), jobs.map(({ token }) => token)];
    const { rows } = await this.connection.pool.query<{ id: string }>(DELETE_JOBS, values);
    return jobs.map(({ id }) => rows.some((row) => row.id === id));
  });

  private readonly take = gathered(async (tokens: string[]) => {
    const { lockDuration } = this.opts as Pick<WorkerOptions, 'lockDuration'>;
    const values = [this.queueName, tokens, lockDuration, Date.now()];
    const { rows } = await this.connection.pool.query<JobJson & { token: string }>(TAKE_JOBS, values);
    return tokens.map((token) => rows.find((row) => row.token === token));
  });

  /** A job that is locked or lost, and a server that is away, are left to BullMQ. */
  override async moveToCompleted(
    ...completion: Completion
  ): ReturnType<PostgresQueueBackend['moveToCompleted']> {
    const [{ id }, , , token, fetchNext] = completion;
    if (!(await this.deleteJob({ id, token }).catch(() => false)))
      return super.moveToCompleted(...completion);
    // A worker that gets no successor looks for one by itself, and reports what goes wrong.
    const next = fetchNext && !this.closing ? await this.take(token).catch(() => undefined) : undefined;
    return { result: next && [next, next.id, 0, 0], finishedOn: Date.now() };
  }
}
