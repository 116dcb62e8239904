import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule } from 'nest-a2a';
import { grpcBinding } from 'nest-a2a/grpc';
import { ConformanceSkills, PrefixRouter } from './skills.js';

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [
        {
          name: 'Conformance agent',
          description: 'The agent that the A2A conformance suite is run against.',
          router: PrefixRouter,
          grpc: grpcBinding({ address: '127.0.0.1:0' }),
          card: { securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } },
        },
      ],
      // The suite sends no credentials, and reuses message ids for different tasks.
      identify: () => ({ id: 'suite' }),
      deduplicate: 'never',
      // It also registers webhooks on example.com. No name resolves, so only its own receiver is ever dialled.
      outbound: {
        allow: ['127.0.0.1', 'example.com'],
        lookup: (hostname, _options, done) => done(new Error(`${hostname} is not looked up here.`), []),
      },
    }),
  ],
  controllers: [ConformanceSkills],
})
class ConformanceModule {}

const app = await NestFactory.create(ConformanceModule, new FastifyAdapter());
await app.enableShutdownHooks().listen(process.env.PORT ?? 9999, '127.0.0.1');
