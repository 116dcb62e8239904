import { Readable } from 'node:stream';
import { ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { startPostgres, startS3 } from '../../scripts/services.mjs';
import { AppModule } from '../../src/app.module.js';
import { storage } from '../../src/storage.js';
import { eventually } from '../support/eventually.js';

const environment = { ...process.env };
afterEach(() => (process.env = { ...environment }));

it('is ready only while its database answers', async () => {
  const postgres = await startPostgres();
  Object.assign(process.env, { DATABASE_URL: postgres.url, REDIS_URL: '' });
  const app = await NestFactory.create(AppModule, new FastifyAdapter(), {
    logger: false,
    abortOnError: false,
  });
  try {
    await app.listen(0, '127.0.0.1');
    const ready = async () => fetch(`${await app.getUrl()}/ready`);
    await eventually(async () => expect((await ready()).status).toBe(200));
    await postgres.halt();
    const down = await ready();
    expect([down.status, await down.json()]).toMatchObject([
      503,
      { error: { a2a: { reason: 'The task store is unavailable.' } } },
    ]);
    await postgres.start();
    await eventually(async () => expect((await ready()).status).toBe(200));
  } finally {
    await app.close();
    await postgres.stop();
  }
});

it('keeps its files in S3_BUCKET', async () => {
  const server = await startS3();
  const { config, bucket } = server;
  try {
    Object.assign(process.env, {
      S3_BUCKET: bucket,
      S3_ENDPOINT: config.endpoint,
      AWS_REGION: config.region,
      AWS_ACCESS_KEY_ID: config.credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: config.credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    });
    const file = { id: 'id', taskId: 'task', name: 'leads.csv', mediaType: 'text/csv' };
    await storage().files!.storage!.save(file, Readable.from([Buffer.from('a,b')]));
    const listing = await new S3Client(config).send(new ListObjectsV2Command({ Bucket: bucket }));
    expect(listing.Contents).toHaveLength(2);
  } finally {
    await server.stop();
  }
});
