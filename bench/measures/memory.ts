import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { request } from 'undici';
import { load, message, scoreLead, send } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import type { Setup } from '../servers/nest-a2a.js';

export async function heap(processes: Processes): Promise<Row[]> {
  const server = await processes.server('nest-a2a');
  await load(server, scoreLead(server), { calls: 15_000 });
  const early = (await server.memory()).live;
  await load(server, scoreLead(server), { calls: 60_000 });
  const late = (await server.memory()).live;
  return [
    {
      work: 'The heap from 15,000 to 75,000 tasks, memory store',
      figures: `${figure(early / 1e6)} to ${figure(late / 1e6)} MB`,
      value: (late / early - 1) * 100,
      unit: '% growth',
      target: { atMost: 10 },
    },
  ];
}

export async function file(processes: Processes): Promise<Row[]> {
  return [
    await relayed(processes, 'A 200 MiB file through a skill', { files: processes.path('files') }),
    await relayed(processes, 'A 200 MiB file through a skill, to S3 and back', { s3: await processes.s3() }),
  ];
}

async function relayed(processes: Processes, work: string, setup: Setup): Promise<Row> {
  const block = randomBytes(1024 * 1024);
  const source = createServer(({ url = '' }, response) => {
    Readable.from(Array.from({ length: Number(url.slice(1)) }, () => block)).pipe(response);
  }).listen(0, '127.0.0.1');
  processes.defer(() => source.close().closeAllConnections());
  await once(source, 'listening');
  const server = await processes.server('nest-a2a', setup);

  const relay = async (mebibytes: number): Promise<void> => {
    const url = `http://127.0.0.1:${(source.address() as AddressInfo).port}/${mebibytes}`;
    const task = await send(server, message('relay', { url }));
    const [sent, received] = [createHash('sha1'), createHash('sha1')];
    for (let count = 0; count < mebibytes; count++) sent.update(block);
    for await (const chunk of (await request(task.artifacts?.[0]?.parts[0]?.url ?? '')).body)
      received.update(chunk as Buffer);
    assert.equal(received.digest('hex'), sent.digest('hex'));
  };
  await relay(2);
  const before = (await server.memory()).resident;
  await relay(200);
  const peak = (await server.memory()).peakResident;
  return {
    work,
    figures: `${figure(before / 1e6)} MB resident before, ${figure(peak / 1e6)} MB at the peak`,
    value: (peak - before) / 1e6,
    unit: 'MB added',
    target: { atMost: 100 },
  };
}
