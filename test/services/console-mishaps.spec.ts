import { readFile } from 'node:fs/promises';
import { Controller } from '@nestjs/common';
import {
  A2aTasks,
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  TaskContext,
  TextPart,
  type Message,
  type Task,
} from 'nest-a2a';
import type { Route } from 'playwright-core';
import { z } from 'zod';
import { ConsoleSkills, TokenGuard } from '../fixtures/console-agent.js';
import { startApp, type TestApp } from '../support/app.js';
import {
  button,
  choose,
  field,
  fill,
  newTab,
  openConsole,
  page,
  radio,
  reaches,
  result,
  soon,
  taskId,
  useBrowser,
  words,
} from './pages.js';
import { sales, sample, startSample, useSample } from './sample.js';

@Controller()
class MoreSkills {
  @AgentSkill({ description: 'Orders something.', confirm: true })
  order(@DataPart(z.object({ item: z.string(), count: z.int() })) { item, count }: any): string {
    return `Ordered ${count} ${item}.`;
  }

  @AgentSkill({ description: 'Says what was said in this conversation.' })
  async recall(@TextPart() _text: string, @CurrentTask() task: TaskContext): Promise<string> {
    const said = (await task.conversation()).filter(({ role }) => role === 'ROLE_USER');
    return `Heard: ${said.map(({ parts }) => parts[0]?.text).join(', ')}`;
  }

  @AgentSkill({ description: 'Asks twice, in words.' })
  async pay(@CurrentTask() task: TaskContext): Promise<string> {
    return `${await task.ask('Pay 10?')}, ${await task.ask('Pay 9000?')}`;
  }

  @AgentSkill({ description: 'Gives a long table and a file.' })
  table(): unknown {
    const data = Array.from({ length: 500 }, (_, row) => ({ row }));
    return content({ data, files: [{ name: 'rows.csv', mediaType: 'text/csv', bytes: Buffer.from('row') }] });
  }
}

/** Takes the last word of any message for an order's item, and a first that is a number for its count. */
class LastWordRouter {
  route = () => ({ skillId: 'order' });
  extract({ message }: { message: Message }) {
    const said = message.parts[0]!.text!.split(' ');
    return { item: said.at(-1)!, ...(Number(said[0]) && { count: Number(said[0]) }) };
  }
}

const LEAD = { leadId: 'L-1', company: 'PT Maju', industry: 'logistics', estimatedValue: 5 };
let fixture: TestApp;

useBrowser();
useSample();

beforeAll(async () => {
  fixture = await startApp({
    controllers: [ConsoleSkills, MoreSkills],
    options: { console: true },
    agent: {
      guards: [TokenGuard],
      resultInStatus: true,
      router: LastWordRouter,
      card: { securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'bearer' } } } },
    },
  });
});

afterAll(() => fixture?.close());

const alert = () => page.getByRole('region', { name: 'Task', exact: true }).getByRole('alert');
const recent = () => page.getByRole('region', { name: 'Recent tasks' }).getByRole('listitem');
const asks = (leadId: string) =>
  page
    .getByRole('region', { name: 'Answer' })
    .getByText(`Approve 25% off for ${leadId}?`, { exact: true })
    .waitFor();

async function requestDiscount(leadId: string, percent = '25'): Promise<void> {
  await fill({ leadId, percent });
  await button('Send').click();
}

async function approve(): Promise<void> {
  await radio('Yes').check();
  await button('Answer').click();
}

async function tasksOf(leadId: string): Promise<Task[]> {
  const { records } = await sample.get(A2aTasks).list({ skillId: 'approve-discount' });
  return records
    .map(({ task }) => task)
    .filter((task) => JSON.stringify(task.history).includes(`"${leadId}"`));
}

/** Does this to the next message that the page sends. */
async function nextSend(url: string, mishap: (route: Route) => unknown): Promise<void> {
  let isDone = false;
  await page.route(url, async (route) => {
    if (isDone || route.request().postDataJSON().method !== 'SendStreamingMessage') return route.fallback();
    isDone = true;
    await mishap(route);
  });
}

const loseResponse = async (route: Route): Promise<void> => (await route.fetch(), route.abort());

