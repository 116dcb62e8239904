import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type CanActivate,
  Controller,
  type ExecutionContext,
  Get,
  type MiddlewareConsumer,
  Module,
  Req,
  Res,
  UnauthorizedException,
  UseGuards,
} from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import {
  A2aModule,
  type A2aOptions,
  AgentSkill,
  content,
  CurrentTask,
  diskStorage,
  FileParts,
  type IncomingFile,
  RouteSkill,
  type TaskContext,
  TextPart,
} from 'nest-a2a';
import { agentTools } from 'nest-a2a/ai';
import {
  A2aClientModule,
  type AgentClient,
  getAgentToken,
  InjectAgent,
  type OwnAgentOptions,
} from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import type { Cluster, ClusterMember } from '../../libs/a2a/src/tasks/cluster.js';
import { ADAPTERS, sendParams, startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { HOUR, said } from '../support/handler-app.js';
import { envelope, raw } from '../support/raw-http.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

const ADA = { authorization: 'ada@north' };
const BOB = { authorization: 'bob@north' };
const ADMIN = { authorization: 'admin@north' };
const AUTH_REQUIRED = 'TASK_STATE_AUTH_REQUIRED';

const context = new AsyncLocalStorage<string>();
const requestOf = (call: ExecutionContext) => call.switchToHttp().getRequest();
/** The requests that have reached the back office's middleware. */
let arrivals = 0;
/** Holds up those with the header x-held. */
let held = Promise.resolve();

const signIn: CanActivate = {
  canActivate(call) {
    const [id, tenant] = requestOf(call).headers.authorization?.split('@') ?? [];
    if (!id) throw new UnauthorizedException();
    requestOf(call).user = { id, tenant };
    return true;
  },
};
const adminsOnly: CanActivate = { canActivate: (call) => requestOf(call).user.id === 'admin' };

@Controller()
class BackOffice {
  @AgentSkill({ description: 'Says who calls.' })
  who(@Req() { user, ip, headers }: any) {
    return [user.id, ip, headers['x-extra'], context.getStore()].join();
  }

  @AgentSkill({ description: 'Says under which key it would pay.' })
  key(@Req() { headers }: any) {
    return headers['idempotency-key'];
  }

  @AgentSkill({ description: 'For admins.' })
  @UseGuards(adminsOnly)
  secret() {
    return 'the secret';
  }

  @Get('stock')
  @RouteSkill({ description: 'A route.' })
  stock(@Req() { user }: any) {
    return `stock for ${user.id}`;
  }

  @AgentSkill({ description: 'Waits for an event.' })
  async slow(@CurrentTask() task: TaskContext) {
    return `got ${await task.waitFor<string>('go')}`;
  }

  @AgentSkill({ description: 'Asks.' })
  ask(@CurrentTask() task: TaskContext) {
    return task.ask('Which?');
  }

  @AgentSkill({ description: 'Writes at length.' })
  async *long() {
    for (let count = 0; count < 3; count++) yield await nextTurn('x'.repeat(100_000));
  }

  @Get('export')
  @RouteSkill({ description: 'A route that pipes its response.' })
  export(@Res() reply: any) {
    const response = (reply.raw ?? reply).setHeader('content-type', 'text/plain');
    Readable.from(Array.from({ length: 3 }, () => 'x'.repeat(100_000))).pipe(response);
  }

  @AgentSkill({ description: 'Repeats a file.' })
  async repeat(@FileParts() [file]: IncomingFile[]) {
    return content({ files: [{ name: 'out.txt', bytes: Buffer.from((await file!.text()).repeat(100)) }] });
  }
}

@Module({ controllers: [BackOffice] })
class BackModule {
  configure(consumer: MiddlewareConsumer) {
    const block = ({ headers }: any, response: any, next: () => void) => {
      arrivals += 1;
      if (headers['x-blocked']) response.writeHead(403).end();
      else if (headers['x-held']) void held.then(next);
      else next();
    };
    consumer.apply(block).forRoutes('back');
  }
}

type Handler = (parent: TaskContext, back: AgentClient) => unknown;
const handlers: Handler[] = [];

@Controller()
class FrontDesk {
  constructor(@InjectAgent('back') private readonly back: AgentClient) {}

  @AgentSkill({ description: 'Does what the test says.' })
  work(@TextPart() index: string, @CurrentTask() task: TaskContext) {
    return handlers[Number(index)]!(task, this.back);
  }

  @AgentSkill({ description: 'Calls from a queue.', queue: true })
  async queued(@CurrentTask() parent: TaskContext) {
    return (await this.back.send('go', { parent, skillId: 'who' })).text;
  }

  @Get('relay')
  @RouteSkill({ description: 'A route that calls a route.' })
  async relay(@CurrentTask() parent: TaskContext) {
    return (await this.back.send({ data: {} }, { parent, skillId: 'stock' })).text;
  }
}

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

interface Setup extends Partial<A2aOptions> {
  adapter?: (typeof ADAPTERS)[number];
  client?: Partial<OwnAgentOptions>;
}

async function start({ adapter, client, ...options }: Setup = {}) {
  @Module({
    imports: [A2aClientModule.register({ name: 'back', agentId: 'back', ...client })],
    controllers: [FrontDesk],
  })
  class FrontModule {}
  const agents = [
    { name: 'Front', description: 'Calls.', path: '/front', include: [FrontModule], guards: [signIn] },
    { name: 'Back', description: 'Is called.', path: '/back', include: [BackModule], guards: [signIn] },
  ];
  const app = await startApp({
    adapter,
    imports: [FrontModule, BackModule],
    options: { agents, identify: ({ user }: any) => user, ...options },
  });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= app.close());
  cleanups.push(close);
  const run = (handler: Handler, headers: Record<string, string> = ADA, returnImmediately = false) =>
    app.send(`${handlers.push(handler) - 1}`, {
      skillId: 'work',
      headers,
      configuration: { returnImmediately },
    });
  const children = async () => (await app.tasks.list({ agentId: 'back' })).records;
  const waiting = (id: string) =>
    eventually(async () => expect((await app.tasks.get(id))?.waitingFor).toHaveLength(1));
  /** Starts a parent, and gives its id and its child's once the child waits. */
  async function launch(handler: Handler): Promise<[string, string]> {
    const { id } = await run(handler, ADA, true);
    const child = await eventually(async () => (await children())[0]!.task.id);
    await waiting(child);
    return [id, child];
  }
  const ended = async (id: string) => (await app.tasks.wait(id)).task;
  const back = app.app.get<AgentClient>(getAgentToken('back'));
  return { ...app, close, run, children, waiting, launch, ended, back };
}

