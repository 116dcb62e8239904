import {
  Body,
  Controller,
  Delete,
  ForbiddenException,
  Get,
  Module,
  Param,
  Post,
  Query,
  UseGuards,
  type CanActivate,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { RouteConfig, RouteConstraints } from '@nestjs/platform-fastify';
import { CurrentTask, firstDataPart, RouteSkill, TaskContext, type Task } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { ADAPTERS, sendParams, startApp, type AppSetup, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const as = (user: string) => ({ 'x-user': user });
const resultOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);

/** Signs the user in, and keeps each to their own things, which none may delete. */
function auth(request: any, _response: unknown, next: () => void) {
  request.user = { id: request.headers['x-user'] };
  const [, owner = request.user.id] = /^\/users\/(\w+)/.exec(request.originalUrl) ?? [];
  if (owner !== request.user.id || request.method === 'DELETE') throw new ForbiddenException();
  next();
}

const ownAccount: CanActivate = {
  canActivate(context) {
    const { body, query, headers } = context.switchToHttp().getRequest();
    body.account = headers['x-user'];
    Object.defineProperty(context.switchToHttp().getRequest(), 'query', {
      value: { ...query, free: undefined },
    });
    return true;
  },
};

let isBankDown = false;

@Controller('users/:owner')
class Users {
  @Get('salary')
  @RouteSkill({ description: 'Tells.' })
  salary(@Param('owner') owner: string) {
    return { owner };
  }

  @Delete()
  @RouteSkill({ description: 'Removes.' })
  remove() {
    return { removed: true };
  }

  @Post('pay/:how')
  @UseGuards(ownAccount)
  @RouteSkill({ description: 'Pays.' })
  async pay(
    @Param('how') how: string,
    @Body('account') account: string,
    @Query('free') free: string,
    @CurrentTask() task: TaskContext,
  ) {
    if (how === 'later') await task.sleep('rest', 60_000);
    if (how === 'approved') await task.ask('May they?', { answeredBy: 'app' });
    if (isBankDown) throw new Error('Down.');
    return { account, free };
  }
}

@Module({ controllers: [Users] })
class UsersModule {
  configure(consumer: MiddlewareConsumer) {
    consumer.apply(auth).forRoutes(Users, 'a2a', 'a2a/*path');
  }
}

let app: TestApp;
const start = async (setup: AppSetup) => (app = await startApp({ imports: [UsersModule], ...setup }));
const statusOf = async (skillId: string, data: object) =>
  (await app.rpc('SendMessage', sendParams([{ data }], { skillId }), as('bob'))).status;
const call = (skillId: string, data: object) =>
  app.send([{ data }], { skillId, headers: as('bob'), configuration: { returnImmediately: true } });
const ended = async (id: string) => (await app.tasks.wait(id)).task;

describe.each(ADAPTERS)('users whom middleware signs in, on %s', (adapter) => {
  beforeAll(() => start({ adapter }));
  afterAll(() => app.close());

  it("are judged on the route's request, though the same middleware has seen the agent's", async () => {
    expect(await statusOf('salary', { owner: 'ann' })).toBe(403);
    expect(await statusOf('remove', { owner: 'bob' })).toBe(403);
    expect(resultOf(await ended((await call('salary', { owner: 'bob' })).id))).toEqual({ owner: 'bob' });
  });

  it('own their tasks', async () => {
    const { id } = await call('salary', { owner: 'bob' });
    expect((await app.tasks.get(id))!.caller).toEqual({ id: 'bob' });
  });

  it.each<[string, (id: string) => Promise<unknown>]>([
    ['now', async () => {}],
    [
      'later',
      async (id) => {
        await eventually(async () => expect((await app.tasks.get(id))!.waitingFor).toHaveLength(1));
        await advanceTime(app.app, 60_000);
      },
    ],
    ['approved', (id) => ended(id).then(() => app.tasks.answer(id, 'yes'))],
  ])('get what a guard made of their input, in a run that comes %s', async (how, goOn) => {
    const { id } = await call('pay', { owner: 'bob', how, account: 'ann', free: 'yes' });
    await goOn(id);
    expect(resultOf(await ended(id))).toEqual({ account: 'bob' });
  });

  it('get that in a retry too', async () => {
    isBankDown = true;
    const { id } = await ended((await call('pay', { owner: 'bob', how: 'now', account: 'ann' })).id);
    isBankDown = false;
    expect(resultOf(await ended((await app.tasks.retry(id)).task.id))).toEqual({ account: 'bob' });
  });
});

it.each(ADAPTERS)(
  'runs middleware for a path that has both the agent and the route, on %s',
  async (adapter) => {
    @Module({ controllers: [Users] })
    class Nested {
      configure(consumer: MiddlewareConsumer) {
        consumer.apply(auth).forRoutes('users/*path');
      }
    }
    await start({ adapter, imports: [Nested], agent: { path: '/users/bob/agent' } });
    const statuses = [await statusOf('salary', { owner: 'ann' }), await statusOf('salary', { owner: 'bob' })];
    await app.close();
    expect(statuses).toEqual([403, 200]);
  },
);

describe('on Fastify', () => {
  const adapter = 'fastify';

  it("shows identify the middleware's user as request.user", async () => {
    await start({ adapter, options: { identify: ({ user }: any) => user } });
    const { caller } = (await app.tasks.get((await call('salary', { owner: 'bob' })).id))!;
    await app.close();
    expect(caller).toEqual({ id: 'bob' });
  });

  it('never takes a user with no id for nobody', async () => {
    const signIn = (request: any, _: unknown, next: () => void) => ((request.user = { userId: 7 }), next());
    await start({ adapter, imports: [], controllers: [Users], configure: (nest) => nest.use(signIn) });
    await expect(call('salary', { owner: 'bob' })).rejects.toMatchObject({ code: -32603 });
    const { records } = await app.tasks.list({});
    await app.close();
    expect([records, app.logs.join()]).toEqual([[], expect.stringContaining('`identify`')]);
  });

  it.each([{ id: '' }, { id: 'bob', tenant: {} }, { id: 'bob', groups: 'all' }])(
    'stores nothing where identify gives %j',
    async (caller) => {
      await start({ adapter, options: { identify: () => caller as any } });
      await expect(call('salary', { owner: 'bob' })).rejects.toMatchObject({ code: -32603 });
      const { records } = await app.tasks.list({});
      await app.close();
      expect([records, app.logs.join()]).toEqual([
        [],
        expect.stringContaining('What the `identify` option gives'),
      ]);
    },
  );

  it("shows guards the route's config", async () => {
    @Controller()
    class Admin {
      @Get('secret')
      @RouteConfig({ adminOnly: true })
      @UseGuards({
        canActivate: (context: any) => !context.switchToHttp().getRequest().routeOptions.config.adminOnly,
      })
      @RouteSkill({ description: 'Tells.' })
      secret() {}
    }
    await start({ adapter, imports: [], controllers: [Admin] });
    const status = await statusOf('secret', {});
    await app.close();
    expect(status).toBe(403);
  });

  it('holds a skill to its route’s constraints', async () => {
    @Controller()
    class Admin {
      @Get('secret')
      @RouteConstraints({ host: 'admin.internal' })
      @RouteSkill({ description: 'Tells.' })
      secret() {}
    }
    await start({ adapter, imports: [], controllers: [Admin] });
    const status = await statusOf('secret', {});
    await app.close();
    expect(status).toBe(403);
  });
});
