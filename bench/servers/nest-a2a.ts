import 'reflect-metadata';
import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { S3ClientConfig } from '@aws-sdk/client-s3';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import {
  A2aModule,
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  diskStorage,
  FileParts,
  TaskContext,
  TextPart,
  type ContentFields,
  type FileStorage,
  type IncomingFile,
} from 'nest-a2a';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { SalesModule } from '../../src/sales/sales.agent.js';
import { Chunks, chunkText } from './chunks.js';
import { announce } from './host.js';

export interface Setup {
  sqlite?: string;
  postgres?: string;
  files?: string;
  s3?: { config: S3ClientConfig; bucket: string };
  cluster?: { redis?: string; worker: boolean; concurrency?: number };
}

@Controller()
class BenchController {
  @AgentSkill({ description: 'Streams text.' })
  async *chunks(
    @DataPart() { count, size }: Chunks,
    @CurrentTask() task: TaskContext,
  ): AsyncGenerator<string> {
    if (task.metadata.askFirst) await task.ask('Ready?');
    for (let index = 0; index < count; index++) yield chunkText(index, size);
  }

  @AgentSkill({ description: 'Gives a file back.' })
  relay(@FileParts() [file]: [IncomingFile]): ContentFields {
    return content({ files: [{ name: file.name, mediaType: file.mediaType, stream: file.stream() }] });
  }

  @AgentSkill({ description: 'Waits for so many milliseconds.', queue: true })
  async wait(@TextPart() ms: string): Promise<string> {
    if (ms !== '0') await sleep(Number(ms));
    return ms;
  }
}

const { sqlite, postgres, files, s3, cluster } = JSON.parse(process.argv[2] ?? '{}') as Setup;
const { redis, ...work } = cluster ?? {};

/** The AWS SDK is loaded only where it is measured, since it would add to every other server's heap. */
async function fileStorage(): Promise<FileStorage | undefined> {
  if (!s3) return files ? diskStorage({ directory: files }) : undefined;
  const [{ S3Client }, { s3Storage }] = await Promise.all([
    import('@aws-sdk/client-s3'),
    import('nest-a2a/s3'),
  ]);
  return s3Storage({ client: new S3Client(s3.config), bucket: s3.bucket });
}
const storage = await fileStorage();

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [{ name: 'Bench', description: 'Is measured.' }],
      store: sqlite
        ? sqliteStore({ path: sqlite })
        : postgres
          ? postgresStore({ connectionString: postgres })
          : undefined,
      cluster: cluster && postgres ? bullmq({ ...(redis ? { redis } : { postgres }), ...work }) : undefined,
      files: { storage },
      outbound: { allow: ['127.0.0.1'] },
    }),
    SalesModule,
  ],
  controllers: [BenchController],
})
class BenchModule {}

const app = await NestFactory.create(BenchModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
