import { randomUUID } from 'node:crypto';
import {
  Body,
  ClassSerializerInterceptor,
  Controller,
  Get,
  Post,
  Query,
  UseInterceptors,
  ValidationPipe,
} from '@nestjs/common';
import { ApiOkResponse } from '@nestjs/swagger';
import { Expose, plainToInstance, Transform } from 'class-transformer';
import { IsBoolean, IsDate, IsInt, IsObject, IsString, IsUUID } from 'class-validator';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  Emits,
  firstDataPart,
  RouteSkill,
  TaskContext,
  type Task,
} from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { createZodDto, ZodSerializerDto, ZodSerializerInterceptor, ZodValidationPipe } from 'nestjs-zod';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { said } from '../support/handler-app.js';
import { mcpClient } from '../support/mcp.js';

// Each conversion of a value happens once, whichever way the value comes or goes.

const description = 'For tests.';
const dataOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);

class Seller {
  @Transform(({ value }) => value.toUpperCase()) iban = 'de89370400440532013000';
}
class SellerView {
  @IsString() @Transform(({ value }) => `****${value.slice(-4)}`, { toPlainOnly: true }) iban!: string;
}
class Balance {
  @Expose() @Transform(({ value }) => value / 100) euros!: number;
  @Expose() @Transform(() => '****', { toPlainOnly: true }) iban!: string;
}
class Card {
  @IsString() @Transform(({ value }) => `****${value.slice(-4)}`) number = '4111111111111111';
  @IsString() @Transform(({ value }) => value.split('-')[2]) owner = '123-45-6789';
  @IsInt() @Transform(({ value }) => value.toFixed(2)) limit = 500;
}
class RouteInvoice {
  @IsString() @Transform(({ value }) => `https://files.example/${value}`) url!: string;
  @IsInt({ each: true })
  @Transform(({ value }) => value.map((cents: number) => cents / 100))
  lines!: number[];
  @IsObject() @Transform(({ value }) => Object.assign(value, { sum: value.sum / 100 })) total!: object;
  @IsDate() @Transform(({ value }) => new Date(value.getTime() + 3_600_000)) due!: Date;
}
class MaskedLogin {
  @IsString() @Transform(({ value }) => btoa(value).slice(0, 6)) login = 'ann@example.com';
  @IsString({ each: true }) @Transform(({ value }) => value.slice(1)) codes = ['secret', 'b', 'c'];
  @IsObject() @Transform(({ value }) => ({ sum: value.sum / 100 })) limit = { sum: 100, pin: 1234 };
  @IsBoolean() @Transform(({ value }) => (value ? 'yes' : 'no')) frozen = false;
  @IsObject() @Transform(({ value }) => ({ sum: value.sum / 100, pin: 0 })) card = { sum: 100, pin: 1234 };
  @IsObject() @Transform(({ value }) => ({ lat: value.lat + 1 + Math.random() / 1e6 })) home = { lat: 52 };
}
class ZodBalance extends createZodDto(z.object({ euros: z.number().transform((cents) => cents / 100) })) {}
class Payment {
  @Transform(({ value }) => value.trim()) @IsString() to!: string;
  @Transform(({ value }) => Math.round(value * 100)) @IsInt() amount!: number;
}
class Payout {
  @IsUUID() reference: string = randomUUID();
  @IsInt() cents!: number;
}
class ZodPayout extends createZodDto(
  z.object({ reference: z.string().default(() => randomUUID()), cents: z.int() }),
) {}
class Flags {
  @Transform(({ value }) => value === '1') @IsBoolean() dryRun!: boolean;
}

let lookups = 0;
const references: string[] = [];
const approve = (task: TaskContext, { reference }: Payout) => (
  references.push(reference),
  task.ask('Pay?', { about: reference })
);
const validation = new ValidationPipe({ transform: true });

@Controller()
class Market {
  @AgentSkill({ description })
  @Emits('data', SellerView)
  @UseInterceptors(ClassSerializerInterceptor)
  seller() {
    return new Seller();
  }

  @Get('balance')
  @RouteSkill({ description })
  @Emits('data')
  @ApiOkResponse({ type: Balance })
  balance() {
    return plainToInstance(Balance, { euros: 125_000, iban: 'DE89' });
  }

  @Get('card')
  @RouteSkill({ description })
  @Emits('data', Card)
  card() {
    return new Card();
  }

  @Get('invoice')
  @RouteSkill({ description })
  @Emits('data', RouteInvoice)
  invoice() {
    const total = { sum: 30_000, currency: 'EUR' };
    return plainToInstance(RouteInvoice, { url: '7.pdf', lines: [10_000, 20_000], total, due: new Date(0) });
  }

  @Get('own-account')
  @RouteSkill({ description })
  @Emits('data', MaskedLogin)
  ownAccount() {
    return new MaskedLogin();
  }

  @Post('looked-up')
  @RouteSkill({ description })
  async lookedUp(
    @Body(validation, { transform: (body: object) => ({ ...body, lookups: ++lookups }) }) body: Payout,
    @CurrentTask() task: TaskContext,
  ) {
    await approve(task, body);
    return body;
  }

  @Get('zod-balance')
  @RouteSkill({ description })
  @Emits('data')
  @ApiOkResponse({ type: ZodBalance })
  @ZodSerializerDto(ZodBalance)
  @UseInterceptors(ZodSerializerInterceptor)
  zodBalance() {
    return { euros: 125_000 };
  }

