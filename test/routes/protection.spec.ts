import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Body,
  Controller,
  ForbiddenException,
  Get,
  HostParam,
  Inject,
  Injectable,
  Module,
  Param,
  Post,
  Req,
  Scope,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { REQUEST, RouterModule } from '@nestjs/core';
import { IsInt } from 'class-validator';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  firstDataPart,
  partsToText,
  RouteSkill,
  skillCall,
  TaskContext,
  type Task,
} from 'nest-a2a';
import { request } from 'undici';
import { ADAPTERS, sendParams, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const trace: string[] = [];
const frozen = new Set<string>();
const tenant = new AsyncLocalStorage<string>();
const requestOf = (context: ExecutionContext) => context.switchToHttp().getRequest();
const resultOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);
const ana = { 'x-user': 'ana' };

class Amount {
  @IsInt() amountCents!: number;
}

class SignedIn implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = requestOf(context);
    const id = (request.raw ?? request).account;
    request.user = id && { id };
    return true;
  }
}

class NotFrozen implements CanActivate {
  canActivate(context: ExecutionContext) {
    const { params, body } = requestOf(context);
    trace.push(`guard ${params.id} ${body?.amountCents}`);
    return !frozen.has(params.id) && !(body?.amountCents > 10_000);
  }
}

@Controller('orders')
@UseGuards(SignedIn, NotFrozen)
class Orders {
  @Post(':id/refund')
  @RouteSkill({ description: 'Refunds.' })
  refund(@Param('id') id: string, @Body() body: Amount, @Req() request: any) {
    return {
      id,
      amountCents: body.amountCents,
      tenant: tenant.getStore(),
      url: request.url,
      user: request.user.id,
    };
  }

  @Post(':id/cancel')
  @RouteSkill({ description: 'Asks first.' })
  async cancel(@Param('id') id: string, @CurrentTask() task: TaskContext) {
    await task.ask('Sure?');
    return { id };
  }

  @Get('export')
  exportAll() {}

  @Get(':id')
  @RouteSkill({ description: 'Shows.' })
  show(@Param('id') id: string) {
    return { id };
  }

  @Post('pay')
  @AgentSkill({ description: 'Means the same as a @RouteSkill.' })
  pay(@Body() body: Amount) {
    return { paid: body.amountCents };
  }
}

@Controller('open')
class Open {
  @Get(':id')
  @RouteSkill({ description: 'Has a guard that reads the request that it was made for.' })
  scoped(@Param('id') id: string) {
    return { id };
  }
}

@Injectable({ scope: Scope.REQUEST })
class ScopedGuard implements CanActivate {
  constructor(@Inject(REQUEST) private readonly request: any) {}
  canActivate = () => this.request.params.id !== 'secret';
}
UseGuards(ScopedGuard)(Open);

@Controller({ host: ':shop.example.com' })
class Hosted {
  @Get('hosted')
  @RouteSkill({ description: 'Is for some hosts.' })
  hosted(@HostParam('shop') shop: string) {
    return { shop };
  }
}

@Controller('answers')
class Answered {
  @Get(':how')
  @RouteSkill({ description: 'Is answered by its middleware.' })
  answered() {
    return { isReached: true };
  }
}

const noting = (name: string) => (request: any, _: unknown, next: () => void) => {
  trace.push(`${name} ${request.method} ${request.originalUrl}`);
  next();
};

function authenticate(request: any, response: any, next: () => void) {
  request.account = request.headers['x-user'];
  if (request.account) return tenant.run(`${request.account}-inc`, next);
  response.writeHead(401, { 'www-authenticate': 'Shop' }).end(JSON.stringify({ message: 'Sign in first.' }));
}

async function answer(request: any, response: any, next: (error?: unknown) => void) {
  const how = request.originalUrl.split('/').at(-1);
  if (how === 'throw') throw new ForbiddenException('Not you.');
  if (how === 'crash') throw new Error('The secret is out.');
  if (how === 'next') return next(new ForbiddenException('Not you.'));
  response.statusCode = Number(how);
  response.end('Not you.');
}

@Module({ controllers: [Orders, Open, Hosted, Answered] })
class Api {
  configure(consumer: MiddlewareConsumer) {
    consumer.apply(noting('everywhere')).forRoutes('{*all}');
    consumer.apply(noting('but-a2a')).exclude('a2a').forRoutes('{*all}');
    consumer.apply(noting('but-health')).exclude('health').forRoutes('{*all}');
    consumer.apply(authenticate, noting('orders')).exclude('shop/orders/export').forRoutes(Orders);
    consumer.apply(answer).forRoutes(Answered);
  }
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  let app: TestApp;
  const send = (skillId: string, data: object, headers: Record<string, string> = ana, taskId?: string) =>
    app.rpc('SendMessage', sendParams([{ data }], { skillId, taskId }), headers);
  const stored = async () => (await app.tasks.list({ limit: 100 })).records.length;

