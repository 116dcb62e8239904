import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { MARKUP } from '../fixtures/console-agent.js';
import { as, NameGuard, OperatedSkills } from '../fixtures/dashboard-agent.js';
import { startApp, type TestApp } from '../support/app.js';
import { confirm, decide, link, PHONE, region, rows, visitAs } from './dashboard-pages.js';
import {
  button,
  field,
  fill,
  newTab,
  page,
  radio,
  reaches,
  result,
  soon,
  taskId,
  useBrowser,
  visit,
  words,
} from './pages.js';
import { sales, useSample } from './sample.js';

let app: TestApp;
let skills: OperatedSkills;

process.env.OPS_KEY = 'sesame';
useBrowser();
useSample();

beforeAll(async () => {
  app = await startApp({
    controllers: [OperatedSkills],
    agent: { guards: [NameGuard] },
    options: { console: true, dashboard: { path: '/ops', guards: [NameGuard] } },
    // The most open CORS there is, which must not open the dashboard.
    configure: (nest) => nest.enableCors({ origin: true, credentials: true }),
  });
  skills = app.app.get(OperatedSkills);
});

afterEach(() => (skills.isBankDown = false));
afterAll(() => app?.close());

const ops = (address = '') => `${app.origin}/ops#${address}`;

async function refund(orderId: string, caller = 'shop', reason = 'Arrived broken'): Promise<string> {
  return (
    await app.send([{ data: { orderId, amount: 250, reason } }], { skillId: 'refund', headers: as(caller) })
  ).id;
}

it("shows a new request without a reload, and takes its approval by keyboard at a phone's width", async () => {
  await visitAs('ayu', ops(), PHONE);
  await page.getByText('Nothing is waiting').waitFor();
  const id = await refund('K-1');
  await soon(link(/Refund 250 € for order K-1/).waitFor());
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  expect(await words(region('Request'))).toBe('Request Order id K-1 Amount 250 Reason Arrived broken');
  expect([page.url(), await words(region('Question'))]).toEqual([
    ops(`task=${id}`),
    expect.stringMatching(/Due \w/),
  ]);

  for (const key of ['Tab', 'Tab', 'Space', 'Tab']) await page.keyboard.press(key);
  await page.keyboard.insertText('x'.repeat(41));
  await page.keyboard.press('Enter');
  await page.locator('input[aria-invalid=true]').fill('Fine');
  await page.keyboard.press('Enter');
  await soon(reaches('Completed'));
  expect(await words(result())).toBe('Response Refunded 250 €.');
  expect(await words(field('Timeline'))).toMatch(
    /check the order.*Asked.*Answered by ayu.*Comment Fine.*pay.*Completed/,
  );
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
});

it('takes one answer from two approvers, and tells the other', async () => {
  const id = await refund('T-1');
  const [ayu, budi] = [await visitAs('ayu', ops(`task=${id}`)), await visitAs('budi', ops(`task=${id}`))];
  await radio('No', budi).check();
  // Budi's page hears nothing until he has answered.
  await budi.route(/known=/, (route) => route.fulfill({ status: 204 }));
  await decide('Yes', ayu);
  await soon(reaches('Completed', ayu), ayu);
  await button('Send answer', budi).click();

  await reaches('Completed', budi);
  expect(await words(budi.getByRole('alert'))).toBe(
    'Your answer was not used. This question is no longer open.',
  );
  expect(await words(field('Answered', budi))).toMatch(/^ayu has answered/);
  expect(await words(field('Answered', ayu))).toMatch(/^You have answered/);
  expect((await app.tasks.get(id))!.actions).toMatchObject([{ action: 'answered', by: { id: 'ayu' } }]);
});

it('does not let an owner approve their own task, but lets them cancel it', async () => {
  const id = await refund('O-1', 'ayu');
  await visitAs('ayu', ops(`task=${id}`));
  expect(await words(region('Question'))).toMatch(/your own request/);
  expect(await button('Send answer').count()).toBe(0);

  // A form that was opened under another name gets no further.
  await visitAs('budi', page.url());
  await radio('Yes').check();
  await page.route(/answer$/, (route) =>
    route.continue({ headers: { ...route.request().headers(), ...as('ayu') } }),
  );
  await button('Send answer').click();
  expect(await words(page.getByRole('alert'))).toMatch(/not used. This is your own request/);

  await visitAs('ayu', page.url());
  await confirm('Cancel task');
  await reaches('Canceled');
  expect((await app.tasks.get(id))!.actions).toMatchObject([{ action: 'canceled', by: { id: 'ayu' } }]);
});

