import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { A2aTasks } from 'nest-a2a';
import { ConsoleSkills, MARKUP, TokenGuard } from '../fixtures/console-agent.js';
import { startApp, type TestApp } from '../support/app.js';
import {
  button,
  choose,
  field,
  fill,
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
import { sales, sample, useSample } from './sample.js';

const run = promisify(execFile);
const LEAD = {
  leadId: 'L-1024',
  company: 'PT Nusantara Maju',
  industry: 'logistics',
  estimatedValue: '250000000',
};

let fixture: TestApp;

useBrowser();
useSample();

beforeAll(async () => {
  fixture = await startApp({
    adapter: 'express',
    controllers: [ConsoleSkills],
    options: { console: true },
    agent: {
      guards: [TokenGuard],
      card: { securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'bearer' } } } },
    },
  });
});

afterAll(() => fixture?.close());

describe("the sample's console", () => {
  it('scores a lead once the error at its field is corrected', async () => {
    await openConsole(sales, 'score-lead');
    await fill(LEAD);
    await button('Add').click();
    await fill({ email: 'not an address' });
    await button('Send').click();

    await reaches('input-required');
    const asked = await taskId();
    expect(
      await page
        .locator('.field', { has: field('email') })
        .last()
        .innerText(),
    ).toMatch(/must be an email/);
    expect(await page.locator('[aria-invalid=true]:focus').inputValue()).toBe('not an address');
    await fill({ email: 'sales@nusantara.example' });
    await page.keyboard.press('Enter');

    await reaches('completed');
    expect(await words(result())).toBe('response leadId L-1024 score 73 recommendation contact-now');
    expect([await taskId(), await field('email').inputValue()]).toEqual([asked, 'sales@nusantara.example']);
  });

  it('shows a streamed list as a table, and its events as they came', async () => {
    await openConsole(sales, 'score-leads');
    await radio('JSON').check();
    await field('Data as JSON').fill('[{');
    await button('Send').click();
    expect(await page.getByRole('alert').innerText()).toMatch(/not valid JSON/);

    await field('Data as JSON').fill(
      JSON.stringify(['a', 'b'].map((leadId) => ({ ...LEAD, leadId, estimatedValue: 1 }))),
    );
    // In one piece, since the page leaves a stream that goes quiet, as that of a slow machine may.
    await page.route(sales, async (route) => route.fulfill({ response: await route.fetch() }));
    await page.keyboard.press('Control+Enter');
    await reaches('completed');
    expect(await words(result().getByRole('table'))).toBe(
      'leadId score recommendation a 25 deprioritize b 25 deprioritize',
    );

    await radio('Events').check();
    await page.getByText('artifactUpdate').first().click();
    const { result: event } = JSON.parse(await page.locator('.frames pre').innerText());
    expect(event.artifactUpdate.artifact.parts.map(({ data }: any) => data.leadId)).toEqual(['a']);
  });

  it("answers an approval by keyboard alone, as a person and with the question's id", async () => {
    await openConsole(sales, 'approve-discount');
    await field('leadId').focus();
    for (const key of ['L', '-', '7', 'Tab', '2', '5', 'Enter']) await page.keyboard.press(key);
    await page
      .getByRole('region', { name: 'Answer' })
      .getByText('Approve 25% off for L-7?', { exact: true })
      .waitFor();
    expect(await page.locator('.rjsf :checked').count()).toBe(0);
    const question = (await sample.get(A2aTasks).get(await taskId()))!.task.status.message!.parts.at(-1)!;

    const sent = page.waitForRequest((request) => !!request.postData()?.includes('approved'));
    await page.keyboard.press('Space');
    await page.keyboard.press('Enter');

    await reaches('completed');
    expect(await words(result())).toContain('status confirmed');
    const [{ id }] = Object.values<any>(question.metadata!);
    const [answer] = (await sent).postDataJSON().params.message.parts;
    expect(Object.values(answer.metadata)).toEqual([{ type: 'structured_input', id, answered_by: 'person' }]);
  });

  it("uploads a CSV as Windows labels it and downloads the result, at a phone's width", async () => {
    await openConsole(sales, 'import-leads', { viewport: { width: 375, height: 720 }, colorScheme: 'dark' });
    const buffer = await readFile('src/sales/leads.csv');
    await field('Attach files').setInputFiles({
      name: 'Leads.CSV',
      mimeType: 'application/vnd.ms-excel',
      buffer,
    });
    expect(await field('Media type of Leads.CSV').inputValue()).toBe('text/csv');
    await button('Send').click();
    await reaches('completed');

    const [download] = await Promise.all([
      page.waitForEvent('download'),
      button('Download scored-leads.csv').click(),
    ]);
    const { task } = (await sample.get(A2aTasks).get(await taskId()))!;
    const saved = await readFile(await download.path());
    expect(saved.toString()).toContain('Kopi, Teh & Café');
    expect([download.suggestedFilename(), saved.toString('base64')]).toEqual([
      'scored-leads.csv',
      task.artifacts![0]!.parts.find(({ raw }) => raw)!.raw,
    ]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
  });
});

describe('the console', () => {
  it('shows text while it is still being written', async () => {
    await openConsole(fixture.url, 'story');
    await button('Send').click();
    await result().getByText('Once upon').waitFor();
    expect(await words(field('Timeline'))).toMatch(/working.*Thinking$/);

    fixture.app.get(ConsoleSkills).pace.emit('next');
    await reaches('completed');
    expect(await words(result())).toBe('response Once upon a time.');
  });

  it('cancels a running task', async () => {
    await openConsole(fixture.url, 'story');
    await button('Send').click();
    await result().waitFor();
    await button('Cancel').click();
    await reaches('canceled');
    expect((await fixture.get(await taskId())).status.state).toBe('TASK_STATE_CANCELED');
  });

  it('follows a waiting task that the app answers, and catches up after a broken connection', async () => {
    await openConsole(fixture.url, 'wait');
    for (const broken of [false, true]) {
      await button('Send').click();
      await reaches('input-required');
      if (broken) {
        await page.route(fixture.url, (route) => route.abort());
        await soon(page.getByText('Reconnecting').waitFor());
      }
      await fixture.tasks.answer(await taskId(), `yes ${broken}`);
      await page.unroute(fixture.url);
      await soon(reaches('completed'));
      expect(await words(result())).toBe(`response The app said yes ${broken}`);
    }
  });

  it('shows markup as text, and links only to http(s)', async () => {
    await openConsole(fixture.url, 'markup');
    await fill({ words: MARKUP });
    await button('Send').click();
    await reaches('completed');

    expect((await result().innerText()).split(MARKUP)).toHaveLength(5);
    expect((await page.getByRole('region', { name: 'Request' }).innerText()).split(MARKUP)).toHaveLength(3);
    expect(await page.locator('img, b').count()).toBe(0);
    expect(await page.locator('a').getAttribute('href')).toBe('https://example.com/report.pdf');
  });

  it('draws tuples, unions, lists and maps for the chosen version', async () => {
    await openConsole(fixture.url, 'echo');
    await radio('v2').check();
    await page.locator('#root_point_0').fill('1.5');
    await page.locator('#root_point_1').fill('0');
    await field('size').selectOption('large');
    await page.locator('#root_payment__oneof_select').selectOption('Invoice');
    await fill({ days: '30' });
    await page.locator('#root_tags').getByRole('button', { name: 'Add item' }).click();
    await page.locator('#root_tags_0').fill('new');
    await page.locator('#root_stock').getByRole('button', { name: 'Add', exact: true }).click();
    await page.locator('#root_stock').getByRole('button', { name: 'Add item' }).click();
    await field('Property name').fill('pens');
    await page.keyboard.press('Tab');
    await page.locator('#root_stock_pens').fill('4');
    await radio('No').check();
    await button('Send').click();
    await reaches('completed');

    expect((await fixture.get(await taskId())).artifacts![0]!.parts[0]!.data).toEqual({
      point: [1.5, 0],
      size: 'large',
      payment: { kind: 'invoice', days: 30 },
      tags: ['new'],
      stock: { pens: 4 },
      gift: false,
      copies: 1,
    });
  });

  it('says when credentials are refused, and lists the extended skills when they are not', async () => {
    await openConsole(fixture.url, 'echo');
    await button('Credentials').click();
    await fill({ token: 'wrong' });
    await button('Use').click();
    expect(await page.getByRole('alert').innerText()).toMatch(/No extended card.*HTTP 401/);

    await button('Credentials set').click();
    await fill({ token: " Bearer it's-$me " });
    await button('Use').click();
    await choose('whoami');
    await button('Send').click();
    await reaches('completed');
    expect(await words(result())).toBe('response You are ada');
  });

  it('copies a curl command that a shell runs with every character intact', async () => {
    const text = `it's "$HOME" \`echo x\` $(echo y) \\ !!\nJSON\nCafé`;
    await openConsole(fixture.url, 'echo');
    await button('Credentials').click();
    await fill({ token: "it's-$me" });
    await button('Use').click();
    await fill({ Text: text });
    await button('Copy as curl').click();
    await page.getByText('Copied').waitFor();

    const { stdout } = await run('sh', ['-c', await page.evaluate<string>('navigator.clipboard.readText()')]);
    const { task } = JSON.parse(/^data: (.*)$/m.exec(stdout)![1]!).result;
    const record = await fixture.tasks.get(task.id);
    expect([record!.caller, record!.task.artifacts![0]!.parts[0]!.data]).toEqual([{ id: 'ada' }, { text }]);
  });
});
