import {
  Controller,
  Get,
  Injectable,
  Module,
  Param,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
  type MiddlewareConsumer,
  type Type,
} from '@nestjs/common';
import {
  AgentSkill,
  AnyJson,
  CurrentTask,
  firstDataPart,
  RouteSkill,
  TaskContext,
  type Task,
} from 'nest-a2a';
import { CLS_REQ, ClsMiddleware, ClsModule, ClsService } from 'nestjs-cls';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const resultOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);
const as = (tenant: string) => ({ headers: { 'x-tenant': tenant } });

@Injectable()
class SignIn implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    request.user = { id: 'ana', tenant: request.headers['x-tenant'] };
    return true;
  }
}

@Controller('orders')
@UseGuards(SignIn)
class Orders {
  constructor(private readonly cls: ClsService) {}

  @Get(':id')
  @RouteSkill({ description: 'Tells whose it is.' })
  show(@Param('id') id: string) {
    return { id, tenant: this.cls.get('tenant'), user: this.cls.get<any>(CLS_REQ)?.user?.id };
  }
}

@Controller('orders')
@UseGuards(SignIn)
class LaterOrders {
  constructor(private readonly cls: ClsService) {}

  @Get(':id/later')
  @RouteSkill({ description: 'Tells it once the app has answered.' })
  async later(@Param('id') id: string, @CurrentTask() task: TaskContext) {
    await task.ask('May I?');
    return { id, tenant: this.cls.get('tenant') };
  }

  @AgentSkill({ description: 'Tells it from a nested context, as in a transaction.' })
  async nested(@CurrentTask() task: TaskContext) {
    await task.ask('May I?');
    return this.cls.run(() => ({ log: this.cls.get('requestId'), tenant: this.cls.get('tenant') }));
  }
}

const fromHeader = (cls: ClsService, request: any) => cls.set('tenant', request.headers['x-tenant']);

@Module({ controllers: [Orders] })
class BoundByHand {
  configure(consumer: MiddlewareConsumer) {
    consumer.apply(new ClsMiddleware({ setup: fromHeader }).use).forRoutes(Orders);
  }
}

describe.each(ADAPTERS)('nestjs-cls on %s', (adapter) => {
  it.each([
    [
      'mounted everywhere',
      {
        imports: [ClsModule.forRoot({ global: true, middleware: { mount: true, setup: fromHeader } })],
        controllers: [Orders],
      },
    ],
    ['bound to the controller', { imports: [ClsModule.forRoot({ global: true }), BoundByHand] }],
  ])('has the tenant of each call, with its middleware %s', async (_, setup) => {
    const app = await startApp({ adapter, ...setup });
    const tasks = await Promise.all(
      ['a', 'b'].map((id) => app.send([{ data: { id } }], { skillId: 'show', ...as(id) })),
    );
    await app.close();
    // On Fastify, middleware holds Node's request, on which a guard puts no user over REST either.
    const user = adapter === 'express' ? 'ana' : undefined;
    expect(tasks.map(resultOf)).toEqual(['a', 'b'].map((id) => ({ id, tenant: id, user })));
  });

  it.each([false, true])(
    'does not start where a later run would find it empty, with an interceptor that has no setup: %s',
    async (mount) => {
      const middleware = { mount: true, setup: fromHeader };
      const imports = [ClsModule.forRoot({ global: true, middleware, interceptor: { mount } })];
      await expect(startApp({ adapter, imports, controllers: [LaterOrders] })).rejects.toThrow(
        /LaterOrders\.later .*interceptor: \{ mount: true, setup \}/,
      );
    },
  );

  it('is stuck where its interceptor reads the tenant from a header that a later run lacks', async () => {
    const setup = (cls: ClsService, context: ExecutionContext) =>
      fromHeader(cls, context.switchToHttp().getRequest());
    const imports = [ClsModule.forRoot({ global: true, interceptor: { mount: true, setup } })];
    const app = await startApp({ adapter, imports, controllers: [LaterOrders] });
    const { id } = await app.send([{ data: { id: '1' } }], { skillId: 'later', ...as('acme') });
    await app.tasks.answer(id, 'yes');
    const { stuck } = await app.tasks.wait(id);
    await app.close();
    expect(stuck?.message).toContain('read the header x-tenant');
  });

  describe.each(['middleware', 'guard'])('with a key that its %s sets', (kind) => {
    async function afterAnswer(skillId: string, setup: (cls: ClsService) => void) {
      const live = (cls: ClsService) => ['tenant', 'requestId'].forEach((key) => cls.set(key, 'acme'));
      const options = { [kind]: { mount: true, setup: live }, interceptor: { mount: true, setup } };
      const imports = [ClsModule.forRoot({ global: true, ...options })];
      const app = await startApp({ adapter, imports, controllers: [LaterOrders] });
      const { id } = await app.send([{ data: { id: '1' } }], { skillId, ...as('acme') });
      await app.tasks.answer(id, 'yes');
      const { task, stuck } = await app.tasks.wait(id);
      await app.close();
      return stuck?.message ?? resultOf(task);
    }

    it.each(['later', 'nested'])('is stuck where the later run of "%s" reads it', async (skillId) =>
      expect(await afterAnswer(skillId, () => {})).toMatch(/read the key tenant of nestjs-cls.*setup/),
    );

    it.each(['beta', undefined])('goes on where the interceptor sets it to %s', async (tenant) =>
      expect(await afterAnswer('nested', (cls) => cls.set('tenant', tenant))).toEqual({ tenant }),
    );
  });

  it("gets the task's own tenant back in a run with no request, whoever wakes it", async () => {
    const setup = (cls: ClsService, context: ExecutionContext) =>
      cls.set('tenant', context.switchToHttp().getRequest().user?.tenant);
    const app = await startApp({
      adapter,
      imports: [ClsModule.forRoot({ global: true, interceptor: { mount: true, setup } })],
      controllers: [LaterOrders],
      options: { identify: ({ user }: any) => user },
    });
    const { id } = await app.send([{ data: { id: '1' } }], { skillId: 'later', ...as('acme') });
    await app.app.get(ClsService).runWith({ tenant: 'other' } as object, () => app.tasks.answer(id, 'yes'));
    await app.tasks.wait(id);
    const task = await app.get(id, as('acme').headers);
    await app.close();
    expect(resultOf(task)).toEqual({ id: '1', tenant: 'acme' });
  });

  it("has the tenant in an assignment's notices", async () => {
    const tenants: unknown[] = [];
    @Controller()
    class Approvals {
      constructor(private readonly cls: ClsService) {}

      @AgentSkill({ description: 'Asks finance.' })
      approve(@CurrentTask() task: TaskContext) {
        const notify = () => void tenants.push(this.cls.get('tenant'));
        return task.assign('Pay?', AnyJson, { to: { group: 'finance' }, notify });
      }
    }
    const setup = (cls: ClsService, context: ExecutionContext) =>
      cls.set('tenant', context.switchToHttp().getRequest().user?.tenant);
    const app = await startApp({
      adapter,
      imports: [ClsModule.forRoot({ global: true, interceptor: { mount: true, setup } })],
      controllers: [Approvals],
      agent: { guards: [SignIn] },
      options: { identify: ({ user }: any) => user },
    });
    await app.send('Go.', as('acme'));
    await eventually(() => expect(tenants).toEqual(['acme'])).finally(() => app.close());
  });
});

