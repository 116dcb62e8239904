import { randomUUID } from 'node:crypto';
import { ValidationPipe } from '@nestjs/common';
import { PartialType } from '@nestjs/mapped-types';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import { z } from 'zod';
import { contractFor } from './contract-for.js';
import { SchemaError } from './contract.js';
import { isDtoClass } from './dto/index.js';
import { ADVISORY } from './json-schema/index.js';
import { AnyJson, isSchema, JsonSchema } from './schema.js';

class Address {
  @v.IsString() city!: string;
}

describe('the published schema', () => {
  it('has the properties at the top and other classes under $defs, by their wire names and types', () => {
    enum Size {
      Small,
      Large,
    }
    @JsonSchema({ description: 'An order.' })
    class Order {
      @JsonSchema({ description: 'Ours.', examples: ['A-1'] })
      @Expose({ name: 'order_id' })
      @v.IsString()
      id!: string;
      @v.Min(1) @v.IsInt() count: number = 1;
      @v.IsOptional() @v.IsEnum(Size) size?: Size;
      @v.IsDate() due!: Date;
      @v.IsOptional() @v.ValidateNested() to?: Address;
      @v.Matches(/^[a-z]+$/i) code!: string;
      @v.IsPhoneNumber() phone!: string;
    }
    expect(contractFor(Order).inputSchema).toEqual({
      $schema: 'https://json-schema.org/draft/2020-12/schema',
      title: 'Order',
      description: 'An order.',
      type: 'object',
      properties: {
        order_id: { type: 'string', description: 'Ours.', examples: ['A-1'] },
        count: { type: 'integer', minimum: 1, default: 1 },
        size: { type: ['integer', 'null'], enum: [0, 1, null] },
        due: { type: 'string', format: 'date-time' },
        to: { anyOf: [{ $ref: '#/$defs/Address' }, { type: 'null' }] },
        code: { type: 'string', description: 'Must match /^[a-z]+$/i.' },
        phone: { type: 'string', description: 'Must be a valid phone number.' },
      },
      required: ['order_id', 'due', 'code', 'phone'],
      $defs: {
        Address: {
          title: 'Address',
          type: 'object',
          properties: { city: { type: 'string' } },
          required: ['city'],
        },
      },
    });
  });

  it('knows every constraint that class-validator ships, so that each makes its property required', () => {
    const notConstraints = /^(IsOptional|IsEmpty|IsNotIn|IsInstance|IsEnum|IsIn)$/;
    const names = Object.keys(v).filter((name) => /^Is[A-Z]/.test(name) && !notConstraints.test(name));
    const unknown = names.filter((name) => {
      class One {}
      (v as any)[name]()(One.prototype, 'value');
      return contractFor(One).inputSchema.required === undefined;
    });
    expect(names.length).toBeGreaterThan(70);
    expect(unknown).toEqual([]);
  });

  it('keeps two classes of one name apart', () => {
    const Other = (() => {
      class Address {
        @v.IsInt() port!: number;
      }
      return Address;
    })();
    class Both {
      @v.ValidateNested() street!: Address;
      @v.ValidateNested() @Type(() => Other) network!: object;
    }
    expect(contractFor(Both).inputSchema).toMatchObject({
      properties: { street: { $ref: '#/$defs/Address' }, network: { $ref: '#/$defs/Address2' } },
      $defs: { Address: { required: ['city'] }, Address2: { required: ['port'] } },
    });
  });

  it('differs by direction where @Exclude, @Expose and @Transform do', () => {
    class User {
      @Exclude({ toPlainOnly: true }) @v.IsString() password!: string;
      @Exclude({ toClassOnly: true }) @v.IsInt() id!: number;
      @Transform(({ value }) => value.trim()) @v.IsString() name!: string;
      @JsonSchema({ type: 'string' })
      @Transform(({ value }) => value.split(','), { toClassOnly: true })
      @Transform(({ value }) => value.join(), { toPlainOnly: true })
      @v.IsString({ each: true })
      tags!: string[];
      @Expose() get initial(): string {
        return this.name.charAt(0);
      }
    }
    const { inputSchema, outputSchema } = contractFor(User);
    const tags = { type: 'string' };
    expect(inputSchema.properties).toEqual({
      password: { type: 'string' },
      name: { type: 'string', $comment: ADVISORY },
      tags,
    });
    expect(outputSchema.properties).toEqual({
      id: { type: 'integer' },
      name: {},
      tags,
      initial: { type: ['string', 'null'] },
    });
  });

  it('publishes only constant initialisers as defaults, and applies all that are valid', () => {
    class Job {
      @v.IsInt() retries: number = 3;
      @v.IsString({ each: true }) tags: string[] = ['a'];
      @JsonSchema({ default: 'low' }) @v.IsString() priority!: string;
      @v.IsOptional() @v.IsUUID() id?: string = randomUUID();
      @v.IsOptional() @v.IsDate() at?: Date = new Date();
      @v.IsOptional() @v.IsInt() year?: number = new Date().getFullYear();
      @v.IsString() @v.IsNotEmpty() name: string = '';
      internal = true;
    }
    const contract = contractFor(Job);
    const defaults = Object.entries<any>(contract.inputSchema.properties as object).filter(
      ([, schema]) => 'default' in schema,
    );
    const expected = { retries: 3, tags: ['a'], priority: 'low' };
    expect(Object.fromEntries(defaults.map(([key, schema]) => [key, schema.default]))).toEqual(expected);
    expect(contract.inputSchema.required).toEqual(['name']);
    expect(contract.parse({ name: 'a' })).toEqual({
      ok: true,
      value: {
        ...expected,
        name: 'a',
        id: expect.any(String),
        at: expect.any(Date),
        year: new Date().getFullYear(),
      },
    });
  });
});

