import { ApiHideProperty, ApiProperty, ApiPropertyOptional, ApiSchema, PartialType } from '@nestjs/swagger';
import { Expose, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import { createZodDto } from 'nestjs-zod';
import { z } from 'zod';
import { callerContractFor } from '../caller-contract.js';
import { contractFor } from '../contract-for.js';
import { JsonSchema } from '../schema.js';
import { writeUnknown } from './write.js';

const ok = (value: unknown): object => ({ ok: true, value });
const refusedAt = (...pointers: string[]): object => ({ problems: pointers.map((pointer) => ({ pointer })) });
const at = '2030-01-31T09:00:00.000Z';

describe('Swagger’s decorators beside validators', () => {
  it('give words, and neither declare nor constrain', () => {
    class Refund {
      @ApiProperty({ description: 'In CENTS', example: 500, deprecated: true, minimum: 9 })
      @v.IsInt()
      amount!: number;
      @ApiProperty({ description: 'Where to call' }) @v.IsPhoneNumber() phone!: string;
      @ApiProperty({ description: 'Lost.' }) @JsonSchema({ description: 'Won.' }) @v.IsString() note!: string;
      @ApiProperty() extra!: string;
    }
    expect(contractFor(Refund).inputSchema.properties).toEqual({
      amount: { type: 'integer', description: 'In CENTS', examples: [500], deprecated: true },
      phone: { type: 'string', description: 'Where to call. Must be a valid phone number.' },
      note: { type: 'string', description: 'Won.' },
    });
  });
});

describe('a class with only Swagger’s decorators', () => {
  enum Tier {
    Free,
    Pro,
  }
  class Seat {
    @ApiProperty({ type: 'integer', minimum: 1 }) row!: number;
  }
  @ApiSchema({ description: 'A booking.' })
  class Booking {
    @ApiProperty({ readOnly: true }) id!: string;
    @ApiProperty({ writeOnly: true, minLength: 4 }) pin!: string;
    @ApiProperty() at!: Date;
    @ApiProperty({ enum: Tier }) tier!: Tier;
    @ApiProperty({ type: () => [[Seat]] }) rows!: Seat[][];
    @ApiPropertyOptional({ type: [[Number]] }) grid?: number[][];
    @ApiPropertyOptional() best?: Seat;
    @ApiProperty({ type: String, nullable: true }) note!: string | null;
    @ApiPropertyOptional({ type: 'object', additionalProperties: { type: 'number' } } as never) fees?: object;
    @ApiHideProperty() internal!: string;
  }
  const shared = { at, tier: 1, rows: [[{ row: 1 }]], note: null };
  const list = (items: object): object => ({ type: 'array', items });

  it('is published with their types and constraints', () => {
    const { inputSchema, outputSchema } = contractFor(Booking);
    expect(inputSchema.properties).toEqual({
      pin: { type: 'string', minLength: 4, writeOnly: true },
      at: { type: 'string', format: 'date-time' },
      tier: { type: 'integer', enum: [0, 1] },
      rows: list(list({ $ref: '#/$defs/Seat' })),
      grid: { ...list(list({ type: 'number' })), type: ['array', 'null'] },
      best: { anyOf: [{ $ref: '#/$defs/Seat' }, { type: 'null' }] },
      note: { type: ['string', 'null'] },
      fees: { type: ['object', 'null'], additionalProperties: { type: 'number' } },
    });
    expect(inputSchema).toMatchObject({
      description: 'A booking.',
      required: ['pin', 'at', 'tier', 'rows', 'note'],
    });
    expect(outputSchema.required).toEqual(['id', 'at', 'tier', 'rows', 'note']);
  });

  it('is checked and stripped in both directions', () => {
    const contract = contractFor(Booking);
    const all = { ...shared, id: 'a', pin: '1234' };
    const parsed: any = contract.parse(all);
    expect(parsed).toEqual(ok({ ...shared, at: new Date(at), pin: '1234' }));
    expect(parsed.value.rows[0][0]).toBeInstanceOf(Seat);
    expect(contract.serialize({ ...parsed.value, id: 'a', internal: 'x' })).toEqual(
      ok({ ...shared, id: 'a' }),
    );
    expect(
      contract.parse({ ...all, pin: '1', tier: 2, rows: [[{ row: 0.5 }]], fees: { a: '1' } }),
    ).toMatchObject(refusedAt('/pin', '/tier', '/rows/0/0/row', '/fees/a'));
    expect(contract.parse({})).toMatchObject(refusedAt('/pin', '/at', '/tier', '/rows', '/note'));
    expect(contract.serialize({ ...all, tier: 2, grid: [1] })).toMatchObject(refusedAt('/tier', '/grid/0'));
  });

  it('can be mapped and overridden', () => {
    class Patch extends PartialType(Booking) {}
    class Firm extends Booking {
      @ApiProperty() declare best: Seat;
    }
    expect(contractFor(Patch).parse({ tier: 0 })).toEqual(ok({ tier: 0 }));
    expect(contractFor(Firm).inputSchema.required).toContain('best');
  });

  it('still goes out whole where no schema names it', () => {
    expect(writeUnknown(Object.assign(new Seat(), { row: 0, other: 1 }))).toEqual(ok({ row: 0, other: 1 }));
  });
});

describe('a class with only @Expose', () => {
  class Author {
    @Expose() name!: string;
  }
  class Post {
    @Expose({ name: 'post_id' }) id!: number;
    @Expose() author!: Author;
    @Expose() @Type(() => Author) readers!: Author[];
  }
  const ann = { name: 'Ann', hash: 'secret' };

  it('is a result’s contract, at every level', () => {
    const json = { post_id: 1, author: { name: 'Ann' }, readers: [{ name: 'Ann' }] };
    expect(contractFor(Post).serialize({ id: 1, author: ann, readers: [ann], draft: true })).toEqual(
      ok(json),
    );
    expect(contractFor(Post).serialize({ id: '1' })).toMatchObject(refusedAt('/post_id'));
    expect(callerContractFor(Post).parse(json)).toMatchObject(ok({ id: 1, author: { name: 'Ann' } }));
  });

  it('is refused for input, also inside another class', () => {
    class Draft {
      @v.ValidateNested() author!: Author;
    }
    expect(() => contractFor(Draft, { direction: 'input' })).toThrow(/Author has only @Expose.*@IsString/);
    expect(() => contractFor(Post).parse({})).toThrow(/Post has only @Expose/);
  });
});

describe('a class from createZodDto', () => {
  const schema = z.object({
    n: z
      .int()
      .transform((n) => n + 1)
      .pipe(z.int()),
  });
  class Count extends createZodDto(schema) {}

  it('is its schema, alone and in a list', () => {
    expect(contractFor(Count).inputSchema).toEqual(contractFor(schema).inputSchema);
    expect(contractFor([Count]).parse([{ n: 1, other: 1 }])).toEqual(ok([{ n: 2 }]));
    expect(contractFor(Count, { direction: 'input' }).parse({ n: 'a' })).toMatchObject(refusedAt('/n'));
  });

  it('is not taken for a plain class inside another', () => {
    class Outer {
      @v.ValidateNested() count!: Count;
    }
    expect(() => contractFor(Outer)).toThrow(/Outer\.count/);
  });

  it('is not converted a second time by a caller that shares it', () => {
    expect(callerContractFor(Count).serialize({ n: 1 })).toEqual(ok({ n: 1 }));
    expect(callerContractFor([Count]).parse([{ n: 2 }])).toEqual(ok([{ n: 2 }]));
  });
});

describe('an ORM’s value under a property of another type', () => {
  class Decimal {
    constructor(private readonly digits: string) {}
    toNumber(): number {
      return Number(this.digits);
    }
    toJSON(): string {
      return this.digits;
    }
  }
  class Product {
    @Transform(({ value }) => value.toNumber()) @v.IsNumber() @v.Min(0) price!: number;
    @Transform(({ value }) => value.map(Number)) @v.IsOptional() @v.IsInt({ each: true }) sizes?: number[];
    @v.IsOptional() @v.IsString() exact?: string;
  }

  it('is checked once its @Transform has converted it', () => {
    const row = { price: new Decimal('1.50'), sizes: [1n, '2'], exact: new Decimal('1.50') };
    expect(contractFor(Product).serialize(row)).toEqual(ok({ price: 1.5, sizes: [1, 2], exact: '1.50' }));
    expect(contractFor(Product).serialize({ price: new Decimal('-1') })).toMatchObject(refusedAt('/price'));
    expect(contractFor(Product).serialize({ price: 'free' })).toEqual({
      ok: false,
      problems: [{ pointer: '/price', message: 'must be a number' }],
    });
  });

  it('is whatever its @Transform gives, in a class without validators', () => {
    class Label {
      @Expose() @Transform(({ value }) => `${value.toNumber()} €`) price!: number;
      @ApiProperty() @Expose() @Transform(({ obj }) => obj.price.toNumber() * 2) double!: number;
    }
    const label = Object.assign(new Label(), { price: new Decimal('1.50') });
    expect(contractFor(Label).serialize(label)).toEqual(ok({ price: '1.5 €', double: 3 }));
  });
});
