import {
  Controller,
  Module,
  Req,
  UseGuards,
  type CallHandler,
  type ExecutionContext,
  type INestApplication,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { AgentSkill, AnyJson, CurrentTask, DataPart, type TaskContext } from 'nest-a2a';
import { z } from 'zod';
import { ADAPTERS, sendParams, startApp, type AppSetup, type TestApp } from '../support/app.js';

type Body = Record<string, unknown>;

const Payment = z.object({ id: z.string().optional(), cents: z.number() });
let judge: (body: Body) => boolean;
let paid: unknown[];

const guard = { canActivate: (context: ExecutionContext) => judge(context.switchToHttp().getRequest().body) };

@Controller()
@UseGuards(guard)
class Payments {
  @AgentSkill({ description: 'Pays.' })
  pay(@DataPart(Payment) { cents }: Body) {
    paid.push(cents);
  }

  @AgentSkill({ description: 'Pays anything.' })
  open(@DataPart(AnyJson) { cents }: Body) {
    paid.push(cents);
  }
}

describe.each(ADAPTERS)("a guard that reads the request's body, on %s", (adapter) => {
  let app: TestApp;
  beforeAll(async () => void (app = await startApp({ adapter, controllers: [Payments] })));
  afterAll(() => app.close());
  beforeEach(() => {
    paid = [];
    judge = ({ cents }) => !(Number(cents) > 100);
  });

  async function statusOf(skillId: string, part: object, envelope: object = {}): Promise<number> {
    const params = sendParams([part], { metadata: { skillId } });
    const response = await fetch(app.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params, ...envelope }),
    });
    await response.text();
    return response.status;
  }

  it.each(['pay', 'open'])(
    'judges the input of the skill "%s", wherever the message has it',
    async (skillId) => {
      const data = { cents: 9000 };
      const file = {
        raw: Buffer.from(JSON.stringify(data)).toString('base64'),
        mediaType: 'application/json',
      };
      for (const part of [{ data }, { text: JSON.stringify(data) }, file]) {
        expect(await statusOf(skillId, part)).toBe(403);
        expect(await statusOf(skillId, part, { cents: 1 })).toBe(403);
      }
      expect(await statusOf(skillId, { data: { cents: 5 } })).toBe(200);
      expect(paid).toEqual([5]);
    },
  );

  it.each(['pay', 'open'])('judges the input of "%s" in a copy of the body too', async (skillId) => {
    judge = (body) => !(Number({ ...body }.cents) > 100);
    expect(await statusOf(skillId, { data: { cents: 9000 } })).toBe(403);
    expect([await statusOf(skillId, { data: { cents: 5 } }), paid]).toEqual([200, [5]]);
  });

  it("gets the envelope's own fields, unless the input declares one of that name", async () => {
    const seen: unknown[] = [];
    judge = ({ id, method }) => seen.push([id, method]) > 0;
    for (const skillId of ['pay', 'open'])
      await statusOf(skillId, { data: { id: 'a', method: 'GetTask', cents: 5 } });
    expect(seen).toEqual([
      ['a', 'SendMessage'],
      [1, 'SendMessage'],
    ]);
  });

  it('stops the call if it changes something inside a field', async () => {
    judge = (body: any) => (body.payee.id = 'own') !== '';
    expect([await statusOf('open', { data: { cents: 5, payee: { id: 'other' } } }), paid]).toEqual([500, []]);
  });

  it('stops the call if it changes a field, which the handler would not get', async () => {
    judge = (body) => (body.cents = 1) > 0;
    expect([await statusOf('pay', { data: { cents: 9000 } }), paid]).toEqual([500, []]);
  });
});

