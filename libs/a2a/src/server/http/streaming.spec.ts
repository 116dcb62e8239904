import { EventEmitter, on, once } from 'node:events';
import { Agent, get, type IncomingMessage } from 'node:http';
import { connect, createServer, type AddressInfo } from 'node:net';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { type INestApplication, Module } from '@nestjs/common';
import { HttpAdapterHost, NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { Endpoint } from '../protocol/endpoint.js';
import type { EventStream } from '../protocol/operations.js';
import { REST_DIALECTS, StreamWriter } from '../../wire/dialects.js';
import { A2aError } from '../../wire/errors.js';
import { DEFAULT_LIMITS } from '../../wire/limits.js';
import type { TaskEvent } from '../../wire/types.js';
import { mountHttp } from './mount.js';

const chunk = (text: string): TaskEvent => ({
  artifactUpdate: { taskId: 't', contextId: 'c', artifact: { artifactId: 'a', parts: [{ text }] } },
});

/** A stream that a test feeds, and that tells when it is asked for a batch and when it is let go. */
class ScriptedEvents extends EventEmitter implements EventStream {
  asked = 0;
  private readonly queue = on(this, 'batch');

  async next(): Promise<IteratorResult<TaskEvent[]>> {
    this.asked++;
    this.emit('asked');
    const [batch] = (await this.queue.next()).value ?? [];
    if (batch instanceof Error) throw batch;
    return batch ? { value: batch } : { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<TaskEvent[]>> {
    this.emit('returned');
    await this.queue.return?.();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}

describe.each([
  ['Fastify', FastifyAdapter],
  ['Express', ExpressAdapter],
])('an event stream on %s', (_, Adapter) => {
  let app: INestApplication;
  let events: ScriptedEvents;
  let opening: Promise<unknown> | undefined;
  let agent: Agent;
  let file: PassThrough;
  let create: () => Promise<INestApplication>;

  beforeEach(async () => {
    events = new ScriptedEvents();
    opening = undefined;
    agent = new Agent({ keepAlive: true });
    const endpoint = {
      agent: { path: '/a2a', skills: [] },
      cards: { extensions: [] },
      limits: DEFAULT_LIMITS,
      storage: {},
      operations: {
        doors: [],
        openFile: async () => ({ headers: {}, stream: file }),
        async answer(call: { onClose(listener: () => void): void }) {
          call.onClose(() => events.emit('left'));
          events.emit('called');
          await opening;
          return { events, writer: new StreamWriter(REST_DIALECTS['1.0'], 'subscription') };
        },
      },
    } as unknown as Endpoint;

    @Module({})
    class Mounting {
      constructor(private readonly host: HttpAdapterHost) {}
      onModuleInit(): void {
        mountHttp(this.host, [endpoint]);
      }
    }
    create = () => NestFactory.create(Mounting, new Adapter(), { logger: false });
    app = await create();
    await app.listen(0, '127.0.0.1');
    app.getHttpServer().keepAliveTimeout = 600_000;
  });

  afterEach(async () => {
    jest.useRealTimers();
    agent.destroy();
    await app.close();
  });

  async function subscribe(origin?: string): Promise<IncomingMessage> {
    events.emit('batch', [chunk('first')]);
    const url = `${origin ?? (await app.getUrl())}/a2a/tasks/t:subscribe`;
    const [response] = await once(get(url, { agent }), 'response');
    return response;
  }

  it('turns proxy buffering off and keeps line breaks inside their event', async () => {
    const response = await subscribe();
    events.emit('batch', [chunk('a\n\ndata: b')]);
    events.emit('batch', undefined);
    expect(response.headers).toMatchObject({
      'content-type': 'text/event-stream',
      'x-accel-buffering': 'no',
    });
    expect(await text(response)).toBe(
      [chunk('first'), chunk('a\n\ndata: b')].map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''),
    );
  });

  it('does not take a server that is handed its connections, as for sticky sessions, for a closing one', async () => {
    await app.close();
    app = await (await create()).init();
    await app.getHttpAdapter().getInstance().ready?.();
    const front = createServer((socket) => app.getHttpServer().emit('connection', socket)).unref();
    await once(front.listen(0, '127.0.0.1'), 'listening');
    jest.useFakeTimers({
      doNotFake: ['nextTick', 'setImmediate', 'setTimeout', 'clearTimeout', 'queueMicrotask'],
    });
    const response = await subscribe(`http://127.0.0.1:${(front.address() as AddressInfo).port}`);
    front.close();
    await jest.advanceTimersByTimeAsync(1000);
    events.emit('batch', [chunk('last')]);
    events.emit('batch', undefined);
    expect(await text(response)).toContain('last');
  });

  it('sends a heartbeat every 15 s without asking for a second batch', async () => {
    jest.useFakeTimers({
      doNotFake: ['nextTick', 'setImmediate', 'setTimeout', 'clearTimeout', 'queueMicrotask'],
    });
    const response = await subscribe();
    while (events.asked < 2) await once(events, 'asked');
    await jest.advanceTimersByTimeAsync(30_000);
    events.emit('batch', undefined);
    expect((await text(response)).match(/^: heartbeat$/gm)).toHaveLength(2);
    expect(events.asked).toBe(2);
  });

  it.each([
    [new A2aError('TaskNotFound', 'It aged out.'), /"status":"NOT_FOUND","message":"It aged out\."/],
    [
      new Error('password=secret'),
      /"message":"The agent could not handle the request \(error id [\w-]+\)\."/,
    ],
  ])('ends with an error event when the stream fails with %s', async (error, expected) => {
    const response = await subscribe();
    events.emit('batch', error);
    const [, last] = (await text(response)).split('\n\nevent: error\n');
    expect(last).toMatch(expected);
  });

  it("leaves room for a logger's and a tracer's listeners within Node's limit", async () => {
    const arriving = once(app.getHttpServer(), 'request');
    await subscribe();
    const [, response] = await arriving;
    expect(response.listenerCount('close')).toBeLessThanOrEqual(response.getMaxListeners() - 3);
  });

  it('hangs up when a file fails part-way', async () => {
    file = new PassThrough();
    file.write('start');
    const [response] = await once(get(`${await app.getUrl()}/a2a/files/f`, { agent }), 'response');
    file.destroy(new Error('The disk is gone.'));
    await expect(text(response)).rejects.toThrow('aborted');
  });

  it('lets go of the events when the caller leaves', async () => {
    const response = await subscribe();
    const told = Promise.all([once(events, 'returned'), once(events, 'left')]);
    response.destroy();
    await expect(told).resolves.toHaveLength(2);
  });

  it('lets go of the events when the caller left before they were ready', async () => {
    opening = once(events, 'left');
    const request = get(`${await app.getUrl()}/a2a/tasks/t:subscribe`, { agent }).on(
      'error',
      () => undefined,
    );
    await once(events, 'called');
    request.destroy();
    await once(events, 'returned');
    expect(events.asked).toBe(0);
  });

  it('lets go of the events when the caller leaves while they wait behind another response', async () => {
    const socket = connect(app.getHttpServer().address().port, '127.0.0.1');
    for (let count = 0; count < 2; count++) {
      events = new ScriptedEvents();
      socket.write('GET /a2a/tasks/t:subscribe HTTP/1.1\r\nHost: localhost\r\n\r\n');
      await once(events, 'asked');
    }
    const left = jest.fn();
    events.on('left', left);
    socket.destroy();
    await once(events, 'returned', { signal: AbortSignal.timeout(10_000) });
    expect(left).toHaveBeenCalledTimes(2);
  });

  it('stops fetching for a reader that has stalled, and does not wait for it at shutdown', async () => {
    const response = await subscribe();
    response.on('error', () => undefined);
    const batch = [chunk('x'.repeat(1024 * 1024))];
    for (let count = 0; count < 200; count++) events.emit('batch', batch);
    await app.close();
    expect(events.asked).toBeLessThan(50);
  });

  it('does not hold a closing app with a connection that was never used', async () => {
    const server = app.getHttpServer();
    const socket = connect(server.address().port, '127.0.0.1');
    await once(server, 'connection');
    const [received] = await Promise.all([text(socket), app.close()]);
    expect(received).toBe('');
  });

  it('does not hold a closing app with the keep-alive connection of a stream that ends', async () => {
    const response = await subscribe();
    const closed = app.close();
    while (app.getHttpServer().listening) await new Promise(setImmediate);
    events.emit('batch', undefined);
    expect(await text(response)).toContain('first');
    await closed;
  });
});
