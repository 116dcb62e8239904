import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { alternate, median } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import { chunkText } from '../servers/chunks.js';

const CHUNKS = 1000;
const ANSWER = Array.from({ length: CHUNKS }, (_, index) => chunkText(index, 8)).join('');

/** One message as `useChat` sends it, until the answer's last byte. */
async function timeChat({ origin }: BenchServer, path: string): Promise<number> {
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] }];
  const body = JSON.stringify({ id: randomUUID(), messages });
  const start = performance.now();
  const response = await fetch(origin + path, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  const stream = await response.text();
  const ms = performance.now() - start;
  const chunks = Array.from(
    stream.matchAll(/^data: (\{.*)$/gm),
    ([, json]) => JSON.parse(json!) as { delta?: string },
  );
  assert.equal(chunks.map(({ delta }) => delta ?? '').join(''), ANSWER);
  return ms;
}

/** `runAgent` behind `chatBinding`, against `streamText` behind a Nest route, on the same model. */
export async function chat(processes: Processes): Promise<Row[]> {
  const start = (more = {}) => processes.server('chat', { chunks: CHUNKS, ...more });
  const [bare, memory, sqlite] = [
    await start(),
    await start(),
    await start({ sqlite: processes.path('chat.sqlite') }),
  ];
  const times = await alternate(21, {
    bare: () => timeChat(bare, '/bare'),
    'memory store': () => timeChat(memory, '/a2a/chat'),
    SQLite: () => timeChat(sqlite, '/a2a/chat'),
  });
  return (['memory store', 'SQLite'] as const).map((store) => ({
    work: `A chat of 1,000 chunks, ${store}`,
    figures: `${figure(median(times[store]))} against ${figure(median(times.bare))} ms`,
    value: median(times[store]) / median(times.bare),
    unit: "× bare streamText's time",
    target: { atMost: 1.5 },
  }));
}