/** Calls the skill, and gives its answer or the error's message. */
const calling =
  (skillId: string, options: object = {}): Handler =>
  (parent, back) =>
    back.send('go', { parent, skillId, ...options }).then(
      ({ text }) => text,
      (error: Error) => error.message,
    );

it("gives each child an Idempotency-Key of its own, where the parent's caller has sent one", async () => {
  const app = await start();
  const calls = [{}, {}, { headers: { 'Idempotency-Key': 'given' } }].map((one) => calling('key', one));
  const task = await app.run(
    async (...args) => (await Promise.all(calls.map((call) => call(...args)))).join(),
    { ...ADA, 'idempotency-key': 'the parent' },
  );
  expect(said(task)).toMatch(/^([\da-f-]{36}),(?!\1)[\da-f-]{36},given$/);
});

const afterSleep =
  (handler: Handler): Handler =>
  async (parent, back) => {
    await parent.sleep('a while', HOUR);
    return handler(parent, back);
  };

async function wake(app: Awaited<ReturnType<typeof start>>, handler: Handler) {
  const { id } = await app.run(afterSleep(handler), ADA, true);
  await app.waiting(id);
  await advanceTime(app.app, HOUR);
  return app.ended(id);
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  it("calls as the parent's user, from their address, with none of the parent's async context", async () => {
    const app = await start({ adapter });
    const handler: Handler = (parent, back) => context.run('leaked', () => calling('who')(parent, back));
    expect(said(await app.run(handler, { ...ADA, 'x-extra': 'passed' }))).toBe('ada,127.0.0.1,passed,');

    const [child] = await app.children();
    expect(child!.caller).toEqual({ id: 'ada', tenant: 'north' });
    const read = (headers: object) => app.back.getTask(child!.task.id, { headers } as object);
    await expect(read(ADA)).resolves.toHaveProperty('id', child!.task.id);
    for (const other of [BOB, { authorization: 'ada@south' }])
      await expect(read(other)).rejects.toMatchObject({ code: -32001 });
  });

  it("is refused whatever guards and middleware refuse the user, though the client's own headers would get in", async () => {
    const app = await start({ adapter, client: { headers: { ...ADMIN, 'x-extra': 'of the client' } } });
    const refusal = /^Agent "back" answered HTTP 403 at \/back[:.] /;
    expect(said(await app.run(calling('secret')))).toMatch(refusal);
    expect(said(await app.run(calling('who'), { ...ADA, 'x-blocked': 'yes' }))).toMatch(refusal);
    expect(await app.children()).toEqual([]);
    expect(said(await app.run(calling('who')))).toBe('ada,127.0.0.1,,');
    expect(said(await app.run(calling('secret'), ADMIN))).toBe('the secret');
  });

  it.each(['long', 'export'])('gets all of a response that outruns its reader: %s', async (skillId) => {
    const { back } = await start({ adapter, client: { headers: ADA } });
    expect((await back.send({ data: {} }, { skillId })).text).toHaveLength(300_000);
  });

  it('lets a route skill call a route skill', async () => {
    const app = await start({ adapter });
    expect(said(await app.send([{ data: {} }], { skillId: 'relay', headers: BOB }))).toBe('stock for bob');
  });

  it("calls with no parent, with the client's headers and from no address that an app would trust", async () => {
    const [open, signed] = [await start({ adapter }), await start({ adapter, client: { headers: ADMIN } })];
    await expect(open.back.send('go', { skillId: 'who' })).rejects.toMatchObject({ httpStatus: 401 });
    expect((await signed.back.send('go', { skillId: 'who' })).text).toBe('admin,0.0.0.0,,');
    const { question } = await signed.back.send('go', { skillId: 'ask' });
    expect((await question!.answer('That')).text).toBe('That');
    expect(JSON.stringify([await open.back.card(), await open.back.skills()])).not.toMatch(
      /localhost|127\.0/,
    );
  });
});

