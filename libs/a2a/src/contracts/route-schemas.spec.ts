import * as s from '@nestjs/swagger';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import { createZodDto } from 'nestjs-zod';
import { z } from 'zod';
import type { JsonObject } from '../wire/json.js';
import { contractFor } from './contract-for.js';
import { SchemaError } from './contract.js';
import type { RouteValidation } from './dto/index.js';
import { ADVISORY, embedSchema } from './json-schema/index.js';
import { routeSchemaOf, swaggerContractOf, swaggerSchemaOf } from './route-schemas.js';

/** What a decorator keeps of its options. */
function kept(key: string, decorator: MethodDecorator): object {
  const value = (): void => undefined;
  decorator({}, 'method', { value });
  return Object.values<object>(Reflect.getMetadata(key, value))[0]!;
}
const parameter = (decorator: MethodDecorator): object => kept('swagger/apiParameters', decorator);
const response = (decorator: MethodDecorator): object => kept('swagger/apiResponse', decorator);

class Refund {
  @v.IsString() reason!: string;
  @s.ApiPropertyOptional({ description: 'In CENTS', minimum: 1 }) amountCents?: number;
  @s.ApiProperty({ readOnly: true }) id!: number;
}

describe('the schema of a class on a route', () => {
  it('has what Swagger declares beside what is validated, unless the whitelist strips it', () => {
    const reason = { type: 'string' };
    const amountCents = { type: ['number', 'null'], minimum: 1, description: 'In CENTS' };
    expect(routeSchemaOf(Refund).properties).toEqual({ reason, amountCents });
    expect(routeSchemaOf(Refund).required).toEqual(['reason']);
    expect(routeSchemaOf(Refund, { whitelist: true }).properties).toEqual({ reason });
  });

  it('follows the pipe’s groups and its options to skip', () => {
    class Coupon {
      @v.IsOptional({ groups: ['update'] }) @v.IsString({ always: true }) code!: string;
      @v.IsInt({ groups: ['update'] }) version?: number;
    }
    const keys = (options: RouteValidation) => {
      const { properties, required } = routeSchemaOf(Coupon, options);
      return [Object.keys(properties as object), required];
    };
    expect(keys({ groups: ['create'] })).toEqual([['code', 'version'], ['code']]);
    expect(keys({ groups: ['create'], whitelist: true })).toEqual([['code'], ['code']]);
    expect(keys({ groups: ['update'] })).toEqual([['code', 'version'], ['version']]);
    expect(keys({ groups: ['update'], skipMissingProperties: true })).toEqual([
      ['code', 'version'],
      undefined,
    ]);
  });

  it('takes from Swagger only what the validators leave unsaid', () => {
    class Search {
      @s.ApiProperty({ minimum: 0, maximum: 99 }) @v.IsInt() @v.Min(1) page!: number;
      @s.ApiProperty({ pattern: '^[a-z]+$' }) @v.Matches(/^[a-z]+$/i) code!: string;
      @s.ApiProperty({ enum: ['a', 'b'], isArray: true, maxItems: 2 })
      @v.IsString({ each: true })
      tags!: string[];
      @s.ApiProperty({ maximum: 50 }) @Transform(({ value }) => Number(value)) @v.IsInt() limit!: number;
    }
    expect(routeSchemaOf(Search).properties).toEqual({
      page: { type: 'integer', minimum: 1, maximum: 99 },
      code: { type: 'string', description: 'Must match /^[a-z]+$/i.' },
      tags: { type: 'array', maxItems: 2, items: { type: 'string', enum: ['a', 'b'] } },
      limit: { type: 'integer', maximum: 50, $comment: ADVISORY },
    });
  });

  it('leaves open what cannot be understood, and only that', () => {
    class Odd {
      @v.ValidateNested({ each: true }) parts!: Refund[];
      @Type(() => Date) @v.IsDateString() at!: Date;
      @v.IsInt() n!: number;
    }
    class Bare {}
    expect(routeSchemaOf(Odd).properties).toEqual({ parts: {}, at: {}, n: { type: 'integer' } });
    expect(() => contractFor(Odd)).toThrow(SchemaError);
    expect([Bare, Object, undefined, Number, Array].map((type) => routeSchemaOf(type))).toEqual([
      { type: 'object' },
      {},
      {},
      { type: 'number' },
      { type: 'array', items: {} },
    ]);
  });

  it('is its Zod schema’s, for a class from createZodDto', () => {
    class Query extends createZodDto(z.object({ n: z.int().max(3) })) {}
    expect(routeSchemaOf([Query])).toMatchObject({ items: { properties: { n: { maximum: 3 } } } });
  });
});