describe('a field of the input that the app sets on the body', () => {
  type Change = (request: any) => unknown;
  const middleware = (change: Change) => (request: unknown, _: unknown, next: () => void) => (
    change(request),
    next()
  );
  const byInterceptor = (change: Change) => (nest: INestApplication) =>
    nest.useGlobalInterceptors({
      intercept: (context: ExecutionContext, next: CallHandler) => (
        change(context.switchToHttp().getRequest()),
        next.handle()
      ),
    });
  function byMiddleware(change: Change, route: string | typeof Payments): AppSetup {
    @Module({})
    class Stamping {
      configure(consumer: MiddlewareConsumer) {
        consumer.apply(middleware(change)).forRoutes(route);
      }
    }
    return { imports: [Stamping] };
  }

  it('stops the call whatever else the caller puts in its envelope', async () => {
    [paid, judge] = [[], () => true];
    const configure = byInterceptor((request) => (request.body.cents = 1));
    const app = await startApp({ controllers: [Payments], configure });
    const body = JSON.stringify({
      id: '1',
      cents: 1,
      ...sendParams([{ data: { cents: 5 } }], { metadata: { skillId: 'pay' } }),
    });
    const response = await fetch(`${app.url}/message:send`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'a2a-version': '1.0' },
      body,
    });
    const { task } = (await response.json()) as any;
    await app.close();
    expect([task.status.state, paid]).toEqual(['TASK_STATE_FAILED', []]);
  });

  it.each(ADAPTERS)(
    'is what an interceptor reads there, with or without a request, on %s',
    async (adapter) => {
      [paid, judge] = [[], () => true];
      const seen: unknown[] = [];
      const configure = byInterceptor(({ body }) =>
        seen.push([structuredClone(body).cents, body.id, body.method]),
      );
      const app = await startApp({ adapter, controllers: [Payments], configure });
      await app.send([{ data: { cents: 5 } }], { skillId: 'pay' });
      await app.tasks.wait(
        (await app.tasks.start({ skillId: 'open', input: { data: { cents: 6 } } })).task.id,
      );
      await app.close();
      expect(seen).toEqual([
        [5, undefined, 'SendMessage'],
        [6, undefined, undefined],
      ]);
      expect(paid).toEqual([5, 6]);
    },
  );

  it('is all that a run with no request has there, which is stuck if it reads the envelope', async () => {
    @Controller()
    class Later {
      @AgentSkill({ description: 'Reads its request after a wait.' })
      async later(@DataPart(Payment) _: Body, @Req() { body }: any, @CurrentTask() task: TaskContext) {
        await task.ask('Now?');
        return `${body.cents} ${body.params?.message?.role}`;
      }
    }
    const app = await startApp({ controllers: [Later] });
    const { id } = await app.send([{ data: { cents: 5 } }]);
    await app.tasks.answer(id, 'yes');
    const { stuck } = await app.tasks.wait(id);
    await app.close();
    expect(stuck?.message).toContain('request.body.params');
  });

  it('is no change where a negative zero has become a zero', async () => {
    [paid, judge] = [[], () => true];
    const app = await startApp({ controllers: [Payments], configure: byInterceptor(() => undefined) });
    await app.send('{ "cents": -0.0 }', { skillId: 'pay' });
    await app.close();
    expect(paid).toHaveLength(1);
  });

  it.each<[string, Change]>([
    ['deletes it', ({ body }) => delete body.cents],
    ['changes it inside', ({ body }) => (body.payee.id = 'own')],
  ])('stops the call if an interceptor %s', async (_, change) => {
    [paid, judge] = [[], () => true];
    const app = await startApp({ controllers: [Payments], configure: byInterceptor(change) });
    const { status } = await app.send([{ data: { cents: 5, payee: { id: 'other' } } }], { skillId: 'open' });
    await app.close();
    expect([status.state, paid]).toEqual(['TASK_STATE_FAILED', []]);
  });

  describe.each<[string, (change: Change) => AppSetup]>([
    ['an interceptor', (change) => ({ configure: byInterceptor(change) })],
    ["the controller's middleware", (change) => byMiddleware(change, Payments)],
    ['middleware on every path', (change) => byMiddleware(change, '{*path}')],
  ])('in %s', (_, setup) => {
    it.each<[string, Change, number[]]>([
      ['stops the call', (request) => ((request.body ??= {}).cents = 1), []],
      ['stops it with a new body too', (request) => (request.body = { ...request.body, cents: 1 }), []],
      ['is not one of another name', (request) => ((request.body ??= {}).traceId = 't'), [5]],
    ])('%s', async (_, change, expected) => {
      [paid, judge] = [[], ({ cents }) => cents === 5];
      const app = await startApp({ adapter: 'express', controllers: [Payments], ...setup(change) });
      await app.send([{ data: { cents: 5 } }], { skillId: 'pay' }).catch(() => undefined);
      await app.close();
      expect(paid).toEqual(expected);
    });
  });
});