describe('@JsonSchema', () => {
  @JsonSchema({ additionalProperties: false })
  class Range {
    @JsonSchema({ minimum: 5 }) @v.IsInt() low!: number;
  }

  it('is enforced in both directions where it constrains', () => {
    const problems = [{ pointer: '/low', message: 'must not be less than 5' }];
    expect(contractFor(Range).parse({ low: 4 })).toEqual({ ok: false, problems });
    expect(contractFor(Range).serialize({ low: 4 })).toEqual({ ok: false, problems });
    expect(contractFor(Range).parse({ low: 5, lwo: 1 })).toEqual({
      ok: false,
      problems: [{ pointer: '/lwo', message: 'is not allowed' }],
    });
  });

  it('carries over to a mapped type', () => {
    class Patch extends PartialType(Range) {}
    expect(contractFor(Patch).inputSchema.properties).toEqual({
      low: { type: ['integer', 'null'], minimum: 5 },
    });
    expect(contractFor(Patch).parse({ low: 4 })).toMatchObject({ ok: false });
  });

  it('does not let a property past the whitelist of a REST route', async () => {
    class Noted extends Address {
      @JsonSchema({ description: 'A note.' }) note?: string;
    }
    const pipe = new ValidationPipe({ whitelist: true });
    expect(await pipe.transform({ city: 'Rome', note: 'a' }, { type: 'body', metatype: Noted })).toEqual({
      city: 'Rome',
    });
  });
});

describe('contractFor', () => {
  class Bare {}
  class Untyped {
    @v.ValidateNested({ each: true }) places!: Address[];
  }
  class Dynamic {
    @v.ValidateNested() @Type((help) => (help?.object.local ? Address : Untyped)) place!: object;
  }
  class Hollow {
    @v.ValidateNested() @Type(() => Bare) inner!: Bare;
  }
  class Impossible {
    @Type(() => Date) @v.IsDateString() at!: Date;
  }
  const opaque = { '~standard': { version: 1, vendor: 'other', validate: () => ({ value: 1 }) } };

  it.each<[string, unknown, RegExp]>([
    ['an interface', Object, /interface.*AnyJson/],
    ['Array', Array, /\[Dto\]/],
    ['a Promise', Promise, /inside Promise/],
    ['String', String, /property of a DTO/],
    ['undefined', undefined, /circular import/],
    ['an undecorated class', [Bare], /Bare has no class-validator decorators/],
    ['a list of two', [Address, Address], /exactly one/],
    ['a Zod schema in brackets', [z.string()], /z\.array/],
    ['a nested list with no @Type', Untyped, /Untyped\.places.*Add @Type/],
    ['a @Type that looks at the value', Dynamic, /Dynamic\.place.*discriminator/],
    ['an undecorated nested class', Hollow, /Hollow\.inner.*properties of Bare/],
    ['a Date with a validator for strings', Impossible, /Impossible\.at.*@IsDate/],
    ['a Standard Schema without JSON Schema', opaque, /other schema cannot give its JSON Schema/],
  ])('refuses %s with the remedy, every time', (_, schema, remedy) => {
    expect(() => contractFor(schema as never)).toThrow(SchemaError);
    expect(() => contractFor(schema as never)).toThrow(remedy);
  });

  it('makes each contract once', () => {
    expect(contractFor([Address])).toBe(contractFor([Address]));
    expect(contractFor(Address)).not.toBe(contractFor([Address]));
  });

  it('tells schemas from options and pipes', () => {
    expect([Address, [Address], Bare, z.string(), AnyJson].map(isSchema)).not.toContain(false);
    expect(
      [ValidationPipe, new ValidationPipe(), { type: Address }, undefined, 'id'].map(isSchema),
    ).not.toContain(true);
    expect([Address, class extends Address {}, Bare, Object, () => 1].map(isDtoClass)).toEqual([
      true,
      true,
      false,
      false,
      false,
    ]);
  });
});
