import { isDeepStrictEqual } from 'node:util';
import {
  Controller,
  createParamDecorator,
  Get,
  Headers,
  Inject,
  Req,
  UseInterceptors,
  type CanActivate,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { ApiHeader } from '@nestjs/swagger';
import {
  AgentSkill,
  CurrentTask,
  firstDataPart,
  RouteSkill,
  TaskContext,
  type A2aOptions,
  type Caller,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import pino from 'pino';
import { ADAPTERS, caller, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const description = 'For tests.';
const User = createParamDecorator((_, context) => context.switchToHttp().getRequest().user);
const Shop = createParamDecorator((_, context) => context.switchToHttp().getRequest().shop);

const signIn: CanActivate = {
  canActivate(context) {
    const user = {
      id: 7,
      tenant: 'acme',
      token: 's3cret',
      org: { id: 1, plan: { seats: 5 } },
      roles: [{ name: 'clerk', desk: 2 }],
    };
    return Boolean(Object.assign(context.switchToHttp().getRequest(), { user, shop: 'north' }));
  },
};

const logging = {
  intercept: (context: any, next: any) => (
    String(context.switchToHttp().getRequest().headers['x-lang']),
    next.handle()
  ),
};

const queries: unknown[] = [];
async function query(task: TaskContext, where: () => unknown) {
  await task.sleep('rest', 60_000);
  return task.step('query', () => {
    try {
      queries.push(where());
    } catch {
      // Not even this may let the task go on.
    }
    return { where: queries.at(-1) };
  });
}

@Controller()
@UseInterceptors(logging)
class Rows {
  @Get('mine')
  @RouteSkill({ description })
  mine(@User() user: any, @CurrentTask() task: TaskContext) {
    return query(task, () => ({ userId: user?.id, never: user.never }));
  }

  @AgentSkill({ description })
  ours(@Req() request: any, @CurrentTask() task: TaskContext) {
    return query(task, () => request.user.tenant);
  }

  @AgentSkill({ description })
  seats(@User() user: any, @CurrentTask() task: TaskContext) {
    return query(task, () => user.org.plan.seats);
  }

  @AgentSkill({ description })
  desk(@User() user: any, @CurrentTask() task: TaskContext) {
    return query(task, () => user.roles[0].desk);
  }

  @AgentSkill({ description })
  org(@User() user: any, @CurrentTask() task: TaskContext) {
    return query(task, () => JSON.stringify([user.org, user.org.never]));
  }

  @AgentSkill({ description })
  async whole(@User() user: any, @CurrentTask() task: TaskContext) {
    const stored = await task.step('keep', () => user);
    return query(task, () => (isDeepStrictEqual(stored, { ...user }) ? JSON.stringify(user) : stored));
  }

  @AgentSkill({ description })
  region(@Req() request: any, @CurrentTask() task: TaskContext) {
    return query(task, () => request.query.never ?? request.query.region);
  }

  @Get('lang')
  @RouteSkill({ description })
  lang(@Headers('x-lang') lang: string, @CurrentTask() task: TaskContext) {
    return query(task, () => lang ?? 'any');
  }

  @AgentSkill({ description })
  shop(@Shop() shop: string, @CurrentTask() task: TaskContext) {
    return query(task, () => shop);
  }
}

@Controller()
class ScopedRows {
  private readonly lang: string;

  constructor(@Inject(REQUEST) request: any) {
    this.lang = request.headers['x-lang'];
  }

  @AgentSkill({ description })
  scoped(@CurrentTask() task: TaskContext) {
    return query(task, () => this.lang);
  }
}

const loading = {
  intercept: (context: any, next: any) => (
    (context.switchToHttp().getRequest().user = { id: '7', name: 'Ana' }),
    next.handle()
  ),
};

@Controller()
class Profiles {
  constructor(@Inject(REQUEST) private readonly request: any) {}

  @AgentSkill({ description })
  async me(@User() user: any, @CurrentTask() task: TaskContext) {
    pino({}, { write() {} }).info(user);
    await query(task, () => user.id);
    return user;
  }

  @AgentSkill({ description })
  @UseInterceptors(loading)
  loaded(@CurrentTask() task: TaskContext) {
    return query(task, () => this.request.user.name);
  }

  @AgentSkill({ description })
  raw(@CurrentTask() task: TaskContext) {
    return query(task, () => this.request.raw.user.tenant);
  }
}

const partOfUser = () => ({ id: '7', org: { id: 1, plan: {} }, roles: [{ name: 'clerk' }] });

describe.each(ADAPTERS)('a run with no request, on %s', (adapter) => {
  let app: TestApp;
  afterEach(() => app.close());

  async function afterSleep(skillId: string, options: Partial<A2aOptions> = {}) {
    queries.length = 0;
    app = await startApp({ adapter, controllers: [Rows, ScopedRows], agent: { guards: [signIn] }, options });
    const configuration = { returnImmediately: true };
    const { id } = await caller(`${app.url}?region=eu`).send('Go.', {
      skillId,
      configuration,
      headers: { 'x-lang': 'de' },
    });
    await eventually(async () => expect((await app.tasks.get(id))!.waitingFor).toHaveLength(1));
    await advanceTime(app.app, 60_000);
    const { task, stuck } = await app.tasks.wait(id);
    return stuck?.message ?? (firstDataPart(task.artifacts![0]!.parts) as any).where;
  }

  it('has the user’s id as the live request had it, and lacks only what that lacked', async () =>
    expect(await afterSleep('mine')).toEqual({ userId: 7 }));

  it.each([
    ['ours', 'request.user.tenant', {}],
    ['ours', 'request.user.tenant', { restoreRequest: (caller: object) => ({ user: caller }) }],
    ['mine', 'request.user', { restoreRequest: () => ({ user: null }) }],
    ['mine', 'request.user', { restoreRequest: () => ({ user: undefined }) }],
    ['lang', 'the header x-lang', {}],
    ['shop', 'request.shop', {}],
    ['region', 'request.query.region', {}],
    ['seats', 'request.user.org.plan.seats', { identify: partOfUser }],
    ['desk', 'request.user.roles.0.desk', { identify: partOfUser }],
    ['scoped', 'the header x-lang', {}],
  ])('is stuck before its query when %s reads %s', async (skillId, what, options) => {
    expect(await afterSleep(skillId, options)).toMatch(new RegExp(`read ${what},.*restoreRequest`));
    expect(queries).toEqual([]);
  });

  it('waits out a failure of restoreRequest, though the task has no step', async () => {
    const restoreRequest = jest
      .fn()
      .mockRejectedValueOnce(new Error('No database.'))
      .mockReturnValue({ shop: 'south' });
    expect(await afterSleep('shop', { restoreRequest })).toContain('No database.');
    await advanceTime(app.app, 60_000);
    await eventually(() => expect(queries).toEqual(['south']));
  });

  it.each<[string, unknown, Partial<A2aOptions>]>([
    ['ours', 'acme', { identify: ({ user }: any) => ({ id: `${user.id}`, tenant: user.tenant }) }],
    ['shop', 'south', { restoreRequest: async () => ({ shop: 'south' }) }],
    ['region', 'us', { restoreRequest: () => ({ query: { region: 'us' } }) }],
    ['org', '[{"id":1,"plan":{}},null]', { identify: partOfUser }],
    ['scoped', 'fr', { restoreRequest: () => ({ headers: { 'x-lang': 'fr' } }) }],
    ['lang', 'any', { restoreRequest: () => ({ headers: { 'x-lang': undefined } }) }],
  ])('gives %s what the app has kept or restored', async (skillId, where, options) =>
    expect(await afterSleep(skillId, options)).toBe(where),
  );
});

it.each(ADAPTERS)(
  "gives a later run the caller's own header, which the guards saw, and not the input's, on %s",
  async (adapter) => {
    @Controller()
    class Books {
      @Get('books')
      @ApiHeader({ name: 'X-Tenant', required: true })
      @RouteSkill({ description })
      async books(@Headers('x-tenant') tenant: string, @CurrentTask() task: TaskContext) {
        await task.ask('May they?', { answeredBy: 'app' });
        return { tenant };
      }
    }
    const app = await startApp({ adapter, controllers: [Books] });
    const { id } = await app.send([{ data: { 'X-Tenant': 'other' } }], {
      headers: { 'x-tenant': 'own' },
      configuration: { returnImmediately: true },
    });
    await app.tasks.wait(id);
    await app.tasks.answer(id, 'yes');
    const { task } = await app.tasks.wait(id);
    await app.close();
    expect(firstDataPart(task.artifacts![0]!.parts)).toEqual({ tenant: 'own' });
  },
);

describe('a task that the app started', () => {
  async function start(skillId: string, caller: Caller, options: Partial<A2aOptions> = {}) {
    queries.length = 0;
    const app = await startApp({ controllers: [Rows, Profiles], agent: { guards: [signIn] }, options });
    const { id } = (await app.tasks.start({ skillId, input: '', caller })).task;
    await eventually(async () => expect((await app.tasks.get(id))!.waitingFor).toHaveLength(1));
    await advanceTime(app.app, 60_000);
    const { stuck } = await app.tasks.wait(id);
    await app.close();
    return [stuck?.message, queries];
  }

  it.each([
    ['ours', 'tenant', { id: '7' }],
    ['raw', 'tenant', { id: '7' }],
    ['mine', 'never', { id: '7', tenant: 'acme' }],
  ])(
    'is stuck before its query when %s reads the %s that a bare caller lacks',
    async (skillId, field, caller) =>
      expect(await start(skillId, caller)).toEqual([
        expect.stringContaining(`read request.user.${field},`),
        [],
      ]),
  );

  it.each<[string, Caller, unknown, Partial<A2aOptions>?]>([
    ['ours', { id: '7', tenant: 'acme' }, 'acme', {}],
    ['mine', { id: '7', name: 'Ana' }, { userId: '7' }, {}],
    [
      'mine',
      { id: '7' },
      { userId: '7' },
      { restoreRequest: ({ id }) => ({ user: { id, never: undefined } }) },
    ],
    ['me', { id: '7' }, '7', {}],
    ['loaded', { id: '7' }, 'Ana', {}],
    ['whole', { id: '7' }, '{"id":"7"}', {}],
  ])('goes on when %s has the user %j', async (skillId, caller, where, options) =>
    expect(await start(skillId, caller, options)).toEqual([undefined, [where]]),
  );
});

it("is stuck where a run with no request reads what Express's middleware left in res.locals", async () => {
  @Controller()
  class Plans {
    @AgentSkill({ description })
    async plan(@Req() request: any, @CurrentTask() task: TaskContext) {
      request.res?.setHeader('x-plan', 'asked');
      await task.ask('Sure?');
      return request.res?.locals.plan;
    }
  }
  const app = await startApp({
    adapter: 'express',
    controllers: [Plans],
    configure: (nest) =>
      nest.use((_: unknown, response: any, next: any) => ((response.locals.plan = 'gold'), next())),
  });
  const { id } = await app.send('Go.');
  await app.tasks.answer(id, 'yes');
  const { stuck } = await app.tasks.wait(id);
  await app.close();
  expect(stuck?.message).toContain('read request.res.locals');
});
