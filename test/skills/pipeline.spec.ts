import { AsyncLocalStorage } from 'node:async_hooks';
import {
  BadRequestException,
  Body,
  Catch,
  ClassSerializerInterceptor,
  Controller,
  createParamDecorator,
  Headers,
  Inject,
  Injectable,
  Module,
  NotFoundException,
  Post,
  Req,
  Scope,
  SerializeOptions,
  UnauthorizedException,
  SetMetadata,
  UseFilters,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
} from '@nestjs/common';
import {
  APP_GUARD,
  APP_INTERCEPTOR,
  BaseExceptionFilter,
  HttpAdapterHost,
  Reflector,
  REQUEST,
} from '@nestjs/core';
import { JwtService } from '@nestjs/jwt';
import { AuthGuard, PassportModule, PassportStrategy } from '@nestjs/passport';
import { Throttle, ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import { IsInt, IsString, ValidateNested } from 'class-validator';
import {
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  Emits,
  skillCall,
  TaskContext,
  TaskRejectedException,
  TextPart,
} from 'nest-a2a';
import { ExtractJwt, Strategy } from 'passport-jwt';
import { concatMap, lastValueFrom, map, of, retry, tap } from 'rxjs';
import { ADAPTERS, sendParams, startApp, type AppSetup, type TestApp } from '../support/app.js';
import { deferred, responseOf, statusText } from '../support/rebuild.js';

class Order {
  @Expose({ name: 'item_name' })
  @Transform(({ value }) => `${value}!`, { toClassOnly: true })
  @IsString()
  item!: string;

  @IsInt() count!: number;
}

class Receipt {
  @Expose({ name: 'item_name' })
  @Transform(({ value }) => `<${value}>`, { toPlainOnly: true })
  @IsString()
  item!: string;

  @Exclude() @IsString() secret!: string;
}

class Masked {
  @Transform(({ value }) => `<${value}>`, { toPlainOnly: true }) @IsString() item!: string;
}

class Receipts {
  @ValidateNested({ each: true }) @Type(() => Receipt) all!: Receipt[];
}

const receipt = (item: unknown) => Object.assign(new Receipt(), { item });
const order = [{ data: { item_name: 'tea', count: 2 } }];
const jwt = new JwtService({ secret: 'test' });
const bearer = (sub: string) => ({ authorization: `Bearer ${jwt.sign({ sub })}` });
const CurrentUser = createParamDecorator((_, context) => context.switchToHttp().getRequest().user);

@Injectable()
class JwtStrategy extends PassportStrategy(Strategy) {
  constructor() {
    super({ jwtFromRequest: ExtractJwt.fromAuthHeaderAsBearerToken(), secretOrKey: 'test' });
  }
  validate(claims: object) {
    return claims;
  }
}

@Injectable()
class Deny {
  canActivate = () => false;
}

@Injectable()
class Envelope {
  intercept(_: unknown, next: any) {
    return next.handle().pipe(map((data) => ({ ok: true, data })));
  }
}

@Controller()
class Shop {
  @AgentSkill({ description: 'Takes an order.' })
  @Emits('data')
  buy(@Body() { item }: Order): Receipt {
    return Object.assign(new Receipt(), { item, secret: 'hidden' });
  }
}

describe.each(ADAPTERS)("Nest's pipeline on %s", (adapter) => {
  let app: TestApp;
  const start = async (setup: AppSetup) => (app = await startApp({ adapter, ...setup }));
  afterEach(() => app.close());

  it('identifies the caller with Passport, and hides the task from everyone else', async () => {
    @Controller()
    @UseGuards(AuthGuard('jwt'))
    class Private {
      @AgentSkill({ description: 'Says who calls.' })
      who(
        @CurrentUser() user: any,
        @CurrentTask() task: TaskContext,
        @Headers('X-Trip') trip: string,
        @Req() request: any,
      ) {
        return `${user.sub} ${task.caller?.id} ${trip} ${request.body.method}`;
      }
    }
    await start({ imports: [PassportModule], controllers: [Private], providers: [JwtStrategy] });

    await expect(app.send('hi')).rejects.toMatchObject({ status: 401 });
    expect((await app.tasks.list()).records).toEqual([]);
    const task = await app.send('hi', { headers: { ...bearer('ann'), 'x-trip': '7' } });
    expect(responseOf(task)).toEqual([{ text: 'ann ann 7 SendMessage' }]);
    await expect(app.get(task.id, bearer('ann'))).resolves.toEqual(task);
    await expect(app.get(task.id, bearer('bob'))).rejects.toMatchObject({ code: -32001 });
    await expect(app.get(task.id)).rejects.toMatchObject({ status: 401 });
  });

  it("counts each call once against the skill's own throttle", async () => {
    @Controller()
    class Limited {
      @AgentSkill({ description: 'Scarce.' })
      @Throttle({ default: { limit: 2, ttl: 60_000 } })
      scarce() {
        return 'here';
      }
    }
    await start({
      imports: [ThrottlerModule.forRoot([{ limit: 100, ttl: 60_000 }])],
      controllers: [Limited],
      providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
    });

    const replies = [];
    for (let call = 0; call < 3; call++) replies.push(await app.rpc('SendMessage', sendParams('hi')));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 429]);
    expect(replies[0].headers.get('x-ratelimit-remaining')).toBe('1');
    expect(replies[2].headers.get('retry-after')).toBe('60');
  });

  it('runs global, agent, class and method guards once each, in that order, and tells them the call', async () => {
    const seen: string[] = [];
    const guard = (name: string) => ({
      canActivate(context: any) {
        const { skillId, operation } = skillCall(context)!;
        const marked = new Reflector().get('mark', context.getHandler());
        return seen.push(`${name} ${context.getClass().name} ${marked} ${skillId} ${operation}`) > 0;
      },
    });
    @Controller()
    @UseGuards(guard('class'))
    class Guarded {
      @AgentSkill({ description: 'Guarded.' })
      @UseGuards(guard('method'))
      @SetMetadata('mark', 'own')
      go() {}
    }
    await start({
      controllers: [Guarded],
      agent: { guards: [guard('agent')], decorators: [SetMetadata('mark', 'shared')] },
      configure: (nest) => nest.useGlobalGuards(guard('global')),
    });

    await app.send('hi');
    await app.result('ListTasks', {});
    expect(seen).toEqual([
      ...['global', 'agent', 'class', 'method'].map((name) => `${name} Guarded own go SendMessage`),
      ...['global', 'agent'].map((name) => `${name} A2aAgent shared undefined ListTasks`),
    ]);
  });

  it("builds an agent's guard with the dependencies of any module", async () => {
    @Injectable()
    class Keys {
      valid = 'open sesame';
    }
    @Module({ providers: [Keys] })
    class KeysModule {}
    @Injectable()
    class KeyGuard {
      constructor(private readonly keys: Keys) {}
      canActivate(context: any) {
        return context.switchToHttp().getRequest().headers['x-key'] === this.keys.valid;
      }
    }
    await start({ imports: [KeysModule], controllers: [Shop], agent: { guards: [KeyGuard] } });

    await expect(app.send(order)).rejects.toMatchObject({ status: 403 });
    expect((await app.send(order, { headers: { 'x-key': 'open sesame' } })).status.state).toBe(
      'TASK_STATE_COMPLETED',
    );
  });

  it('gives each call its own request-scoped provider, shared with its guard', async () => {
    let made = 0;
    @Injectable({ scope: Scope.REQUEST })
    class Tenant {
      number = ++made;
      checked = false;
      constructor(@Inject(REQUEST) readonly request: any) {}
    }
    @Injectable()
    class TenantGuard {
      constructor(private readonly tenant: Tenant) {}
      canActivate() {
        return (this.tenant.checked = true);
      }
    }
    @Controller()
    class Scoped {
      constructor(private readonly tenant: Tenant) {}
      @AgentSkill({ description: 'Scoped.' })
      @UseGuards(TenantGuard)
      go() {
        return `${this.tenant.request.headers['x-tenant']} ${this.tenant.number} ${this.tenant.checked}`;
      }
    }
    await start({ controllers: [Scoped], providers: [Tenant] });

    expect(responseOf(await app.send('hi', { headers: { 'x-tenant': 'a' } }))).toEqual([
      { text: 'a 1 true' },
    ]);
    expect(responseOf(await app.send('hi', { headers: { 'x-tenant': 'b' } }))).toEqual([
      { text: 'b 2 true' },
    ]);
  });

  it("runs a request-scoped global guard for a provider's skill, and where there is no skill", async () => {
    @Injectable({ scope: Scope.REQUEST })
    class ScopedGuard {
      constructor(@Inject(REQUEST) private readonly request: any) {}
      canActivate() {
        return this.request.headers['x-key'] === 'yes';
      }
    }
    @Injectable()
    class Service {
      @AgentSkill({ description: 'On a provider.' })
      go() {
        return 'in';
      }
    }
    await start({ providers: [Service, { provide: APP_GUARD, useClass: ScopedGuard }] });

    await expect(app.send('hi')).rejects.toMatchObject({ status: 403 });
    await expect(app.result('ListTasks', {})).rejects.toMatchObject({ status: 403 });
    expect(responseOf(await app.send('hi', { headers: { 'x-key': 'yes' } }))).toEqual([{ text: 'in' }]);
  });

  it("serves one method as a route and a skill, with the DTOs' transforms applied once", async () => {
    @Controller()
    class Routed {
      @Post('orders')
      @AgentSkill({ description: 'Takes an order.' })
      @Emits('data')
      buy(@Body() order: Order): Receipt {
        return new Shop().buy(order);
      }
    }
    await start({
      controllers: [Routed],
      configure(nest) {
        nest.setGlobalPrefix('api');
        nest.useGlobalPipes(
          new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }),
        );
        nest.useGlobalInterceptors(new ClassSerializerInterceptor(nest.get(Reflector)));
      },
    });

    const rest = await fetch(`${app.origin}/api/orders`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(order[0]!.data),
    });
    expect(await rest.json()).toEqual({ item_name: '<tea!>' });
    const task = await app.send(order);
    expect(responseOf(task)).toEqual([{ data: { item_name: '<tea!>' }, mediaType: 'application/json' }]);
  });

  it('passes content() through ClassSerializerInterceptor whole', async () => {
    @Controller()
    @UseInterceptors(ClassSerializerInterceptor)
    class Mixed {
      @AgentSkill({ description: 'Mixed.' })
      @Emits('data', Receipt)
      @Emits('file')
      go() {
        const data = Object.assign(new Receipt(), { item: 'tea', secret: 'hidden' });
        return content({
          text: 'Here.',
          data,
          files: [{ name: 'a.txt', mediaType: 'text/plain', bytes: Buffer.from('a') }],
        });
      }
    }
    await start({ controllers: [Mixed] });

    expect(responseOf(await app.send('hi'))).toEqual([
      { text: 'Here.' },
      { data: { item_name: '<tea>' }, mediaType: 'application/json' },
      { raw: 'YQ==', filename: 'a.txt', mediaType: 'text/plain' },
    ]);
  });

  it('fails a result that an envelope broke, names skipInterceptors in the log, and works once it is set', async () => {
    const setup = { controllers: [Shop], providers: [{ provide: APP_INTERCEPTOR, useClass: Envelope }] };
    await start(setup);
    const failed = await app.send(order);
    expect(failed.status.state).toBe('TASK_STATE_FAILED');
    expect(failed.artifacts).toBeUndefined();
    expect(app.logs.join()).toContain('skipInterceptors');
    await app.close();

    await start({ ...setup, options: { skipInterceptors: [Envelope] } });
    expect(responseOf(await app.send(order))![0]!.data).toEqual({ item_name: '<tea!>' });
  });

  it("shows interceptors each of a stream's values, and a question as no error", async () => {
    const seen: unknown[] = [];
    const watch = {
      intercept: (context: any, next: any) =>
        next.handle().pipe(
          tap({
            next: (value) => seen.push(value),
            error: () => seen.push('error'),
            complete: () => seen.push('complete'),
          }),
          // The response may be long gone by now.
          tap(() => context.switchToHttp().getResponse().header('x-late', 'yes')),
          map((value?: string) => value?.toUpperCase()),
        ),
    };
    @Controller()
    @UseInterceptors(watch)
    class Streams {
      @AgentSkill({ description: 'Iterates.' })
      async *iterate(@CurrentTask() task: TaskContext) {
        yield 'a';
        await new Promise(setImmediate);
        yield 'b';
        await task.ask('More?');
      }
      @AgentSkill({ description: 'Observes.' })
      async observe() {
        return of('c', 'd');
      }
      @AgentSkill({ description: 'Asks.' })
      asks(@CurrentTask() task: TaskContext) {
        return task.ask('Well?');
      }
    }
    await start({ controllers: [Streams] });

    const [opened] = await app.stream('hi', { skillId: 'iterate' });
    expect(responseOf(await app.get(opened!.task!.id))).toEqual([{ text: 'AB' }]);
    expect(responseOf(await app.send('hi', { skillId: 'observe' }))).toEqual([{ text: 'CD' }]);
    expect(statusText(await app.send('hi', { skillId: 'asks' }))).toBe('Well?');
    expect(seen).toEqual(['a', 'b', 'complete', 'c', 'd', 'complete', undefined, 'complete']);
  });

  it("takes what a catch-all filter writes as an HttpException, and keeps the library's own throws from it", async () => {
    const caught: string[] = [];
    @Catch()
    class CatchAll {
      constructor(private readonly host: HttpAdapterHost) {}
      catch(error: Error, host: any) {
        caught.push(error.message);
        const status = { stock: 409, crash: 500 }[error.message] ?? 200;
        this.host.httpAdapter.reply(
          host.switchToHttp().getResponse(),
          { message: `filtered ${error.message}` },
          status,
        );
      }
    }
    @Controller()
    class Throws {
      @AgentSkill({ description: 'Throws.', default: true })
      async go(@TextPart() text: string, @CurrentTask() task: TaskContext) {
        if (text === 'ask') await task.ask('Well?');
        throw text === 'own' ? new TaskRejectedException('No.') : new Error(text);
      }
      @AgentSkill({ description: 'Locked.' })
      @UseGuards({ canActivate: () => false })
      locked() {}
    }
    await start({
      controllers: [Throws],
      configure: (nest) => nest.useGlobalFilters(new CatchAll(nest.get(HttpAdapterHost))),
    });

    expect((await app.send('stock')).status.message!.parts).toEqual([
      { text: 'filtered stock' },
      { data: { message: 'filtered stock' }, mediaType: 'application/json' },
    ]);
    expect(statusText(await app.send('crash'))).toMatch(/internal error/);
    expect((await app.send('own')).status.state).toBe('TASK_STATE_REJECTED');
    expect((await app.send('ask')).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    await expect(app.send('hi', { skillId: 'locked' })).rejects.toMatchObject({ status: 403 });
    expect(caught).toEqual(['stock', 'crash', 'Forbidden']);
  });

  it('works with a filter that extends BaseExceptionFilter', async () => {
    @Catch(RangeError)
    class AsNotFound extends BaseExceptionFilter {
      override catch(error: Error, host: any) {
        super.catch(new NotFoundException(error.message), host);
      }
    }
    @Controller()
    class Throws {
      @AgentSkill({ description: 'Throws.' })
      @UseFilters(AsNotFound)
      go() {
        throw new RangeError('No such shelf');
      }
    }
    await start({ controllers: [Throws] });

    expect((await app.send('hi')).status.message!.parts).toMatchObject([
      { text: 'No such shelf' },
      { data: { statusCode: 404 } },
    ]);
  });

  it('asks again when a pipe refuses the input', async () => {
    @Injectable()
    class InStock {
      transform(value: Order) {
        if (value.count > 1) throw new BadRequestException('only one is left');
        return { count: -value.count };
      }
    }
    @Controller()
    class Piped {
      @AgentSkill({ description: 'Piped.' })
      go(@DataPart(InStock) { count }: Order) {
        return String(count);
      }
    }
    await start({ controllers: [Piped] });

    const asked = await app.send(order);
    expect(asked.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    expect(statusText(asked)).toContain('only one is left');
    const done = await app.send([{ data: { item_name: 'tea', count: 1 } }], { taskId: asked.id });
    expect(responseOf(done)).toEqual([{ text: '-1' }]);
  });

  it("keeps each request's AsyncLocalStorage, although writes are grouped", async () => {
    const storage = new AsyncLocalStorage<string>();
    @Controller()
    class Local {
      @AgentSkill({ description: 'Local.' })
      async *go(@CurrentTask() task: TaskContext) {
        yield storage.getStore();
        await task.progress('On it.');
        yield await task.step('read', () => storage.getStore());
      }
    }
    await start({
      controllers: [Local],
      configure: (nest) =>
        nest.use((request: any, _: unknown, next: () => void) => storage.run(request.headers['x-id'], next)),
    });

    const tasks = await Promise.all(
      ['a', 'b', 'c', 'd'].map((id) => app.send('hi', { headers: { 'x-id': id } })),
    );
    expect(tasks.map((task) => responseOf(task)![0]!.text)).toEqual(['aa', 'bb', 'cc', 'dd']);
  });

  it("runs the guards that an agent's decorators bind, where there is no skill", async () => {
    await start({ controllers: [Shop], agent: { decorators: [UseGuards(Deny)] } });
    await expect(app.result('ListTasks', {})).rejects.toMatchObject({ status: 403 });
    expect((await app.send(order)).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it("calls the lifecycle hooks of an agent's guard that it built", async () => {
    const hooks: string[] = [];
    @Injectable()
    class Loading {
      onModuleInit() {
        hooks.push('init');
      }
      onModuleDestroy() {
        hooks.push('destroy');
      }
      canActivate = () => true;
    }
    await start({ controllers: [Shop], agent: { guards: [Loading] } });
    expect(hooks).toEqual(['init']);
    await app.close();
    expect(hooks).toEqual(['init', 'destroy']);
  });

  it('keeps the guards of an inherited skill, and takes an override for a skill only if it says so', async () => {
    class Base {
      @AgentSkill({ description: 'Kept.' }) @UseGuards(Deny) kept() {}
      @AgentSkill({ description: 'Dropped.' }) @UseGuards(Deny) dropped() {}
      @AgentSkill({ description: 'Redone.' }) redone() {
        return 'base';
      }
    }
    @Controller()
    class Derived extends Base {
      override dropped() {}
      @AgentSkill({ description: 'Redone.' }) override redone() {
        return 'derived';
      }
    }
    await start({ controllers: [Derived] });

    await expect(app.send('hi', { skillId: 'kept' })).rejects.toMatchObject({ status: 403 });
    await expect(app.send('hi', { skillId: 'dropped' })).rejects.toMatchObject({ code: -32602 });
    expect(responseOf(await app.send('hi', { skillId: 'redone' }))).toEqual([{ text: 'derived' }]);
  });

  it('builds a transient provider with its dependencies', async () => {
    @Injectable({ scope: Scope.TRANSIENT })
    class Fleeting {
      constructor(private readonly reflector: Reflector) {}
      @AgentSkill({ description: 'Transient.' }) go() {
        return this.reflector.constructor.name;
      }
    }
    await start({ providers: [Fleeting] });
    expect(responseOf(await app.send('hi'))).toEqual([{ text: 'Reflector' }]);
  });

  it('takes an HttpException from a request-scoped provider or from identify as a refusal', async () => {
    const need = (header: string) => (request: any) => {
      if (!request.headers[header]) throw new UnauthorizedException(`Send ${header}.`);
      return { id: request.headers[header] };
    };
    @Controller()
    class Tenanted {
      constructor(@Inject('tenant') readonly tenant: object) {}
      @AgentSkill({ description: 'Scoped.' }) go() {}
    }
    await start({
      controllers: [Tenanted],
      providers: [{ provide: 'tenant', useFactory: need('x-tenant'), inject: [REQUEST] }],
      options: { identify: need('x-user') },
    });

    await expect(app.send('hi')).rejects.toMatchObject({ status: 401, message: 'Send x-tenant.' });
    await expect(app.send('hi', { headers: { 'x-tenant': 'a' } })).rejects.toMatchObject({
      status: 401,
      message: 'Send x-user.',
    });
  });

  it("prefers the method's filter to the class's, lets it clear a cookie, and logs a filter that breaks", async () => {
    const writes = (message: string) => ({
      catch: (_: unknown, host: any) =>
        host.switchToHttp().getResponse().clearCookie('session').status(400).send({ message }),
    });
    @Controller()
    @UseFilters(writes('class'))
    class Filtered {
      @AgentSkill({ description: 'Filtered.' }) @UseFilters(writes('method')) near() {
        throw new Error('first');
      }
      @AgentSkill({ description: 'Filtered.' })
      @UseFilters({ catch: () => Promise.reject(new TypeError('the filter broke')) })
      broken() {
        throw new Error('the handler broke');
      }
    }
    await start({ controllers: [Filtered] });

    const { result, headers } = await app.rpc('SendMessage', sendParams('hi', { skillId: 'near' }));
    expect(statusText(result.task)).toBe('method');
    // Fastify has cookies only with a plugin.
    expect(headers.get('set-cookie')?.startsWith('session=;') ?? false).toBe(adapter === 'express');
    expect(statusText(await app.send('hi', { skillId: 'broken' }))).toMatch(/internal error/);
    expect(app.logs.join()).toMatch(/the filter broke[^]*the handler broke/);
  });

  it('lets an interceptor that awaits the result commit at a question', async () => {
    const outcome = deferred<string>();
    const transaction = {
      async intercept(_: unknown, next: any) {
        const result = lastValueFrom(next.handle());
        outcome.resolve(
          await result.then(
            () => 'commit',
            () => 'rollback',
          ),
        );
        return of(await result);
      },
    };
    @Controller()
    @UseInterceptors(transaction)
    class Asks {
      @AgentSkill({ description: 'Asks.' }) go(@CurrentTask() task: TaskContext) {
        return task.ask('Well?');
      }
    }
    await start({ controllers: [Asks] });

    expect(statusText(await app.send('hi'))).toBe('Well?');
    expect(await outcome.promise).toBe('commit');
  });

  it('does not repeat a finished step for an interceptor that retries', async () => {
    let [attempts, payments] = [0, 0];
    @Controller()
    @UseInterceptors({ intercept: (_: unknown, next: any) => next.handle().pipe(retry(1)) })
    class Flaky {
      @AgentSkill({ description: 'Fails once.' })
      async go(@CurrentTask() task: TaskContext) {
        await task.step('pay', () => ++payments);
        if (++attempts === 1) throw new Error('flaky');
      }
    }
    await start({ controllers: [Flaky] });

    expect((await app.send('hi')).status.state).toBe('TASK_STATE_COMPLETED');
    expect([attempts, payments]).toEqual([2, 1]);
  });

  it('never takes a user with no id for an anonymous caller', async () => {
    const signIn = {
      canActivate: (context: any) =>
        Boolean((context.switchToHttp().getRequest().user = { email: 'a@example.com' })),
    };
    await start({ controllers: [Shop], agent: { guards: [signIn] } });
    await expect(app.send(order)).rejects.toMatchObject({ code: -32603 });
    expect(app.logs.join()).toContain('`identify` option');
    await app.close();

    await start({
      controllers: [Shop],
      agent: { guards: [signIn] },
      options: { identify: ({ user }: any) => ({ id: user.email, plan: 'pro' }) },
    });
    const { id } = await app.send(order);
    expect((await app.tasks.get(id))!.caller).toEqual({ id: 'a@example.com', plan: 'pro' });
  });
});

describe.each([
  ['with', [ClassSerializerInterceptor]],
  ['without', []],
])('a result %s ClassSerializerInterceptor', (_, serializers) => {
  class Row {
    item = 'tea';
  }
  const doubling = {
    intercept: (_: unknown, next: any) =>
      next.handle().pipe(map(({ item }: Receipt) => receipt(item + item))),
  };
  const delaying = {
    intercept: (_: unknown, next: any) => next.handle().pipe(concatMap(async (value) => value)),
  };
  const description = 'Gives receipts.';
  let value: unknown;

  // prettier-ignore
  @Controller()
  @UseInterceptors(delaying, ...serializers)
  class Till {
    @AgentSkill({ description }) @Emits('data', Receipt) one() { return value; }
    @AgentSkill({ description }) @Emits('data', [Receipt]) list() { return value; }
    @AgentSkill({ description }) @Emits('data', Receipts) nested() { return value; }
    @AgentSkill({ description }) @Emits('data') async erased() { return value; }
    @AgentSkill({ description }) @Emits('data', Masked) @SerializeOptions({ type: Masked }) typed() { return value; }
    @AgentSkill({ description }) @Emits('data', { type: Receipt, text: ({ item }) => item }) @UseInterceptors(doubling)
    worded() { return value; }
  }

  let app: TestApp;
  beforeAll(async () => (app = await startApp({ controllers: [Till] })));
  afterAll(() => app.close());
  const give = (skillId: string, given: unknown) => ((value = given), app.send(order, { skillId }));
  const tea = { item_name: '<tea>' };

  it.each([
    ['a plain object', 'one', { item: 'tea' }, tea],
    ["another class's instance", 'one', new Row(), tea],
    ['a mixed list', 'list', [receipt('tea'), { item: 'tea' }, new Row()], [tea, tea, tea]],
    [
      'instances in a plain object',
      'nested',
      { all: [receipt('tea'), { item: 'tea' }] },
      { all: [tea, tea] },
    ],
    [
      'plain objects in an instance',
      'nested',
      Object.assign(new Receipts(), { all: [{ item: 'tea' }] }),
      { all: [tea] },
    ],
    ['an instance of an erased type', 'erased', Object.assign(receipt('tea'), { password: 'x' }), tea],
    ['a plain object with @SerializeOptions', 'typed', { item: 'tea' }, { item: '<tea>' }],
  ])('is transformed once when it is %s', async (_, skillId, given, expected) => {
    expect(responseOf(await give(skillId, given))).toEqual([
      { data: expected, mediaType: 'application/json' },
    ]);
  });

  it('gets its sentence from the value that is sent', async () => {
    const parts = responseOf(await give('worded', of(receipt('a'), receipt('b'))));
    expect(parts!.map(({ text, data }) => text ?? data)).toEqual([
      'aa',
      { item_name: '<aa>' },
      'bb',
      { item_name: '<bb>' },
    ]);
  });
});
