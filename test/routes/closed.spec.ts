import {
  Body,
  Controller,
  Delete,
  Get,
  Module,
  Param,
  Post,
  Req,
  RequestMethod,
  UseGuards,
  VersioningType,
  type INestApplication,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { APP_GUARD, NestFactory, RouterModule } from '@nestjs/core';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { A2aModule, AgentSkill, AnyJson, firstDataPart, RouteSkill, type AgentOptions } from 'nest-a2a';
import { grpcBinding } from 'nest-a2a/grpc';
import { ClsModule, ClsService } from 'nestjs-cls';
import { ADAPTERS, sendParams, startApp, type AppSetup } from '../support/app.js';
import { BINDINGS, outcomeOf } from '../support/bindings.js';
import {
  EVERY_BINDING,
  fastifyOf,
  startOnEveryBinding,
  type EveryBinding,
} from '../support/every-binding.js';

const description = 'For tests.';
const [ana, ben] = [{ 'x-user': 'ana' }, { 'x-user': 'ben' }];
const reached: string[] = [];

function auth(request: any, response: any, next: () => void) {
  const id = request.headers['x-user'];
  if (!id) return response.writeHead(401, { 'content-type': 'application/json' }).end('{"message":"Who?"}');
  request.user = { id };
  next();
}

@Controller('reports')
class Reports {
  @AgentSkill({ description })
  whoami(@Req() request: any) {
    reached.push('whoami');
    return { id: (request.user ?? request.raw?.user)?.id };
  }
}

function bound(bind: (consumer: MiddlewareConsumer) => unknown, controllers: any[] = [Reports]) {
  @Module({ controllers })
  class Bound {
    configure(consumer: MiddlewareConsumer) {
      bind(consumer);
    }
  }
  return [Bound];
}

const on = (...routes: any[]) => bound((consumer) => consumer.apply(auth).forRoutes(...routes));
const prefixed = (app: INestApplication) => app.setGlobalPrefix('api');
const versioned = (app: INestApplication) =>
  prefixed(app).enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });

/** Each makes a new module, and says whether all of the agent's operations are covered. */
const WAYS: [string, () => AppSetup, boolean][] = [
  ['app.use(auth)', () => ({ controllers: [Reports], configure: (app) => app.use(auth) }), true],
  [
    "app.use('/a2a', auth)",
    () => ({ controllers: [Reports], configure: (app) => app.use('/a2a', auth) }),
    true,
  ],
  [
    "app.use('/api', auth) and that prefix",
    () => ({ controllers: [Reports], configure: (app) => prefixed(app).use('/api', auth) }),
    true,
  ],
  [
    'a check of the agent’s exact URL',
    () => ({
      controllers: [Reports],
      configure: (app) =>
        app.use((request: any, response: any, next: () => void) =>
          request.originalUrl === '/a2a' ? auth(request, response, next) : next(),
        ),
    }),
    true,
  ],
  ["forRoutes('a2a/{*path}')", () => ({ imports: on('a2a/{*path}') }), true],
  ["forRoutes('a2a')", () => ({ imports: on('a2a') }), true],
  [
    'forRoutes with the agent’s path and POST',
    () => ({ imports: on({ path: 'a2a', method: RequestMethod.POST }) }),
    true,
  ],
  ["forRoutes('a2a') and a prefix", () => ({ imports: on('a2a'), configure: prefixed }), true],
  [
    "forRoutes('{*path}'), a prefix and versions",
    () => ({ imports: on('{*path}'), configure: versioned }),
    true,
  ],
  [
    'forRoutes(Controller), a prefix and versions',
    () => ({ imports: on(Reports), configure: versioned }),
    false,
  ],
  ['forRoutes with the controller’s path', () => ({ imports: on('reports') }), false],
  [
    'app.use with the controller’s path, a prefix and versions',
    () => ({
      imports: bound((consumer) => consumer.apply((_: any, __: any, next: any) => next()).forRoutes(Reports)),
      configure: (app) => versioned(app).use('/api/v1/reports', auth),
    }),
    false,
  ],
];