describe("where only a controller's guard knows", () => {
  const requestOf = (context: ExecutionContext) => context.switchToHttp().getRequest();
  const signIn = {
    canActivate: (context: ExecutionContext) => Boolean((requestOf(context).user = { id: 'al' })),
  };
  const inTenant = {
    canActivate: (context: ExecutionContext) =>
      Boolean((requestOf(context).tenant = requestOf(context).headers['x-tenant'])),
  };

  function start(own: CanActivate[], guards: CanActivate[], ...others: Type[]) {
    @Controller()
    @UseGuards(...own)
    class Claims {
      @AgentSkill({ description: 'Files one.' })
      claim() {
        return 'Filed.';
      }

      @AgentSkill({ description: 'Contests one.' })
      appeal() {
        return 'Contested.';
      }
    }
    const identify = ({ user, tenant }: any) => user && { id: user.id, tenant };
    return startApp({ controllers: [...others, Claims], agent: { guards }, options: { identify } });
  }
  const listed = async (app: TestApp, tenant: string) =>
    (await app.result('ListTasks', {}, as(tenant).headers)).tasks.map(({ id }: Task) => id);

  it.each([
    ['the caller', [signIn, inTenant], []],
    ['the tenant', [inTenant], [signIn]],
  ])("%s, a listing has the caller's tasks and no others", async (_, own, guards) => {
    const app = await start(own, guards);
    const { id } = await app.send('Go.', { skillId: 'claim', ...as('acme') });
    const lists = [await listed(app, 'acme'), await listed(app, 'beta')];
    await app.close();
    expect(lists).toEqual([[id], []]);
  });

  it("the tenant, no other controller's guard opens a task or breaks a listing", async () => {
    const home = {
      canActivate: (context: ExecutionContext) => Boolean((requestOf(context).tenant = 'acme')),
    };
    @Controller()
    class Others {
      @AgentSkill({ description: 'Is never called.' })
      @UseGuards({ canActivate: () => Promise.reject(new TypeError('No such header.')) })
      broken() {}

      @AgentSkill({ description: 'Is always at home.' })
      @UseGuards(home)
      profile() {}
    }
    const app = await start([inTenant], [signIn], Others);
    const send = async (tenant: string) => (await app.send('Go.', { skillId: 'claim', ...as(tenant) })).id;
    const [acme, beta] = [await send('acme'), await send('beta')];
    await expect(app.get(acme)).rejects.toMatchObject({ code: -32001 });
    const lists = [await listed(app, 'acme'), await listed(app, 'beta')];
    await app.close();
    expect(lists).toEqual([[acme], [beta]]);
  });

  it("the tenant, a listing has the caller's tasks of every controller, page by page", async () => {
    @Controller()
    class Others {
      @AgentSkill({ description: 'Has no guard.' })
      help() {}

      @AgentSkill({ description: 'Has a guard that finds no tenant.' })
      @UseGuards({ canActivate: () => true })
      vote() {}

      @Get('bills')
      @RouteSkill({ description: 'Is a route.' })
      @UseGuards(inTenant)
      bills() {}
    }
    const app = await start([inTenant], [signIn], Others);
    const own: string[] = [];
    for (const skillId of ['claim', 'help', 'bills', 'vote', 'appeal']) {
      own.push((await app.send('Go.', { skillId, ...as('acme') })).id);
      if (!['help', 'vote'].includes(skillId)) await app.send('Go.', { skillId, ...as('beta') });
    }
    const pages: any[] = [];
    do
      pages.push(
        await app.result(
          'ListTasks',
          { pageSize: 2, pageToken: pages.at(-1)?.nextPageToken },
          as('acme').headers,
        ),
      );
    while (pages.at(-1).nextPageToken);
    const bill = await app.get(own[2]!, as('acme').headers);
    const ofStranger = await listed(app, 'gamma');
    await app.close();
    const ids: string[] = pages.flatMap(({ tasks }) => tasks.map(({ id }: Task) => id));
    expect([ids.toSorted(), bill.id]).toEqual([own.toSorted(), own[2]]);
    expect([pages[0].totalSize, ofStranger.sort()]).toEqual([5, [own[1], own[3]].sort()]);
  });

  it("the tenant, a listing has the other tasks where a route's guard breaks down", async () => {
    let isGone = false;
    @Controller()
    class Others {
      @Get('bills')
      @RouteSkill({ description: 'Is a route.' })
      @UseGuards(inTenant, { canActivate: () => !isGone || Promise.reject(new Error('No such bill.')) })
      bills() {}
    }
    const app = await start([inTenant], [signIn], Others);
    await app.send('Go.', { skillId: 'bills', ...as('acme') });
    const { id } = await app.send('Go.', { skillId: 'claim', ...as('acme') });
    isGone = true;
    const list = await listed(app, 'acme');
    await app.close();
    expect(list).toEqual([id]);
  });

  it('the tenant, a listing lacks the tasks that the same id has in none', async () => {
    const app = await start([{ canActivate: (context) => inTenant.canActivate(context) || true }], [signIn]);
    await app.send('Go.', { skillId: 'claim' });
    const { id } = await app.send('Go.', { skillId: 'claim', ...as('acme') });
    const list = await listed(app, 'acme');
    await app.close();
    expect(list).toEqual([id]);
  });

  it("the role, its loss closes a task, and leaves it in a handler's conversation", async () => {
    @Controller()
    class Others {
      @AgentSkill({ description: 'Counts the turns.' })
      async turns(@CurrentTask() task: TaskContext) {
        return { turns: (await task.conversation()).length };
      }
    }
    let hasRole = true;
    const app = await start([{ canActivate: () => hasRole }], [signIn], Others);
    const { id, contextId } = await app.send('Go.', { skillId: 'claim' });
    hasRole = false;
    await expect(app.get(id)).rejects.toMatchObject({ code: -32001 });
    const task = await app.send('Go.', { skillId: 'turns', contextId });
    await app.close();
    expect(resultOf(task)).toEqual({ turns: 3 });
  });

  it.each([
    ['let the caller in', true],
    ['go on to refuse the caller', false],
  ])(
    'the tenant, a message that leads to no skill is not stored with none where the guards %s',
    async (_, hasRole) => {
      const app = await start([inTenant, { canActivate: () => hasRole }], [signIn]);
      await expect(app.send('My diagnosis.', as('acme'))).rejects.toThrow('Which skill');
      const { records } = await app.tasks.list();
      await app.close();
      expect(records).toEqual([]);
    },
  );

  it("the tenant, such a message is refused though another controller's guard replaces the user", async () => {
    const asBot = {
      canActivate: (context: ExecutionContext) => Boolean((requestOf(context).user = { id: 'bot' })),
    };
    @Controller()
    class Others {
      @AgentSkill({ description: 'Acts as someone else.' })
      @UseGuards(asBot)
      sync() {}
    }
    const signInOnce = {
      canActivate: (context: ExecutionContext) => Boolean((requestOf(context).user ??= { id: 'al' })),
    };
    const app = await start([inTenant], [signInOnce], Others);
    const sending = app.send('My diagnosis.', as('acme')).finally(() => app.close());
    await expect(sending).rejects.toThrow('Which skill');
  });
});
