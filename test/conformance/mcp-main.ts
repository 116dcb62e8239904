import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { McpConformanceSkills } from './mcp-skills.js';

const agent = {
  name: 'Conformance agent',
  description: 'The agent that the MCP conformance suite is run against.',
  // One scenario demands a root `allOf` in a tool's schema, and another a tool that refuses clients without tasks.
  mcp: mcpBinding({ path: '/mcp', exactSchemas: true, tasksOnly: ['failing_job'] }),
};

@Module({ imports: [A2aModule.forRoot({ agents: [agent] })], controllers: [McpConformanceSkills] })
class ConformanceModule {}

const app = await NestFactory.create(ConformanceModule, new FastifyAdapter());
await app.enableShutdownHooks().listen(process.env.PORT ?? 9999, '127.0.0.1');
