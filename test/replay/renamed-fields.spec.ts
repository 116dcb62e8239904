import { randomUUID } from 'node:crypto';
import { IsString } from 'class-validator';
import { Body, Controller, Post } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, RouteSkill, type TaskContext, type TaskStore } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

const SOURCES = ['input', 'route', 'answer', 'event'] as const;
type Source = (typeof SOURCES)[number];
const description = 'Refunds a part, or else all.';

/** An app in which the sum, wherever it comes from, is an optional field of this name. Another field keeps the old name. */
function deploy(store: TaskStore, name: string, refunds: unknown[]) {
  const Refund = z.object({
    cents: z.number().optional(),
    order: z.object({ [name]: z.number().optional() }),
  });
  type Refund = z.infer<typeof Refund>;
  async function refund(task: TaskContext, { order }: Refund) {
    await task.ask('Go on?');
    await task.step('refund', () => refunds.push(order[name] ?? 'all'));
    await task.ask('Done?');
  }

  @Controller()
  class Refunds {
    @AgentSkill({ description })
    input(@DataPart(Refund) given: Refund, @CurrentTask() task: TaskContext) {
      return refund(task, given);
    }

    @Post('refunds')
    @RouteSkill({ description, input: Refund })
    route(@Body() given: Refund, @CurrentTask() task: TaskContext) {
      return refund(task, given);
    }

    @AgentSkill({ description })
    async answer(@CurrentTask() task: TaskContext) {
      return refund(task, await task.ask('How much?', Refund));
    }

    @AgentSkill({ description })
    async event(@CurrentTask() task: TaskContext) {
      return refund(task, await task.waitFor('sum', Refund));
    }
  }
  return startApp({ controllers: [Refunds], options: { store } });
}

/** Starts a task under the name `cents`, and answers it after a deploy that has renamed that. */
async function renameUnder(skillId: Source, data: object) {
  const [store, refunds] = [sharedStore(), [] as unknown[]];
  const first = await deploy(store, 'cents', refunds);
  const { id } = (await first.tasks.start({ skillId, input: { data } })).task;
  const asks = (text: string) =>
    eventually(async () => expect((await first.tasks.get(id))!.question?.text).toBe(text));
  if (skillId === 'event') await first.tasks.notify(id, 'sum', data);
  if (skillId === 'answer') await asks('How much?').then(() => first.tasks.answer(id, { data }));
  await asks('Go on?');
  await first.close();
  const next = await deploy(store, 'amount', refunds);
  await next.tasks.answer(id, 'yes');
  return { id, next, store, refunds, record: await next.tasks.wait(id) };
}

describe.each(SOURCES)('a deploy that renames an optional field of the %s', (source) => {
  it('leaves a task that has a value for it stuck, until a rollback', async () => {
    const { id, next, store, refunds, record } = await renameUnder(source, { order: { cents: 10 } });
    await next.close();
    expect([record.stuck?.message, refunds]).toEqual([expect.stringContaining('`order.cents`'), []]);
    const back = await deploy(store, 'cents', refunds);
    await eventually(async () => expect((await back.tasks.get(id))!.question?.text).toBe('Done?'));
    await back.close();
    expect(refunds).toEqual([10]);
  });

  it('or for good once an operator resumes it', async () => {
    const { id, next, refunds } = await renameUnder(source, { order: { cents: 10 } });
    await next.tasks.resume(id);
    await next.tasks.wait(id);
    await next.tasks.answer(id, 'yes');
    const { task } = await next.tasks.wait(id);
    await next.close();
    expect([task.status.state, refunds]).toEqual(['TASK_STATE_COMPLETED', ['all']]);
  });

  it('is nothing to a task that has none, whatever else it was sent', async () => {
    const { next, refunds } = await renameUnder(source, { order: { note: 'x' } });
    await next.close();
    expect(refunds).toEqual(['all']);
  });
});

