import { PostgresQueueBackend } from 'bullmq';
import { gathered } from '../tasks/gathering.js';
import { DEADLINE_MS, within } from './deadline.js';

type FlowEntry = Parameters<PostgresQueueBackend['addFlow']>[0][number];

/**
 * Adds the jobs of one moment in one statement. That is a flow with no parents, since BullMQ's bulk
 * statement makes two temporary tables and is slower than adding a few jobs one by one.
 */
export class GatheringBackend extends PostgresQueueBackend {
  private readonly addEntry = gathered((entries: FlowEntry[]) => within(DEADLINE_MS, this.addFlow(entries)));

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
}
