import '../support/short-lease.js';
import { once } from 'node:events';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { startPostgres, startRedis, type Service } from '../../scripts/services.mjs';
import { collect } from '../support/app.js';
import { resultText } from '../support/durable-skills.js';
import { processes } from '../support/durable-store.js';
import { eventually } from '../support/eventually.js';
import { uniqueName } from './servers.js';

const AT_ONCE = { returnImmediately: true };
const UNAVAILABLE = { status: 503 };
const OUTAGES = [
  ['has crashed', 'halt', 'start'],
  ['is frozen', 'freeze', 'thaw'],
] as const;

const start = processes();
let postgres: Service;
let redis: Service;
let namespace: string;

const store = () => postgresStore({ connectionString: postgres.url, tablePrefix: `${namespace}_` });

beforeAll(async () => ([postgres, redis] = await Promise.all([startPostgres(), startRedis()])));
beforeEach(() => (namespace = uniqueName()));
afterAll(() => Promise.all([postgres.stop(), redis.stop()]));

it.each(OUTAGES)(
  'answers 503 while Postgres %s, and its run and stream then carry on',
  async (_, leave, comeBack) => {
    const app = await start('only', {
      store: store(),
      cluster: bullmq({ postgres: postgres.url, namespace }),
    });
    const held = once(app.latch, 'held');
    const { id } = await app.send('', { skillId: 'hold', configuration: AT_ONCE });
    await held;
    const subscription = await app.open('SubscribeToTask', { id });

    await postgres[leave]();
    try {
      app.latch.emit('release');
      const calls = [app.send('', { skillId: 'echo' }), app.send('', { skillId: 'queued' }), app.get(id)];
      await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(UNAVAILABLE)));
    } finally {
      await postgres[comeBack]();
    }

    const status = { state: 'TASK_STATE_COMPLETED' };
    expect((await collect(subscription)).at(-1)).toMatchObject({ statusUpdate: { status } });
    expect(resultText(await app.get(id))).toBe('only began, only ended');
    expect(resultText(await eventually(() => app.send('', { skillId: 'queued' })))).toBe(
      'only ran it for nobody',
    );
  },
);

it.each(OUTAGES)('answers 503 for queued skills alone while Redis %s', async (_, leave, comeBack) => {
  const app = await start('only', { store: store(), cluster: bullmq({ redis: redis.url, namespace }) });
  await redis[leave]();
  try {
    await eventually(() => expect(app.logs.join('\n')).toContain('Redis is away'));
    await expect(app.send('', { skillId: 'queued' })).rejects.toMatchObject(UNAVAILABLE);
    expect(resultText(await app.send('here', { skillId: 'echo' }))).toBe('here');
    expect((await app.tasks.list({ skillId: 'queued' })).records).toEqual([]);
  } finally {
    await redis[comeBack]();
  }
  expect(resultText(await eventually(() => app.send('', { skillId: 'queued' })))).toBe(
    'only ran it for nobody',
  );
});

it('queues a task again when Redis has lost its job', async () => {
  const front = await start('front', {
    store: store(),
    cluster: bullmq({ redis: redis.url, namespace, worker: false }),
  });
  const { id } = await front.send('', { skillId: 'queued', configuration: AT_ONCE });
  await front.close();
  await redis.restart();

  const worker = await start('worker', { store: store(), cluster: bullmq({ redis: redis.url, namespace }) });
  await eventually(async () => expect(resultText(await worker.get(id))).toBe('worker ran it for nobody'));
});