it('finds a failed task by a link, says why it failed, and retries it from there', async () => {
  skills.isBankDown = true;
  const id = await refund('F-1');
  await app.tasks.answer(id, { data: { approved: true } });
  const { error } = await app.tasks.wait(id);
  await visitAs('ayu', ops());
  await link('All tasks').click();
  await radio('Failed').check();
  await field('Skill').selectOption('Refund');
  await field('Last change').selectOption('In the last hour');
  await fill({ Caller: 'shop' });
  await page.keyboard.press('Enter');
  await page.waitForURL(/=shop/);

  await newTab(page.url());
  await rows().waitFor();
  expect(await field('Caller').inputValue()).toBe('shop');
  await rows().filter({ hasText: 'The bank did not answer' }).click();
  expect(await words(region('Why it failed'))).toMatch(new RegExp(`order F-1.*step “pay”.*${error!.id}`));
  expect(await words(field('Timeline'))).toMatch(/“pay” failed.*Tried 2 times/);

  skills.isBankDown = false;
  await confirm('Retry task');
  await soon(reaches('Completed'));
  expect(await app.tasks.get(id)).toMatchObject({ retriedAs: await taskId() });
  expect(skills.checked.filter((orderId) => orderId === 'F-1')).toHaveLength(1);
  await link('Open the task that failed').click();
  await field('Timeline').getByText('Retried by ayu').waitFor();
  expect(await button('Retry task').count()).toBe(0);
});

it("refuses another origin's page, though it has the operator's cookie and CORS lets it in", async () => {
  const id = await refund('C-1');
  const before = await app.tasks.get(id);
  const other = createServer((_, response) =>
    response.setHeader('content-type', 'text/html').end('<p>Hello'),
  );
  await once(other.listen(0, '127.0.0.1'), 'listening');
  await visitAs('ayu', `http://127.0.0.1:${(other.address() as AddressInfo).port}`);
  await page.context().unrouteAll();
  const status = (path: string, body?: object) =>
    page.evaluate(async ([url, init]) => (await fetch(url, { ...init, credentials: 'include' })).status, [
      app.origin + path,
      {
        method: body ? 'POST' : 'GET',
        headers: { 'content-type': 'application/json', 'a2a-dashboard': '1' },
        body: JSON.stringify(body),
      },
    ] as const);

  const statuses = [
    await status('/a2a', { jsonrpc: '2.0', id: 1, method: 'ListTasks', params: {} }),
    await status(`/ops/api/tasks/${id}`),
    await status(`/ops/api/tasks/${id}/answer`, {
      questionId: before!.question!.id,
      data: { approved: true },
    }),
    await status(`/ops/api/tasks/${id}/cancel`, {}),
  ];
  other.close();
  expect([statuses, await app.tasks.get(id)]).toEqual([[200, 403, 403, 403], before]);
});

it('shows HTML in a request, a question, an answer and an error as text', async () => {
  skills.isBankDown = true;
  await refund(MARKUP, 'shop', MARKUP);
  await visitAs('ayu', ops());
  await rows().filter({ hasText: MARKUP }).click();
  await fill({ Comment: '<b>bold</b>' });
  expect((await region('Request').innerText()).split(MARKUP)).toHaveLength(3);
  expect(await region('Question').innerText()).toContain(MARKUP);
  await decide('Yes');
  await soon(reaches('Failed'));
  expect(await region('Why it failed').innerText()).toContain(MARKUP);
  expect(await field('Timeline').innerText()).toContain('Comment\n<b>bold</b>');
  expect(await page.locator('img, b, a[href^=http]').count()).toBe(0);
});

it('gives each question a form of its own, and catches up after a broken connection', async () => {
  const { id } = await app.send('Which one?', { skillId: 'advise', headers: as('shop') });
  await visitAs('ayu', ops(`task=${id}`));
  await fill({ 'Your answer': 'meant for the first' });
  await page.context().setOffline(true);
  await soon(page.getByText('Reconnecting').waitFor());
  await app.tasks.answer(id, 'blue');
  await page.context().setOffline(false);
  await soon(region('Question').getByText('Anything else?').waitFor());
  expect(await field('Your answer').inputValue()).toBe('');
  await fill({ 'Your answer': 'no' });
  await button('Send answer').dblclick();
  await soon(reaches('Completed'));
  await soon(page.getByText('Reconnecting').waitFor({ state: 'detached' }));
  expect([await words(result()), await page.getByRole('alert').count()]).toEqual(['Response blue, no', 0]);
});

it('shows sleeps and deadlines, as the console does', async () => {
  await visitAs('ayu', `${app.url}/console#skill=remind`);
  await button('Send').click();
  const waits = await words(field('Waiting for').filter({ hasText: 'paid' }));
  expect(waits).toMatch(/^Sleeping: cool off, until .+ Waiting for an event: paid, deadline .+/);
  await newTab(ops(`task=${await taskId()}`));
  expect(await words(field('Waiting for'))).toBe(waits);
});

it("asks for the sample's key, keeps it over a reload, and forgets it on signing out", async () => {
  await visit(new URL('/ops#view=tasks', sales).href);
  await fill({ 'Key or token': 'barley' });
  await page.keyboard.press('Enter');
  expect(await page.getByRole('alert').innerText()).toMatch(/not the key/);
  await fill({ 'Key or token': ' sesame ' });
  await page.keyboard.press('Enter');
  await page.getByText('No tasks').waitFor();
  await page.reload();
  await button('Sign out').click();
  await field('Key or token').waitFor();
  expect(await page.evaluate('JSON.stringify([sessionStorage, localStorage])')).not.toContain('sesame');
});
