import { randomUUID } from 'node:crypto';
import { Body, Controller, Post, ValidationPipe } from '@nestjs/common';
import { Exclude, Type } from 'class-transformer';
import { IsDate, IsNumber, IsOptional, IsUUID, ValidateNested } from 'class-validator';
import { AgentSkill, CurrentTask, DataPart, memoryStore, TaskContext, type Schema } from 'nest-a2a';
import { createZodDto, ZodValidationPipe } from 'nestjs-zod';
import { z } from 'zod';
import { contractFor } from '../../libs/a2a/src/contracts/index.js';
import { startApp, type TestApp } from '../support/app.js';

let ticks = 0;
/** Differs even within one millisecond. */
const now = (): Date => new Date(Date.now() + ticks++);

class Line {
  @IsUUID() id: string = randomUUID();
}

class Order extends Line {
  @IsDate() at: Date = now();
  @IsOptional() @ValidateNested({ each: true }) @Type(() => Line) lines!: Line[];
  @IsNumber({ allowInfinity: true }) limit: number = Infinity;
  @Exclude() trace: string = randomUUID();
}

const ZodLine = z.object({ id: z.uuid().default(randomUUID) });
const ZodOrder = ZodLine.extend({ at: z.date().default(now), lines: z.array(ZodLine) });

let percent = 10;
class Fee {
  @IsNumber() percent: number = percent;
}
const ZodFee = z.object({ percent: z.number().default(() => percent) });

const description = 'Does as the test says.';
let body: (task: TaskContext, order: unknown) => unknown;

// prettier-ignore
@Controller()
class Skills {
  @AgentSkill({ description }) dto(@CurrentTask() task: TaskContext, @DataPart() order: Order) { return body(task, order); }
  @AgentSkill({ description }) zod(@CurrentTask() task: TaskContext, @DataPart(ZodOrder) order: unknown) { return body(task, order); }
  @AgentSkill({ description }) fee(@CurrentTask() task: TaskContext, @DataPart() fee: Fee) { return body(task, fee); }
  @AgentSkill({ description }) zodFee(@CurrentTask() task: TaskContext, @DataPart(ZodFee) fee: unknown) { return body(task, fee); }
  @Post('fee') @AgentSkill({ description }) routeFee(@CurrentTask() task: TaskContext, @Body(new ValidationPipe({ transform: true })) fee: Fee) { return body(task, fee); }
}

let app: TestApp;
let seen: any[];
beforeAll(async () => (app = await startApp({ controllers: [Skills] })));
beforeEach(() => (seen = []));
afterAll(() => app.close());

const own = randomUUID();
const data = { lines: [{}, {}, { id: own }] };
const anId = expect.stringMatching(/^[\da-f-]{36}$/);
const filled = { id: anId, at: expect.any(Date), lines: [{ id: anId }, { id: anId }, { id: own }] };

describe.each(['dto', 'zod'])('a default that differs each time (%s)', (skillId) => {
  it('has one value in all runs of a task, and another in the next task', async () => {
    body = (task, order) => (seen.push(order), task.ask('Sure?'));
    const { id } = await app.send([{ data }], { skillId });
    await app.tasks.answer(id, 'Yes.');
    await app.tasks.wait(id);
    await app.send([{ data }], { skillId });
    const [first, second, other] = seen;
    expect(first).toMatchObject(filled);
    expect(first.lines[0].id).not.toBe(first.lines[1].id);
    expect(second).toStrictEqual(first);
    expect(other.id).not.toBe(first.id);
  });

  it('is neither required nor published', async () => {
    const schema: any = await (await fetch(`${app.url}/schemas/${skillId}/v1/input.json`)).json();
    expect(schema.required ?? []).not.toContain('id');
    expect(schema.properties.id).not.toHaveProperty('default');
  });
});

it.each<[string, Schema]>([
  ['fee', Fee],
  ['zod-fee', ZodFee],
  ['route-fee', Fee],
])(
  'keeps a default that is a setting, though that changes while the task waits: %s',
  async (skillId, schema) => {
    body = async (task, fee) => {
      const all = [fee, await task.ask('Which?', schema), await task.waitFor('more', schema)];
      await task.ask('Sure?');
      seen.push(...all.map((one: any) => one.percent));
    };
    percent = 10;
    const { id } = await app.send([{ data: {} }], { skillId });
    await app.tasks.notify(id, 'more', {});
    for (const answer of [{ data: {} }, 'Yes.']) {
      percent += 5;
      await app.tasks.answer(id, answer);
      await app.tasks.wait(id);
    }
    percent = 10;
    expect(seen).toEqual([10, 15, 15]);
  },
);

it('applies the initialiser of an excluded property, and one that JSON cannot hold', async () => {
  body = (_, order) => void seen.push(order);
  await app.send([{ data: { trace: 'mine' } }], { skillId: 'dto' });
  expect(seen).toMatchObject([{ trace: anId, limit: Infinity }]);
});

