import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Part, Task, TaskEvent } from 'nest-a2a';
import { Pool, request, type Dispatcher } from 'undici';
import type { BenchServer } from './processes.js';
import { chunkText } from './servers/chunks.js';

export const HEADERS = { 'content-type': 'application/json', 'a2a-version': '1.0' };

export const LEAD = {
  leadId: 'L-1024',
  company: 'PT Nusantara Maju',
  industry: 'logistics',
  estimatedValue: 250_000_000,
  contact: { email: 'sales@nusantara.example', phone: '+62 21 5555 0101' },
};
export const SCORE = '{"leadId":"L-1024","score":81,"recommendation":"contact-now"}';

/** One request, and the check of its answer. */
export interface Exchange {
  path: string;
  headers?: Record<string, string>;
  body: () => string;
  check: (answer: string) => void;
}

export function rpc(method: string, params: object): string {
  return JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
}

export function message(skillId: string, part: Part, more: object = {}): { message: object } {
  return {
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [part], metadata: { skillId }, ...more },
  };
}

export function assertScored(task: Task): void {
  assert.equal(task.status.state, 'TASK_STATE_COMPLETED');
  assert.equal(JSON.stringify(task.artifacts?.[0]?.parts[0]?.data), SCORE);
}

export function resultIn<T>(answer: string): T {
  const { result } = JSON.parse(answer) as { result?: T };
  assert.ok(result, answer);
  return result;
}

export function scoreLead({ kind }: BenchServer): Exchange {
  if (kind === 'plain')
    return {
      path: '/score',
      body: () => JSON.stringify(LEAD),
      check: (answer) => assert.equal(answer, SCORE),
    };
  return {
    path: '/a2a',
    body: () => rpc('SendMessage', message('score-lead', { data: LEAD })),
    check: (answer) => assertScored(resultIn<{ task: Task }>(answer).task),
  };
}

export function post(server: BenchServer, body: string, path = '/a2a'): Promise<Dispatcher.ResponseData> {
  return request(server.origin + path, { method: 'POST', headers: HEADERS, body });
}

/** Posts to one of the server's own routes. */
export async function call<T>({ origin }: BenchServer, path: string): Promise<T> {
  const { statusCode, body } = await request(origin + path, { method: 'POST' });
  const answer = await body.text();
  assert.equal(statusCode, 201, answer);
  return JSON.parse(answer || 'null') as T;
}

export async function send(server: BenchServer, params: object): Promise<Task> {
  return resultIn<{ task: Task }>(await (await post(server, rpc('SendMessage', params))).body.text()).task;
}

/** Keeps `connections` requests in flight until the time is up or so many calls are made. */
export async function load(
  server: BenchServer,
  exchange: Exchange,
  {
    ms = Infinity,
    calls = Infinity,
    connections = 32,
  }: { ms?: number; calls?: number; connections?: number },
): Promise<{ perSecond: number; p99: number }> {
  const pool = new Pool(server.origin, { connections });
  const times: number[] = [];
  const start = performance.now();
  let begun = 0;
  const caller = async (): Promise<void> => {
    for (let now = start; now - start < ms && begun++ < calls;) {
      exchange.check(await ask(pool, exchange));
      times.push(performance.now() - now);
      now = performance.now();
    }
  };
  await Promise.all(Array.from({ length: connections }, caller));
  const seconds = (performance.now() - start) / 1000;
  await pool.close();
  return { perSecond: times.length / seconds, p99: quantile(times, 0.99) };
}

/** Milliseconds from the request to the last byte. The stream is checked after the clock has stopped. */
export async function timeStream(server: BenchServer, count: number, size = 8): Promise<number> {
  const data = { count, size };
  const start = performance.now();
  const response = await (server.kind === 'plain'
    ? post(server, JSON.stringify(data), '/chunks')
    : post(server, rpc('SendStreamingMessage', message('chunks', { data }))));
  const bytes = await response.body.bytes();
  const ms = performance.now() - start;
  assertChunks(Buffer.from(bytes).toString(), count, size);
  return ms;
}

export function assertChunks(stream: string, count: number, size: number): void {
  const events = stream
    .split('\n')
    .flatMap((line) => (line.startsWith('data:') ? resultIn<TaskEvent>(line.slice(5)) : []));
  const chunks = events.flatMap((event) => event.artifactUpdate?.artifact.parts[0]?.text || []);
  assert.equal(chunks.length, count);
  assert.ok(chunks.every((text, index) => text === chunkText(index, size)));
  assert.equal(events.at(-1)?.statusUpdate?.status.state, 'TASK_STATE_COMPLETED');
}

export function quantile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction)] ?? NaN;
}

/** Runs each contender once to warm it up, and then all of them in turn, so that a slow spell hits all alike. */
export async function alternate<Name extends string, T>(
  rounds: number,
  contenders: Record<Name, () => Promise<T>>,
): Promise<Record<Name, T[]>> {
  const entries = Object.entries<() => Promise<T>>(contenders);
  const results = Object.fromEntries(entries.map(([name]) => [name, [] as T[]]));
  for (let round = -1; round < rounds; round++) {
    for (const [name, run] of round % 2 ? entries : entries.toReversed()) {
      const result = await run();
      if (round >= 0) results[name]?.push(result);
    }
  }
  return results as Record<Name, T[]>;
}

export function median(values: number[]): number {
  return quantile(values, 0.5);
}

/** Through `dispatch`, since with streams for bodies the load generator would be the slowest part. */
function ask(pool: Pool, { path, body, headers = HEADERS }: Exchange): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    pool.dispatch(
      { path, method: 'POST', headers, body: body() },
      {
        onRequestStart: () => undefined,
        onResponseData: (_, chunk) => void chunks.push(chunk),
        onResponseEnd: () => resolve(Buffer.concat(chunks).toString()),
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}
