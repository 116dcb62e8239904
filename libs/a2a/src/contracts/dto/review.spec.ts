import { randomBytes } from 'node:crypto';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { Exclude, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import type { JsonValue } from '../../wire/json.js';
import { contractFor } from '../contract-for.js';
import { fromJsonSchema, JsonSchema } from '../schema.js';

class Seat {
  @v.IsInt() n!: number;
}

const asInput = (cls: new () => object) => () => contractFor(cls, { direction: 'input' });
const asOutput = (cls: new () => object) => () => contractFor(cls, { direction: 'output' });

describe('a property that nothing declares', () => {
  it('stops start-up where input would lose it, and as often as it is tried', () => {
    class Refund {
      @v.IsString() reason!: string;
      @ApiPropertyOptional() amountCents?: number;
      @ApiProperty({ readOnly: true }) id?: number;
      currency = 'EUR';
      @Exclude() secret = 'a';
    }
    for (let n = 0; n < 2; n++)
      expect(asInput(Refund)).toThrow(
        /^Refund would drop "currency", "amountCents" from input.*@Allow.*@Exclude/,
      );
  });

  it('stops start-up in a nested class where Swagger promises it in results', () => {
    class Inner extends Seat {
      @ApiProperty() aisle!: boolean;
    }
    class Outer {
      @v.ValidateNested() inner!: Inner;
    }
    expect(asOutput(Outer)).toThrow(/^Inner would drop "aisle" from results/);
  });

  it('stays out of a result where it has no decorator', () => {
    class User extends Seat {
      passwordHash = 'x';
    }
    expect(asOutput(User)().serialize(Object.assign(new User(), { n: 1 }))).toEqual({
      ok: true,
      value: { n: 1 },
    });
  });
});

it('refuses validation groups for input only where they would make a difference', () => {
  class Coupon {
    @v.IsOptional({ groups: ['update'] }) @v.IsString({ always: true }) code!: string;
  }
  class Row {
    @v.IsEmpty({ groups: ['create'] }) @v.IsDefined({ groups: ['update'] }) id!: string;
  }
  class Uniform {
    @v.IsString({ groups: ['create', 'update'] }) code!: string;
  }
  expect(asInput(Coupon)).toThrow(/Coupon\.code depend on a validation group/);
  expect(asInput(Row)).toThrow(/Row\.id depend on a validation group/);
  expect(asInput(Uniform)().parse({ code: 1 })).toMatchObject({ ok: false });
});

it('refuses a generated value that a later run could not be given', () => {
  class Upload {
    @v.Allow() salt: unknown = randomBytes(8);
  }
  expect(asInput(Upload)).toThrow(/^Upload\.salt has an initialiser that differs each time/);
});

it('reports all the mistakes in a class and in those that it reaches, together', () => {
  class Inner {
    @Type(() => Date) @v.IsDateString() at!: Date;
  }
  class Outer {
    @v.ValidateNested({ each: true }) seats!: Seat[];
    @v.ValidateNested() inner!: Inner;
    @JsonSchema({ pattern: '(' }) @v.IsString() code!: string;
  }
  expect(() => contractFor(Outer)).toThrow(/^3 mistakes:\n- Outer\.seats.*\n- Inner\.at.*\n- Outer\.code/);
});

describe('types that TypeScript erases', () => {
  const seats = [v.ValidateNested({ each: true }), Type(() => Seat)];

  /** A class whose property `value` has this recorded type. */
  function classWith(designType: unknown, ...decorators: PropertyDecorator[]): new () => object {
    class Hall {}
    Reflect.defineMetadata('design:type', designType, Hall.prototype, 'value');
    for (const decorate of decorators) decorate(Hall.prototype, 'value');
    return Hall;
  }

  it.each<[string, PropertyDecorator, JsonValue]>([
    ['@IsArray on each item', v.IsArray({ each: true }), [[{ n: 1 }]]],
    ['Swagger', ApiProperty({ type: [[Seat]] }), [[{ n: 1 }]]],
    ['@JsonSchema', JsonSchema({ items: { items: { type: 'array' } } }), [[[{ n: 1 }]]]],
  ])('knows a list of lists by %s', (_, evidence, value) => {
    const contract = contractFor(classWith(Array, v.IsArray(), ...seats, evidence), { direction: 'input' });
    const parsed: any = contract.parse({ value });
    expect(parsed.value.value.flat(2)).toStrictEqual([Object.assign(new Seat(), { n: 1 })]);
    expect(contract.serialize(parsed.value)).toEqual({ ok: true, value: { value } });
    expect(contract.parse({ value: [{ n: 1 }] })).toMatchObject({ ok: false });
    expect(contractFor(fromJsonSchema(contract.inputSchema)).parse({ value })).toMatchObject({ ok: true });
  });

  it.each<[string, unknown, PropertyDecorator[], JsonValue]>([
    ['Seat[][]', Array, [v.IsArray(), ...seats], [[{ n: 1 }]]],
    ['Seat[] | null', Object, [v.ValidateNested(), Type(() => Seat)], [{ n: 1 }]],
  ])('refuses a %s that nothing states, in both directions', (_, designType, decorators, value) => {
    const contract = contractFor(classWith(designType, ...decorators));
    expect([contract.parse({ value }), contract.serialize({ value })]).toMatchObject([
      { ok: false },
      { ok: false },
    ]);
  });

  it.each<[string, unknown, PropertyDecorator[], RegExp]>([
    ['Record<string, Seat>', Object, seats, /a Record.*Map/],
    ['a Record under @IsObject', Object, [v.IsObject(), ...seats], /a Record.*Map/],
    ['Record<string, number>', Object, [v.IsObject(), v.IsInt({ each: true })], /no value can pass.*Map/],
    ['a number in a string', String, [v.IsNumberString(), v.Min(1)], /no value can pass/],
    ['a Set under @IsArray', Set, [v.IsArray()], /declared as Set.*an array/],
    ['a Date under @IsDateString', Date, [v.IsDateString()], /declared as Date.*a string/],
    ['a list that lacks `each`', Array, [v.IsString()], /declared as Array.*a string/],
    ['a bigint', BigInt, [v.IsNumberString()], /declared as BigInt.*@Transform/],
    ['a Buffer', Buffer, [v.IsBase64()], /declared as Buffer.*@Transform/],
    ['a DTO that is not validated', Seat, [v.IsObject()], /declared as Seat.*@ValidateNested/],
  ])('stops start-up for %s', (_, designType, decorators, remedy) => {
    expect(asInput(classWith(designType, ...decorators))).toThrow(
      new RegExp(`^Hall\\.value .*${remedy.source}`),
    );
  });

  it.each<[string, unknown, PropertyDecorator[]]>([
    ['a list that may be null', Object, [v.IsOptional(), v.IsArray(), ...seats]],
    ['a Map', Map, seats],
    ['a Set', Set, [v.IsInt({ each: true })]],
    ['an enum', String, [v.IsIn(['a'])]],
    ['a day', Date, [v.IsDate(), JsonSchema({ format: 'date' })]],
    ['a converted bigint', BigInt, [v.IsDefined(), Transform(({ value }) => BigInt(value))]],
  ])('starts with %s', (_, designType, decorators) => {
    expect(asInput(classWith(designType, ...decorators))).not.toThrow();
  });
});
