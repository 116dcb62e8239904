import { ForbiddenException, type INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule, A2aTasks } from 'nest-a2a';
import { advanceTime, testClient } from 'nest-a2a/testing';
import { dashboard, identify } from '../auth/staff.guard.js';
import { STAFF } from '../auth/staff.js';
import { ordersAgent, OrdersModule } from './orders.agent.js';
import { OrdersService } from './orders.service.js';
import { ReturnsService } from './returns.service.js';

const DAY = 24 * 60 * 60 * 1000;

let app: INestApplication;

beforeAll(async () => {
  Object.assign(process.env, { MANAGER_KEY: 'wheat', FINANCE_KEY: 'rye', OPS_KEY: 'sesame' });
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [ordersAgent], dashboard: dashboard(), identify }), OrdersModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
});

afterAll(() => app.close());

const giveBack = (orderId: number) =>
  testClient(app).send({ data: { orderId, reason: 'Broken.' } }, { skillId: 'return-order' });

it("pays once after a manager's approval, and ends with the bank's webhook", async () => {
  const { id } = (await giveBack(1042)).task!;
  expect((await giveBack(1042)).text).toContain('is returned already');
  const tasks = app.get(A2aTasks);
  for (const by of [STAFF.OPS_KEY, STAFF.FINANCE_KEY])
    await expect(tasks.answer(id, { data: { approved: true } }, { by })).rejects.toThrow(ForbiddenException);
  await tasks.answer(id, { data: { approved: true } }, { by: STAFF.MANAGER_KEY });
  await advanceTime(app, 2000);
  await expect(testClient(app).cancel(id)).rejects.toThrow('cannot be taken back');
  expect(await tasks.get(id)).toMatchObject({
    waitingFor: [{ name: 'settled' }],
    steps: [{}, { name: 'pay', attempts: 2 }],
  });

  const webhook = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{"reference":"B-7"}',
  };
  for (let time = 0; time < 2; time++)
    expect((await fetch(`${await app.getUrl()}/returns/${id}/settled`, webhook)).status).toBe(204);
  expect((await testClient(app).wait(id)).data).toEqual({ orderId: 1042, cents: 25000, reference: 'B-7' });
  expect(app.get(OrdersService).get(1042).refundedCents).toBe(25000);
});

it('still knows the customer when an operator retries a return that failed at its first step', async () => {
  jest.spyOn(app.get(ReturnsService), 'hold').mockImplementationOnce(() => {
    throw new Error('The warehouse is down.');
  });
  const failed = await giveBack(1041);
  expect(failed.state).toBe('TASK_STATE_FAILED');
  const tasks = app.get(A2aTasks);
  const { id } = (await tasks.retry(failed.task!.id)).task;
  expect((await tasks.wait(id)).task.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  await tasks.cancel(id);
  await advanceTime(app, 1000);
});

it('reminds the manager, turns to finance, and lets go of the order after three days', async () => {
  const tell = jest.spyOn(app.get(ReturnsService), 'tell');
  const { id } = (await giveBack(1041)).task!;
  await advanceTime(app, 3 * DAY);
  expect(tell.mock.calls.map(([{ reason, to }]) => [reason, to])).toEqual([
    ['assigned', 'store-manager'],
    ['reminder', 'store-manager'],
    ['escalated', { group: 'finance' }],
    ['reminder', 'store-manager'],
  ]);
  expect((await testClient(app).getTask(id)).status.state).toBe('TASK_STATE_REJECTED');
  expect((await giveBack(1041)).state).toBe('TASK_STATE_INPUT_REQUIRED');
});

it('knows each of the staff by their own key, on the dashboard', async () => {
  const overview = async (key: string) =>
    fetch(`${await app.getUrl()}/ops/api/overview`, {
      headers: { 'a2a-dashboard': '1', authorization: `Bearer ${key}` },
    });
  expect(await (await overview('sesame')).json()).toMatchObject({ viewer: { id: 'operator' } });
  expect((await overview('barley')).status).toBe(401);
  process.env.FINANCE_KEY = 'wheat';
  expect(dashboard).toThrow('must differ');
});

it("does not take back another customer's order", async () => {
  expect((await giveBack(2001)).text).toContain('You have no order with this number.');
});