/** Holds back the page's requests until the function that it gives is called. A later `nextSend` goes first. */
async function holdRequests(): Promise<() => void> {
  let restore!: () => void;
  const restored = new Promise<void>((resolve) => (restore = resolve));
  await page.route(sales, (route) => restored.then(() => route.continue()));
  return restore;
}

describe('a waiting task', () => {
  it('asks again after a reload, in a new tab, and after another request', async () => {
    await openConsole(sales, 'approve-discount');
    await requestDiscount('kept');
    await asks('kept');
    const id = await taskId();
    await page.reload();
    await asks('kept');
    await newTab(page.url());
    await asks('kept');

    await button('New request').click();
    await requestDiscount('other', '5');
    await reaches('completed');
    await page.goBack();
    await asks('kept');

    await newTab(`${sales}/console`);
    await recent().filter({ hasText: 'input-required' }).click();
    await approve();
    await reaches('completed');
    expect([await taskId(), await recent().count()]).toEqual([id, 2]);
  });

  it('is listed for an identified caller in a browser that never saw it, and opens once there are credentials', async () => {
    const { id } = await fixture.send('', { skillId: 'wait', headers: { authorization: "Bearer it's-$me" } });
    await openConsole(fixture.url, 'wait');
    await page.goto(`${fixture.url}/console#task=${id}`);
    expect(await alert().innerText()).toMatch(/cannot be read/);
    await button('Credentials').click();
    await fill({ token: "it's-$me" });
    await button('Use').click();
    await page.getByText('Only the app can answer this').waitFor();
    await recent().getByText('input-required').waitFor();
    expect([await alert().count(), await button('Answer').count()]).toEqual([0, 0]);
  });

  it.each([
    ['wait', 'input-required'],
    ['story', 'working'],
  ])('leaves a seventh tab a connection, with six of "%s" open', async (skill, state) => {
    await openConsole(fixture.url, skill);
    for (let tab = 0; tab < 6; tab++) {
      await button('Send').click();
      await reaches(state);
      await newTab(`${fixture.url}/console#skill=${skill}`);
    }
    await choose('recall');
    await fill({ Text: 'seventh' });
    await button('Send').click();
    await reaches('completed');

    // All six, since the app would wait for running tasks when it closes.
    const tabs = page.context().pages().slice(0, 6);
    for (const tab of tabs) await fixture.tasks.cancel(await tab.locator('.ids').innerText());
    await soon(reaches('canceled', tabs[0]));
    expect(await words(result())).toBe('response Heard: seventh');
  });

  it('is found again when the server has restarted', async () => {
    await openConsole(sales, 'approve-discount');
    await requestDiscount('restart');
    await asks('restart');
    await sample.close();
    await soon(alert().getByText('Reconnecting').waitFor());
    await startSample();
    await soon(alert().waitFor({ state: 'detached' }));
    await approve();
    await reaches('completed');
    expect(await words(result())).toContain('status confirmed');
  });
});