it("gives no way into another user's task through its id", async () => {
  const app = await start();
  const [, child] = await app.launch(calling('slow'));
  const tries = await app.run(async (parent, back) => {
    const all = [
      back.getTask(child, { parent }),
      back.cancel(child, { parent }),
      back.wait(child, { parent }),
      back.send('go', { parent, taskId: child }),
    ];
    return (await Promise.all(all.map((one) => one.catch(({ code }) => code)))).join();
  }, BOB);
  expect(said(tries)).toBe('-32001,-32001,-32001,-32001');
});

it("passes a question up, and its answer down with the answer's own request", async () => {
  const app = await start();
  const asking = await app.run(calling('ask'));
  expect(said(asking)).toBe('Which?');
  expect(said(await app.send('This', { taskId: asking.id, headers: ADA }))).toBe('This');
});

it('keeps the address of a caller who has hung up', async () => {
  const app = await start({ adapter: 'express' });
  const hungUp = gate();
  app.app.getHttpServer().once('connection', (socket: Socket) => socket.once('close', () => hungUp.open()));
  const index = handlers.push((parent, back) => hungUp.then(() => calling('who')(parent, back))) - 1;
  const params = sendParams(`${index}`, { skillId: 'work', configuration: { returnImmediately: true } });
  const headers = { ...ADA, connection: 'close' };
  const { json } = await raw(app.url, { headers, body: envelope('SendMessage', params) });
  expect(said(await app.ended(json.result.task.id))).toBe('ada,127.0.0.1,,');
});

it('gives a model tools that act as the user whom they are made for', async () => {
  const { back } = await start();
  const tools = await agentTools(back, { headers: BOB, waitMs: 0 });
  const use = (name: string) => tools[name]!.execute!({ text: 'go' }, { toolCallId: name, messages: [] });
  await expect(use('secret')).rejects.toMatchObject({ httpStatus: 403 });
  const { status, taskId } = (await use('slow')) as Record<string, string>;
  expect(status).toBe('working');
  await expect(back.getTask(taskId!, { headers: BOB })).resolves.toHaveProperty('id', taskId);
});