  @AgentSkill({ description })
  pay(@DataPart() _payment: Payment, @CurrentTask() task: TaskContext) {
    return task.ask('Once more?', Payment);
  }

  @Post('payout')
  @RouteSkill({ description })
  payout(@Body(validation) body: Payout, @CurrentTask() task: TaskContext) {
    return approve(task, body);
  }

  @Post('zod-payout')
  @RouteSkill({ description })
  zodPayout(@Body(ZodValidationPipe) body: ZodPayout, @CurrentTask() task: TaskContext) {
    return approve(task, body);
  }

  @Get('settle')
  @RouteSkill({ description })
  settle(@Query(validation) flags: Flags) {
    return flags;
  }

  @AgentSkill({ description })
  quote(@DataPart(z.object({ sum: z.union([z.int(), z.string()]) })) { sum }: { sum: unknown }) {
    return JSON.stringify(sum);
  }

  @AgentSkill({ description })
  account(@CurrentTask() task: TaskContext) {
    return task.ask('Account number?', z.string().regex(/^[\d.]+$/));
  }
}

let app: TestApp;
beforeAll(async () => void (app = await startApp({ controllers: [Market], agent: { mcp: mcpBinding() } })));
afterAll(() => app.close());
const call = (skillId: string, data: object = {}) => app.send([{ data }], { skillId });

it("masks a field that the serializer has put through an entity's own transform", async () => {
  expect(dataOf(await call('seller'))).toEqual({ iban: '****3000' });
});

it("gives a route's converted result as REST does, with its masks", async () => {
  expect([dataOf(await call('balance')), dataOf(await call('zod-balance'))]).toEqual([
    { euros: 1250, iban: '****' },
    { euros: 1250 },
  ]);
});

it("converts a route's prefixed text, list of sums, object and time only once, as REST does", async () => {
  const rest = await (await fetch(new URL('/invoice', app.url))).json();
  expect(rest).toEqual({
    url: 'https://files.example/7.pdf',
    lines: [100, 200],
    total: { sum: 300, currency: 'EUR' },
    due: '1970-01-01T01:00:00.000Z',
  });
  expect(dataOf(await call('invoice'))).toEqual(rest);
});

it('applies a transform that hides something or gives another type, though it would change its own result again', async () => {
  expect(dataOf(await call('own-account'))).toEqual({
    login: 'YW5uQG',
    codes: ['b', 'c'],
    limit: { sum: 1 },
    frozen: 'no',
    card: { sum: 1, pin: 0 },
    home: { lat: expect.closeTo(53) },
  });
});

it("masks a route's instance that no transform has been over", async () => {
  expect(dataOf(await call('card'))).toEqual({ number: '****1111', owner: '6789', limit: '500.00' });
});

it("has a route's own pipe look its data up on each run", async () => {
  const { id } = await call('looked-up', { cents: 500 });
  expect(dataOf(await app.send('yes', { taskId: id }))).toMatchObject({ lookups: 2 });
});

it('refuses from the app an instance that would be converted again, and takes one that would not change', async () => {
  const data = plainToInstance(Payment, { to: ' ann ', amount: 12.5 });
  const { id } = await call('pay', { to: 'ann', amount: 1 });
  const REFUSAL = '"amount" would go through its @Transform a second time';
  await expect(app.tasks.start({ skillId: 'pay', input: { data } })).rejects.toThrow(REFUSAL);
  await expect(app.tasks.notify(id, 'paid', data)).rejects.toThrow(REFUSAL);
  await expect(app.tasks.answer(id, { data })).rejects.toThrow(REFUSAL);
  await app.tasks.answer(id, { data: plainToInstance(Payment, { to: ' ann ', amount: 0 }) });
});

it.each(['payout', 'zod-payout'])(
  "keeps a random default of a route's body for every run: %s",
  async (skillId) => {
    references.length = 0;
    const { id } = await call(skillId, { cents: 500 });
    await app.tasks.answer(id, 'yes');
    expect((await app.tasks.wait(id)).task.status.state).toBe('TASK_STATE_COMPLETED');
    await call(skillId, { cents: 500 });
    expect([references.length, references[1], new Set(references).size]).toEqual([3, references[0], 2]);
  },
);

it('asks again for a flag that the route would read as its opposite', async () => {
  expect(said(await call('settle', { dryRun: true }))).toContain('/dryRun: would be read as false');
  expect([
    dataOf(await call('settle', { dryRun: '1' })),
    dataOf(await call('settle', { dryRun: false })),
  ]).toEqual([{ dryRun: true }, { dryRun: false }]);
});

it('keeps as text, over MCP, a decimal that a number would change', async () => {
  const client = await mcpClient(`${app.url}/mcp`, { era: '2026' });
  const results = [];
  for (const sum of ['250.00', '99999999999999.99', '250', '"250"'])
    results.push(((await client.callTool({ name: 'quote', arguments: { sum } })).content as any)[0].text);
  await client.close();
  expect(results).toEqual(['"250.00"', '"99999999999999.99"', '250', '"250"']);
});

it.each(['12345678', '2027.10'])('takes the words %s for a question that wants text', async (words) => {
  expect(said(await app.send(words, { taskId: (await call('account')).id }))).toBe(words);
});
