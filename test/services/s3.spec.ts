import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { ListMultipartUploadsCommand, ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import { content, type FileRecord } from 'nest-a2a';
import { postgresStore } from 'nest-a2a/postgres';
import { s3Storage } from 'nest-a2a/s3';
import { startS3, type S3Service } from '../../scripts/services.mjs';
import { caller } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { skillApp } from '../support/skill-app.js';
import { serviceUrl, uniqueName } from './servers.js';

const MIB = 1024 * 1024;
const BLOCK = randomBytes(MIB);

let server: S3Service;
let client: S3Client;
let prefix: string;

beforeAll(async () => {
  server = await startS3();
  client = new S3Client(server.config);
});
beforeEach(() => (prefix = uniqueName()));
afterAll(async () => {
  client?.destroy();
  await server?.stop();
});

const newStorage = (folder = prefix) => s3Storage({ client, bucket: server.bucket, prefix: folder });
const record = (id: string, taskId = 'task'): FileRecord => ({ id, taskId, name: 'a', mediaType: 'a/b' });
const hash = (bytes: Uint8Array) => createHash('sha1').update(bytes).digest('hex');

async function* blocks(count: number, error?: Error) {
  for (let n = 0; n < count; n++) yield Buffer.concat([BLOCK.subarray(1), Buffer.of(n)]);
  if (error) throw error;
}

async function keys(): Promise<string[]> {
  const page = await client.send(new ListObjectsV2Command({ Bucket: server.bucket, Prefix: `${prefix}/` }));
  return (page.Contents ?? []).map(({ Key }) => Key!);
}

describe('s3Storage', () => {
  it.each([0, 1, 5, 11])('gives back a file of %i MiB with its record, whatever its name', async (size) => {
    const file = { ...record('id'), name: `../漢 "😀"\0\r\n\ud800${'long'.repeat(2000)}` };
    await newStorage().save(file, blocks(size));
    const { stream, ...found } = (await newStorage(`/${prefix}/`).open('id'))!;
    expect(found).toEqual({ ...file, size: size * MIB });
    expect(hash(await buffer(stream))).toBe(hash(await buffer(blocks(size))));
  });

  it.each([1, 12])('keeps nothing of a source that fails after %i MiB', async (size) => {
    await expect(newStorage().save(record('id'), blocks(size, new Error('cut')))).rejects.toThrow('cut');
    const { Uploads = [] } = await client.send(new ListMultipartUploadsCommand({ Bucket: server.bucket }));
    expect([await newStorage().open('id'), await keys(), Uploads]).toEqual([undefined, [], []]);
  });

  it("removes a task's files and no others, and names no id in a key", async () => {
    const storage = newStorage();
    const files = [record('secret-1', 'secret'), record('secret-2', 'secret'), record('kept', 'secret-too')];
    for (const file of files) await storage.save(file, blocks(0));
    expect((await keys()).join()).not.toContain('secret');
    await newStorage(`${prefix}-other`).remove('secret-too');
    await storage.remove('has none');
    await storage.remove('secret');
    const found = await Promise.all(files.map(({ id }) => storage.open(id)));
    found[2]?.stream.destroy();
    expect([found.map((file) => file?.id), (await keys()).length]).toEqual([
      [undefined, undefined, 'kept'],
      2,
    ]);
  });

  it('rejects, and does not call a file missing, when its bucket or its keys are wrong', async () => {
    const credentials = { ...server.config.credentials, secretAccessKey: 'wrong' };
    const refused = s3Storage({
      client: new S3Client({ ...server.config, credentials }),
      bucket: server.bucket,
    });
    await expect(refused.open('id')).rejects.toMatchObject({ name: 'SignatureDoesNotMatch' });
    await expect(refused.save(record('id'), blocks(11))).rejects.toMatchObject({
      name: 'SignatureDoesNotMatch',
    });
    await expect(s3Storage({ client, bucket: 'absent' }).open('id')).rejects.toMatchObject({
      name: 'NoSuchBucket',
    });
    expect(() => s3Storage({ client, bucket: undefined as never })).toThrow('needs a client and a bucket');
  });
});

it('serves from one replica the file that another stored, until its task is deleted', async () => {
  const replica = (finishedMs: number) =>
    skillApp(() => content({ files: [{ name: 'report.bin', stream: blocks(7) }] }), {
      store: postgresStore({ connectionString: serviceUrl('TEST_DATABASE_URL'), tablePrefix: `${prefix}_` }),
      files: { storage: newStorage() },
      retention: { finishedMs },
    });
  const [writer, reader] = await Promise.all([replica(Infinity), replica(Infinity)]);
  const apps = [reader.app];
  try {
    const task = await caller(writer.url)
      .send('Report.')
      .finally(() => writer.app.close());
    const url = task.artifacts![0]!.parts[0]!.url!.replace(writer.url, reader.url);
    const response = await fetch(url);
    expect(response.headers.get('content-disposition')).toContain('report.bin');
    expect(hash(Buffer.from(await response.arrayBuffer()))).toBe(hash(await buffer(blocks(7))));

    apps.push((await replica(1)).app);
    await eventually(async () => expect(await keys()).toEqual([]));
    expect((await fetch(url)).status).toBe(404);
  } finally {
    await Promise.all(apps.map((app) => app.close()));
  }
});