describe('with no live request', () => {
  it('is stuck, with the remedy, where no later run would have one either', async () => {
    let member: ClusterMember;
    const nothing = async () => undefined;
    const cluster: Cluster = {
      available: true,
      queueDelivery: nothing,
      wake() {},
      pause: nothing,
      close: nothing,
      start: async (given) => void (member = given),
      queueRun: async (_, { id }) => void setImmediate(() => void member.run(id)),
      follow: async () => false,
    };
    const app = await start({ cluster, store: sharedStore() });
    const { id } = await app.send('go', {
      skillId: 'queued',
      headers: ADA,
      configuration: { returnImmediately: true },
    });
    expect((await app.tasks.wait(id)).stuck?.message).toContain('the client "back" needs headers');
  });

  it('goes auth-required, whatever the handler catches, and calls once when the user is back', async () => {
    const app = await start();
    const asking = await wake(app, calling('who'));
    expect([asking.status.state, await app.children()]).toEqual([AUTH_REQUIRED, []]);
    expect(said(await app.send('Here I am', { taskId: asking.id, headers: ADA }))).toBe('ada,127.0.0.1,,');
    expect(await app.children()).toHaveLength(1);
  });

  it('does not take a no for the return of its user', async () => {
    const app = await start();
    const { id: taskId } = await wake(app, calling('who'));
    const again = await app.send('Stop. Do NOT send it.', { taskId, headers: ADA });
    expect([again.status.state, await app.children()]).toEqual([AUTH_REQUIRED, []]);
    expect(said(await app.send('No problem, I am back', { taskId, headers: ADA }))).toBe('ada,127.0.0.1,,');
  });

  it('records no failure of a step around the call, nor what it makes of one', async () => {
    const app = await start();
    const asking = await wake(app, (parent, back) => parent.step('ask', () => calling('who')(parent, back)));
    expect(asking.status.state).toBe(AUTH_REQUIRED);
    expect(said(await app.send('Here I am', { taskId: asking.id, headers: ADA }))).toBe('ada,127.0.0.1,,');
  });

  it("has the client's headers", async () => {
    const headers: OwnAgentOptions['headers'] = ({ parent }) => ({
      authorization: `${parent?.caller?.id}@north`,
    });
    expect(said(await wake(await start({ client: { headers } }), calling('who')))).toBe('ada,0.0.0.0,,');
  });

  it('picks its child up after a restart, with one request in all', async () => {
    const store = sharedStore();
    const first = await start({ store });
    arrivals = 0;
    const [parent, child] = await first.launch(calling('slow'));
    await first.close();
    const second = await start({ store });
    await second.tasks.notify(child, 'go', 'it');
    expect([said(await second.ended(parent)), arrivals]).toEqual(['got it', 1]);
  });

  it('cancels its child from another replica', async () => {
    const store = sharedStore();
    const [one, other] = [await start({ store }), await start({ store })];
    const [parent, child] = await one.launch(calling('slow', { suspend: true }));
    await one.close();
    arrivals = 0;
    await other.tasks.cancel(parent);
    expect([(await other.ended(child)).status.state, arrivals]).toEqual(['TASK_STATE_CANCELED', 0]);
  });
});

it('hears of a child that ends on another replica', async () => {
  const store = sharedStore();
  const [one, other] = [await start({ store }), await start({ store })];
  const [parent, child] = await one.launch(calling('slow'));
  await other.tasks.notify(child, 'go', 'it');
  expect(said(await one.ended(parent))).toBe('got it');
});

it.each(['ends', 'is canceled'])(
  'is woken by a child that %s, and does not wait for its own alarm',
  async (how) => {
    const store = sharedStore();
    const first = await start({ store });
    const [parent, child] = await first.launch(calling('slow', { suspend: true }));
    await first.close();
    const [head] = await store.heads([parent]);
    expect(await store.setAlarm(head!, null)).toBe(true);
    const app = await start({ store });
    await (how === 'ends' ? app.tasks.notify(child, 'go', 'it') : app.tasks.cancel(child));
    expect((await app.ended(parent)).status.state).toBe('TASK_STATE_COMPLETED');
  },
);

it('cancels the child of a running parent', async () => {
  const app = await start();
  const [parent, child] = await app.launch(calling('slow'));
  await app.result('CancelTask', { id: parent }, ADA);
  expect((await app.ended(child)).status.state).toBe('TASK_STATE_CANCELED');
});

