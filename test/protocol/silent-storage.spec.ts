import { randomBytes } from 'node:crypto';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { S3Client } from '@aws-sdk/client-s3';
import { Logger } from '@nestjs/common';
import type { A2aOptions } from 'nest-a2a';
import { s3Storage } from 'nest-a2a/s3';
import { caller } from '../support/app.js';
import { loopbackServer } from '../support/loopback-server.js';
import { gate, skillApp } from '../support/skill-app.js';

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  jest.restoreAllMocks();
  for (const cleanUp of cleanUps.splice(0)) await cleanUp();
});

async function s3(listener: Parameters<typeof loopbackServer>[0]) {
  const server = await loopbackServer(listener);
  const credentials = { accessKeyId: 'a', secretAccessKey: 'b' };
  const client = new S3Client({ endpoint: server.url, region: 'here', forcePathStyle: true, credentials });
  cleanUps.push(() => (client.destroy(), server.close()));
  return s3Storage({ client, bucket: 'files' });
}

it.each<[string, (asked: () => void) => Promise<Partial<A2aOptions>>]>([
  ['S3', async (asked) => ({ files: { storage: await s3(asked) }, retention: { finishedMs: 1 } })],
  ['onRemove', async (asked) => ({ retention: { finishedMs: 1, onRemove: () => (asked(), gate()) } })],
])('an app closes while its %s never answers', async (_, options) => {
  const asked = gate();
  const { app, url } = await skillApp(() => 'Done', await options(() => asked.open()));
  await caller(url).send('Go');
  await asked;
  const logged = jest.spyOn(Logger.prototype, 'error').mockImplementation();
  await app.close();
  expect(String(logged.mock.calls)).toContain('The app closed before the answer came.');
});

describe('s3Storage', () => {
  const record = { id: 'f', taskId: 't', name: 'a', mediaType: 'a/b' };

  it("leaves the client's 50 sockets free while more downloads than that stall", async () => {
    const bytes = randomBytes(2.5 * 2 ** 20);
    const storage = await s3(({ method, url, headers }, response) => {
      if (method === 'PUT') return void response.end();
      if (url?.includes('/records/')) return void response.end(JSON.stringify(record));
      const [from = 0, to = Infinity] = headers.range?.match(/\d+/g)?.map(Number) ?? [];
      const part = bytes.subarray(from, to + 1);
      response.writeHead(headers.range ? 206 : 200, { 'content-length': part.length }).end(part);
    });
    const streams: Readable[] = [];
    for (let count = 0; count < 51; count++) {
      const { stream } = (await storage.open('f'))!;
      await new Promise((resolve) => stream.once('readable', resolve));
      streams.push(stream);
    }
    await storage.save(record, (async function* () {})());
    expect((await buffer(streams[0]!)).equals(bytes)).toBe(true);
  });

  it.each([
    ['NoSuchKey', undefined],
    ['NoSuchBucket', 'NoSuchBucket'],
  ])('takes a 404 of %s to a delete for what it is', async (code, failure) => {
    const deleted: unknown[] = [];
    const storage = await s3(({ method, url }, response) => {
      if (method === 'GET') {
        return void response.end(
          '<ListBucketResult><Contents><Key>tasks/t/f</Key></Contents></ListBucketResult>',
        );
      }
      deleted.push(url);
      response.writeHead(404).end(`<Error><Code>${code}</Code></Error>`);
    });
    expect(await storage.remove('t').catch(({ name }: Error) => name)).toBe(failure);
    expect(deleted).toHaveLength(failure ? 1 : 2);
  });
});
