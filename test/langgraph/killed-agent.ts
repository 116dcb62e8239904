// An agent in a process of its own, which kills itself at the given point of a generated graph.
import 'reflect-metadata';
import { appendFileSync } from 'node:fs';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { runShape } from './generated-graph.js';

const [directory, shape, killAt] = process.argv.slice(2) as [string, string, string];
const saver = SqliteSaver.fromConnString(`${directory}/checkpoints.db`);

@Controller()
class Skills {
  @AgentSkill({ description: 'Runs a graph.' })
  run(@CurrentTask() task: TaskContext) {
    return runShape(JSON.parse(shape), task, saver, (event, node, key) => {
      appendFileSync(`${directory}/trace`, `${JSON.stringify([event, node, key])}\n`);
      if (`${event} ${node}` === killAt) process.kill(process.pid, 'SIGKILL');
    });
  }
}

const store = sqliteStore({ path: `${directory}/tasks.db` });
@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Graph', description: 'A graph.' }], store })],
  controllers: [Skills],
})
class App {}

process.on('disconnect', () => process.exit(1));
const app = await NestFactory.create(App, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
process.send!(`${await app.getUrl()}/a2a`);
