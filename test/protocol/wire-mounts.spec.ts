import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Body,
  type CanActivate,
  Controller,
  type ExecutionContext,
  Get,
  type MiddlewareConsumer,
  Module,
  Post,
  UnauthorizedException,
} from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import express from 'express';
import { A2aModule, A2aTasks, AgentSkill } from 'nest-a2a';
import { ADAPTERS } from '../support/app.js';
import { type EchoApp, EchoSkills, type EchoSetup, startEcho } from '../support/echo-agent.js';
import { envelope, raw, sendTo } from '../support/raw-http.js';

const MIB = 1024 * 1024;
const trace = new AsyncLocalStorage<string>();

@Controller()
class AppRoutes {
  @Post('orders')
  order(@Body() body: unknown): unknown {
    return { body };
  }

  @Get(['tasks', 'api/tasks/:id', 'a2a/status'])
  own(): string {
    return 'own';
  }

  @AgentSkill({ description: 'Gives what the middleware stored.' })
  traced(): string {
    return trace.getStore() ?? 'lost';
  }
}

@Module({})
class Tracing {
  configure(consumer: MiddlewareConsumer): void {
    consumer
      .apply((request: any, _: unknown, next: () => void) => trace.run(request.headers['x-trace'], next))
      .forRoutes('{*path}');
  }
}

const sized = (bytes: number) => envelope('SendMessage', sendTo('count', [{ text: 'x'.repeat(bytes) }]));

let echo: EchoApp | undefined;
afterEach(() => echo?.app.close());