describe('a request', () => {
  it('goes once for a double click, even if the first is answered before the second', async () => {
    await openConsole(sales, 'approve-discount');
    await fill({ leadId: 'quick', percent: '5' });
    await button('Send').dblclick();
    await reaches('completed');

    await fill({ leadId: 'slow' });
    await button('Send').click();
    await result().getByText('slow').waitFor();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await requestDiscount('last', '5');
    await result().getByText('last').waitFor();
    expect([(await tasksOf('quick')).length, (await tasksOf('slow')).length]).toEqual([1, 1]);
  });

  it('whose response was lost makes one task, though it is sent again', async () => {
    await openConsole(sales, 'approve-discount');
    // Other requests get through only after the second click, so that the page cannot find the task before it.
    const restore = await holdRequests();
    await nextSend(sales, loseResponse);
    await requestDiscount('lost', '5');
    expect(await alert().innerText()).toMatch(/may not have arrived/);
    await button('Send').click();
    restore();
    await reaches('completed');
    expect((await tasksOf('lost')).map(({ id }) => id)).toEqual([await taskId()]);
  });

  it('whose response was lost is found after a reload', async () => {
    await openConsole(sales, 'approve-discount');
    await page.route(sales, (route) => route.abort());
    await nextSend(sales, loseResponse);
    await requestDiscount('reloaded');
    await alert().waitFor();
    await page.unroute(sales);
    await page.reload();
    await asks('reloaded');
    const ids = (await tasksOf('reloaded')).map(({ id }) => id);
    expect([ids, page.url().split('task=')[1], await recent().count()]).toEqual([
      [await taskId()],
      ids[0],
      1,
    ]);
  });

  it('that is written again after a reload keeps the id of the one that may be on its way', async () => {
    const ids: string[] = [];
    const idOf = (route: Route) => ids.push(route.request().postDataJSON().params.message.messageId);
    await openConsole(sales, 'approve-discount');
    await nextSend(sales, (route) => (idOf(route), route.abort()));
    await requestDiscount('retyped', '5');
    await alert().waitFor();
    await page.reload();
    await alert().getByText('may not have arrived').waitFor();
    await nextSend(sales, (route) => (idOf(route), route.continue()));
    await requestDiscount('retyped', '5');
    await reaches('completed');
    expect(ids).toEqual([ids[0], ids[0]]);
  });

  it('whose response was lost stays in the recent tasks when another is sent', async () => {
    await openConsole(sales, 'approve-discount');
    const restore = await holdRequests();
    await nextSend(sales, loseResponse);
    await requestDiscount('left');
    await alert().waitFor();
    await requestDiscount('next', '5');
    restore();
    await reaches('completed');
    await recent()
      .filter({ hasText: /left · 25.*unconfirmed/ })
      .click();
    await asks('left');
    expect(await recent().filter({ hasText: 'unconfirmed' }).count()).toBe(0);
  });

  it('that may have arrived stays in doubt while the agent turns further tries away', async () => {
    await openConsole(sales, 'approve-discount');
    await page.route(sales, (route) =>
      route.fulfill({ status: 429, json: { error: { message: 'Slow down.' } } }),
    );
    await nextSend(sales, loseResponse);
    await requestDiscount('doubt', '5');
    await alert().waitFor();
    await button('Send').click();
    expect(await alert().filter({ hasText: 'Slow down' }).innerText()).toMatch(/may not have arrived/);
    await page.unroute(sales);
    await soon(reaches('completed'));
    expect(await tasksOf('doubt')).toHaveLength(1);
  });

  it('that hangs can be given up, and sent again', async () => {
    await openConsole(sales, 'approve-discount');
    await nextSend(sales, () => {});
    await requestDiscount('hung', '5');
    await button('Stop waiting').click();
    expect(await alert().innerText()).toMatch(/You stopped waiting/);
    await button('Send').click();
    await reaches('completed');
    expect(await tasksOf('hung')).toHaveLength(1);
  });

  it('that fails does not end the conversation', async () => {
    await openConsole(fixture.url, 'recall');
    await fill({ Text: 'one' });
    await button('Send').click();
    await field('Continue the conversation').check();
    await nextSend(fixture.url, (route) => route.fulfill({ status: 403, body: 'No.' }));
    await fill({ Text: 'two' });
    await button('Send').click();
    await alert().waitFor();
    await fill({ Text: 'three' });
    await button('Send').click();
    await reaches('completed');
    expect(await words(result())).toBe('response Heard: one, three');
  });
});

it('shows an answer as sent only once it has arrived', async () => {
  await openConsole(sales, 'approve-discount');
  await requestDiscount('dropped');
  await asks('dropped');
  await nextSend(sales, (route) => route.abort());
  await approve();
  await alert().getByText('may not have arrived').waitFor();
  expect(await page.getByText('you sent').count()).toBe(1);
  await button('Answer').click();
  await reaches('completed');
  expect([await page.getByText('you sent').count(), await alert().count()]).toEqual([2, 0]);
});