describe.each([
  [
    'zod',
    (currency: string) =>
      z.object({ currency: z.string().default(currency), key: z.string().default(randomUUID) }),
  ],
  [
    'a class',
    (currency: string) => {
      class Payment {
        @IsString() currency: string = currency;
        @IsString() key: string = randomUUID();
      }
      return Payment;
    },
  ],
])('a default in %s', (_, schemaWith) => {
  function deployWith(store: TaskStore, currency: string) {
    @Controller()
    class Payments {
      @AgentSkill({ description })
      async pay(
        @DataPart(schemaWith(currency)) given: { currency: string },
        @CurrentTask() task: TaskContext,
      ) {
        await task.ask('Go on?');
        return given.currency;
      }
    }
    return startApp({ controllers: [Payments], options: { store } });
  }

  it.each([
    ['USD', {}, 'currency = "EUR"'],
    ['USD', { currency: 'GBP' }, 'GBP'],
    ['EUR', {}, 'EUR'],
  ])('never changes under a task: it becomes %s, and the input is %j', async (later, data, expected) => {
    const store = sharedStore();
    const first = await deployWith(store, 'EUR');
    const { id } = await first.send([{ data }]);
    await first.close();
    const next = await deployWith(store, later);
    await next.tasks.answer(id, 'yes');
    const { task, stuck } = await next.tasks.wait(id);
    await next.close();
    expect(stuck ? /`(.*?)`/.exec(stuck.message)![1] : said(task)).toBe(expected);
  });
});

it.each(SOURCES)(
  'leaves a task stuck whose %s has a field that was dropped, and is now declared',
  async (source) => {
    const { next, refunds, record } = await renameUnder(source, { order: { amount: 10 } });
    await next.close();
    expect([record.stuck?.message, refunds]).toEqual([
      expect.stringMatching(/`order.amount`.*now takes/),
      [],
    ]);
  },
);

it("takes a field that a deploy has added from the app's answer to an older question, and keeps it through a rollback", async () => {
  const [store, paid] = [sharedStore(), [] as unknown[]];
  const [old, partial] = [z.object({}), z.object({ cents: z.int().optional() })];
  let schema: z.ZodType<object> = old;
  const first = await startHandlerApp({ store });
  const id = await first.untilItWaits(async (task) => {
    await task.step('hold', () => 1);
    const { cents = 'all' }: { cents?: unknown } = await task.ask('Refund?', schema, { answeredBy: 'app' });
    await task.ask('Now?');
    await task.step('pay', () => paid.push(cents));
  });
  await first.close();
  schema = partial;
  const next = await startHandlerApp({ store });
  await next.tasks.answer(id, { data: { cents: 50 } });
  expect((await next.tasks.wait(id)).question?.text).toBe('Now?');
  schema = old;
  await next.tasks.answer(id, 'yes');
  expect([(await next.tasks.wait(id)).stuck?.message, paid]).toEqual([
    expect.stringContaining('`cents`'),
    [],
  ]);
  schema = partial;
  await advanceTime(next.app, HOUR);
  await next.close();
  expect(paid).toEqual([50]);
});

it.each([
  ['gains a default', z.object({ cents: z.int().default(500) }), 'stuck on cents = undefined'],
  ['is removed', z.object({}), 'all'],
  [
    'is joined by one with a default',
    z.object({ cents: z.int().optional(), fee: z.int().default(0) }),
    'all',
  ],
])(
  'gives no value later to an optional field that an answer lacked, if that %s',
  async (_, later, expected) => {
    let schema: z.ZodType<{ cents?: number }> = z.object({ cents: z.int().optional() });
    const app = await startHandlerApp();
    const { id } = await app.run(async (task) => {
      const { cents = 'all' } = await task.ask('Refund?', schema);
      await task.ask('Now?');
      return cents;
    });
    await app.send([{ data: {} }], { taskId: id });
    schema = later;
    await app.tasks.answer(id, 'yes');
    const { task, stuck } = await app.tasks.wait(id);
    await app.close();
    expect(stuck ? `stuck on ${/`(.*?)`/.exec(stuck.message)![1]}` : said(task)).toBe(expected);
  },
);
