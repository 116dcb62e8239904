import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Task } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { alternate, assertScored, load, median, resultIn, rpc, scoreLead, type Exchange } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const CALLS = 4000;

interface Filled {
  server: BenchServer;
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
  const row = (operation: string, withMany: number[], withFew: number[]): Row => ({
    work: `${operation}, 1,000,000 tasks in SQLite`,
    figures: `${figure(median(withMany))} against ${figure(median(withFew))} µs a call`,
    value: median(withMany) / median(withFew),
    unit: '× the time with 100,000',
    target: { atMost: 1.5 },
  });
  const disk = `${figure(await diskKbPerRead(many))} against ${figure(await diskKbPerRead(few))} KB a call`;
  return [
    row('send', times.sendMany, times.sendFew),
    row('`GetTask`', times.getMany, times.getFew),
    { work: 'what `GetTask` reads from disk, 1,000,000 tasks against 100,000', figures: disk },
  ];
}

/** Shows whether the system kept the database in memory, which decides the time of a read. */
async function diskKbPerRead({ server, ids }: Filled): Promise<number> {
  const before = await server.memory();
  await load(server, getAny(ids), { calls: CALLS });
  return ((await server.memory()).readFromDisk - before.readFromDisk) / CALLS / 1000;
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
  return { server, ids };
}

function idAt(time: number): string {
  const hex = time.toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-7${randomUUID().slice(15)}`;
}
