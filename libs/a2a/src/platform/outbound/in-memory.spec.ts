import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { sendInMemory } from './in-memory.js';

it('pauses a piped response for its reader and goes on, also with a second source', async () => {
  const source = () => Readable.from(Array.from({ length: 5 }, () => Buffer.alloc(100_000)));
  const first = source();
  const server = createServer(async (_, response) => {
    await pipeline(first, response, { end: false });
    await nextTurn();
    source().pipe(response);
  });
  const { body } = await sendInMemory(server, { method: 'GET', url: '/', headers: {} });
  await nextTurn();
  expect(first.readableEnded).toBe(false);
  expect((await buffer(body)).length).toBe(1_000_000);
});
