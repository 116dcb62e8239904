import { Logger } from '@nestjs/common';
import { bullmq, type BullmqOptions } from 'nest-a2a/bullmq';
import pg from 'pg';
import type { Cluster, QueueName } from '../../libs/a2a/src/tasks/cluster.js';
import { startPostgres, startRedis, type Service } from '../../scripts/services.mjs';
import { eventually } from '../support/eventually.js';
import { runSql, uniqueName } from './servers.js';

const V1: QueueName = { agentId: 'sales: east', skill: { id: 'score', version: 1 } };
const V2: QueueName = { ...V1, skill: { id: 'score', version: 2 } };

Logger.overrideLogger(false);

describe.each([
  ['postgres', startPostgres],
  ['redis', startRedis],
] as const)('bullmq on %s', (kind, startServer) => {
  let server: Service;
  let namespace: string;
  const clusters: Cluster[] = [];

  async function join(options: Partial<BullmqOptions> = {}, queues = [V1], work = async () => {}) {
    const cluster = bullmq({ [kind]: server.url, namespace, ...options } as BullmqOptions);
    const seen = { runs: [] as string[], deliveries: [] as string[], woken: [] as string[] };
    clusters.push(cluster);
    await cluster.start({
      agentIds: [V1.agentId],
      queues,
      run: (taskId) => (seen.runs.push(taskId), work()),
      deliver: (taskId) => seen.deliveries.push(taskId),
      wake: (taskIds) => seen.woken.push(...taskIds),
    });
    return { cluster, ...seen };
  }

  beforeAll(async () => (server = await startServer()));
  beforeEach(() => (namespace = uniqueName()));
  afterEach(() => Promise.all(clusters.splice(0).map((cluster) => cluster.close())));
  afterAll(() => server.stop());

  it('gives a job only to a worker that serves its skill and version', async () => {
    const [front, one, two] = await Promise.all([join({ worker: false }), join(), join({}, [V2])]);
    await front.cluster.queueRun(V1, { id: 'a', version: 1 });
    await front.cluster.queueRun(V2, { id: 'b', version: 1 });
    await front.cluster.queueDelivery(V1.agentId, { id: 'c', version: 1 });
    await eventually(() => {
      expect([one.runs, two.runs, [...one.deliveries, ...two.deliveries]]).toEqual([['a'], ['b'], ['c']]);
    });
    expect([front.runs, front.deliveries]).toEqual([[], []]);
  });

  it('keeps one waiting job for a version of a task, and forgets it once it has run', async () => {
    const { cluster } = await join({ worker: false });
    for (const id of ['a', 'a', 'b']) await cluster.queueRun(V1, { id, version: 1 });
    const { runs } = await join({ concurrency: 1 });
    await eventually(() => expect(runs).toEqual(['a', 'b']));
    await cluster.queueRun(V1, { id: 'a', version: 1 });
    await eventually(() => expect(runs).toEqual(['a', 'b', 'a']));
  });

  it('takes turns between shares, each in its own order, wherever and whenever their jobs were queued', async () => {
    const [front, other] = await Promise.all([join({ worker: false }), join({ worker: false })]);
    const queue = async ({ cluster }: typeof front, ids: string) => {
      for (const id of ids.split(' ')) await cluster.queueRun(V1, { id, version: 1, share: id[0] });
    };
    let release!: () => void;
    const held = new Promise<void>((resolve) => (release = resolve));
    let begun = 0;
    await queue(front, 'a1 a2 a3 a4 a5 a6 a7');
    const { runs } = await join({ concurrency: 1 }, [V1], async () => (++begun === 3 ? held : undefined));
    await eventually(() => expect(runs).toHaveLength(3));
    await queue(other, 'b1 b2');
    await queue(front, 'a8 c1');
    release();
    await eventually(() => expect(runs.join(' ')).toBe('a1 a2 a3 a4 a5 b1 c1 a6 b2 a7 a8'));
  });

  it('leaves the jobs beyond its concurrency to another worker', async () => {
    let release!: () => void;
    const held = new Promise<void>((resolve) => (release = resolve));
    const busy = await join({ concurrency: 2 }, [V1], () => held);
    for (const id of ['a', 'b', 'c']) await busy.cluster.queueRun(V1, { id, version: 1 });
    await eventually(() => expect(busy.runs).toEqual(['a', 'b']));
    const other = await join();
    await eventually(() => expect(other.runs).toEqual(['c']));
    release();
  });

  if (kind === 'postgres')
    it('forgets jobs that end together, but not one that another worker has taken, and waits for none that is locked', async () => {
      let release!: () => void;
      const held = new Promise<void>((resolve) => (release = resolve));
      const { cluster, runs } = await join({}, [V1], () => held);
      for (const id of ['a', 'b', 'locked', 'taken']) await cluster.queueRun(V1, { id, version: 1 });
      await eventually(() => expect(runs).toHaveLength(4));
      const ours = `queue LIKE '${namespace}/%'`;
      const left = async () =>
        (await runSql(server.url, `SELECT id FROM bullmq.job WHERE ${ours} ORDER BY id`)).map(({ id }) => id);

      const rival = new pg.Client(server.url);
      await rival.connect();
      try {
        await rival.query(`UPDATE bullmq.job SET lock_token = 'other' WHERE ${ours} AND id = 'taken-v1'`);
        await rival.query(`BEGIN; SELECT FROM bullmq.job WHERE ${ours} AND id = 'locked-v1' FOR UPDATE`);
        release();
        await eventually(async () => expect(await left()).toEqual(['locked-v1', 'taken-v1']));
      } finally {
        await rival.end();
      }
      await eventually(async () => expect(await left()).toEqual(['taken-v1']));
    });

  it('works off a backlog, each job once and never more at a time than its concurrency', async () => {
    const { cluster } = await join({ worker: false });
    const ids = Array.from({ length: 60 }, (_, index) => `task${index}`);
    await Promise.all(ids.map((id) => cluster.queueRun(V1, { id, version: 1 })));
    const held: (() => void)[] = [];
    const { runs } = await join({ concurrency: 20 }, [V1], () => new Promise((end) => held.push(end)));
    for (const count of [20, 40, 60]) {
      await eventually(() => expect(runs).toHaveLength(count));
      for (const end of held.splice(0)) end();
    }
    expect(runs.toSorted()).toEqual(ids.toSorted());
  });

  it('leaves its jobs to another worker once it is paused', async () => {
    const leaving = await join();
    await leaving.cluster.queueRun(V1, { id: 'before', version: 1 });
    await eventually(() => expect(leaving.runs).toEqual(['before']));
    await leaving.cluster.pause();
    await leaving.cluster.queueRun(V1, { id: 'after', version: 1 });
    const staying = await join();
    await eventually(() => expect(staying.runs).toEqual(['after']));
    expect(leaving.runs).toEqual(['before']);
  });

  it('wakes the other processes, joining the wake-ups that pile up', async () => {
    const [sender, receiver] = await Promise.all([join(), join({ worker: false })]);
    const many = Array.from({ length: 20_000 }, (_, n) => String(n).padStart(36, '0'));
    for (let n = 0; n < 1000; n++) sender.cluster.wake(['busy'], 'all');
    sender.cluster.wake(many, 'all');
    await eventually(() => expect(receiver.woken.at(-1)).toBe(many.at(-1)));
    expect(receiver.woken).toEqual(['busy', 'busy', ...many]);
    expect(sender.woken).toEqual([]);
  });

  it('wakes for readers only the processes that follow', async () => {
    const [sender, reader, worker] = await Promise.all([join(), join(), join()]);
    expect([await reader.cluster.follow(), await reader.cluster.follow()]).toEqual([true, false]);
    sender.cluster.wake(['chunk'], 'readers');
    await eventually(() => expect(reader.woken).toEqual(['chunk']));
    sender.cluster.wake(['cancel'], 'all');
    await eventually(() => expect([reader.woken, worker.woken]).toEqual([['chunk', 'cancel'], ['cancel']]));
  });

  it.each([
    ['has crashed', 'halt', 'start'],
    ['is frozen', 'freeze', 'thaw'],
  ] as const)('is unavailable while the server %s, and then carries on', async (_, leave, comeBack) => {
    const [front, worker] = await Promise.all([join({ worker: false }), join()]);
    await server[leave]();
    try {
      const [during] = await Promise.allSettled([front.cluster.queueRun(V1, { id: 'during', version: 1 })]);
      expect(during.status).toBe('rejected');
      await eventually(() =>
        expect([front.cluster.available, worker.cluster.available]).toEqual([false, false]),
      );
    } finally {
      await server[comeBack]();
    }
    await eventually(() => expect(front.cluster.available).toBe(true));
    await eventually(() => front.cluster.queueRun(V1, { id: 'after', version: 1 }));
    await eventually(() => {
      front.cluster.wake(['after'], 'all');
      expect(worker.runs).toContain('after');
      expect(worker.woken).toContain('after');
    });
  });

  it('closes while the server is away, and says why it cannot start', async () => {
    const { cluster } = await join();
    await server.halt();
    try {
      await cluster.close();
      await expect(join()).rejects.toThrow(/cannot use (Postgres|Redis): connect ECONNREFUSED/);
    } finally {
      await server.start();
    }
  });
});
