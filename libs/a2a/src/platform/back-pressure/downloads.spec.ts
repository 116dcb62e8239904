import type { ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { eventually } from '../../../../../test/support/eventually.js';
import { loopbackServer, type LoopbackServer } from '../../../../../test/support/loopback-server.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { incomingFile } from '../../content/read-file.js';
import { Outbound } from '../outbound/outbound.js';
import { MIB } from '../../wire/limits.js';
import { WholeFiles } from './downloads.js';

const outbound = new Outbound({ allow: ['127.0.0.1'] });
let server: LoopbackServer;
let slow: ServerResponse;
let files: WholeFiles;
/** The size at which each download last asked for room, in the order in which they began. */
let asked: Map<AbortSignal, number>;

beforeAll(async () => {
  server = await loopbackServer(({ url }, response) => {
    if (url === '/slow') (slow = response).write(Buffer.alloc(2 * MIB));
    else response.end(Buffer.alloc(url === '/small' ? MIB : 8 * MIB));
  });
});
afterAll(() => Promise.all([server.close(), outbound.close()]));

function file(path: string, run = new AbortController()): IncomingFile {
  const makeRoom = (bytes: number, over: AbortSignal) => (
    asked.set(over, bytes),
    files.makeRoom(bytes, over)
  );
  return incomingFile(
    { url: server.url + path },
    { outbound, maxBytes: 16 * MIB, makeRoom, signal: () => run.signal },
  );
}

/** Fills the room with a download that stays open, and starts a large one behind it. */
async function queued(run?: AbortController): Promise<{ first: Promise<Buffer>; second: Promise<Buffer> }> {
  [files, asked] = [new WholeFiles(2 * MIB), new Map()];
  const first = file('/slow').bytes();
  await eventually(() => expect([...asked.values()]).toEqual([2 * MIB]));
  const second = file('/large', run).bytes();
  await eventually(() => expect([...asked.values()][1]).toBeGreaterThan(MIB));
  return { first, second };
}

it('pauses a large download behind an older one, but no small file and no stream', async () => {
  const { first, second } = await queued();
  expect((await file('/small').bytes()).length).toBe(MIB);
  expect((await buffer(file('/large').stream())).length).toBe(8 * MIB);
  expect([...asked.values()][1]).toBeLessThan(4 * MIB);
  slow.end(Buffer.alloc(MIB));
  expect([(await first).length, (await second).length]).toEqual([3 * MIB, 8 * MIB]);
});

it('gives the room of a download that fails to the next', async () => {
  const { first, second } = await queued();
  slow.destroy();
  await expect(first).rejects.toThrow(/could not be read/);
  expect((await second).length).toBe(8 * MIB);
});

it('ends a paused download with its run', async () => {
  const run = new AbortController();
  const { first, second } = await queued(run);
  run.abort(new Error('Canceled.'));
  await expect(second).rejects.toThrow('Canceled.');
  slow.end();
  await first;
});
