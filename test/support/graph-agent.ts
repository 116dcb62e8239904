import { Controller, type INestApplication, type LoggerService } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import {
  A2aModule,
  AgentSkill,
  CurrentTask,
  TaskContext,
  type A2aOptions,
  type Part,
  type Task,
} from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';
import { runGraph, type RunGraphOptions, type RunnableGraph } from 'nest-a2a/langgraph';
import { testClient } from 'nest-a2a/testing';

const apps: INestApplication[] = [];

/** What the apps of the current test have logged as warnings and errors. */
export const logged: string[] = [];

export async function closeApps(): Promise<void> {
  await Promise.all(apps.splice(0).map((app) => app.close()));
}

afterEach(async () => {
  await closeApps();
  logged.length = 0;
});

/** Serves the graph as an agent's only skill, until the test ends. */
export async function serveGraph<State>(
  graph: RunnableGraph<State>,
  options?: RunGraphOptions<State>,
  moduleOptions?: Partial<A2aOptions>,
): Promise<AgentClient> {
  @Controller()
  class GraphController {
    @AgentSkill({ description: 'Runs a graph.', restarts: 1 })
    run(@CurrentTask() task: TaskContext): Promise<unknown> {
      return runGraph(graph, task, options);
    }
  }
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [{ name: 'Graph', description: 'A graph.' }], ...moduleOptions })],
    controllers: [GraphController],
  }).compile();
  const record = (...entry: unknown[]): unknown => logged.push(entry.map(String).join(' '));
  const logger: LoggerService = { log: () => undefined, warn: record, error: record };
  const app = module.createNestApplication(new FastifyAdapter(), { logger });
  apps.push(app);
  return testClient(app);
}

/** Each artifact's parts, by its id. */
export function artifactsOf({ task }: { task: Task | undefined }): Record<string, Part[]> {
  return Object.fromEntries((task?.artifacts ?? []).map(({ artifactId, parts }) => [artifactId, parts]));
}
