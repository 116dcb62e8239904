import { randomUUID } from 'node:crypto';
import type { INestApplication, LoggerService, ModuleMetadata } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { A2aModule, A2aTasks, type A2aOptions, type AgentOptions, type Task, type TaskEvent } from 'nest-a2a';

export const ADAPTERS = ['fastify', 'express'] as const;

export interface AppSetup extends Pick<ModuleMetadata, 'controllers' | 'providers' | 'imports'> {
  adapter?: (typeof ADAPTERS)[number];
  /** The module's options. Without `agents` there is one, named "Test agent", at /a2a. */
  options?: Partial<A2aOptions>;
  /** More options for that one agent. */
  agent?: Partial<AgentOptions>;
  /** Called before the app is initialised. */
  configure?: (app: INestApplication) => unknown;
}

export interface SendOptions {
  skillId?: string;
  taskId?: string;
  contextId?: string;
  /** More fields for the message. */
  message?: object;
  configuration?: object;
  metadata?: object;
  headers?: Record<string, string>;
}

/** Text, or 1.0 parts. */
export type Said = string | object[];

export type TestApp = Awaited<ReturnType<typeof startApp>>;

// Nest has one logger for the whole process, so each app hears what any says from its start on.
const allLogs: string[][] = [];
const record = (...words: unknown[]) => allLogs.forEach((logs) => logs.push(words.join(' ')));
const logger: LoggerService = { log: record, warn: record, error: record };

/** A real app on a loopback port, with a plain JSON-RPC caller for its first agent. */
export async function startApp({ adapter = 'fastify', options, agent, configure, ...metadata }: AppSetup) {
  const agents = options?.agents ?? [{ name: 'Test agent', description: 'For tests.', ...agent }];
  const logs: string[] = [];
  allLogs.push(logs);
  const module = await Test.createTestingModule({
    ...metadata,
    imports: [A2aModule.forRoot({ shutdownGraceMs: 0, ...options, agents }), ...(metadata.imports ?? [])],
  })
    .setLogger(logger)
    .compile();
  const app = module.createNestApplication(
    adapter === 'fastify' ? new FastifyAdapter() : new ExpressAdapter(),
  );
  await configure?.(app);
  await app.listen(0, '127.0.0.1');
  const origin = await app.getUrl();
  const url = origin + (agents[0]?.path ?? '/a2a');
  return { app, origin, url, logs, tasks: app.get(A2aTasks), close: () => app.close(), ...caller(url) };
}

/** Speaks A2A 1.0 over JSON-RPC with nothing but `fetch`. */
export function caller(url: string) {
  const post = (method: string, params: object, headers?: Record<string, string>, signal?: AbortSignal) =>
    fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'a2a-version': '1.0', ...headers },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
      signal,
    });

  /** The whole JSON-RPC response, with its HTTP `status` and `headers`. */
  async function rpc(method: string, params: object, headers?: Record<string, string>): Promise<any> {
    const response = await post(method, params, headers);
    return { status: response.status, headers: response.headers, ...((await response.json()) as object) };
  }

  async function result(method: string, params: object, headers?: Record<string, string>): Promise<any> {
    const response = await rpc(method, params, headers);
    if (response.error)
      throw Object.assign(new Error(response.error.message), response.error, { status: response.status });
    return response.result;
  }

  /** Resolves once the stream is open. */
  async function open(
    method: string,
    params: object,
    headers?: Record<string, string>,
    signal?: AbortSignal,
  ) {
    const response = await post(method, params, headers, signal);
    if (!response.headers.get('content-type')?.includes('event-stream')) {
      const { error } = (await response.json()) as any;
      throw Object.assign(new Error(error.message), error, { status: response.status });
    }
    const frames = response
      .body!.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream());
    return (async function* (): AsyncGenerator<TaskEvent> {
      for await (const { data } of frames) {
        const { result, error } = JSON.parse(data);
        if (error) throw Object.assign(new Error(error.message), error);
        yield result;
      }
    })();
  }

  return {
    rpc,
    result,
    open,
    /** The task. A JSON-RPC error is thrown, with its `code` and HTTP `status`. */
    send: async (said: Said, options: SendOptions = {}): Promise<Task> =>
      (await result('SendMessage', sendParams(said, options), options.headers)).task,
    stream: async (said: Said, options: SendOptions = {}): Promise<TaskEvent[]> =>
      collect(await open('SendStreamingMessage', sendParams(said, options), options.headers)),
    get: (id: string, headers?: Record<string, string>): Promise<Task> => result('GetTask', { id }, headers),
  };
}

export function sendParams(
  said: Said,
  { skillId, taskId, contextId, message, configuration, metadata }: SendOptions = {},
) {
  const parts = typeof said === 'string' ? [{ text: said }] : said;
  return {
    message: {
      messageId: randomUUID(),
      role: 'ROLE_USER',
      parts,
      taskId,
      contextId,
      metadata: skillId ? { skillId } : undefined,
      ...message,
    },
    configuration,
    metadata,
  };
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
