import 'reflect-metadata';
import type { Server } from 'node:http';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { Controller, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { announce } from './host.js';

const addThree = DBOS.registerWorkflow(
  async (): Promise<string> => {
    let sum = 0;
    for (const n of [1, 2, 3]) sum += await DBOS.runStep(async () => n, { name: 'add' });
    return String(sum);
  },
  { name: 'steps' },
);

@Controller()
class StepsController {
  @Post('steps')
  steps(): Promise<string> {
    return addThree();
  }
}

@Module({ controllers: [StepsController] })
class DbosModule {}

const { postgres } = JSON.parse(process.argv[2] ?? '{}') as { postgres: string };
DBOS.setConfig({ name: 'bench', systemDatabaseUrl: postgres, logLevel: 'error' });
await DBOS.launch();
const app = await NestFactory.create(DbosModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
