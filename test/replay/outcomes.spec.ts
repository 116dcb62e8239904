import { PassThrough } from 'node:stream';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Catch, Controller, NotFoundException, UseFilters, type ExceptionFilter } from '@nestjs/common';
import { Exclude, instanceToPlain, Transform } from 'class-transformer';
import fc from 'fast-check';
import {
  AgentSkill,
  AuthRequiredException,
  CurrentTask,
  FileParts,
  InvalidInputException,
  StepFailedError,
  TaskRejectedException,
  type IncomingFile,
  type TaskContext,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { Codec } from '../../libs/a2a/src/tasks/workflow/index.js';
import { startApp } from '../support/app.js';
import { handlerApp, said } from '../support/handler-app.js';
import { loopbackServer } from '../support/loopback-server.js';

class User {
  name = 'Ann';
  @Exclude() passwordHash = 'secret';
}
class Card {
  @Transform(({ value }) => `**${value.slice(-2)}`) code = 'GIFT-33';
}
class GoldCard extends Card {}
class Money {
  owner?: object;
  constructor(readonly cents: bigint) {}
}
class OutOfStock extends Error {
  sku = 'tea';
}
class Unlisted extends Error {
  response = { status: 402, config: { headers: { authorization: 'secret' } } };
}

/** As in decimal.js, big.js and Prisma: only an instance names its constructor. */
const Decimal: any = function (this: any, digits: number) {
  Object.assign(this, { constructor: Decimal, digits });
};
Decimal.prototype = {
  plus(more: number) {
    return new this.constructor(this.digits + more);
  },
  toJSON() {
    return String(this.digits);
  },
};

const agent = handlerApp({ classes: { Money, OutOfStock, Decimal } });
const fails = (error: unknown) => () => Promise.reject(error);

/** What the first run and a later one get from a step. */
async function twice(work: () => unknown) {
  const seen: any[] = [];
  const { id } = await agent.run(async (task) => {
    const got = await task.step('work', work).catch((error: unknown) => error);
    seen.push(got);
    await task.ask('Go on?');
    return seen.length === 2 && got instanceof Object && 'user' in got ? got : 'done';
  });
  return { seen, task: await agent.send('yes', { taskId: id }) };
}

describe("a step's result", () => {
  it('keeps its type on every run', async () => {
    const value = () => ({
      at: new Date(0),
      prices: new Map([['tea', 2n]]),
      tags: new Set([NaN, undefined]),
      bytes: Buffer.from('%PDF'),
      money: new Money(5n),
      none: undefined,
    });
    const { seen } = await twice(value);
    expect(seen).toStrictEqual([value(), value()]);
  });

  it('comes back the same for any data', () => {
    const codec = new Codec();
    const data = fc.anything({
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withTypedArray: true,
      key: fc.string(),
    });
    const comesBack = (value: unknown) =>
      expect(codec.decode(JSON.parse(JSON.stringify(codec.encode(value))))).toEqual(value);
    fc.assert(
      fc.property(
        data.filter((value) => !Object.is(value, -0) && !/-0\b/.test(fc.stringify(value))),
        comesBack,
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  it('keeps a listed class whose prototype does not name it', async () => {
    const { seen } = await twice(() => new Decimal(2));
    expect(seen.map((sum) => sum.plus?.(3).toJSON())).toEqual(['5', '5']);
  });

  it('is stored without the bytes around a view, which may be those of another request', () => {
    const codec = new Codec();
    const { buffer } = new Uint8Array([9, 9, 1, 2, 9, 9]);
    const views = [new Uint8Array(buffer, 2, 2), new Uint16Array(buffer, 2, 1), new DataView(buffer, 2, 2)];
    const copies = codec.decode(codec.encode(views)) as ArrayBufferView[];
    expect(copies.map((copy) => [copy.constructor.name, ...new Uint8Array(copy.buffer)])).toEqual(
      views.map((view) => [view.constructor.name, 1, 2]),
    );
  });

  it("keeps the fields of a driver's list of rows, such as the count of an update", async () => {
    class Rows extends Array {}
    const rows = Object.defineProperties(Rows.of({ id: 1 }), {
      count: { value: 0 },
      socket: { value: process },
    });
    const { seen } = await twice(() => ({ rows }));
    const read = [0, undefined, '{"rows":[{"id":1}]}'];
    expect(seen.map((got) => [got.rows.count, got.rows.socket, JSON.stringify(got)])).toEqual([read, read]);
    const passedOn = await twice(() => seen[0].rows);
    expect(passedOn.seen.map((got) => got.count)).toEqual([0, 0]);
  });

  it('may hold itself', async () => {
    const money = new Money(1n);
    money.owner = { money };
    const [, later] = (await twice(() => money)).seen;
    expect([later instanceof Money, later.owner.money === later]).toEqual([true, true]);
  });

  it('has what its class excludes to be read, and never sent', async () => {
    const { seen, task } = await twice(() => ({ user: new User() }));
    expect(seen.map(({ user }) => [user instanceof User, user.passwordHash])).toEqual([
      [false, 'secret'],
      [false, 'secret'],
    ]);
    expect(task.artifacts![0]!.parts[0]!.data).toEqual({ user: { name: 'Ann' } });
  });

  it('keeps the mask of a field, or else does not send that', async () => {
    const { seen, task } = await twice(() => ({ user: new Card(), gold: new GoldCard() }));
    for (const got of seen) {
      expect([got.user.code, got.gold.code]).toEqual(['GIFT-33', 'GIFT-33']);
      expect(instanceToPlain(got)).toEqual({ user: { code: '**33' }, gold: {} });
    }
    expect(JSON.stringify(task.artifacts)).not.toContain('GIFT');
  });

  it.each([
    ['a connection', () => ({ status: 200, request: new EventEmitter() })],
    ['a Response', () => new Response('paid')],
  ])('that holds %s counts as done: it is undone, and never repeated', async (_, result) => {
    const done: string[] = [];
    const pay = () => (done.push('paid'), result());
    const held = await agent.run((task) => task.step('pay', pay, { undo: () => done.push('undone') }));
    await advanceTime(agent.app, 0);
    expect((await agent.record(held.id)).error?.message).toContain('its result cannot be stored');
    const { id } = await agent.run((task) => task.step('pay', pay).then(() => 'shipped'));
    expect(said(await agent.ended((await agent.tasks.retry(id)).task.id))).toBe('shipped');
    expect(done).toEqual(['paid', 'undone', 'paid']);
  });
});

describe("a step's failure", () => {
  const lacking = { requested: { tea: 3 }, data: { requiredFields: ['iban'] } };

  it('is recorded with no attempts, so the other branch is not taken as well', async () => {
    const done: string[] = [];
    const { id } = await agent.run(async (task) => {
      try {
        await task.step('card', () =>
          done.length === 0 ? Promise.reject(new Error('No.')) : done.push('charged'),
        );
      } catch {
        await task.step('invoice', () => done.push('invoiced'));
      }
      return task.ask('Done?');
    });
    expect([said(await agent.send('yes', { taskId: id })), done]).toEqual(['yes', ['invoiced']]);
  });

  it.each<[Error, any, object]>([
    [new OutOfStock('No tea.'), OutOfStock, { sku: 'tea' }],
    [new RangeError('Far.', { cause: new TypeError('Why.') }), RangeError, { cause: expect.any(TypeError) }],
    [new NotFoundException('Gone.'), NotFoundException, { status: 404 }],
    [new TaskRejectedException('No.'), TaskRejectedException, { state: 'TASK_STATE_REJECTED' }],
    [new Unlisted('Declined.'), Error, { response: { status: 402 } }],
    [Object.assign(new Error('Short.'), lacking, { requestOptions: ['secret'] }), Error, lacking],
  ])('%p is the original at first, and then a copy', async (error, cls, fields) => {
    const [first, later] = (await twice(fails(error))).seen;
    expect(first).toBe(error);
    expect([
      first instanceof StepFailedError,
      later instanceof StepFailedError,
      later instanceof cls,
    ]).toEqual([true, true, true]);
    expect({ ...later, name: later.name, message: later.message, cause: later.cause }).toMatchObject({
      name: error.name,
      message: error.message,
      ...fields,
    });
    expect(JSON.stringify({ ...later })).not.toContain('secret');
  });

  it('that a filter maps ends the task the same way on a later run', async () => {
    @Catch(Unlisted)
    class Mapping implements ExceptionFilter {
      catch(): never {
        throw new NotFoundException('No such card.');
      }
    }
    @Controller()
    class Skills {
      @AgentSkill({ description: 'Pays.' })
      @UseFilters(Mapping)
      async pay(@CurrentTask() task: TaskContext) {
        await task.step('pay', fails(new Unlisted())).catch((error) => task.ask('Sure?').then(fails(error)));
      }
    }
    const app = await startApp({ controllers: [Skills] });
    expect(said(await app.send('yes', { taskId: (await app.send('pay')).id }))).toBe('No such card.');
    await app.close();
  });

  it('is forgotten in auth-required, unless something followed it', async () => {
    const tried: string[] = [];
    const tries = (name: string) => () => (tried.push(name) < 3 ? Promise.reject(new Error('No.')) : name);
    const { id } = await agent.run(async (task) => {
      await task.step('card', tries('card')).catch(() => undefined);
      return task.step('bank', tries('bank')).catch(fails(new AuthRequiredException()));
    });
    expect([said(await agent.send('Done', { taskId: id })), tried]).toEqual([
      'bank',
      ['card', 'bank', 'bank'],
    ]);
  });
});

describe('an attempt', () => {
  it('has its output taken back when another follows, and its siblings keep theirs', async () => {
    let made = 0;
    const say = (task: TaskContext, text: string) => task.emit(text, { id: 'words', append: true });
    const { id } = await agent.run(async (task) => {
      await say(task, '> ');
      const greet = () =>
        say(task, 'Hello ').then(() => (++made < 3 ? Promise.reject(new Error('Cut.')) : say(task, 'world')));
      await task.step('greet', greet, { attempts: 3, backoffMs: 1 });
      return task.ask('Done?');
    });
    expect((await agent.send('yes', { taskId: id })).artifacts![0]!.parts).toEqual([
      { text: '> Hello world' },
    ]);
  });

  it('tries an inner step again whose own attempts are used up', async () => {
    let made = 0;
    const twoTries = { attempts: 2, backoffMs: 1 };
    const inner = () => (++made < 4 ? Promise.reject(new Error('Busy.')) : 'paid');
    expect(
      said(
        await agent.run((task) => task.step('outer', () => task.step('inner', inner, twoTries), twoTries)),
      ),
    ).toBe('paid');
  });
});

describe('input', () => {
  const invalid = new InvalidInputException([{ pointer: '/id', message: 'is no order' }]);

  it.each<[string, (task: TaskContext) => Promise<unknown>]>([
    ['a step', (task) => task.step('load', () => 1)],
    ['a wait', (task) => task.sleep('nap', 0)],
  ])('that proves invalid after %s rejects the task', async (_, before) => {
    const task = await agent.run((task) => before(task).then(fails(invalid)));
    expect([task.status.state, said(task)]).toEqual([
      'TASK_STATE_REJECTED',
      expect.stringContaining('/id: is no order'),
    ]);
  });

  it('can be corrected where the only step has refused it', async () => {
    expect((await agent.run((task) => task.step('load', fails(invalid)))).status.state).toBe(
      'TASK_STATE_INPUT_REQUIRED',
    );
  });

  it('that came by URL must have the same bytes at each read', async () => {
    let invoice = 'pay 10';
    const files = await loopbackServer((_, response) => void response.end(invoice));
    @Controller()
    class Skills {
      @AgentSkill({ description: 'Pays an invoice.' })
      async pay(@FileParts() [file]: IncomingFile[], @CurrentTask() task: TaskContext) {
        const text = await file!.text();
        return task.ask('Pay it?').then(() => text);
      }
    }
    const app = await startApp({ controllers: [Skills], options: { outbound: { allow: ['127.0.0.1/32'] } } });
    const { id } = await app.send([{ url: files.url, mediaType: 'text/plain' }]);
    invoice = 'pay 9000';
    expect(said(await app.send('yes', { taskId: id }))).toContain(
      'has changed since this task first read it',
    );
    await Promise.all([app.close(), files.close()]);
  });

  it.each([
    ['alone', ['A', 'A', 'B', 'C']],
    ['before a query', ['A']],
    ['beside a step', ['A']],
  ])('in files is a fixed list for a loop of steps only where they are read %s', async (how, expected) => {
    const files = await loopbackServer((_, response) => void sleep(30).then(() => response.end('A,A,B')));
    const paid: string[] = [];
    @Controller()
    class Skills {
      @AgentSkill({ description: 'Pays each row.' })
      async pay(@FileParts() sent: IncomingFile[], @CurrentTask() task: TaskContext) {
        const reading = Promise.all(sent.map((file) => file.text()));
        if (how === 'beside a step') await task.step('open', () => 1);
        const rows = (await reading).join().split(',');
        if (how === 'before a query') await sleep(5);
        for (const row of rows) await task.step('pay', () => paid.push(row));
        await task.ask('Done?');
      }
    }
    const app = await startApp({ controllers: [Skills], options: { outbound: { allow: ['127.0.0.1/32'] } } });
    const { id, status } = await app.send([{ url: files.url }, { raw: btoa('C') }]);
    if (how === 'alone') await app.send('yes', { taskId: id });
    await Promise.all([app.close(), files.close()]);
    expect([status.state, paid]).toEqual([
      `TASK_STATE_${how === 'alone' ? 'INPUT_REQUIRED' : 'FAILED'}`,
      expected,
    ]);
  });

  it('that cannot be fetched fails a task which has piped it, and would wait for ever', async () => {
    const files = await loopbackServer((_, response) => void response.writeHead(404).end());
    @Controller()
    class Skills {
      @AgentSkill({ description: 'Counts bytes.' })
      count(@FileParts() [file]: IncomingFile[]) {
        return file!.stream().pipe(new PassThrough()).toArray();
      }
    }
    const app = await startApp({ controllers: [Skills], options: { outbound: { allow: ['127.0.0.1/32'] } } });
    expect(said(await app.send([{ url: files.url, mediaType: 'text/plain' }]))).toContain('status 404');
    await Promise.all([app.close(), files.close()]);
  });
});

it.each<[string, (task: TaskContext, work: () => void) => Promise<unknown>, string]>([
  [
    'an undo inside another step',
    (task, work) => task.step('outer', () => task.step('hold', work, { undo() {} })),
    'outermost step',
  ],
  ['retryIf with no attempts', (task, work) => task.step('pay', work, { retryIf: () => true }), 'attempts'],
  ['backoffMs with no attempts', (task, work) => task.step('pay', work, { backoffMs: 5 }), 'attempts'],
  [
    'a name that repeats after a query',
    async (task, work) => {
      for (const row of await sleep(1, [1, 2])) await task.step('pay', row === 2 ? work : () => row);
    },
    'Put the item in the name',
  ],
])('%s is an error before the work', async (_, handler, remedy) => {
  const work = jest.fn();
  const { id } = await agent.run((task) => handler(task, work));
  expect([(await agent.record(id)).error?.message, work.mock.calls]).toEqual([
    expect.stringContaining(remedy),
    [],
  ]);
});

it('lets a name repeat over a list from a step, whatever the steps await', async () => {
  const task = await agent.run(async (task) => {
    const paid = [];
    for (const row of await task.step('unpaid', () => sleep(1, [1, 2, 3]))) {
      paid.push(await task.step('pay', () => sleep(1, row)));
      await task.progress(`Paid ${row}.`);
    }
    return paid.join();
  });
  expect(said(task)).toBe('1,2,3');
});
