import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskStore } from 'nest-a2a';
import { resultText, webhookReceiver } from '../durable-skills.js';
import { ODD_TEXT, processes } from '../durable-store.js';
import { eventually } from '../eventually.js';

/**
 * Opens a database that release 0.1.0 wrote, with the skills in durable-skills.ts. Its dump is never
 * made again: every later release must pass this test on it.
 */
export function describeFormat1(dump: string, restore: (sql: string) => Promise<TaskStore>): void {
  const start = processes();

  it('reads a database in format 1, takes its answer and resumes its webhook', async () => {
    const receiver = await webhookReceiver();
    try {
      const sql = readFileSync(join(__dirname, '../../fixtures/format-1', dump), 'utf8');
      const app = await start('today', {
        store: await restore(sql.replace(/http:\/\/127\.0\.0\.1:\d+\/hook/, `${receiver.url}/hook`)),
        identify: () => ({ id: 'ada' }),
        retention: { finishedMs: Infinity, waitingMs: Infinity },
      });
      const taskIn = async (contextId: string) => (await app.result('ListTasks', { contextId })).tasks[0].id;

      const finished = await app.get(await taskIn('finished'));
      expect([finished.status.state, resultText(finished)]).toEqual(['TASK_STATE_COMPLETED', ODD_TEXT]);
      const repeat = { skillId: 'echo', contextId: 'finished', message: { messageId: 'finished' } };
      expect((await app.send(ODD_TEXT, repeat)).id).toBe(finished.id);

      const answered = await app.send('yes', { taskId: await taskIn('waiting') });
      expect(resultText(answered)).toBe('reserved by 0.1.0, yes, booked by today');

      for (const contextId of ['data-in-a-part', 'data-in-text']) {
        const packed = await app.send('yes', { taskId: await taskIn(contextId) });
        expect(resultText(packed)).toBe('[{"item":"tea"},{"size":2},"yes"]');
      }

      // The snapshot had been delivered, and the next event refused.
      const headers = { authorization: 'Bearer example', 'x-a2a-notification-token': 'token' };
      const taskId = await taskIn('mid-webhook');
      await eventually(() => expect(receiver.deliveries).toHaveLength(3));
      expect(receiver.deliveries).toMatchObject([
        { headers, event: { statusUpdate: { taskId, status: { state: 'TASK_STATE_WORKING' } } } },
        { headers, event: { artifactUpdate: { taskId, artifact: { parts: [{ text: 'pushed' }] } } } },
        { headers, event: { statusUpdate: { taskId, status: { state: 'TASK_STATE_COMPLETED' } } } },
      ]);
    } finally {
      await receiver.close();
    }
  });
}