describe('the schema of a Swagger parameter', () => {
  enum State {
    Open = 'open',
    Paid = 'paid',
  }
  const state = { type: 'string', enum: ['open', 'paid'] };

  it.each<[MethodDecorator, JsonObject]>([
    [s.ApiParam({ name: 'id', type: Number, example: 7 }), { type: 'number', examples: [7] }],
    [s.ApiParam({ name: 'id', format: 'uuid', type: 'string' }), { type: 'string', format: 'uuid' }],
    [s.ApiQuery({ name: 'state', enum: State, description: 'Which.' }), { ...state, description: 'Which.' }],
    [s.ApiQuery({ name: 'state', enum: State, isArray: true }), { type: 'array', items: state }],
    [
      s.ApiQuery({ name: 'n', schema: { type: 'integer', format: 'int32', default: 5 } }),
      { type: 'integer', default: 5 },
    ],
    [s.ApiQuery({ name: 'q', examples: { one: { value: 'a' } } }), { examples: ['a'] }],
    [s.ApiBody({ type: [String] }), { type: 'array', items: { type: 'string' } }],
    [
      s.ApiBody({
        schema: {
          required: ['n'],
          properties: { n: { type: 'number', nullable: true, minimum: 0, exclusiveMinimum: true } },
        },
      }),
      { required: ['n'], properties: { n: { type: ['number', 'null'], exclusiveMinimum: 0 } } },
    ],
  ])('%#', (decorator, expected) => {
    expect(swaggerSchemaOf(parameter(decorator))).toEqual(expected);
  });
});

describe('the contract of a Swagger response', () => {
  class Order {
    @s.ApiProperty() id!: number;
    @v.IsEmpty({ groups: ['create'] }) @s.ApiProperty() state!: string;
    @v.IsEmail() email!: string;
    @s.ApiProperty({ writeOnly: true }) secret!: string;
  }
  const order = { id: 1, state: 'open', email: 'a@example.com' };

  it('enforces a class, or a list of it', () => {
    const contract = swaggerContractOf(response(s.ApiOkResponse({ type: [Order] })))!;
    expect(contract.serialize([{ ...order, secret: 'x', other: 1 }])).toEqual({ ok: true, value: [order] });
    expect(contract.serialize([{ ...order, id: '1' }])).toMatchObject({ problems: [{ pointer: '/0/id' }] });
  });

  it('enforces a schema, with the models that it refers to', () => {
    const schema = { properties: { rows: { type: 'array', items: { $ref: s.getSchemaPath(Order) } } } };
    const contract = swaggerContractOf(response(s.ApiOkResponse({ schema })), [Order])!;
    expect(contract.serialize({ rows: [order] })).toEqual({ ok: true, value: { rows: [order] } });
    expect(contract.serialize({ rows: [{ ...order, id: '1' }] })).toMatchObject({
      problems: [{ pointer: '/rows/0/id' }],
    });
  });

  it('is undefined where no type is named', () => {
    expect(swaggerContractOf(response(s.ApiOkResponse({ description: 'Done.' })))).toBeUndefined();
  });
});

it('embeds schemas whose references and names would clash', () => {
  const tree = (type: string): JsonObject => ({
    properties: { leaf: { $ref: '#/$defs/Leaf' }, next: { $ref: '#' } },
    $defs: { Leaf: { type } },
  });
  const $defs: JsonObject = {};
  const properties = { a: embedSchema(tree('string'), $defs), b: embedSchema(tree('number'), $defs) };
  const accepts = new Ajv2020({ strictTypes: false }).compile({ properties, $defs });
  const [text, number] = [{ next: { leaf: 'a' } }, { next: { leaf: 1 } }];
  expect([{ a: text, b: number }, { a: number }, { b: text }].map((each) => accepts(each))).toEqual([
    true,
    false,
    false,
  ]);
});

it('marks a secret as writeOnly in input, whichever way it is declared', () => {
  class Login {
    @s.ApiProperty({ writeOnly: true }) pin!: string;
    @s.ApiProperty({ format: 'password' }) password!: string;
  }
  const secret = { writeOnly: true };
  expect(routeSchemaOf(Login).properties).toMatchObject({ pin: secret, password: secret });
  expect(swaggerContractOf({ type: Login })?.outputSchema.properties).toEqual({
    password: { type: 'string' },
  });
  expect(swaggerSchemaOf({ schema: { type: 'string', format: 'password' } })).toMatchObject(secret);
  expect(routeSchemaOf(z.object({ pin: z.string().meta(secret) })).properties).toMatchObject({ pin: secret });
});
