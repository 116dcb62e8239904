import 'reflect-metadata';
import type { Server } from 'node:http';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';
import { announce } from './host.js';

const agent = { ...salesAgent, mcp: mcpBinding({ path: '/mcp' }) };

@Module({ imports: [A2aModule.forRoot({ agents: [agent] }), SalesModule] })
class McpModule {}

const app = await NestFactory.create(McpModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