  beforeAll(async () => {
    app = await startApp({ adapter, imports: [Api, RouterModule.register([{ path: 'shop', module: Api }])] });
  });
  afterAll(() => app.close());
  beforeEach(() => {
    trace.length = 0;
    frozen.clear();
  });

  it('runs middleware for the agent’s request and for the route’s, as each is bound', async () => {
    await send('refund', { id: 'a b', amountCents: 5 });
    expect(trace).toEqual([
      'everywhere POST /a2a',
      'but-health POST /a2a',
      'everywhere POST /shop/orders/a%20b/refund',
      'but-a2a POST /shop/orders/a%20b/refund',
      'but-health POST /shop/orders/a%20b/refund',
      'orders POST /shop/orders/a%20b/refund',
      'guard a b 5',
    ]);
  });

  it("calls the handler with the route's request, in the async context that the middleware made", async () => {
    const { result } = await send('refund', { id: 'a/b', amountCents: 5 });
    expect(resultOf(result.task)).toEqual({
      id: 'a/b',
      amountCents: 5,
      tenant: 'ana-inc',
      url: '/shop/orders/a%2Fb/refund',
      user: 'ana',
    });
    expect((await app.tasks.get(result.task.id))?.caller).toEqual({ id: 'ana' });
  });

  it('takes the end of the response for a refusal, with its words and its challenge', async () => {
    const before = await stored();
    const { status, error, headers } = await send('refund', { id: 1, amountCents: 5 }, {});
    expect([status, error.message, headers.get('www-authenticate')]).toEqual([401, 'Sign in first.', 'Shop']);
    expect(await stored()).toBe(before);
  });

  it.each([
    ['throw', 403],
    ['next', 403],
    ['400', 403],
    ['429', 429],
    ['302', 403],
    ['200', 403],
  ])('refuses where the middleware answers with %s', async (how, status) =>
    expect(await send('answered', { how })).toMatchObject({ status, error: {} }),
  );

  it("keeps a middleware's crash from the caller", async () => {
    const { error, result } = await send('answered', { how: 'crash' });
    expect([error.code, result]).toEqual([-32603, undefined]);
    expect(error.message).not.toContain('secret');
  });

  it('protects an @AgentSkill on a route with its middleware, and shows guards its input as the body', async () => {
    expect((await send('pay', { amountCents: 5 }, {})).status).toBe(401);
    expect((await send('pay', { amountCents: 999_999 })).status).toBe(403);
    const { result } = await send('pay', { amountCents: 'five' });
    expect((await send('pay', { amountCents: 999_999 }, ana, result.task.id)).status).toBe(403);
    expect(resultOf((await send('pay', { amountCents: 5 }, ana, result.task.id)).result.task)).toEqual({
      paid: 5,
    });
    expect((await app.get(result.task.id, ana)).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('shows guards a correction once, and keeps the task waiting if they refuse it', async () => {
    const { id } = (await send('refund', { id: 1, amountCents: 'five' })).result.task;
    expect((await send('refund', { id: 1, amountCents: 999_999 }, ana, id)).status).toBe(403);
    expect((await send('refund', { id: 1, amountCents: 999_999 }, { 'x-user': 'ben' }, id)).error.code).toBe(
      -32001,
    );
    expect((await send('refund', { id: 1, amountCents: 5 }, { 'x-user': 'ben' }, id)).error.code).toBe(
      -32001,
    );
    trace.length = 0;
    expect(resultOf((await send('refund', { id: 2, amountCents: 5 }, ana, id)).result.task)).toMatchObject({
      id: '2',
    });
    expect(trace.filter((line) => line.startsWith('guard'))).toEqual(['guard 2 5']);
  });

  it('shows guards the stored input for an answer, not the answer', async () => {
    const { id } = (await send('cancel', { id: 'c1' })).result.task;
    const answerWith = () =>
      app.rpc('SendMessage', sendParams([{ text: 'yes' }, { data: { id: 'c2' } }], { taskId: id }), ana);
    frozen.add('c1');
    expect((await answerWith()).error.code).toBe(-32001);
    frozen.clear();
    expect(resultOf((await answerWith()).result.task)).toEqual({ id: 'c1' });
  });

  it('asks the route who is calling where only it can say, so its refusal hides the task', async () => {
    const { id } = (await send('show', { id: 'f1' })).result.task;
    expect(resultOf(await app.get(id, ana))).toEqual({ id: 'f1' });
    frozen.add('f1');
    await expect(app.get(id, ana)).rejects.toMatchObject({ code: -32001 });
  });

  it.each([{}, { id: '' }, { id: '.' }, { id: '..' }, { id: ['a'] }, { id: null }, { id: 'export' }])(
    'stores nothing and lists what is wrong, where %j gives no URL and nobody is identified',
    async (data) => {
      const before = await stored();
      const { error } = await send('show', data);
      expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('/id: ') });
      expect(trace.filter((line) => /^(guard|orders)/.test(line))).toEqual([]);
      expect(await stored()).toBe(before);
    },
  );

  it("gives request-scoped providers the route's request", async () => {
    expect((await send('scoped', { id: 'secret' })).status).toBe(403);
    expect(resultOf((await send('scoped', { id: 'plain' })).result.task)).toEqual({ id: 'plain' });
  });

  it("serves only the controller's hosts", async () => {
    const { body } = await request(app.url, {
      method: 'POST',
      headers: { host: 'acme.example.com', 'content-type': 'application/json' },
      body: JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'SendMessage',
        params: sendParams('Hi', { skillId: 'hosted' }),
      }),
    });
    expect(resultOf(((await body.json()) as any).result.task)).toEqual({ shop: 'acme' });
    expect((await send('hosted', {})).status).toBe(403);
  });
});

