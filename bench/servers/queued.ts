// A queued skill that does nothing, on whichever build of the library it is given.
import 'reflect-metadata';
import type { Server } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { announce } from './host.js';

interface QueuedSetup {
  /** The directory that holds the library's `dist`. */
  library: string;
  postgres: string;
  redis?: string;
  worker: boolean;
}

const { library, postgres, redis, worker } = JSON.parse(process.argv[2] ?? '{}') as QueuedSetup;
const entry = (path: string): Promise<unknown> => import(pathToFileURL(join(library, 'dist', path)).href);
const { A2aModule, AgentSkill, TextPart } = (await entry('index.js')) as typeof import('nest-a2a');
const { bullmq } = (await entry('cluster/index.js')) as typeof import('nest-a2a/bullmq');
const { postgresStore } = (await entry('stores/postgres/index.js')) as typeof import('nest-a2a/postgres');

@Controller()
class QueuedController {
  @AgentSkill({ description: 'Gives its text back.', queue: true })
  wait(@TextPart() text: string): string {
    return text;
  }
}

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [{ name: 'Bench', description: 'Is measured.' }],
      store: postgresStore({ connectionString: postgres }),
      cluster: bullmq({ ...(redis ? { redis } : { postgres }), worker }),
    }),
  ],
  controllers: [QueuedController],
})
class QueuedModule {}

const app = await NestFactory.create(QueuedModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
