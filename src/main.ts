import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';

const app = await NestFactory.create(AppModule, new FastifyAdapter());
// On SIGTERM, running skills get time to finish.
app.enableShutdownHooks();
await app.listen(process.env.PORT || 3000, process.env.HOST || '127.0.0.1');