describe('No, after a Yes whose response was lost,', () => {
  async function answerYes(leadId: string, mishap: (route: Route) => unknown, blind = true): Promise<void> {
    await openConsole(sales, 'approve-discount');
    await requestDiscount(leadId);
    await asks(leadId);
    if (blind) await page.route(sales, (route) => route.abort());
    await nextSend(sales, mishap);
    await approve();
    await alert().waitFor();
    await radio('No').check();
  }
  const NOT_USED = /^Your last answer was not used. Your earlier answer had arrived/;

  it('is said to be unused where the Yes had arrived', async () => {
    await answerYes('yes-no', loseResponse);
    const restore = await holdRequests();
    await button('Answer').click();
    restore();
    await soon(reaches('completed'));
    expect([await words(alert()), await words(result())]).toEqual([
      expect.stringMatching(NOT_USED),
      expect.stringContaining('status confirmed'),
    ]);
  });

  it('is said to be unused also where the agent could not be reached at first', async () => {
    await answerYes('yes-no-away', loseResponse);
    await button('Answer').click();
    await alert().getByText('may not have arrived').waitFor();
    await page.unroute(sales);
    await soon(reaches('completed'));
    expect(await words(alert())).toMatch(NOT_USED);
  });

  it('counts where the Yes had not arrived', async () => {
    await answerYes('no', (route) => route.abort(), false);
    await button('Answer').click();
    await reaches('completed');
    expect([await words(result()), await alert().count()]).toEqual([
      expect.stringContaining('status released'),
      0,
    ]);
  });
});

