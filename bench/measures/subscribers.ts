import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { Dispatcher } from 'undici';
import { alternate, assertChunks, median, message, post, rpc, send } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const IDLE = 2000;
const LONG = { count: 5000, size: 10_000 };

/** A task that streams once it is answered. */
async function waitingTask(server: BenchServer, data = LONG): Promise<string> {
  const task = await send(server, { ...message('chunks', { data }), metadata: { askFirst: true } });
  assert.equal(task.status.state, 'TASK_STATE_INPUT_REQUIRED');
  return task.id;
}

async function subscribe(server: BenchServer, id: string): Promise<Dispatcher.ResponseData['body']> {
  const { body, headers } = await post(server, rpc('SubscribeToTask', { id }));
  assert.match(String(headers['content-type']), /event-stream/);
  await once(body, 'readable');
  return body.on('error', () => undefined);
}

export async function idle(processes: Processes): Promise<Row[]> {
  const server = await processes.server('nest-a2a');
  const ids: string[] = [];
  while (ids.length < IDLE) ids.push(await waitingTask(server));
  const before = await server.memory();
  const streams = [];
  for (const id of ids) streams.push(await subscribe(server, id));
  const after = await server.memory();
  assert.ok(streams.every((stream) => !stream.destroyed));
  const [live, resident] = [
    (after.live - before.live) / IDLE / 1000,
    (after.resident - before.resident) / IDLE / 1000,
  ];
  return [
    {
      work: `${figure(IDLE)} idle subscribers`,
      figures: `${figure(live)} KB of heap and ${figure(resident)} KB resident each`,
      value: Math.max(live, resident),
      unit: 'KB each',
      target: { atMost: 50 },
    },
  ];
}

/** On SQLite, where the stream itself is not in the server's memory. */
export async function stalled(processes: Processes): Promise<Row[]> {
  const server = await processes.server('nest-a2a', { sqlite: processes.path('tasks.sqlite') });
  const round = (withStalled: boolean) => async () => {
    const taskId = await waitingTask(server);
    const unread = withStalled ? await subscribe(server, taskId) : undefined;
    const { body } = await post(
      server,
      rpc('SendStreamingMessage', message('chunks', { text: 'Yes.' }, { taskId })),
    );
    const bytes = await body.bytes();
    const { live } = await server.memory();
    assertChunks(Buffer.from(bytes).toString(), LONG.count, LONG.size);
    if (unread) assertChunks(await unread.text(), LONG.count, LONG.size);
    return live;
  };
  const { alone, beside } = await alternate(1, { alone: round(false), beside: round(true) });
  return [
    {
      work: 'A subscriber that stops reading a 50 MB stream',
      figures: `${figure(median(beside) / 1e6)} against ${figure(median(alone) / 1e6)} MB of heap and buffers`,
      value: (median(beside) - median(alone)) / 1e6,
      unit: 'MB added',
      target: { atMost: 5 },
    },
  ];
}
