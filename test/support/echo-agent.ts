import { once } from 'node:events';
import {
  Controller,
  type INestApplication,
  type ModuleMetadata,
  type NestApplicationOptions,
} from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { IsString } from 'class-validator';
import {
  A2aModule,
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  Emits,
  TaskContext,
  type A2aOptions,
  type AgentOptions,
} from 'nest-a2a';
import type { ADAPTERS } from './app.js';

export class Greeting {
  @IsString() name!: string;
}

/** Skills that show what reached them, for tests of the wire. */
@Controller()
export class EchoSkills {
  @AgentSkill({ description: 'Gives back the parts that it was sent.', default: true })
  echo(@CurrentTask() task: TaskContext): unknown {
    return content({ parts: task.message.parts });
  }

  @AgentSkill({ description: 'Greets.' })
  @Emits('data', Greeting)
  greet(@DataPart(Greeting) greeting: Greeting): Greeting {
    return greeting;
  }

  @AgentSkill({ description: 'Streams two chunks.' })
  async *count(): AsyncIterable<string> {
    yield 'one ';
    yield 'two';
  }

  @AgentSkill({ description: 'Asks a question.' })
  ask(@CurrentTask() task: TaskContext): Promise<string> {
    return task.ask('Which one?');
  }

  @AgentSkill({ description: 'Works until it is canceled.' })
  async wait(@CurrentTask() task: TaskContext): Promise<void> {
    if (!task.signal.aborted) await once(task.signal, 'abort');
  }

  @AgentSkill({ description: 'Lists the active extensions.', respondWith: 'message' })
  extensions(@CurrentTask() task: TaskContext): string {
    return JSON.stringify(task.extensions);
  }
}

export interface EchoSetup extends Pick<ModuleMetadata, 'imports' | 'controllers' | 'providers'> {
  agent?: Partial<AgentOptions>;
  options?: Partial<A2aOptions>;
  appOptions?: NestApplicationOptions;
  /** What `main.ts` would do before it listens. */
  configure?: (app: any) => unknown;
}

export interface EchoApp {
  app: INestApplication;
  origin: string;
  /** The agent's URL. */
  url: string;
}

export async function startEcho(
  adapter: (typeof ADAPTERS)[number] | AbstractHttpAdapter,
  { agent, options, appOptions, configure, imports = [], controllers = [], providers }: EchoSetup = {},
): Promise<EchoApp> {
  const a2a = A2aModule.forRoot({
    agents: [{ name: 'Echo', description: 'Echoes.', ...agent }],
    // Webhooks can be registered, and none can be dialled.
    outbound: {
      allow: ['hooks.test'],
      lookup: (_name, _options, done) => done(new Error('No such host.'), []),
    },
    shutdownGraceMs: 10,
    ...options,
  });
  const module = await Test.createTestingModule({
    imports: [a2a, ...imports],
    controllers: [EchoSkills, ...controllers],
    providers,
  }).compile();
  const http =
    adapter === 'fastify' ? new FastifyAdapter() : adapter === 'express' ? new ExpressAdapter() : adapter;
  const app = module.createNestApplication(http, { logger: false, ...appOptions });
  await configure?.(app);
  await app.listen(0, '127.0.0.1');
  const origin = await app.getUrl();
  return { app, origin, url: origin + (agent?.path ?? '/a2a').replace(/\/$/, '') };
}