describe('where an agent guard identifies the caller', () => {
  class Identifies implements CanActivate {
    canActivate(context: ExecutionContext) {
      const request = requestOf(context);
      request.user = request.headers['x-user'] && { id: request.headers['x-user'] };
      return true;
    }
  }

  const seen: unknown[] = [];
  class ReadsData implements CanActivate {
    canActivate(context: ExecutionContext) {
      const { data, protocol } = skillCall(context)!;
      seen.push({ data, protocol });
      return (data as Partial<Amount> | undefined)?.amountCents !== 999_999;
    }
  }

  @Controller()
  class Skills {
    @Post('orders/:id/refund')
    @UseGuards(NotFrozen)
    @RouteSkill({ description: 'Refunds.' })
    refund(@Param('id') id: string) {
      return { id };
    }

    @Get('free/:id')
    @RouteSkill({ description: 'Has no guard.' })
    free(@Param('id') id: string) {
      return { id };
    }

    @UseGuards(ReadsData)
    @AgentSkill({ description: 'Is no route.' })
    plain(@DataPart() amount: Amount) {
      return amount;
    }
  }

  let app: TestApp;
  beforeAll(async () => {
    app = await startApp({ controllers: [Skills], agent: { guards: [Identifies] } });
  });
  afterAll(() => app.close());
  beforeEach(() => frozen.clear());

  it('asks for a missing path value, and shows guards the answer', async () => {
    const asked = await app.send([{ data: {} }], { skillId: 'refund', headers: ana });
    expect(partsToText(asked.status.message!.parts)).toMatch(/id.*is required/);
    frozen.add('1');
    const answerWith = (id: number) => app.send([{ data: { id } }], { taskId: asked.id, headers: ana });
    await expect(answerWith(1)).rejects.toMatchObject({ status: 403 });
    expect(resultOf(await answerWith(2))).toEqual({ id: '2' });
  });

  it('asks nobody in particular only where the route has no guard or middleware', async () => {
    expect((await app.send([{ data: {} }], { skillId: 'free' })).status.state).toBe(
      'TASK_STATE_INPUT_REQUIRED',
    );
    await expect(app.send([{ data: {} }], { skillId: 'refund' })).rejects.toMatchObject({ code: -32602 });
  });

  it('lists, reads and cancels with no request to the route, whatever its guards would now say', async () => {
    const headers = { 'x-user': 'cy' };
    const { id } = await app.send([{ data: { id: 'f' } }], { skillId: 'refund', headers });
    const asked = await app.send([{ data: {} }], { skillId: 'refund', headers });
    frozen.add('f');
    trace.length = 0;
    expect(await app.result('ListTasks', {}, headers)).toMatchObject({ totalSize: 2 });
    expect(resultOf(await app.get(id, headers))).toEqual({ id: 'f' });
    expect((await app.result('CancelTask', { id: asked.id }, headers)).status.state).toBe(
      'TASK_STATE_CANCELED',
    );
    await expect(app.get(id, ana)).rejects.toMatchObject({ code: -32001 });
    expect(trace).toEqual([]);
  });

  it('lets the app answer with input that the guards would refuse', async () => {
    const asked = await app.send([{ data: {} }], { skillId: 'refund', headers: ana });
    frozen.add('9');
    await app.tasks.answer(asked.id, { data: { id: 9 } });
    frozen.clear();
    await eventually(async () => expect(resultOf(await app.get(asked.id, ana))).toEqual({ id: '9' }));
  });

  it('shows any guard the data of a message through skillCall, from a file too', async () => {
    const file = (amountCents: number) => [
      { raw: btoa(JSON.stringify({ amountCents })), mediaType: 'application/json' },
    ];
    await app.send('{"amountCents": 5, "more": true}', { skillId: 'plain' });
    expect(seen).toEqual([{ data: { amountCents: 5, more: true }, protocol: 'a2a' }]);
    await expect(app.send(file(999_999), { skillId: 'plain' })).rejects.toMatchObject({ status: 403 });
    expect(resultOf(await app.send(file(5), { skillId: 'plain' }))).toEqual({ amountCents: 5 });
  });
});