it.each(['begins', 'is on its way'])(
  'leaves a call that %s while the app closes to the next process',
  async (when) => {
    const [store, closing] = [sharedStore(), gate()];
    const client = { headers: ADMIN };
    const first = await start({ store, client, shutdownGraceMs: 200 });
    [held, arrivals] = [closing, 0];
    const handler: Handler = async (parent, back) => {
      if (when === 'begins') await closing;
      return calling('secret')(parent, back);
    };
    const { id } = await first.run(handler, { ...ADMIN, 'x-held': 'yes' }, true);
    await eventually(() => expect(arrivals).toBe(when === 'begins' ? 0 : 1));
    const closed = first.close();
    await eventually(() =>
      expect(first.back.send('go', { skillId: 'who' })).rejects.toThrow('shutting down'),
    );
    closing.open();
    await closed;
    expect(said(await (await start({ store, client })).ended(id))).toBe('the secret');
  },
);

describe('files', () => {
  const file = { name: 'in.txt', bytes: Buffer.from('0123456789') };
  const repeat = (back: AgentClient, parent?: TaskContext) =>
    back.send({ files: [file] }, { parent, skillId: 'repeat' });
  function stored() {
    const directory = mkdtempSync(join(tmpdir(), 'own-agent-'));
    cleanups.push(() => rmSync(directory, { recursive: true }));
    return { storage: diskStorage({ directory }), inlineBytes: 100 };
  }

  it('go both ways, and a stored one is read with no network', async () => {
    const app = await start({ files: stored(), publicUrl: 'https://shop.invalid', outbound: { allow: [] } });
    const task = await app.run(async (parent, back) => {
      const [result] = (await repeat(back, parent)).files;
      return `${(await result!.text()).length} ${result!.url}`;
    });
    expect(said(task)).toMatch(/^1000 https:\/\/shop\.invalid\/back\/files\//);
  });

  it("have the address at which the parent's caller reached the app, and never a made-up one", async () => {
    const app = await start({ files: stored(), client: { headers: ADMIN } });
    const url = said(await wake(app, async (parent, back) => (await repeat(back, parent)).files[0]!.url));
    expect(url).toContain(`${app.origin}/back/files/`);
    expect(await (await fetch(url)).text()).toHaveLength(1000);
    await expect(repeat(app.back)).rejects.toThrow('needs publicUrl');
  });
});

describe('start-up', () => {
  const a2a = () => A2aModule.forRoot({ agents: [{ name: 'Back', description: 'Is called.' }] });
  const compile = (options: object, ...imports: any[]) =>
    Test.createTestingModule({
      imports: [...imports, A2aClientModule.register({ name: 'back', agentId: 'back', ...options })],
      controllers: [BackOffice],
    }).compile();

  it('stops for an unknown agentId, and names the agents', async () => {
    const app = (await compile({ agentId: 'bakc' }, a2a())).createNestApplication(new FastifyAdapter());
    await expect(app.init()).rejects.toThrow(/"bakc", but this app has no such agent. Its agents are "back"/);
  });

  it('stops where there is no A2aModule, or a url beside the agentId', async () => {
    await expect(compile({})).rejects.toThrow('does not import A2aModule');
    await expect(compile({ url: 'http://127.0.0.1:1' }, a2a())).rejects.toThrow(/"url".*has an agentId/);
  });

  it('needs an HTTP server, which need not listen', async () => {
    const app = (await compile({ headers: { 'x-extra': 'yes' } }, a2a())).createNestApplication(
      new FastifyAdapter(),
    );
    cleanups.push(() => app.close());
    await app.init();
    const reply = await app.get<AgentClient>(getAgentToken('back')).send('go', { skillId: 'ask' });
    expect([reply.text, app.getHttpServer().listening]).toEqual(['Which?', false]);

    @Controller()
    class Worker {
      @AgentSkill({ description: 'Works.' })
      work() {}
    }
    const imports = [a2a(), A2aClientModule.register({ name: 'back', agentId: 'back' })];
    const worker = await Test.createTestingModule({ imports, controllers: [Worker] }).compile();
    await expect(worker.init()).rejects.toThrow('NestFactory.create() and app.init()');
  });
});
