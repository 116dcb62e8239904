import 'reflect-metadata';
import type { IncomingMessage, Server } from 'node:http';
import {
  Body,
  ClassSerializerInterceptor,
  Controller,
  HttpCode,
  Module,
  Param,
  ParseIntPipe,
  Post,
  UnauthorizedException,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
  type CanActivate,
  type ExecutionContext,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, RouteSkill } from 'nest-a2a';
import type { LeadScore } from '../../src/sales/lead-score.dto.js';
import { Lead } from '../../src/sales/lead.dto.js';
import { ScoringService } from '../../src/sales/scoring.service.js';
import { announce } from './host.js';

function requireHeader({ headers }: IncomingMessage, _response: unknown, next: () => void): void {
  if (!headers['content-type']) throw new UnauthorizedException();
  next();
}

class OwnTeam implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    return context.switchToHttp().getRequest<{ params: { team: string } }>().params.team === '7';
  }
}

/** One method, called over REST and as a skill, with one of each thing that Nest can put around it. */
@Controller('teams/:team')
class TeamsController {
  constructor(private readonly scoring: ScoringService) {}

  @Post('score')
  @HttpCode(200)
  @UseGuards(OwnTeam)
  @UseInterceptors(ClassSerializerInterceptor)
  @RouteSkill({ description: 'Scores a lead.' })
  async scoreLead(@Param('team', ParseIntPipe) _team: number, @Body() lead: Lead): Promise<LeadScore> {
    return this.scoring.score(lead);
  }
}

@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Bench', description: 'Is measured.' }] })],
  controllers: [TeamsController],
  providers: [ScoringService],
})
class RouteModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(requireHeader).forRoutes(TeamsController);
  }
}

const setup = JSON.parse(process.argv[2] ?? '{}') as { adapter?: string };
const adapter = setup.adapter === 'Express' ? new ExpressAdapter() : new FastifyAdapter();
const app = await NestFactory.create(RouteModule, adapter, { logger: ['error'] });
app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true }));
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