describe.each(ADAPTERS)('on %s', (adapter) => {
  beforeEach(() => (reached.length = 0));

  it.each(WAYS.map((way, index) => [...way, index % 2 ? '/mcp' : '/a2a/mcp'] as const))(
    'an agent is closed on every binding by %s',
    async (_, setup, coversAll, mcpPath) => {
      const app = await startOnEveryBinding({ adapter, ...setup() }, mcpPath, ana);
      try {
        for (const binding of EVERY_BINDING)
          expect([binding, await app.call(binding, 'whoami', {})]).toEqual([binding, { outcome: 401 }]);
        expect(reached).toEqual([]);
        for (const binding of EVERY_BINDING)
          expect(await app.call(binding, 'whoami', {}, ana)).toEqual({
            outcome: 'completed',
            json: { id: 'ana' },
          });

        const { id } = (await app.tasks.list({})).records[0]!.task;
        for (const binding of BINDINGS) {
          const ends = [ana, ben].map((user) => outcomeOf(app.client(binding, user).call('GetTask', { id })));
          expect(await Promise.all(ends)).toEqual(['ok', 'TASK_NOT_FOUND']);
          const listed = await app
            .client(binding)
            .call('ListTasks', {})
            .then(
              () => 'open',
              () => 'closed',
            );
          expect(listed).toBe(coversAll ? 'closed' : 'open');
        }
      } finally {
        await app.close();
      }
    },
  );

  it('gives a skill the async context that a guard has entered, on its first call too', async () => {
    @Controller()
    class Tenants {
      constructor(private readonly cls: ClsService) {}

      @AgentSkill({ description })
      tenant() {
        return this.cls.get('tenant');
      }
    }
    const setup = (cls: ClsService) => cls.set('tenant', 'acme');
    const imports = [ClsModule.forRoot({ global: true, guard: { mount: true, setup } })];
    const app = await startApp({ adapter, imports, controllers: [Tenants] });
    const { artifacts } = await app.send('Whose?');
    await app.close();
    expect(artifacts?.[0]?.parts[0]?.text).toBe('acme');
  });

  it.each(['admin/reports', 'admin/{*path}', 'admin', 'adm'])(
    'closes a skill where middleware on "%s" closes the routes of its controller, under a module’s path',
    async (path) => {
      @Controller('reports')
      class Routed extends Reports {
        @Get() list() {}
      }
      const [module] = bound((consumer) => consumer.apply(auth).forRoutes(path), [Routed]);
      const imports = [module!, RouterModule.register([{ path: 'admin', module }])];
      const app = await startApp({ adapter, imports });
      const { status } = await app.rpc('SendMessage', sendParams('Who?'));
      const rest = await fetch(`${app.origin}/admin/reports`);
      await app.close();
      expect(status).toBe(rest.status);
    },
  );

  it('goes by the paths as Nest reads them, whatever their variables’ names, and less what is excluded', async () => {
    @Controller('orgs/:org/reports')
    class OfOrgs extends Reports {}

    @Controller('orgs/:org/public')
    class Notices {
      @AgentSkill({ description })
      notices() {}
    }
    const imports = bound(
      (consumer) => consumer.apply(auth).exclude('orgs/:id/public/{*path}').forRoutes('orgs/:id/{*path}'),
      [OfOrgs, Notices],
    );
    const app = await startApp({ adapter, imports });
    const statuses = [];
    for (const skillId of ['whoami', 'notices'])
      statuses.push((await app.rpc('SendMessage', sendParams('Who?', { skillId }))).status);
    await app.close();
    expect(statuses).toEqual([401, 200]);
  });

  it('shows a skill what its controller’s middleware has made of the user, the headers and the locals', async () => {
    @Controller()
    class Members {
      @AgentSkill({ description })
      member(@Req() { user, raw, headers, res }: any) {
        return { ...(user ?? raw.user), role: headers['x-role'], as: headers['x-as'], ...res?.locals };
      }
    }
    const verify = (request: any, response: any, next: () => void) => {
      request.user.tenant = 'acme';
      request.headers['x-role'] = 'viewer';
      delete request.headers['x-as'];
      if (response.locals) response.locals.plan = 'free';
      next();
    };
    const imports = bound((consumer) => consumer.apply(verify).forRoutes(Members), [Members]);
    const app = await startOnEveryBinding(
      { adapter, imports, configure: (nest) => nest.use(auth) },
      undefined,
      ana,
    );
    const seen = [];
    for (const binding of EVERY_BINDING)
      seen.push((await app.call(binding, 'member', {}, { ...ana, 'x-role': 'admin', 'x-as': 'ben' })).json);
    await app.close();
    const member = {
      id: 'ana',
      tenant: 'acme',
      role: 'viewer',
      plan: adapter === 'express' ? 'free' : undefined,
    };
    expect(seen).toEqual(EVERY_BINDING.map(() => member));
  });

  describe('where middleware replaces what that on every path has set', () => {
    let app: EveryBinding;
    const sets = (header: string, plan: string) => (request: any, response: any, next: () => void) => {
      const id = request.headers[header];
      if (id) Object.assign(request, { user: { id }, plan });
      if (id && response.locals) response.locals.plan = plan;
      next();
    };
    const whoIs = ({ raw, ...request }: any) => ({
      isConnected: (raw ?? request).db.isOpen,
      id: (raw ?? request).user.id,
      plan: (raw ?? request).plan,
      local: raw ? raw.plan : request.res.locals.plan,
    });

    @Controller()
    class Members {
      @AgentSkill({ description })
      member(@Req() request: any) {
        return whoIs(request);
      }
    }

    @Controller()
    class Staff {
      @AgentSkill({ description })
      staff(@Req() request: any) {
        return whoIs(request);
      }
    }

    @Controller()
    class Lobby {
      @AgentSkill({ description })
      lobby(@Req() request: any) {
        return whoIs(request);
      }
    }

    beforeAll(async () => {
      const imports = bound(
        (consumer) => {
          consumer.apply(sets('x-member', 'member')).forRoutes(Members);
          consumer.apply(sets('x-staff', 'staff')).forRoutes(Staff);
        },
        [Members, Staff, Lobby],
      );
      const guest = (request: any, response: any, next: () => void) => {
        const connection = { isOpen: true, release: () => (connection.isOpen = false) };
        response.on('finish', connection.release);
        Object.assign(request, { user: { id: 'guest' }, plan: 'none', db: connection });
        if (response.locals) response.locals.plan = 'none';
        next();
      };
      const configure = (nest: INestApplication) =>
        prefixed(nest).use(guest).use('/api', sets('x-api', 'api')).use('/a2a', sets('x-agent', 'agent'));
      app = await startOnEveryBinding({ adapter, imports, configure });
    });
    afterAll(() => app.close());

    it.each([
      ['member', 'member'],
      ['lobby', 'api'],
      ['member', 'api'],
      ['member', 'agent'],
    ])('the skill "%s" gets the user that "%s" signed in, who owns the task', async (skill, plan) => {
      for (const binding of EVERY_BINDING) {
        const id = `${skill} ${plan} ${binding}`;
        const { json } = await app.call(binding, skill, {}, { [`x-${plan}`]: id });
        expect(json).toMatchObject({
          id,
          plan,
          local: plan,
          ...(binding !== 'GRPC' && { isConnected: true }),
        });
        expect((await app.tasks.list({ callerId: id })).records).toHaveLength(1);
      }
    });

    it('a skill gets nothing of what another controller’s has replaced', async () => {
      const headers = { 'x-member': 'ana', 'x-staff': 'ben' };
      const send = async (skillId: string, referenceTaskIds?: string[]) => {
        const params: any = sendParams('Who?', { skillId });
        params.message.referenceTaskIds = referenceTaskIds;
        return (await app.result('SendMessage', params, headers)).task;
      };
      const { id } = await send('staff');
      const seen = [await send('member', [id]), await send('lobby', [id])];
      expect(seen.map(({ artifacts }) => firstDataPart(artifacts[0].parts))).toMatchObject([
        { id: 'ana', plan: 'member' },
        { id: 'guest', plan: 'none' },
      ]);
    });
  });

  describe('where middleware on the agent’s path replaces what that on every path has set', () => {
    class Account {
      readonly #id: string;
      constructor(id: string) {
        this.#id = id;
      }
      get id() {
        return this.#id;
      }
    }

    @Controller()
    class Desk {
      @AgentSkill({ description })
      desk(@Req() request: any) {
        const { user, tenant } = request.raw ?? request;
        return { id: user.id, tenant };
      }
    }
    const sets = (fields: (headers: any) => object) => (request: any, _: any, next: () => void) => {
      if (request.headers['x-user']) Object.assign(request, fields(request.headers));
      next();
    };
    const tenant = 'acme';

    it.each<[string, () => object, object]>([
      ['a tenant', () => ({ user: { id: 'ana' }, tenant: 'public' }), { tenant }],
      ['a gateway’s account', () => ({ user: { id: 'gateway' }, tenant }), { user: { id: 'ana' } }],
      ['a varying guest', () => ({ user: { id: 'guest', can() {} }, tenant }), { user: { id: 'ana' } }],
      ['an instance', () => ({ user: new Account('guest'), tenant }), { user: new Account('ana') }],
    ])('a door does not put back %s', async (name, everywhere, atAgent) => {
      const passes = sets(() => ({}));
      const imports = bound((consumer) => consumer.apply(passes).forRoutes(Desk), [Desk]);
      const first = (request: any, _: any, next: () => void) => {
        if (request.headers['x-user'] || !name.includes('gateway')) Object.assign(request, everywhere());
        next();
      };
      const configure = (nest: INestApplication) =>
        prefixed(nest)
          .use(first)
          .use('/api', passes)
          .use(
            '/a2a',
            sets(() => atAgent),
          );
      const app = await startApp({ adapter, imports, configure });
      const { task } = await app.result('SendMessage', sendParams('Who?'), ana);
      await app.close();
      expect(firstDataPart(task.artifacts[0].parts)).toEqual({ id: 'ana', tenant });
    });
  });

  it('passes middleware under the prefix that lets strangers in, but not everyone', async () => {
    const ban = (request: any, response: any, next: () => void) =>
      request.headers['x-user'] === 'ben' ? response.writeHead(403).end() : next();
    const configure = (nest: INestApplication) => prefixed(nest).use('/api', ban);
    const app = await startOnEveryBinding({ adapter, controllers: [Reports], configure });
    const outcomes = [];
    for (const binding of EVERY_BINDING)
      for (const user of [ana, ben]) outcomes.push((await app.call(binding, 'whoami', {}, user)).outcome);
    await app.close();
    expect(outcomes).toEqual(EVERY_BINDING.flatMap(() => ['completed', 403]));
  });

  it.each([undefined, prefixed])('is left out by exclude, on every binding (%p)', async (configure) => {
    const imports = bound((consumer) =>
      consumer.apply(auth).exclude('a2a', 'a2a/{*path}').forRoutes('{*path}'),
    );
    const app = await startOnEveryBinding({ adapter, imports, configure }, undefined, ana);
    const outcomes = [];
    for (const binding of EVERY_BINDING) outcomes.push((await app.call(binding, 'whoami', {})).outcome);
    await app.close();
    expect(outcomes).toEqual(EVERY_BINDING.map(() => 'completed'));
  });

  it('shows nothing at a door to a request from outside, whatever it claims to be', async () => {
    const app = await startApp({ adapter, imports: on(Reports), configure: prefixed });
    const headers = { ...ana, 'content-type': 'application/json', 'x-a2a-visit': '1', tag: '1' };
    const statuses = [];
    for (const path of ['/api/a2a', '/api/a2a-skills/0/Reports'])
      statuses.push((await fetch(app.origin + path, { method: 'POST', headers, body: '{}' })).status);
    await app.close();
    expect([statuses, reached]).toEqual([[404, 404], []]);
  });

  it('refuses a request that the app takes back to the agent, or to another handler', async () => {
    @Controller()
    class Forwarder {
      @Post('go/:to')
      @RouteSkill({ description, input: AnyJson })
      go(@Body() _body: object) {
        reached.push('go');
      }

      @Post('other')
      other() {
        reached.push('other');
      }
    }
    const rewrite = (request: any) => (request.url = request.url.replace(/^\/go\//, '/'));
    const app = await startApp({
      adapter,
      controllers: [Forwarder, Reports],
      configure: (nest) => nest.getHttpServer().prependListener('request', rewrite),
    });
    const inner = {
      jsonrpc: '2.0',
      id: 1,
      method: 'SendMessage',
      params: sendParams('Hi', { skillId: 'whoami' }),
    };
    const send = (to: string) =>
      app.rpc('SendMessage', sendParams([{ data: { to, ...inner } }], { skillId: 'go' }));
    const statuses = [(await send('a2a')).status, (await send('other')).status];
    await app.close();
    expect([statuses, reached]).toEqual([[403, 403], []]);
  });

  describe('with a card that demands credentials', () => {
    const card: AgentOptions['card'] = {
      securitySchemes: { jwt: { httpAuthSecurityScheme: { scheme: 'bearer' } } },
      securityRequirements: [{ schemes: { jwt: {} } }],
    };
    const starts = ({ agent, ...setup }: AppSetup) =>
      startApp({ adapter, agent: { card, ...agent }, ...setup }).then((app) => app.close().then(() => true));

    it('does not start where nothing checks them, though a logger and a throttler run', async () => {
      const setup: AppSetup = {
        controllers: [Reports],
        imports: [ThrottlerModule.forRoot([{ ttl: 1000, limit: 9 }])],
        providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
        configure: (app) => app.use((_: unknown, __: unknown, next: () => void) => next()),
      };
      await expect(starts(setup)).rejects.toThrow(/Reports\.whoami needs credentials.*`open: true`/);
    });

    it.each<[string, () => AppSetup]>([
      ['a guard', () => ({ controllers: [Reports], agent: { guards: [{ canActivate: () => false }] } })],
      ['app.use', () => ({ controllers: [Reports], configure: (app) => app.use(auth) })],
      ['a controller’s middleware', () => ({ imports: on(Reports) })],
      ['open: true', () => ({ controllers: [Reports], agent: { open: true } })],
    ])('starts with %s', async (_, setup) => expect(await starts(setup())).toBe(true));
  });

  describe('where only a route can say who is calling', () => {
    let guarded = 0;
    const owns = {
      canActivate(context: any) {
        const request = context.switchToHttp().getRequest();
        guarded += 1;
        return request.params.owner === (request.raw ?? request).user.id;
      },
    };

    @Controller('users/:owner')
    class Things {
      @Delete('things')
      @UseGuards(owns)
      @RouteSkill({ description })
      clear(@Param('owner') owner: string) {
        reached.push(owner);
      }

      @Get()
      plain() {}
    }

    it('asks it once for a listing, which no throttler minds and no handler sees', async () => {
      const app = await startApp({
        adapter,
        imports: [
          ThrottlerModule.forRoot([{ ttl: 60_000, limit: 46 }]),
          ...bound((consumer) => consumer.apply(auth).forRoutes(Things), [Things]),
        ],
        providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
      });
      const clear = (owner: string) => app.send([{ data: { owner } }], { headers: { 'x-user': owner } });
      const count = async (headers = {}) => {
        guarded = 0;
        return [(await app.result('ListTasks', {}, headers)).totalSize, guarded];
      };
      try {
        for (let made = 0; made < 40; made++) await clear('ana');
        expect([await count(ana), await count(ana), await count()]).toEqual([
          [40, 1],
          [40, 1],
          [0, 0],
        ]);
        await clear('ben');
        // The latest task is Ben's, whose path the route refuses her.
        expect(await count(ana)).toEqual([40, 2]);
        expect(reached).toHaveLength(41);
        expect(
          (await fetch(`${app.origin}/users/ben/things`, { method: 'DELETE', headers: ben })).status,
        ).toBe(200);
      } finally {
        await app.close();
      }
    });
  });
});

it('runs a Fastify hook for a call over gRPC', async () => {
  const configure = (app: INestApplication) =>
    fastifyOf(app).addHook('preHandler', async (request: any, reply: any) => {
      request.user = request.headers['x-user'] && { id: request.headers['x-user'] };
      if (!request.user) return reply.code(401).send();
    });
  const app = await startOnEveryBinding({ controllers: [Reports], configure }, undefined, ana);
  const ends = [await app.call('GRPC', 'whoami', {}), await app.call('GRPC', 'whoami', {}, ana)];
  await app.close();
  expect(ends).toEqual([{ outcome: 401 }, { outcome: 'completed', json: { id: 'ana' } }]);
});

it('does not serve gRPC from an app with middleware and no HTTP server, unless that is meant', async () => {
  const start = async (open: boolean) => {
    const agents = [{ name: 'Bare', description, open, grpc: grpcBinding({ address: '127.0.0.1:0' }) }];
    @Module({ imports: [A2aModule.forRoot({ agents }), ...on('{*path}')] })
    class Root {}
    const app = await NestFactory.createApplicationContext(Root, { logger: false, abortOnError: false });
    await app.close();
  };
  await expect(start(false)).rejects.toThrow(/middleware cannot protect "Bare".*`open: true`/);
  await expect(start(true)).resolves.toBeUndefined();
});
