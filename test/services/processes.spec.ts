import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { A2aModule, type A2aOptions, type TaskEvent } from 'nest-a2a';
import { bullmq, type BullmqOptions } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { collect } from '../support/app.js';
import { durableSkills, resultText, webhookReceiver } from '../support/durable-skills.js';
import { describeDurableStore, processes } from '../support/durable-store.js';
import { eventually } from '../support/eventually.js';
import { describeFormat1 } from '../support/dumps/format-1.js';
import { newDatabase, serviceUrl, uniqueName } from './servers.js';

const AT_ONCE = { returnImmediately: true };
const start = processes();

/** Gives the options of any number of processes that share one empty store. */
function newFleet(queue: 'no cluster' | 'postgres' | 'redis') {
  const namespace = uniqueName();
  const connectionString = serviceUrl('TEST_DATABASE_URL');
  const server = queue === 'redis' ? { redis: serviceUrl('TEST_REDIS_URL') } : { postgres: connectionString };
  return (settings: Pick<BullmqOptions, 'worker'> = {}): Partial<A2aOptions> => ({
    store: postgresStore({ connectionString, tablePrefix: `${namespace}_` }),
    cluster: queue === 'no cluster' ? undefined : bullmq({ ...server, namespace, ...settings }),
    identify: () => ({ id: 'ada', name: 'Ada' }),
  });
}

function streamedText(events: TaskEvent[]): string {
  const artifacts = events.flatMap(
    (event: any) => event.task?.artifacts ?? event.artifactUpdate?.artifact ?? [],
  );
  return artifacts.flatMap(({ parts }) => parts.map((part: any) => part.text)).join('');
}

describe('an agent on Postgres', () => {
  describeDurableStore(async () => {
    const fleet = newFleet('no cluster');
    return () => fleet().store!;
  });

  describeFormat1('postgres.sql', async (input) => {
    const connectionString = await newDatabase();
    execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', connectionString], { input });
    return postgresStore({ connectionString });
  });
});

describe.each(['no cluster', 'postgres', 'redis'] as const)(
  'two processes on Postgres (queue: %s)',
  (queue) => {
    function startTwo() {
      const fleet = newFleet(queue);
      return Promise.all([start('A', fleet()), start('B', fleet())]);
    }

    it('take the answer to a question that the other asked', async () => {
      const [a, b] = await startTwo();
      const { id } = await a.send('Rome', { skillId: 'book' });
      expect(resultText(await b.send('yes', { taskId: id }))).toBe('reserved by A, yes, booked by B');
    });

    it("stream the other's task to its end", async () => {
      const [a, b] = await startTwo();
      const held = once(a.latch, 'held');
      const { id } = await a.send('', { skillId: 'hold', configuration: AT_ONCE });
      await held;
      const subscription = await b.open('SubscribeToTask', { id });
      a.latch.emit('release');
      expect(streamedText(await collect(subscription))).toBe('A began, A ended');
    });

    it("cancel the other's task, which stops its run and ends its subscriptions", async () => {
      const [a, b] = await startTwo();
      const [held, aborted] = [once(a.latch, 'held'), once(a.latch, 'aborted')];
      const { id } = await a.send('', { skillId: 'hold', configuration: AT_ONCE });
      await held;
      const subscription = await a.open('SubscribeToTask', { id });
      await b.result('CancelTask', { id });
      await aborted;
      const status = { state: 'TASK_STATE_CANCELED' };
      expect((await collect(subscription)).at(-1)).toMatchObject({ statusUpdate: { status } });
      expect(await a.get(id)).toMatchObject({ status });
    });

    it('make one task of a message that reaches both at once', async () => {
      const apps = await startTwo();
      const options = { skillId: 'book', message: { messageId: 'twice' } };
      const [one, other] = await Promise.all(apps.map((app) => app.send('Rome', options)));
      expect(other).toEqual(one);
      expect((await apps[0].result('ListTasks', {})).totalSize).toBe(1);
    });
  },
);

describe.each(['postgres', 'redis'] as const)('workers on %s', (queue) => {
  it('run the task and deliver its webhook, which a process that only serves leaves to them', async () => {
    const fleet = newFleet(queue);
    const receiver = await webhookReceiver();
    try {
      const front = await start('front', fleet({ worker: false }));
      const configuration = { ...AT_ONCE, taskPushNotificationConfig: { url: receiver.url } };
      const { id } = await front.send('', { skillId: 'queued', configuration });
      const subscription = await front.open('SubscribeToTask', { id });
      expect([(await front.get(id)).status.state, receiver.deliveries]).toEqual(['TASK_STATE_SUBMITTED', []]);

      await start('worker', fleet());
      expect(streamedText(await collect(subscription))).toBe('worker ran it for Ada');
      await eventually(() => {
        expect(receiver.deliveries.at(-1)?.event.statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
      });
    } finally {
      await receiver.close();
    }
  });

  it('need no HTTP server, and get their request from restoreRequest', async () => {
    const fleet = newFleet(queue);
    const agents = [{ name: 'Test agent', description: 'For tests.' }];
    @Module({
      imports: [
        A2aModule.forRoot({
          ...fleet(),
          agents,
          restoreRequest: async ({ id }) => ({ user: { id, name: 'Lovelace' } }),
        }),
      ],
      controllers: [durableSkills('context')],
    })
    class WorkerModule {}

    const worker = await NestFactory.createApplicationContext(WorkerModule, {
      logger: false,
      abortOnError: false,
    });
    try {
      const front = await start('front', fleet({ worker: false }));
      expect(resultText(await front.send('', { skillId: 'queued' }))).toBe('context ran it for Lovelace');
    } finally {
      await worker.close();
    }
  });
});
