import assert from 'node:assert/strict';
import type { IncomingMessage } from 'node:http';
import {
  Module,
  UnauthorizedException,
  ValidationPipe,
  VersioningType,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule } from 'nest-a2a';
import { OrdersController } from './orders.controller.js';

const ran: string[] = [];

class Authenticate {
  use({ headers }: IncomingMessage, _response: unknown, next: () => void): void {
    ran.push('authenticate');
    if (!headers['x-user']) throw new UnauthorizedException();
    next();
  }
}

const noting = (name: string) => (_request: unknown, _response: unknown, next: () => void) => {
  ran.push(name);
  next();
};

@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Orders', description: 'Refunds.', path: '/api/a2a' }] })],
  controllers: [OrdersController],
})
class OrdersModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(noting('everywhere')).forRoutes('{*all}');
    consumer.apply(noting('but-a2a')).exclude('a2a').forRoutes('{*all}');
    consumer.apply(Authenticate).forRoutes(OrdersController);
  }
}

async function checkOn(origin: string, hasPlugin: boolean): Promise<void> {
  const post = (path: string, body: object, user?: string): Promise<Response> =>
    fetch(origin + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(user && { 'x-user': user }) },
      body: JSON.stringify(body),
    });
  const send = (data: object, user?: string): Promise<Response> => {
    const message = { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts: [{ data }] };
    return post('/api/a2a', { jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } }, user);
  };
  const taskOf = async (data: object): Promise<any> =>
    ((await (await send(data, 'ana')).json()) as any).result.task;

  const body = { reason: 'broken', amountCents: 500 };
  const url = '/api/v1/orders/1/refund?notify=true';
  const expected = { id: 1, refunded: 500, notify: true, url };
  assert.equal(await (await post(url, body, 'ana')).text(), JSON.stringify(expected));
  const overRest = ran.splice(0);
  const { artifacts } = await taskOf({ id: 1, notify: true, ...body });
  assert.equal(JSON.stringify(artifacts[0].parts[0].data), JSON.stringify(expected));
  assert.deepEqual(ran.splice(0), ['everywhere', ...overRest]);

  assert.equal((await send({ id: 1, ...body })).status, 401);
  assert.equal((await send({ id: 2, ...body }, 'ana')).status, 403);
  assert.equal((await taskOf({ id: 1 })).status.state, 'TASK_STATE_INPUT_REQUIRED');
  ran.length = 0;

  const { properties } = (await (
    await fetch(`${origin}/api/a2a/schemas/refund/v1/input.json`)
  ).json()) as any;
  assert.equal(properties.id.type, 'integer');
  assert.equal(properties.notify.type, 'boolean');
  if (hasPlugin) assert.match(properties.amountCents.description, /^In cents\./);
  ran.length = 0;
}

/** A route as a skill on both adapters, whose middleware Nest mounts differently in each of its versions. */
export async function checkRoutes(hasPlugin: boolean): Promise<void> {
  for (const adapter of [new ExpressAdapter(), new FastifyAdapter()]) {
    const app = await NestFactory.create(OrdersModule, adapter, { logger: ['error'], abortOnError: false });
    app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
    app.useGlobalPipes(new ValidationPipe({ transform: true }));
    await app.listen(0, '127.0.0.1');
    await checkOn(await app.getUrl(), hasPlugin).finally(() => app.close());
  }
}
