import { BadRequestException } from '@nestjs/common';
import { Expose, plainToInstance, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import type { JsonValue } from '../../wire/json.js';
import { problemInWords } from '../../wire/problem.js';
import { contractFor } from '../contract-for.js';
import { AnyJson, type Schema } from '../schema.js';

async function problems(schema: Schema, json: JsonValue): Promise<string[]> {
  const verdict = await contractFor(schema).parse(json);
  return verdict.ok ? [] : verdict.problems.map(problemInWords);
}

async function parsed<T>(schema: Schema<T>, json: JsonValue): Promise<T> {
  const verdict = await contractFor(schema).parse(json);
  if (!verdict.ok) throw new Error(JSON.stringify(verdict.problems));
  return verdict.value;
}

class Line {
  @Expose({ name: 'unit/price' }) @Type(() => Number) @v.IsNumber() @v.Min(0) price!: number;
}

class Invoice {
  @v.ValidateNested() total!: Line;
  @v.IsOptional() @v.ValidateNested({ each: true }) @Type(() => Line) lines?: Line[];
  @v.IsOptional() @v.IsDate() due?: Date;
  @v.IsOptional() @v.IsObject() extra?: object;
}

const total = { 'unit/price': 1 };

describe('parsing a DTO', () => {
  it('points at each wrong place by its wire name, and coerces nothing', async () => {
    expect(
      await problems(Invoice, {
        lines: [{ 'unit/price': '5' }, { 'unit/price': -1 }, [total], { price: 1 }],
        due: 0,
      }),
    ).toEqual([
      '/total: is required',
      '/lines/0/unit~1price: must be a number',
      '/lines/1/unit~1price: must not be less than 0',
      '/lines/2: must be an object',
      '/lines/3/unit~1price: is required',
      '/due: must be a date and time with an offset, such as 2030-01-31T09:00:00Z',
    ]);
  });

  it.each([[null], ['text'], [[{ total }]]])('refuses %j for an object', async (json) => {
    expect(await problems(Invoice, json)).toEqual(['must be an object']);
  });

  it('gives instances and Dates at once, without a promise', () => {
    const verdict: any = contractFor(Invoice).parse({ total, due: '2030-01-31T09:00:00+07:00' });
    expect(verdict.value.total).toBeInstanceOf(Line);
    expect(verdict.value.due).toEqual(new Date('2030-01-31T02:00:00Z'));
  });

  it('refuses an integer that may have been rounded, wherever it is', async () => {
    const json = JSON.parse(
      '{"total":{"unit/price":9007199254740993},"extra":{"ids":[-1e16,1e999,9007199254740991]}}',
    );
    for (const schema of [Invoice, AnyJson]) {
      const found = await problems(schema, json);
      expect(found.map((words) => words.split(':')[0])).toEqual([
        '/total/unit~1price',
        '/extra/ids/0',
        '/extra/ids/1',
      ]);
    }
  });

  it('is not misled by keys named __proto__ and constructor', async () => {
    const keys = '"__proto__":{"admin":true},"constructor":{"name":"x"}';
    const invoice = await parsed(
      Invoice,
      JSON.parse(`{${keys},"total":{${keys},"unit/price":1},"extra":{${keys}}}`),
    );
    expect(invoice.constructor).toBe(Invoice);
    expect(Object.keys(invoice.total)).toEqual(['price']);
    expect(JSON.stringify(invoice.extra)).toBe('{"constructor":{"name":"x"}}');
    expect([invoice, invoice.total, invoice.extra, {}].filter((each: any) => each.admin)).toEqual([]);
  });

  it('shares no open value with the message', async () => {
    const json = { total, extra: { list: [1] } };
    ((await parsed(Invoice, json)).extra as any).list.push(2);
    expect(json.extra.list).toEqual([1]);
  });

  it('reports at most 50 problems, in few words', async () => {
    class Wordy {
      @v.IsEmail({}, { each: true, message: '$value is no address' }) all!: string[];
      @v.IsInt({ message: ({ value }) => `Not ${value}` }) one!: number;
    }
    const long = 'x'.repeat(10_000);
    const found = await problems([Wordy], Array(40).fill({ all: [long], one: long }));
    expect(found).toHaveLength(50);
    expect(found[0]).toBe(`/0/all/0: ${'x'.repeat(39)}… is no address`);
    expect(found[1]!.length).toBeLessThan(320);
  });

  it('refuses nesting that would overflow the stack', async () => {
    const deep = JSON.parse(`${'['.repeat(20_000)}${']'.repeat(20_000)}`);
    expect(await problems(Invoice, { total, extra: { deep } })).toEqual([
      'is nested more than 500 levels deep',
    ]);
  });

  it('picks a class by a discriminator that the classes need not declare', async () => {
    class Card {
      @v.IsString() last4!: string;
    }
    class Cash {}
    class Payment {
      @v.ValidateNested()
      @Type(() => Object, {
        discriminator: {
          property: 'by',
          subTypes: [
            { name: 'card', value: Card },
            { name: 'cash', value: Cash },
          ],
        },
      })
      method!: Card | Cash;
    }
    const payment = await parsed(Payment, { method: { by: 'cash', last4: '1' } });
    expect(payment.method).toStrictEqual(new Cash());
    expect(contractFor(Payment).serialize(payment)).toEqual({ ok: true, value: { method: { by: 'cash' } } });
    expect(await problems(Payment, { method: { by: 'card' } })).toEqual(['/method/last4: is required']);
    expect(await problems(Payment, { method: { by: 'gold' } })).toEqual([
      '/method/by: must be one of "card", "cash"',
    ]);
  });
});

describe('the app’s own code in a DTO', () => {
  class Priced {
    @Transform(({ value }) => value * 100) @v.IsInt() cents!: number;
  }

  it('runs each @Transform once, after @Type if there is one and otherwise on the wire’s value', async () => {
    class Basket {
      @Transform(({ value }) => value.slice(0, 1))
      @v.ValidateNested({ each: true })
      @Type(() => Priced)
      items!: Priced[];
      @Transform(({ value }) => plainToInstance(Priced, value)) @v.ValidateNested() fee!: Priced;
      @Transform(({ value }) => new Date(value * 1000)) @v.IsDate() at!: Date;
      @Expose() @Transform(({ obj }) => obj.items.length) @v.IsInt() count!: number;
    }
    expect(
      await parsed(Basket, { items: [{ cents: 1 }, { cents: 2 }], fee: { cents: 3, admin: true }, at: 1 }),
    ).toEqual({
      items: [{ cents: 100 }],
      fee: { cents: 300 },
      at: new Date(1000),
      count: 2,
    });
  });

  it('takes a @Transform that throws for a refusal of the value', async () => {
    class Named {
      @Transform(({ value }) => value.trim()) @v.IsString() name!: string;
      @Transform(() => {
        throw new BadRequestException('is retired');
      })
      @v.Allow()
      old?: unknown;
    }
    expect(await problems(Named, { name: 5, old: 1 })).toEqual([
      '/name: must be a string',
      '/old: is retired',
    ]);
  });

  it('waits for an async constraint from the container, and lets its failure through', async () => {
    @v.ValidatorConstraint({ async: true })
    class IsKnown {
      constructor(private readonly known: string[]) {}
      async validate(value: string): Promise<boolean> {
        if (value === 'boom') throw new Error('The database is down.');
        return this.known.includes(value);
      }
      defaultMessage(): string {
        return '$property is unknown';
      }
    }
    class Team {
      @v.IsString({ each: true }) @v.Validate(IsKnown, { each: true }) members!: string[];
    }
    contractFor(Team);
    v.useContainer(
      { get: (cls) => (cls === IsKnown ? new IsKnown(['ann']) : undefined) },
      { fallback: true },
    );
    expect(await problems(Team, { members: ['ann', 'bob', 5] })).toEqual([
      '/members/2: must be a string',
      '/members/1: is unknown',
    ]);
    await expect(problems(Team, { members: ['boom'] })).rejects.toThrow('The database is down.');
  });

  it('runs a constraint that shares a built-in’s name as the app’s own', async () => {
    class Passwords {
      @v.IsString() first!: string;
      @v.ValidateBy({
        name: 'equals',
        constraints: ['first'],
        validator: { validate: (value, args) => value === (args!.object as Passwords).first },
      })
      second!: string;
    }
    expect(await problems(Passwords, { first: 'a', second: 'a' })).toEqual([]);
    expect(await problems(Passwords, { first: 'a', second: 'first' })).toEqual(['/second: is not valid']);
  });

  it('checks a getter once the properties that it reads are sound, and never sets it', async () => {
    class Span {
      @v.IsDate() from!: Date;
      @v.IsDate() to!: Date;
      @v.IsPositive({ message: 'must end after it starts' }) get length(): number {
        return this.to.getTime() - this.from.getTime();
      }
    }
    const from = '2030-01-31T09:00:00Z';
    expect(await problems(Span, { from, to: from, length: 1 })).toEqual([
      '/length: must end after it starts',
    ]);
    expect(await problems(Span, { from })).toEqual(['/to: is required']);
  });
});
