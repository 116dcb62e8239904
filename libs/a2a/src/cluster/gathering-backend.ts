import { PostgresQueueBackend } from 'bullmq';
import { gathered } from '../tasks/gathering.js';
import { DEADLINE_MS, within } from './deadline.js';

type FlowEntry = Parameters<PostgresQueueBackend['addFlow']>[0][number];

/**
 * Adds the jobs of one moment in one statement. That is a flow with no parents, since BullMQ's bulk
 * statement makes two temporary tables and is slower than adding a few jobs one by one.
 */
export class GatheringBackend extends PostgresQueueBackend {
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

  /** Each job takes a lock. Two processes that added the same jobs in different orders would wait for each other. */
  private async addInOrder(entries: FlowEntry[]): ReturnType<PostgresQueueBackend['addFlow']> {
    const sorted = entries.toSorted((a, b) => (a.jobId < b.jobId ? -1 : Number(a.jobId > b.jobId)));
    const results = await this.addFlow(sorted);
    const places = new Map(sorted.map((entry, place) => [entry, place]));
    return entries.map((entry) => results[places.get(entry) as number] as (typeof results)[number]);
  }
}
