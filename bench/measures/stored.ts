import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Task } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { alternate, assertScored, load, median, resultIn, rpc, scoreLead, type Exchange } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const CALLS = 4000;

interface Filled {
  server: BenchServer;
  path: string;
  ids: string[];
}

export async function stored(processes: Processes): Promise<Row[]> {
  const few = await filled(processes, 100_000);
  const many = await filled(processes, 1_000_000);
  const time = (server: BenchServer, exchange: Exchange) => async () =>
    1e6 / (await load(server, exchange, { calls: CALLS })).perSecond;
  const times = await alternate(7, {
    sendFew: time(few.server, scoreLead(few.server)),
    sendMany: time(many.server, scoreLead(many.server)),
    getFew: time(few.server, getAny(few.ids)),
    getMany: time(many.server, getAny(many.ids)),
  });
  const timed = (operation: string, withMany: number[], withFew: number[]): Row => ({
    work: `${operation}, 1,000,000 tasks in SQLite`,
    figures: `${figure(median(withMany))} against ${figure(median(withFew))} µs a call`,
    value: median(withMany) / median(withFew),
    unit: '× the time with 100,000',
  });
  const [readMany, readFew] = [await kbPerRead(many), await kbPerRead(few)];
  const [coldMany, coldFew] = [await kbPerColdRead(many), await kbPerColdRead(few)];
  return [
    { ...timed('send', times.sendMany, times.sendFew), target: { atMost: 1.5 } },
    {
      work: 'what `GetTask` reads, 1,000,000 tasks in SQLite',
      figures: `${figure(readMany)} against ${figure(readFew)} KB a call`,
      value: readMany / readFew,
      unit: '× the bytes with 100,000',
      target: { atMost: 1.5 },
    },
    {
      work: 'the same, with nothing in the cache of SQLite itself',
      figures: `${figure(coldMany)} against ${figure(coldFew)} KB a call`,
      value: coldMany / coldFew,
      unit: '× the bytes with 100,000',
      target: { atMost: 1.5 },
    },
    // No target: the time says mostly whether the system kept the file in memory.
    timed('`GetTask`', times.getMany, times.getFew),
  ];
}

/** The bytes that the server asks Linux for, less the request's own, whether or not they come from its cache. */
async function kbPerRead({ server, ids }: Filled): Promise<number> {
  const bytesFor = async (exchange: Exchange): Promise<number> => {
    const before = bytesRead(server.pid);
    await load(server, exchange, { calls: CALLS });
    return bytesRead(server.pid) - before;
  };
  // One task stays in SQLite's own cache, so asking for it again and again reads only the requests.
  return ((await bytesFor(getAny(ids))) - (await bytesFor(getAny(ids.slice(0, 1))))) / CALLS / 1000;
}

/** Every page that finding a task's head and its log touches. A new connection has none of them. */
async function kbPerColdRead({ path, ids }: Filled): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 101) {
    const id = ids[Math.floor(Math.random() * ids.length)]!;
    const store = sqliteStore({ path });
    await store.open({ onEvicted: () => undefined });
    const before = bytesRead(process.pid);
    assert.equal((await store.heads([id]))[0]?.version, (await store.read(id, 0, 1_000_000)).length);
    samples.push((bytesRead(process.pid) - before) / 1000);
    await store.close();
  }
  return median(samples);
}

function bytesRead(pid: number): number {
  return Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, 'utf8'))?.[1]);
}

function getAny(ids: string[]): Exchange {
  return {
    path: '/a2a',
    body: () => rpc('GetTask', { id: ids[Math.floor(Math.random() * ids.length)] }),
    check: (answer) => assertScored(resultIn<Task>(answer)),
  };
}

/** A server whose database holds copies of one real task, with ids and times spread over the last hour. */
async function filled(processes: Processes, count: number): Promise<Filled> {
  const path = processes.path('tasks.sqlite');
  const server = await processes.server('nest-a2a', { sqlite: path });
  await load(server, scoreLead(server), { calls: 1 });

  const store = sqliteStore({ path });
  await store.open({ onEvicted: () => undefined });
  const [model] = await store.list({}, { limit: 1 });
  assert.ok(model);
  const { agentId, skill, state } = model;
  const log = await store.read(model.id, 0, 1_000_000);
  const ids: string[] = [];
  while (ids.length < count) {
    const writes = Array.from({ length: 2000 }, () => {
      const updatedAt = model.updatedAt - Math.round(3_600_000 * (1 - ids.length / count));
      const [taskId, contextId] = [idAt(updatedAt), idAt(updatedAt)];
      ids.push(taskId);
      const entries = log.map((entry) =>
        entry.replaceAll(model.id, taskId).replaceAll(model.contextId, contextId),
      );
      const head = { skill, state, updatedAt, callerId: null, lease: null, dueAt: null };
      return { taskId, after: 0, entries, create: { agentId, contextId }, head };
    });
    await store.append(writes);
  }
  await store.close();
  return { server, path, ids };
}

function idAt(time: number): string {
  const hex = time.toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-7${randomUUID().slice(15)}`;
}
