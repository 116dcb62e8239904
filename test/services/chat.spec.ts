import { randomBytes, randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import {
  Controller,
  ForbiddenException,
  Get,
  Param,
  Post,
  Req,
  UnauthorizedException,
  type ExecutionContext,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { build } from 'esbuild';
import { AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { agentTools, chatBinding, runAgent } from 'nest-a2a/ai';
import { A2aClientModule, AgentClient, InjectAgent } from 'nest-a2a/client';
import { postgresStore } from 'nest-a2a/postgres';
import { advanceTime } from 'nest-a2a/testing';
import type { Browser, Page } from 'playwright-core';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY } from '../support/handler-app.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { modelAt } from '../support/models/providers.js';
import { calling, modelServer, type Script } from '../support/models/server.js';
import { deferred } from '../support/rebuild.js';
import { launchChromium } from './browser.js';
import { newDatabase } from './servers.js';

// The page is the guide's own component, with the real hook. Behind it are two replicas on one database.

const models = modelServer();
const repeatResult: Script = () => ({ text: `Result: ${models.results.at(-1)}` });
let done: string[];

const cookieLogin = {
  canActivate(context: ExecutionContext): boolean {
    const incoming = context.switchToHttp().getRequest();
    const id = /user=(\w+)/.exec(incoming.headers.cookie ?? '')?.[1];
    if (!id) throw new UnauthorizedException();
    incoming.user = { id };
    return true;
  },
};

@Controller('orders')
class Orders {
  @Get(':id')
  @AgentSkill({ description: 'Finds an order.' })
  find(@Param('id') id: string, @Req() { user }: any) {
    if (!id.startsWith(user.id)) throw new ForbiddenException('Not your order.');
    return `${id} has tea for ${user.id}`;
  }

  @Post(':id/cancel')
  @AgentSkill({ description: 'Cancels an order.' })
  cancel(@Param('id') id: string, @Req() { user }: any) {
    done.push(`${user.id} cancels ${id}`);
    return 'canceled';
  }

  @AgentSkill({ description: 'Refunds, if a manager agrees.' })
  async refund(@CurrentTask() task: TaskContext) {
    const decision = await task.ask('A manager has to agree.', { answeredBy: 'app' });
    await task.step('pay', () => done.push(`${task.caller?.id} is paid`));
    return `refund ${decision}`;
  }

  @AgentSkill({ description: 'Ships an order.' })
  async ship(@CurrentTask() task: TaskContext) {
    return `shipped to ${await task.ask('To which town?')} by ${await task.waitFor<string>('sent')}`;
  }
}

@Controller()
class Help {
  constructor(@InjectAgent('shop') private readonly shop: AgentClient) {}

  @AgentSkill({ description: 'Helps.' })
  async help(@CurrentTask() task: TaskContext) {
    const free = await agentTools(this.shop, { skills: ['find', 'refund', 'ship'] });
    const asking = await agentTools(this.shop, { skills: ['cancel'], needsApproval: true });
    return runAgent({ model: modelAt(models, 'OpenAI Chat'), tools: { ...free, ...asking } }, task);
  }
}

const MOUNT = `
  import { createRoot } from 'react-dom/client';
  const id = location.hash.slice(1);
  const stored = await (await fetch('/api/chat/' + id)).json();
  createRoot(document.querySelector('main')).render(<Chat id={id} stored={stored} />);`;

const streams = new EventEmitter();
let replicas: TestApp[];
/** The replica that gets the next request. */
let serving: TestApp;
let site: LoopbackServer;
let browser: Browser;
let page: Page;

beforeAll(async () => {
  const connectionString = await newDatabase();
  const start = () =>
    startApp({
      imports: [A2aClientModule.register({ name: 'shop', agentId: 'shop' })],
      controllers: [Orders, Help],
      providers: [{ provide: APP_GUARD, useValue: cookieLogin }],
      agent: { id: 'shop', chat: chatBinding({ path: '/api/chat', skillId: 'help' }) },
      options: { store: postgresStore({ connectionString }) },
    });
  replicas = [await start(), await start()];

  const component = /```tsx\n([^]*?)```/.exec(readFileSync('docs/guides/chat.md', 'utf8'))![1];
  const stdin = { contents: component + MOUNT, loader: 'tsx', resolveDir: '.' } as const;
  const { outputFiles } = await build({ stdin, bundle: true, format: 'esm', jsx: 'automatic', write: false });
  site = await loopbackServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    if (url === '/')
      return outgoing
        .setHeader('content-type', 'text/html')
        .end('<main></main><script type="module" src="/page.js"></script>');
    if (url === '/page.js')
      return outgoing.setHeader('content-type', 'text/javascript').end(outputFiles[0]!.contents);
    const onward = request(serving.origin + url, { method, headers }, (response) => {
      if (response.headers['content-type'] === 'text/event-stream')
        response.on('end', () => streams.emit('end'));
      response.pipe(outgoing.writeHead(response.statusCode!, response.headers));
    });
    outgoing.on('close', () => onward.destroy());
    return incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  browser = await launchChromium();
}, 180_000);

async function signIn(user: string, chatId: string): Promise<void> {
  const context = await browser.newContext();
  await context.addCookies([{ name: 'user', value: user, url: site.url }]);
  page = await context.newPage();
  await page.goto(`${site.url}/#${chatId}`);
  await page.waitForSelector('form');
}

beforeEach(() => {
  [done, serving] = [[], replicas[0]!];
  return signIn('ann', randomUUID());
});
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
afterAll(async () => {
  await browser.close();
  await site.close();
  for (const replica of replicas) await replica.close();
});

const lines = () => page.locator('p').allTextContents();
const shows = (...expected: unknown[]) => eventually(async () => expect(await lines()).toEqual(expected));
const saying = (words: string) => expect.stringContaining(words);
const openTask = async (skillId: string) => (await serving.tasks.list({ skillId })).records[0]!.task.id;

async function showsOnReturn(...expected: unknown[]): Promise<void> {
  await eventually(async () => {
    await page.reload();
    await page.waitForSelector('form');
    expect(await lines()).toEqual(expected);
  });
}

async function say(text: string): Promise<void> {
  await page.fill('[name=text]', text);
  await page.getByRole('button', { name: 'Send' }).click();
}

/** Waits until the server has ended the stream that `act` asks for. */
async function answered(act: () => Promise<unknown>): Promise<void> {
  const ended = once(streams, 'end');
  await act();
  await ended;
}

it("uses the app's routes as the user who is signed in, and reaches nothing else", async () => {
  models.script(
    calling('find', { id: 'ann-1' }),
    repeatResult,
    calling('find', { id: 'bob-1' }),
    repeatResult,
  );
  await answered(() => say('Mine?'));
  await say("Bob's?");
  await shows('Mine?', 'Result: ann-1 has tea for ann', "Bob's?", saying('Not your order.'));

  await signIn('bob', new URL(page.url()).hash.slice(1));
  expect(await lines()).toEqual([]);
});

it('sends a file to the model', async () => {
  const buffer = randomBytes(300_000);
  models.script({ text: 'A receipt.' });
  await page.setInputFiles('[name=files]', { name: 'a.png', mimeType: 'image/png', buffer });
  await say('What is it?');
  await shows('What is it?', 'A receipt.');
  expect(JSON.stringify(models.requests[0]!.body).includes(buffer.toString('base64'))).toBe(true);
});

it('refuses one call, and approves another after a reload on the other replica', async () => {
  models.script(calling('cancel', { id: 'ann-1' }), calling('cancel', { id: 'ann-2' }), repeatResult);
  await answered(() => say('Cancel'));
  await shows('Cancel', saying('tool-cancel {"id":"ann-1"}'));
  await page.getByRole('button', { name: 'Refuse' }).click();
  await shows('Cancel', saying('ann-2'));

  serving = replicas[1]!;
  await answered(() => page.reload());
  await page.getByRole('button', { name: 'Approve' }).click();
  await shows('Cancel', 'Result: canceled');
  expect(done).toEqual(['ann cancels ann-2']);
});

it('streams, and resumes on the other replica after a reload in mid-answer', async () => {
  const rest = deferred();
  models.script({ text: ['Ferry ', 'at nine.'], pause: { after: 2, until: rest.promise } });
  await say('When?');
  await shows('When?', 'Ferry ');

  serving = replicas[1]!;
  const resumed = page.waitForResponse(/\/stream$/);
  await page.reload();
  expect((await resumed).status()).toBe(200);
  await shows('When?', 'Ferry ');
  rest.resolve();
  await shows('When?', 'Ferry at nine.');
  expect(models.requests).toHaveLength(1);
});

it("answers a tool's question, goes on while it waits for a webhook, and shows its result later", async () => {
  models.script(calling('ship', { text: 'ann-1' }), { text: 'Hello.' }, repeatResult);
  await answered(() => say('Ship'));
  await answered(() => say('Turku'));
  await say('Hi');
  await shows('Ship', 'To which town?', 'Turku', 'Hi', 'Hello.');

  await replicas[1]!.tasks.notify(await openTask('ship'), 'sent', 'ferry');
  await showsOnReturn('Ship', 'To which town?', 'Turku', 'Result: shipped to Turku by ferry', 'Hi', 'Hello.');
  expect(models.requests).toHaveLength(3);
});

it('shows a refund that a manager approves the next day', async () => {
  models.script(calling('refund', { text: 'ann-1' }), repeatResult);
  await answered(() => say('Refund'));
  await shows('Refund', 'A manager has to agree.');

  serving = replicas[1]!;
  for (const { app } of replicas) await advanceTime(app, DAY);
  expect(done).toEqual([]);
  await serving.tasks.answer(await openTask('refund'), 'granted');
  await showsOnReturn('Refund', 'A manager has to agree.', 'Result: refund granted');
  expect(done).toEqual(['ann is paid']);
});

it('runs no tool for a user who is away, and goes on at their next message', async () => {
  models.script(calling('refund', { text: 'ann-1' }), calling('find', { id: 'ann-1' }), repeatResult);
  await answered(() => say('Refund'));
  await serving.tasks.answer(await openTask('refund'), 'granted');
  await showsOnReturn('Refund', 'A manager has to agree.', saying('Answer "yes"'));
  await say('Go on');
  await eventually(async () => expect((await lines()).at(-1)).toBe('Result: ann-1 has tea for ann'));
});