it('does not take words for the answer to a question that the page has not shown', async () => {
  await openConsole(fixture.url, 'pay');
  await button('Send').click();
  await reaches('input-required');
  const id = await taskId();
  await nextSend(fixture.url, async (route) => (await fixture.send('no', { taskId: id }), route.continue()));
  await field('Text').fill('yes');
  await button('Answer').click();
  await page.getByText('Pay 9000?').first().waitFor();
  expect((await fixture.get(id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
});

it('says that a cancel whose fate was unknown came too late', async () => {
  await openConsole(fixture.url, 'wait');
  await button('Send').click();
  await reaches('input-required');
  await page.route(fixture.url, (route) => route.abort());
  await button('Cancel').click();
  await alert().waitFor();
  await fixture.tasks.answer(await taskId(), 'yes');
  await page.unroute(fixture.url);
  await soon(reaches('completed'));
  expect(await words(alert())).toBe('The task ended before it could be canceled.');
});

it('tells recent tasks apart by their requests, also after a reload, and stores none of their words', async () => {
  await openConsole(sales, 'approve-discount');
  for (const leadId of ['first', 'second']) {
    await requestDiscount(leadId, '5');
    await result().getByText(leadId).waitFor();
    await reaches('completed');
  }
  await page.reload();
  await recent().getByText('first · 5').waitFor();
  expect(await recent().locator('.said').allInnerTexts()).toEqual(['second · 5', 'first · 5']);
  expect(await page.evaluate('JSON.stringify(localStorage)')).not.toMatch(/first|second/);
});

describe('a form', () => {
  it('keeps a draft that was begun while another request waited for its correction', async () => {
    await openConsole(sales, 'score-lead');
    await fill({ ...LEAD, estimatedValue: '-1' });
    await button('Send').click();
    await button('New request').click();
    await fill({ leadId: 'L-2', company: 'Draft', estimatedValue: '7' });
    await button('Show question').click();
    await fill({ estimatedValue: '5' });
    await button('Answer').click();
    await reaches('completed');
    const values = ['leadId', 'company', 'estimatedValue'].map((name) => field(name).inputValue());
    expect(await Promise.all(values)).toEqual(['L-2', 'Draft', '7']);
  });

  it('asks which column of a CSV file is which', async () => {
    await openConsole(sales, 'import-leads');
    const buffer = Buffer.from(`${Object.keys(LEAD).join()},No. HP\n${Object.values(LEAD).join()},0812`);
    await field('Attach files').setInputFiles({ name: 'leads.csv', mimeType: 'text/csv', buffer });
    await button('Send').click();
    for (const [name, column] of Object.entries({ email: '(none)', phone: 'No. HP', source: '(none)' }))
      await field(name).selectOption(column);
    await button('Answer').click();
    await reaches('completed');
    expect(await words(result().getByRole('table'))).toContain('L-1 33');
  });

  it('sends the number that was typed, or says at the field why it cannot', async () => {
    await openConsole(sales, 'approve-discount');
    await fill({ leadId: 'comma' });
    await field('percent').pressSequentially('2.500');
    await button('Send').click();
    await page.getByText('Nothing was sent').waitFor();
    expect(await words(page.locator('.field-error'))).toMatch(/^2.500 can be read in two ways/);
    await field('percent').clear();
    await field('percent').pressSequentially('2,5');
    await button('Send').click();
    await reaches('completed');
    expect((await tasksOf('comma')).map(({ history }) => history![0]!.parts[0]!.data)).toEqual([
      { leadId: 'comma', percent: 2.5 },
    ]);

    await choose('score-lead');
    await field('estimatedValue').pressSequentially('250.000.000');
    await radio('JSON').check();
    expect(JSON.parse(await field('Data as JSON').inputValue())).toEqual({ estimatedValue: 250_000_000 });
  });

  it('takes another file in place of one that was refused', async () => {
    const csv = (name: string, buffer: Buffer) =>
      field('Attach files').setInputFiles({ name, mimeType: 'text/csv', buffer });
    await openConsole(sales, 'import-leads');
    await csv('short.csv', Buffer.from('leadId,company\nL-1,PT Maju\n'));
    await button('Send').click();
    await reaches('input-required');
    expect(await page.getByRole('alert').innerText()).toMatch(/industry/i);
    expect([await field('Attach files').isVisible(), await field('Text').isVisible()]).toEqual([true, false]);

    await csv('whole.csv', await readFile('src/sales/leads.csv'));
    await button('Answer').click();
    await reaches('completed');
    const { task } = (await sample.get(A2aTasks).get(await taskId()))!;
    expect(task.history!.at(-1)!.parts.map(({ filename }) => filename)).toEqual(['whole.csv']);

    await csv('next.csv', Buffer.from('leadId'));
    expect(await page.locator('.composer .file-name').allInnerTexts()).toEqual(['next.csv 6 B']);
  });

  it('keeps the other fields of a correction under "Any skill", also after a reload', async () => {
    await openConsole(sales, 'any-skill');
    await fill({ Text: JSON.stringify({ ...LEAD, estimatedValue: -1 }) });
    await button('Send').click();
    await reaches('input-required');
    expect(await field('company').inputValue()).toBe('PT Maju');
    await page.reload();
    await fill({ estimatedValue: '5' });
    await button('Answer').click();
    await reaches('completed');
    const { task } = (await sample.get(A2aTasks).get(await taskId()))!;
    expect(task.history!.at(-1)!.parts[0]!.data).toEqual(LEAD);
  });

  it("keeps an item's error with that item, and drops it with it", async () => {
    await openConsole(sales, 'score-leads');
    await radio('JSON').check();
    const leads = [1, -2, 3].map((estimatedValue) => ({ ...LEAD, estimatedValue }));
    await field('Data as JSON').fill(JSON.stringify(leads));
    await button('Send').click();
    const invalid = page.locator('input[aria-invalid=true]');
    await invalid.waitFor();
    await button('Remove item').first().click();
    expect([await invalid.getAttribute('id'), await invalid.inputValue()]).toEqual([
      'root_0_estimatedValue',
      '-2',
    ]);
    await button('Remove item').first().click();
    expect([await invalid.count(), await field('estimatedValue').inputValue()]).toEqual([0, '3']);
  });
});

it('shows what a router understood, to be completed in the form or confirmed', async () => {
  await openConsole(fixture.url, 'any-skill');
  await fill({ Text: 'some pens' });
  await button('Send').click();
  expect(await words(field('Understood'))).toMatch(/ item pens$/);
  await fill({ count: '3' });
  await button('Answer').click();
  await reaches('completed');
  expect(await words(result())).toBe('response Ordered 3 pens.');

  await fill({ Text: '2 cups' });
  await button('Send').click();
  await field('Understood').getByText('cups').waitFor();
  await approve();
  await reaches('completed');
  expect(await words(result())).toBe('response Ordered 2 cups.');
});

describe('a result', () => {
  it('shows once, though the status repeats it', async () => {
    await openConsole(fixture.url, 'recall');
    await fill({ Text: 'this' });
    await button('Send').click();
    await reaches('completed');
    expect((await fixture.get(await taskId())).status.message!.parts).toEqual([{ text: 'Heard: this' }]);
    expect(await page.getByText('Heard: this').count()).toBe(1);
  });

  it('has its download in sight, above a long table', async () => {
    await openConsole(fixture.url, 'table');
    await button('Send').click();
    await reaches('completed');
    expect((await button('Download rows.csv').boundingBox())!.y).toBeLessThan(
      page.viewportSize()!.height / 2,
    );
  });
});
