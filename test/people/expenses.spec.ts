import { readFileSync } from 'node:fs';
import { ForbiddenException } from '@nestjs/common';
import type { Caller } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { startApp, type TestApp } from '../support/app.js';
import { DAY, mails, payments } from './company.js';
import { ExpensesController } from './expenses.controller.js';

const inFinance = (id: string): Caller => ({ id, tenant: 'acme', groups: ['finance'] });
const [employee, manager, clerk] = [inFinance('e1'), inFinance('manager of e1'), inFinance('clerk')];
let app: TestApp;

beforeAll(async () => {
  app = await startApp({ controllers: [ExpensesController], options: { identify: () => employee } });
});
beforeEach(() => void (mails.length = payments.length = 0));
afterAll(() => app.close());

const claim = async (euros: number) => (await app.send([{ data: { euros, purpose: 'a trip' } }])).id;

async function decide(id: string, by: Caller, approved = true): Promise<string> {
  await app.tasks.answer(id, { data: { approved } }, { by });
  return (await app.tasks.wait(id)).task.status.state;
}

it('is the example in the docs, and has at most 25 lines', () => {
  const code = readFileSync('test/people/expenses.controller.ts', 'utf8');
  expect(readFileSync('docs/guides/people.md', 'utf8')).toContain(code);
  expect(code.trimEnd().split('\n').length).toBeLessThanOrEqual(25);
});

it('pays 500 € at once', async () => {
  await claim(500);
  expect([payments, mails]).toEqual([['500 to e1'], []]);
});

it("pays 5,000 € on the yes of the employee's own manager", async () => {
  const id = await claim(5000);
  for (const other of [employee, clerk]) await expect(decide(id, other)).rejects.toThrow(ForbiddenException);
  expect(await decide(id, manager)).toBe('TASK_STATE_COMPLETED');
  expect(payments).toEqual(['5000 to e1']);
});

it('reminds the manager each day, and lets finance decide after three', async () => {
  const id = await claim(501);
  await advanceTime(app.app, 3 * DAY);
  expect(mails.toSorted()).toEqual([
    'assigned: manager of e1',
    'escalated: finance',
    ...Array(3).fill('reminder: manager of e1'),
  ]);
  expect(await decide(id, clerk, false)).toBe('TASK_STATE_REJECTED');
  expect(payments).toEqual([]);
});

it('pays more than 5,000 € only on the yes of two different people', async () => {
  const id = await claim(5001);
  expect(await decide(id, manager)).toBe('TASK_STATE_INPUT_REQUIRED');
  for (const other of [manager, employee])
    await expect(decide(id, other)).rejects.toThrow(ForbiddenException);
  expect(payments).toEqual([]);
  expect(await decide(id, clerk)).toBe('TASK_STATE_COMPLETED');
  expect(payments).toEqual(['5001 to e1']);
});
