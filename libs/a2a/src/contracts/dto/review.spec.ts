import { Logger } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { Exclude, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import type { JsonValue } from '../../wire/json.js';
import { callerContractFor } from '../caller-contract.js';
import { contractFor, serializeUnknown } from '../contract-for.js';
import { fromJsonSchema } from '../from-json-schema.js';
import { JsonSchema } from '../json-schema-decorator.js';

const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
beforeEach(() => warn.mockClear());
const warnings = (): string[] => warn.mock.calls.map(([message]) => message as string);
const matching = (...patterns: RegExp[]): unknown[] =>
  patterns.map((pattern) => expect.stringMatching(pattern));

class Seat {
  @v.IsInt() n!: number;
}

describe('a property that nothing declares', () => {
  it('is named at start-up where it leaves a trace, and only then', () => {
    class Refund {
      @v.IsString() reason!: string;
      @ApiPropertyOptional() amountCents?: number;
      @ApiProperty({ readOnly: true }) id?: number;
      currency = 'EUR';
      @Exclude() secret = 'a';
    }
    contractFor(Refund, { direction: 'input', onRoute: true });
    void contractFor(Refund, { direction: 'input', onRoute: true }).parse({
      reason: 'a',
      amountCents: 5,
      secret: 'b',
    });
    expect(warnings()).toEqual(matching(/^Refund drops "currency", "amountCents" from input.*@RouteSkill/));
  });

  it('is named in a nested class, with no word of routes where there is none', () => {
    class Inner extends Seat {
      aisle = true;
    }
    class Outer {
      @v.ValidateNested() inner!: Inner;
    }
    contractFor([Outer], { direction: 'output' });
    expect(warnings()).toEqual(matching(/^Inner drops "aisle" from results(?!.*@RouteSkill)/));
  });

  it('is named once when it is first sent or returned', () => {
    class User {
      @v.IsEmail() email!: string;
      name!: string;
    }
    for (let n = 0; n < 2; n++) {
      void contractFor(User).parse({ email: 'a@example.com', 'e\nmail': 1 });
      void contractFor(User).serialize({ email: 'a@example.com', ofTheEntity: 1 });
      void serializeUnknown(Object.assign(new User(), { email: '', name: 'Ann' }));
    }
    expect(warnings()).toEqual(
      matching(
        /^User drops "e\\nmail" from input.*@RouteSkill/,
        /^User drops "name" from results.*@RouteSkill/,
      ),
    );
  });

  it('does not let callers fill the log, and is no concern of a client', () => {
    class Note extends Seat {}
    void callerContractFor(Note).parse({ n: 1, added: 1 });
    expect(warnings()).toEqual([]);
    for (let n = 0; n < 500; n++) void contractFor(Note).parse({ n, [`key${n}`]: 1 });
    expect(warnings().length).toBeLessThan(40);
  });
});

it('names the validation groups that are ignored', () => {
  class Coupon {
    @v.IsOptional({ groups: ['update'] }) @v.IsString({ always: true }) code!: string;
  }
  contractFor(Coupon, { direction: 'input', onRoute: true });
  expect(warnings()).toEqual(matching(/groups of Coupon\.code \(update\) are ignored.*@RouteSkill/));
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
    expect(warnings()).toEqual([]);
    expect(contract.parse({ value: [{ n: 1 }] })).toMatchObject({ ok: false });
    expect(contractFor(fromJsonSchema(contract.inputSchema)).parse({ value })).toMatchObject({ ok: true });
  });

  it.each<[string, unknown, PropertyDecorator[], JsonValue]>([
    ['Seat[][]', Array, [v.IsArray(), ...seats], [[{ n: 1 }]]],
    ['Seat[] | null', Object, [v.ValidateNested(), Type(() => Seat)], [{ n: 1 }]],
  ])('names the remedy once a %s that nothing states is met', (_, designType, decorators, value) => {
    const contract = contractFor(classWith(designType, ...decorators));
    expect([contract.parse({ value }), contract.serialize({ value })]).toMatchObject([
      { ok: false },
      { ok: false },
    ]);
    expect(warnings()).toEqual(
      matching(/^Hall\.value met a list.*@IsArray\(\).*@IsArray\(\{ each: true \}\)/),
    );
  });

  it.each<[string, unknown, PropertyDecorator[], RegExp]>([
    ['Record<string, Seat>', Object, seats, /taken for a list.*Map/],
    ['a Record under @IsObject', Object, [v.IsObject(), ...seats], /taken for one object.*Map/],
    ['a Set under @IsArray', Set, [v.IsArray()], /declared as Set.*an array/],
    ['a Date under @IsDateString', Date, [v.IsDateString()], /declared as Date.*a string/],
    ['a list that lacks `each`', Array, [v.IsString()], /declared as Array.*a string/],
    ['a bigint', BigInt, [v.IsNumberString()], /declared as BigInt.*@Transform/],
    ['a Buffer', Buffer, [v.IsBase64()], /declared as Buffer.*@Transform/],
    ['a DTO that is not validated', Seat, [v.IsObject()], /declared as Seat.*@ValidateNested/],
  ])('warns at start-up of %s', (_, designType, decorators, remedy) => {
    contractFor(classWith(designType, ...decorators), { direction: 'input' });
    expect(warnings()).toEqual(matching(new RegExp(`^Hall\\.value .*${remedy.source}`)));
  });

  it.each<[string, unknown, PropertyDecorator[]]>([
    ['a list that may be null', Object, [v.IsOptional(), v.IsArray(), ...seats]],
    ['a Map', Map, seats],
    ['a Set', Set, [v.IsInt({ each: true })]],
    ['an enum', String, [v.IsIn(['a'])]],
    ['a day', Date, [v.IsDate(), JsonSchema({ format: 'date' })]],
    ['a converted bigint', BigInt, [v.IsDefined(), Transform(({ value }) => BigInt(value))]],
  ])('says nothing of %s', (_, designType, decorators) => {
    contractFor(classWith(designType, ...decorators), { direction: 'input' });
    expect(warnings()).toEqual([]);
  });
});