describe.each<[string, Schema]>([
  ['a class', Order],
  ['Zod', ZodOrder],
])('a default that differs each time, in %s', (_, schema) => {
  it('is kept for an answer, an event and a retry, and differs between them', async () => {
    let fails = true;
    body = async (task, order) => {
      const all = [order, await task.ask('Which?', schema), await task.waitFor('more', schema)];
      seen.push(all);
      await task.ask('Sure?');
      if (fails) throw new Error('Not yet.');
    };
    const { id } = await app.send([{ data }], { skillId: 'dto' });
    await app.tasks.notify(id, 'more', data);
    for (const answer of [{ data }, 'Yes.']) {
      await app.tasks.answer(id, answer);
      await app.tasks.wait(id);
    }
    fails = false;
    await app.tasks.wait((await app.tasks.retry(id)).task.id);
    expect(seen[0]).toMatchObject([filled, filled, filled]);
    expect(new Set(seen[0].map((one: Line) => one.id)).size).toBe(3);
    expect(seen).toStrictEqual([seen[0], seen[0], seen[0]]);
  });
});

describe('a default under a Zod transform', () => {
  const id = z.string().default(() => randomUUID());
  const Item = z.object({ id, n: z.number() });

  it.each(['enter', 'route'])(
    'is stored without the password that the transform moves: %s',
    async (skillId) => {
      const Login = z
        .object({ id, password: z.string(), user: z.object({}), headers: z.object({}).default({}) })
        .transform(({ id, password }) => ({
          id,
          user: { password },
          headers: { authorization: `Bearer ${password}` },
          encoded: btoa(password),
        }));
      class LoginDto extends createZodDto(Login) {}
      @Controller()
      class Door {
        @AgentSkill({ description })
        enter(@CurrentTask() _: TaskContext, @DataPart(Login) given: any) {
          return seen.push(given.id) && 'In.';
        }

        @Post('door')
        @AgentSkill({ description })
        route(@CurrentTask() _: TaskContext, @Body(ZodValidationPipe) given: LoginDto) {
          return seen.push(given.id) && 'In.';
        }
      }
      const store = memoryStore();
      const door = await startApp({ controllers: [Door], options: { store } });
      const task = await door.send([{ data: { password: 'horse', user: {} } }], { skillId });
      const log = (await store.read(task.id, 0, Infinity)).join();
      await door.close();
      expect(seen).toEqual([anId]);
      expect(log).toContain(seen[0]);
      expect(log).not.toContain('horse');
      expect(log).not.toContain(btoa('horse'));
    },
  );

  const Tree = z.object({
    id,
    get children() {
      return z.array(Tree);
    },
  });
  const branch = (k: string) =>
    z.object({ meta: z.object({ id, by: z.string().default(k) }), k: z.literal(k) });
  // prettier-ignore
  it.each<[string, z.ZodType, any, unknown]>([
    ['moves its item', z.array(Item).transform((all) => all.filter(({ n }) => n)), [{ id: 'x', n: 0 }, { n: 1 }, { n: 2 }], [{ id: anId, n: 1 }, { id: anId, n: 2 }]],
    ['makes text of it', Item.transform(async ({ id }) => id), { n: 1 }, anId],
    ['comes first', z.preprocess((all) => structuredClone(all), z.array(Item)), [{ n: 1 }], [{ id: anId, n: 1 }]],
    ['follows a union', z.union([branch('a'), branch('b')]).transform(({ meta }) => meta), { k: 'b', meta: {} }, { id: anId, by: 'b' }],
    ['follows a union that waits', z.union([branch('a').refine(async () => true), branch('b')]).transform(({ meta }) => meta), { k: 'a', meta: {} }, { id: anId, by: 'a' }],
    ['puts one object in two places', z.preprocess((one) => [one, one], z.array(Item)), { n: 1 }, [{ id: anId, n: 1 }, { id: anId, n: 1 }]],
    ['is piped into its schema', z.object({ count: z.number() }).transform(({ count }) => ({ n: count })).pipe(Item), { count: 1 }, { id: anId, n: 1 }],
    ['is between two with one name', Item.transform(async ({ id }) => ({ of: id })).pipe(z.object({ of: z.string(), id: z.int().default(() => ticks++) })), { n: 1 }, { of: anId, id: expect.any(Number) }],
    ['is in a second schema', z.object({}).pipe(z.preprocess(() => ({ n: 1 }), Item)), {}, { id: anId, n: 1 }],
    ['follows a union of one', z.union([Item]).transform(({ id }) => id), { n: 1 }, anId],
    ['follows a tree', Tree.transform(({ children }) => children), { children: [{ children: [] }] }, [{ id: anId, children: [] }]],
    ['follows a tuple and a record', z.tuple([z.record(z.enum(['a']), id), id]).transform(([{ a }, b]) => [a, b]), [{}], [anId, anId]],
    ['follows an object that is a default', z.object({ item: Item.prefault({ n: 1 }) }).transform(({ item }) => item), {}, { id: anId, n: 1 }],
  ])('is the same each time where that %s', async (_, schema, json, value) => {
    const [contract, generated] = [contractFor(schema), {}];
    const first = await contract.parse(json, generated);
    expect(first).toEqual({ ok: true, value });
    expect(await contract.parse(json, generated)).toEqual(first);
    expect(await contract.parse(json, {})).not.toEqual(first);
    expect(await schema.parseAsync(json)).toEqual(value);
  });

  it('is found where an older task has it, by its place in the result', () => {
    const contract = contractFor(Item.transform(({ id }) => ({ order: { id } })));
    expect(contract.parse({ n: 1 }, { '["order"]': { id: own } })).toEqual({
      ok: true,
      value: { order: { id: own } },
    });
  });
});
