import { request } from 'node:http';
import { postgresStore } from 'nest-a2a/postgres';
import { advanceTime } from 'nest-a2a/testing';
import { as, DASHBOARD, NameGuard, OperatedSkills } from '../fixtures/dashboard-agent.js';
import { startApp, type AppSetup, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { confirm, decide, dialog, link, PHONE, region, rows, visitAs } from './dashboard-pages.js';
import {
  button,
  field,
  fill,
  page,
  radio,
  reaches,
  soon,
  taskId,
  useBrowser,
  visit,
  words,
} from './pages.js';
import { newDatabase } from './servers.js';

let app: TestApp;
let skills: OperatedSkills;

const start = (options?: AppSetup['options']) =>
  startApp({
    controllers: [OperatedSkills],
    agent: { guards: [NameGuard] },
    options: { ...DASHBOARD, ...options },
  });

useBrowser();
beforeEach(async () => {
  app = await start();
  skills = app.app.get(OperatedSkills);
});
afterEach(() => app?.close());

const ops = (address = '') => `${app.origin}/ops#${address}`;
const alert = () => words(page.getByRole('alert'));
const yes = (id: string, by = 'manager') =>
  app.tasks.answer(id, { data: { approved: true } }, { by: { id: by } });
const stateOf = async (id: string) => (await app.tasks.get(id))!.task.status.state;

async function begin(skillId: string, orderId: string, reason?: string, on = app): Promise<string> {
  const input = { data: { reason, orderId, amount: 250 } };
  const { task } = await on.tasks.start({ skillId, input, caller: { id: 'shop' } });
  await on.tasks.wait(task.id);
  return task.id;
}

describe('a list', () => {
  it('finds one order among 200, pages both ways, and comes back to the same place', async () => {
    for (let order = 972; order < 1172; order++) await begin('refund', String(order));
    await visitAs('ayu', ops('view=tasks'));
    for (const first of ['1146', '1121']) {
      await link('Next').click();
      await rows().first().filter({ hasText: first }).waitFor();
    }
    await link('Previous').click();
    await rows().first().filter({ hasText: '1146' }).waitFor();

    const row = rows().filter({ hasText: 'Order id: 1125 · Amount: 250' });
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    expect(await page.evaluate('scrollY')).toBeGreaterThan(500);
    for (const back of [() => page.goBack(), () => link('Back to the list').click()]) {
      await row.click();
      await region('Request').waitFor();
      await back();
      await row.and(page.locator(':focus')).waitFor();
      expect(await row.boundingBox()).toEqual(place);
    }

    await fill({ Search: '1041' });
    await page.keyboard.press('Enter');
    await rows().filter({ hasText: '1041' }).waitFor();
    expect(await rows().count()).toBe(1);
  });

  it("finds a request by its order's UUID, and opens one by its own id", async () => {
    const orderId = '3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b';
    const id = await begin('refund', orderId);
    await begin('refund', 'A-2');
    await visitAs('ayu', ops());
    await fill({ Search: orderId });
    await page.keyboard.press('Enter');
    expect(page.url()).toContain(`text=${orderId}`);
    await rows().filter({ hasText: orderId }).waitFor();

    await fill({ Search: id });
    await page.keyboard.press('Enter');
    await region('Request').waitFor();
  });

  it('has the oldest request first in the inbox, with its deadline, and moves no row that is on show', async () => {
    const first = await begin('refund', 'A-1');
    await begin('refund', 'A-2');
    await visitAs('ayu', ops());
    const second = rows().filter({ hasText: 'A-2' });
    const place = await second.boundingBox();
    expect(await words(rows().first())).toMatch(/A-1.*Due in 3 days/);

    await yes(first);
    await begin('refund', 'A-3');
    await soon(rows().nth(2).filter({ hasText: 'A-3' }).waitFor());
    expect([await second.boundingBox(), await words(rows().first())]).toEqual([
      place,
      expect.stringContaining('No longer here'),
    ]);
    await button('Show changes').click();
    expect(await rows().count()).toBe(2);

    await link('All tasks').click();
    await rows().filter({ hasText: 'Completed' }).waitFor();
    const newest = await rows().first().getAttribute('href');
    await begin('refund', 'A-4');
    await soon(button('Show changes').waitFor());
    expect(await rows().first().getAttribute('href')).toBe(newest);
    await button('Show changes').click();
    expect(await words(rows().first())).toContain('A-4');

    await page.goto(ops('view=inbox'));
    await soon(rows().first().filter({ hasText: 'A-2' }).waitFor());
    expect(await rows().count()).toBe(3);
  });
});

it('shows a manager on a phone their own requests whole, and the confirmation where they are', async () => {
  const reason = 'It arrived late, and the box had been opened and taped shut again. '.repeat(8);
  await begin('refund', 'for-operators');
  await begin('takeBack', '1041', reason);
  const next = await begin('takeBack', '1042', reason);
  await visitAs('manager', ops('view=tasks'), PHONE);
  expect(await words(rows().first())).toContain('Order id: 1041');
  expect([await rows().count(), await words(field('Views'))]).toEqual([2, 'Inbox 2']);
  const isCut =
    '[...document.querySelectorAll("html, .what > *")].some((one) => one.scrollWidth > one.clientWidth)';
  expect(await page.evaluate(isCut)).toBe(false);

  await rows().first().click();
  await decide('Yes');
  await soon(field('Answered').waitFor());
  const { y, height } = (await field('Answered').boundingBox())!;
  expect(await page.evaluate('scrollY')).toBeGreaterThan(150);
  expect([y >= 0, y + height <= PHONE.viewport.height, await button('Cancel task').count()]).toEqual([
    true,
    true,
    0,
  ]);
  await link('Open the next request').click();
  await region('Question').getByText('1042').waitFor();
  expect(await taskId()).toBe(next);
});

it('says what a cancel will not take back, and acts only on the state that it showed', async () => {
  const id = await begin('takeBack', 'P-1');
  await visitAs('ayu', ops(`task=${id}`));
  await button('Cancel task').click();
  const before = await words(dialog());
  expect(before).toMatch(/Will be undone reserve/i);
  await yes(id);
  await soon(reaches('On hold'));
  expect(await words(dialog())).toBe(before);
  await dialog().getByRole('button', { name: 'Cancel task' }).click();
  expect([await alert(), await stateOf(id)]).toEqual([
    expect.stringMatching(/not canceled. The task has changed/),
    'TASK_STATE_WORKING',
  ]);

  expect(await confirm('Cancel task')).toMatch(
    /point of no return.*Done, and not taken back reserve pay Go back/i,
  );
  await reaches('Canceled');
  expect(skills.released).toEqual([]);
});

describe('what needs attention', () => {
  it('has an undo that was given up on, until it is undone or marked as handled', async () => {
    skills.isStockDown = true;
    const ids = [await begin('takeBack', 'U-1'), await begin('takeBack', 'U-2')];
    for (const id of ids) await app.tasks.cancel(id);
    await advanceTime(app.app, 3_600_000);
    await visitAs('ayu', ops());
    await link('Attention 2').click();
    await radio('Not undone').check();
    await page.waitForURL(/cause=undo/);
    expect(await words(rows().filter({ hasText: 'U-1' }))).toMatch(
      /“reserve” was not undone: The stock is down.*Canceled, not undone/,
    );

    skills.isStockDown = false;
    await rows().filter({ hasText: 'U-1' }).click();
    expect(await words(region('Not undone'))).toBe('Not undone reserve: The stock is down.');
    await confirm('Undo again');
    await soon(field('Timeline').getByText('It was undone.').waitFor());
    await link('Back to the list').click();
    await rows().filter({ hasText: 'U-2' }).click();
    await confirm('Mark as handled');
    await field('Timeline').getByText('Marked as handled by ayu').waitFor();
    await link('Attention').click();
    await page.getByText('Nothing needs attention').waitFor();
    expect(skills.released).toEqual(['U-1']);
  });

  it('has a stuck task with its cause, which goes on when it is resumed', async () => {
    const id = await begin('refund', 'S-1');
    skills.checkStep = 'verify the order';
    await yes(id);
    const { stuck } = await app.tasks.wait(id);
    await visitAs('ayu', ops('view=attention'));
    await rows().filter({ hasText: 'Stuck' }).click();
    expect(await words(region('Why it is stuck'))).toContain(stuck!.message);
    expect(await button('Mark as handled').count()).toBe(0);
    expect(await confirm('Resume task')).toMatch(/does its work again.*check the order/);
    await soon(reaches('Completed'));
    expect((await app.tasks.get(id))!.actions!.at(-1)).toMatchObject({
      action: 'resumed',
      by: { id: 'ayu' },
    });
  });

  it('warns before it resumes a task past a renamed commit', async () => {
    const id = await begin('takeBack', 'S-2');
    await yes(id);
    await eventually(async () =>
      expect((await app.tasks.get(id))!.waitingFor).toMatchObject([{ name: 'settled' }]),
    );
    skills.payStep = 'transfer';
    await app.tasks.notify(id, 'settled');
    await app.tasks.wait(id);
    await app.tasks.resume(id).then(() => app.tasks.wait(id));
    await visitAs('ayu', ops(`task=${id}`));
    expect(await confirm('Resume anyway')).toMatch(/could pay twice.*pay/);
    await soon(reaches('Completed'));
  });

  it('has a failed task, and offers a retry only as far as one can be had', async () => {
    skills.isBankDown = skills.isStockDown = true;
    const [pending, madeUp] = [await begin('takeBack', 'R-1'), await begin('charge', 'R-2')];
    await yes(pending);
    await app.tasks.wait(pending);
    await visitAs('ayu', ops('view=attention'));
    await rows().filter({ hasText: 'R-1' }).click();
    expect(await words(region('Why it failed'))).toMatch(
      /cannot be retried as it is. The undo of "reserve" is not over/,
    );
    expect(await page.getByRole('button', { name: /Retry|handled/ }).count()).toBe(0);

    skills.isBankDown = skills.isStockDown = false;
    await advanceTime(app.app, 3_600_000);
    await soon(button('Retry task').waitFor());
    expect(await confirm('Retry task')).toMatch(/Runs again reserve pay Go back/i);
    await soon(reaches('On hold'));

    await page.goto(ops(`task=${madeUp}`));
    expect(await confirm('Retry anyway')).toMatch(
      /"apologise" began after "pay" had failed.*Runs again pay Kept, and not repeated quote/i,
    );
    await soon(reaches('Completed'));
  });
});

it('tells only the one who answered that they have, where two share a key', async () => {
  const id = await begin('refund', 'K-1');
  const [one, other] = [await visitAs('ayu', ops(`task=${id}`)), await visitAs('ayu', ops(`task=${id}`))];
  await radio('No', other).waitFor();
  await decide('Yes', one);
  await soon(field('Answered', other).waitFor(), other);
  expect(await words(field('Answered', one))).toMatch(/^You have answered/);
  expect(await words(field('Answered', other))).toMatch(/^Someone signed in as ayu has answered/);
});

it('gives no form and no buttons to someone whom a guard lets only read', async () => {
  await visitAs('auditor', ops(`task=${await begin('refund', 'R-1')}`));
  await region('Question').getByText('You can look, but not answer.').waitFor();
  expect(await page.locator('main :is(button, input)').count()).toBe(0);
});

it('says why Continue with no key leads nowhere, and keeps the link through the sign-in', async () => {
  await visit(ops(`task=${await begin('takeBack', 'L-1')}`));
  await button('Continue').click();
  expect(await alert()).toMatch(/not signed in to the app, so a key is needed/);
  await fill({ 'Key or token': 'manager' });
  await button('Continue').click();
  expect(await words(region('Question'))).toMatch(/L-1.*For manager/);
});

it('links a parent and its child to each other, and takes no caller’s word for a parent', async () => {
  skills.ownUrl = app.url;
  const parent = await begin('delegate', 'D-1');
  await visitAs('ayu', ops(`task=${parent}`));
  await field('Related tasks').getByRole('link', { name: 'Greet, at Test agent' }).click();
  await field('Related tasks').getByRole('link', { name: 'Delegate, at Test agent' }).click();
  await page.getByRole('heading', { name: 'Delegate' }).waitFor();
  expect(await taskId()).toBe(parent);

  const { id } = await app.send('Mine?', {
    skillId: 'advise',
    metadata: { parentTaskId: parent },
    headers: as('shop'),
  });
  await page.goto(ops(`task=${id}`));
  await region('Question').getByText('Mine?').waitFor();
  expect(await field('Related tasks').count()).toBe(0);
});

it('works with a cookie under a proxy’s prefix, over two replicas on Postgres that take turns', async () => {
  const connectionString = await newDatabase();
  const replica = () => start({ store: postgresStore({ connectionString, timeoutMs: 20_000 }) });
  const replicas = [await replica(), await replica()];
  let turn = 0;
  const proxy = await loopbackServer((incoming, outgoing) => {
    const { method, headers, url = '' } = incoming;
    if (!url.startsWith('/intranet/shop/')) return void outgoing.writeHead(404).end();
    const target = replicas[turn++ % 2]!.origin + url.slice('/intranet/shop'.length);
    const onward = request(
      target,
      { method, headers: { ...headers, host: new URL(target).host } },
      (response) => response.pipe(outgoing.writeHead(response.statusCode!, response.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  try {
    const paid = await begin('takeBack', 'X-1', undefined, replicas[0]);
    await visitAs('manager', `${proxy.url}/intranet/shop/ops/`);
    await rows().filter({ hasText: 'X-1' }).click();
    await decide('Yes');
    await soon(field('Answered').waitFor());
    await eventually(async () =>
      expect((await replicas[1]!.tasks.get(paid))!.waitingFor).toMatchObject([{ name: 'settled' }]),
    );

    await visitAs('ayu', `${proxy.url}/intranet/shop/ops#view=tasks&text=x-1`);
    await rows().click();
    await confirm('Cancel task');
    await soon(reaches('Canceled'));
    expect(await words(field('Timeline'))).toMatch(/Answered by manager.*“pay” done.*Canceled by ayu/);
  } finally {
    await proxy.close();
    await Promise.all(replicas.map((one) => one.close()));
  }
});
