import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule } from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';
import { testClient } from 'nest-a2a/testing';
import { ordersAgent, OrdersModule } from './orders.agent.js';

let app: INestApplication;
let agent: AgentClient;

beforeAll(async () => {
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [ordersAgent] }), OrdersModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
  await app.listen(0, '127.0.0.1');
  agent = testClient(app);
});

afterAll(() => app.close());

const rest = async (path: string): Promise<unknown> => (await fetch((await app.getUrl()) + path)).json();
const send = (skillId: string, data: object) => agent.send({ data }, { skillId });

it('lists the same page over REST and as a skill', async () => {
  const { data } = await send('list-orders', { status: 'delivered', page: 2, pageSize: 1 });

  expect(data).toMatchObject({ orders: [{ id: 1042 }], page: 2, total: 2 });
  expect(data).toEqual(await rest('/orders?status=delivered&page=2&pageSize=1'));
});

it('refunds the amount that was asked for', async () => {
  await send('refund-order', { id: 1042, reason: 'It arrived broken.', amountCents: 500 });

  expect(await rest('/orders/1042')).toMatchObject({ refundedCents: 500 });
});

it('asks about a misspelt amount, rather than refund everything', async () => {
  const reply = await send('refund-order', { id: 1041, reason: 'Late.', amount_cents: 500 });

  expect(reply.text).toContain('amount_cents');
  expect(await rest('/orders/1041')).toMatchObject({ refundedCents: 0 });
});

it("keeps another customer's order from the caller", async () => {
  await expect(send('get-order', { id: 2001 })).rejects.toThrow('You have no order with this number.');
});