describe.each(ADAPTERS)('mounted on %s', (adapter) => {
  const start = async (setup?: EchoSetup) =>
    (echo = await startEcho(adapter, { controllers: [AppRoutes], ...setup }));
  const parser = (bytes: number) => (app: any) =>
    adapter === 'express'
      ? app.useBodyParser('json', { limit: bytes })
      : app.useBodyParser('application/json', { bodyLimit: bytes });

  it.each<[string, EchoSetup]>([
    ['as Nest sets it', {}],
    ['smaller', { configure: parser(1000) }],
    ['larger', { configure: parser(50 * MIB) }],
    ['off', { appOptions: { bodyParser: false } }],
  ])("holds limits.requestBytes when the app's parser is %s", async (_, setup) => {
    const { url } = await start({ ...setup, options: { limits: { requestBytes: 2 * MIB } } });
    const message = expect.stringContaining('limits.requestBytes');
    for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
      expect(await raw(url, { body: sized(3 * MIB), headers })).toMatchObject({
        status: 413,
        json: { jsonrpc: '2.0', error: { message } },
      });
      expect(await raw(`${url}/message:send`, { body: sized(3 * MIB), headers })).toMatchObject({
        status: 413,
        json: { error: { code: 413, message } },
      });
      expect((await raw(url, { body: sized(1.9 * MIB), headers })).json.result.task.status.state).toBe(
        'TASK_STATE_COMPLETED',
      );
    }
  });

  it.each(['/a2a', '/'])("leaves the app's routes and parser alone with the agent at %s", async (path) => {
    const { origin, url } = await start({ agent: { path } });
    const form = { body: 'a=1', headers: { 'content-type': 'application/x-www-form-urlencoded' } };
    expect((await raw(`${origin}/orders`, form)).json).toEqual({ body: { a: '1' } });
    expect(await raw(`${origin}/orders`, { body: sized(2 * MIB) })).toMatchObject({
      status: 413,
      json: { statusCode: 413 },
    });
    for (const own of ['/tasks', '/api/tasks/1', '/a2a/status'])
      expect((await raw(origin + own)).text).toBe('own');
    for (const none of ['/nothing', '/tasks/a/b']) expect((await raw(url + none)).json.statusCode).toBe(404);
    expect((await raw(url, { body: sized(2 * MIB) })).json.result.task).toBeDefined();
    expect((await raw(`${url}/tasks/none`)).json.error.status).toBe('NOT_FOUND');
    expect((await raw(`${url}/.well-known/agent-card.json`)).json.url).toMatch(new RegExp(`^${url}/?$`));
  });

  it('keeps nested agents apart, outside the global prefix', async () => {
    const agents = ['/', '/a2a', '/a2a/sales'].map((path, index) => ({
      name: `Agent ${index}`,
      description: 'Echoes.',
      path,
    }));
    const { origin } = await start({ options: { agents }, configure: (app) => app.setGlobalPrefix('api') });
    const { task } = (await raw(`${origin}/a2a/sales/message:send`, { body: sendTo('echo') })).json;
    expect((await raw(`${origin}/a2a/sales/tasks/${task.id}`)).json.id).toBe(task.id);
    expect((await raw(`${origin}/a2a/tasks/${task.id}`)).status).toBe(404);
    expect((await raw(`${origin}/a2a/.well-known/agent.json`)).json.name).toBe('Agent 1');
    expect((await raw(`${origin}/api/tasks`)).text).toBe('own');
  });

  it("runs the app's middleware, keeps its AsyncLocalStorage, and applies CORS to streams and errors", async () => {
    const { url } = await start({ imports: [Tracing], configure: (app) => app.enableCors() });
    const headers = { 'x-trace': 'trace-1', origin: 'https://app.test' };
    const params = sendTo('traced', [{ text: 'x'.repeat(MIB) }]);
    const stream = await raw(url, { body: envelope('SendStreamingMessage', params), headers });
    const broken = await raw(url, { body: '{', headers });
    const preflight = await raw(url, {
      method: 'OPTIONS',
      headers: { ...headers, 'access-control-request-method': 'POST' },
    });
    expect(stream.text.includes('"text":"trace-1"')).toBe(true);
    for (const reply of [stream, broken, preflight])
      expect(reply.headers['access-control-allow-origin']).toBe('*');
  });

  it("runs a module's middleware under a global prefix that excludes the agent's path", async () => {
    const exclude = ['a2a', 'a2a/{*path}'];
    const { url } = await start({
      imports: [Tracing],
      configure: (app) => app.setGlobalPrefix('api', { exclude }),
    });
    const headers = { 'x-trace': 'trace-1' };
    expect((await raw(url, { body: envelope('SendMessage', sendTo('traced')), headers })).text).toContain(
      'trace-1',
    );
    expect((await raw(`${url}/message:send`, { body: sendTo('traced'), headers })).text).toContain('trace-1');
  });

  it('shows guards the body, parsed and raw, and lets their refusal win over bad params', async () => {
    const seen: unknown[] = [];
    class Refusing implements CanActivate {
      canActivate(context: ExecutionContext): boolean {
        const { body, rawBody } = context.switchToHttp().getRequest();
        seen.push([body, String(rawBody)]);
        throw new UnauthorizedException();
      }
    }
    const securitySchemes = { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } };
    const { url } = await start({ agent: { guards: [Refusing], card: { securitySchemes } } });
    const body = envelope('SendMessage', { message: 5 });
    const refused = { status: 401, headers: { 'www-authenticate': expect.stringMatching(/^Bearer/) } };
    expect(await raw(url, { body })).toMatchObject({ ...refused, json: { id: 7, error: { code: -32000 } } });
    expect(seen).toEqual([[body, JSON.stringify(body)]]);
    expect(await raw(`${url}/message:send`, { body: '{' })).toMatchObject({
      ...refused,
      json: { error: { status: 'UNAUTHENTICATED' } },
    });
    expect((await raw(`${url}/.well-known/agent-card.json`)).status).toBe(200);
  });

  it("keeps the throttler's headers, on a stream and on its refusal", async () => {
    const { url } = await start({
      imports: [ThrottlerModule.forRoot([{ ttl: 60_000, limit: 1 }])],
      providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
    });
    const stream = () => raw(`${url}/message:stream`, { body: sendTo('count') });
    expect((await stream()).headers).toMatchObject({
      'content-type': 'text/event-stream',
      'x-ratelimit-remaining': '0',
    });
    expect(await stream()).toMatchObject({ status: 429, headers: { 'retry-after': expect.any(String) } });
  });

  it('tells a caller when to try again if the process is full', async () => {
    const { url } = await start({ options: { limits: { runningTasks: 1 } } });
    const send = () =>
      raw(url, {
        body: envelope('SendMessage', { ...sendTo('wait'), configuration: { returnImmediately: true } }),
      });
    await send();
    expect(await send()).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  });

  describe("the card's URL", () => {
    const forwarded = { 'x-forwarded-host': 'agents.test', 'x-forwarded-proto': 'https' };
    const urlFor = async (headers: Record<string, string>) =>
      (await raw(`${echo?.url}/.well-known/agent.json`, { headers })).json.url;

    it('follows a proxy that the adapter trusts', async () => {
      echo =
        adapter === 'fastify'
          ? await startEcho(new FastifyAdapter({ trustProxy: true }))
          : await startEcho(adapter, { configure: (app) => app.set('trust proxy', true) });
      expect(await urlFor(forwarded)).toBe('https://agents.test/a2a');
    });

    it('follows the Host header only where that is a host', async () => {
      const { url } = await start();
      expect(await urlFor(forwarded)).toBe(url.replace('http:', 'https:'));
      expect(await urlFor({ host: 'agents.test:8080' })).toBe('http://agents.test:8080/a2a');
      for (const host of ['a.test/"><script>', 'user@a.test', 'a.test:99999'])
        expect(await urlFor({ host })).toBe(url);
    });
  });
});

it('gets ahead of a parser on an Express instance that the app made itself', async () => {
  echo = await startEcho(new ExpressAdapter(express().use(express.json({ limit: 100 }))));
  expect((await raw(echo.url, { body: sized(MIB) })).json.result.task).toBeDefined();
});

it('takes a body that the host parsed before the app saw it', async () => {
  echo = await startEcho('express', { options: { limits: { requestBytes: 1000 } } });
  const server = echo.app.getHttpServer();
  server.removeAllListeners('request');
  server.on('request', express().use(express.json(), echo.app.getHttpAdapter().getInstance()));
  expect((await raw(echo.url, { body: sized(10) })).json.result.task).toBeDefined();
  expect((await raw(echo.url, { body: sized(2000) })).status).toBe(413);
});

it('starts in an application context, which has no adapter', async () => {
  @Module({
    imports: [A2aModule.forRoot({ agents: [{ name: 'Echo', description: 'Echoes.' }] })],
    controllers: [EchoSkills],
  })
  class Worker {}
  const context = await NestFactory.createApplicationContext(Worker, { logger: false });
  expect(await context.get(A2aTasks).get('none')).toBeUndefined();
  await context.close();
});
