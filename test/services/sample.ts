import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from '../../src/app.module.js';

export let sample: INestApplication;
/** The URL of its sales agent. */
export let sales: string;

/** Runs the sample for the file, on SQLite in a folder of its own. */
export function useSample(): void {
  let directory: string;
  beforeAll(async () => {
    directory = process.env.DATA_DIR = await mkdtemp(join(tmpdir(), 'sample-'));
    delete process.env.DATABASE_URL;
    delete process.env.REDIS_URL;
    await startSample();
  });
  afterAll(async () => {
    await sample?.close();
    await rm(directory, { recursive: true });
  });
}

/** A later start takes the port of the first. */
export async function startSample(): Promise<void> {
  // A connection that the browser has opened ahead of need would hold up `close`.
  const adapter = new FastifyAdapter({ forceCloseConnections: true });
  sample = await NestFactory.create(AppModule, adapter, { logger: false, abortOnError: false });
  await sample.listen(sales ? new URL(sales).port : 0, '127.0.0.1');
  sales = `${await sample.getUrl()}/a2a/sales-agent`;
}
