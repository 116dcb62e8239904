import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Server, ServerResponse } from 'node:http';
import { Body, Controller, HttpCode, Module, Post, Res, ValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { LeadScore } from '../../src/sales/lead-score.dto.js';
import { Lead } from '../../src/sales/lead.dto.js';
import { ScoringService } from '../../src/sales/scoring.service.js';
import { toWire } from './baseline-checks.js';
import { Chunks, chunkText } from './chunks.js';
import { announce } from './host.js';

/** The same work with no A2A: an ordinary route, and a bare loop that writes the same frames. */
@Controller()
class PlainController {
  constructor(private readonly scoring: ScoringService) {}

  @Post('score')
  @HttpCode(200)
  async score(@Body() lead: Lead): Promise<object> {
    return toWire(LeadScore, await this.scoring.score(lead));
  }

  @Post('chunks')
  async chunks(@Body() { count, size }: Chunks, @Res() { raw }: { raw: ServerResponse }): Promise<void> {
    const ids = { taskId: randomUUID(), contextId: randomUUID() };
    const frame = (result: object): string =>
      `data: ${JSON.stringify({ jsonrpc: '2.0', id: 1, result })}\n\n`;
    raw.writeHead(200, { 'content-type': 'text/event-stream' });
    for (let index = 0; index < count; index++) {
      const artifact = { artifactId: 'response', parts: [{ text: chunkText(index, size) }] };
      const artifactUpdate = { ...ids, artifact, append: index > 0, lastChunk: index === count - 1 };
      if (!raw.write(frame({ artifactUpdate }))) await once(raw, 'drain');
    }
    raw.end(frame({ statusUpdate: { ...ids, status: { state: 'TASK_STATE_COMPLETED' } } }));
  }
}

@Module({ controllers: [PlainController], providers: [ScoringService] })
class PlainModule {}

const app = await NestFactory.create(PlainModule, new FastifyAdapter(), { logger: ['error'] });
app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true }));
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
