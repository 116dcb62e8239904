import { json } from 'node:stream/consumers';
import { Controller } from '@nestjs/common';
import { AgentSkill, memoryStore, type TaskEvent } from 'nest-a2a';
import { startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { deferred, rebuild } from '../support/rebuild.js';

it('repeats no chunk under a new number when stored notes name no receiver', async () => {
  const store = memoryStore();
  const [begun, delivering, written] = [deferred(), deferred(), deferred()];
  const events: TaskEvent[] = [];
  let [taskId, latest] = ['', 0];

  @Controller()
  class Skills {
    @AgentSkill({ description: 'Counts.' })
    async *count() {
      yield 'one ';
      await begun.promise;
      yield 'two ';
      await delivering.promise;
      yield 'three';
    }
  }

  /** As format 1 may hold a webhook whose process died while it sent: its notes say only where the delivery ends. */
  async function takeOverAndDie(through: number) {
    const [webhook] = await store.webhooks(taskId);
    const progress = { cursor: webhook!.cursor, notes: JSON.stringify({ through }), dueAt: 1, lease: 'dead' };
    expect(await store.advanceWebhook(webhook!, progress)).toBe(true);
  }

  const receiver = await loopbackServer(async (request, response) => {
    const event = (await json(request)) as TaskEvent;
    const sequence = Number(request.headers['a2a-sequence']);
    if (sequence > latest) {
      latest = sequence;
      events.push(event);
      if (event.artifactUpdate) begun.resolve();
      if (event.artifactUpdate?.append && !taskId) {
        taskId = event.artifactUpdate.taskId;
        delivering.resolve();
        await written.promise;
        await takeOverAndDie(sequence);
      }
    }
    response.end();
  });
  const app = await startApp({
    controllers: [Skills],
    options: { store, outbound: { allow: ['127.0.0.1'] } },
  });
  try {
    await app.send('Go', { configuration: { taskPushNotificationConfig: { url: receiver.url } } });
    written.resolve();
    await eventually(() => expect(rebuild(events).state).toBe('TASK_STATE_COMPLETED'));
    expect(rebuild(events).artifacts).toMatchObject({ response: [{ text: 'one two three' }] });
  } finally {
    await app.close();
    await receiver.close();
  }
});
