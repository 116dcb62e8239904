import { IntersectionType, OmitType, PartialType, PickType } from '@nestjs/mapped-types';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import fc from 'fast-check';
import { JsonSchema } from '../../libs/a2a/src/contracts/schema.js';
import type { JsonValue } from '../../libs/a2a/src/wire/json.js';

enum Tier {
  Free,
  Pro,
  Max = 10,
}
enum Colour {
  Red = 'red',
  Blue = 'blue',
}

class Scalars {
  @v.IsString() @v.IsNotEmpty() @v.MaxLength(5) name!: string;
  @v.Min(1) @v.IsInt() @v.Max(10) count!: number;
  @v.IsOptional() @v.IsPositive() price?: number;
  @v.IsOptional() @v.IsNegative() @v.IsDivisibleBy(2) debt?: number;
  @v.IsBoolean() active!: boolean;
  @v.IsEnum(Tier) tier!: Tier;
  @v.IsOptional() @v.IsEnum(Colour) colour?: Colour;
  @v.IsIn(['a', 1, null]) mixed!: unknown;
  @v.IsOptional() @v.Equals(true) agreed?: boolean;
  @v.IsOptional() @v.IsString() @v.IsNotIn(['a', 'red']) @v.NotEquals('abc') other?: string;
  @v.IsEmpty() trap?: unknown;
}

class Texts {
  @v.Matches(/^[a-c]+$/) @v.Matches('b') @v.Length(2, 4) code!: string;
  @v.IsOptional() @v.Contains('.') @v.NotContains('@') dotted?: string;
  @v.IsOptional() @v.IsAlphanumeric() @v.MinLength(2) slug?: string;
  @v.IsOptional() @v.IsAlpha() word?: string;
  @v.IsOptional() @v.IsEmail() email?: string;
  @v.IsOptional() @v.IsUUID() id?: string;
  @v.IsOptional() @v.IsIP(4) address?: string;
  @v.IsOptional() @v.IsUrl({ require_protocol: true }) site?: string;
}

class Lists {
  @v.IsArray()
  @v.ArrayMaxSize(3)
  @v.ArrayUnique()
  @v.IsString({ each: true })
  @v.MinLength(2, { each: true })
  tags!: string[];
  @v.IsOptional() @v.ArrayNotEmpty() @v.IsEnum(Colour, { each: true }) colours?: Colour[];
  @v.IsOptional() @v.ArrayContains([1]) @v.ArrayNotContains([0]) @v.ArrayMinSize(2) numbers?: unknown[];
  @v.IsOptional() @v.IsArray() @v.IsArray({ each: true }) rows?: unknown[][];
}

class Open {
  @v.Allow() anything?: unknown;
  @v.IsDefined() something!: unknown;
  @v.IsNotEmpty() filled!: unknown;
  @v.IsObject() settings!: Record<string, unknown>;
  @v.IsOptional() @v.IsNotEmptyObject() labels?: Record<string, unknown>;
}

class Contact {
  @Expose({ name: 'e/mail' }) @v.IsEmail() email!: string;
  @v.IsOptional() @Type(() => Date) @v.IsDate() seen?: Date;
  @v.IsInt() @v.Min(0) calls: number = 0;
  @Exclude({ toPlainOnly: true }) @v.IsOptional() @v.IsString() password?: string;
}

class Account {
  @v.IsObject() @v.ValidateNested() @Type(() => Contact) owner!: Contact;
  @v.IsOptional() @v.IsObject() @v.ValidateNested() @Type(() => Contact) deputy?: Contact;
  @v.IsArray()
  @v.IsObject({ each: true })
  @v.ValidateNested({ each: true })
  @Type(() => Contact)
  members: Contact[] = [];
}

class Tree {
  @v.IsInt() value!: number;
  @v.IsOptional()
  @v.IsArray()
  @v.IsObject({ each: true })
  @v.ValidateNested({ each: true })
  @Type(() => Tree)
  children?: Tree[];
}

class Cat {
  @v.Equals('cat') kind!: 'cat';
  @v.IsInt() @v.Max(9) lives!: number;
}

class Dog {
  @v.Equals('dog') kind!: 'dog';
  @v.IsString() name!: string;
}

const pet = Type(() => Object, {
  discriminator: {
    property: 'kind',
    subTypes: [
      { name: 'cat', value: Cat },
      { name: 'dog', value: Dog },
    ],
  },
  keepDiscriminatorProperty: true,
});

class Home {
  @v.IsObject() @v.ValidateNested() @pet first!: Cat | Dog;
  @v.IsOptional() @v.IsArray() @v.IsObject({ each: true }) @v.ValidateNested({ each: true }) @pet others?: (
    Cat | Dog
  )[];
}

class Puppy extends Dog {
  @v.IsInt() @v.Min(0) weeks!: number;
}

class AccountPatch extends PartialType(Account) {}
class StrictPatch extends PartialType(Puppy, { skipNullProperties: false }) {}
class Blend extends IntersectionType(PickType(Scalars, ['name', 'tier']), OmitType(Contact, ['calls'])) {}

/** Here the rules are stricter than class-validator's, or `@JsonSchema` adds to them. */
@JsonSchema({ dependentRequired: { low: ['high'] } })
class Stricter {
  @v.ValidateNested() contact!: Contact;
  @v.IsOptional() @v.ValidateNested({ each: true }) @Type(() => Tree) trees?: Tree[];
  @v.IsString({ each: true }) names!: string[];
  @v.IsDate() at!: Date;
  @v.IsOptional() @JsonSchema({ format: 'date' }) @v.IsDate() day?: Date;
  @Type(() => Number) @v.IsInt() page: number = 1;
  @v.IsOptional() note?: string;
  @v.IsOptional() @JsonSchema({ minimum: 2, description: 'The least.' }) @v.IsInt() low?: number;
  @v.IsOptional() @v.IsInt({ each: true }) high?: Set<number>;
  @v.IsOptional() @v.ValidateNested({ each: true }) @Type(() => Dog) dogs?: Map<string, Dog>;
}

@v.ValidatorConstraint({ async: true })
class IsFree implements v.ValidatorConstraintInterface {
  validate(value: unknown): Promise<boolean> {
    return Promise.resolve(value !== 'abc');
  }
}

const lower = Transform(({ value }) => (typeof value === 'string' ? value.trim().toLowerCase() : value));

/** Here the app's own code takes part, so the published schema cannot tell the whole story. */
class Coded {
  @lower @v.IsIn(['red', 'a']) colour!: string;
  @Transform(({ value }) => (typeof value === 'number' ? value + 1 : value), { toClassOnly: true })
  @Transform(({ value }) => `#${value}`, { toPlainOnly: true })
  @v.IsInt()
  @v.Max(10)
  rank!: number;
  @v.IsString() @v.Validate(IsFree) user!: string;
  @v.ValidateIf((coded: Coded) => coded.colour === 'red') @v.IsInt() shade?: number;
  @v.IsOptional() @v.Matches(/^abc$/i) code?: string;
  @v.IsOptional() @v.IsUrl() site?: string;
  @v.IsOptional() @v.IsEmail() email?: string;
  @v.IsOptional() @v.IsDateString() since?: string;
  @v.IsOptional() @v.IsNumber({ maxDecimalPlaces: 1 }) price?: number;
  @v.MinLength(3, { validateIf: (coded: Coded) => coded.colour === 'a' }) long?: unknown;
}

const AT = '2030-01-31T09:00:00.000Z';
const ID = '3f2b8c1e-7a4d-4e9b-8c3a-1d2e3f4a5b6c';
const contact = { 'e/mail': 'a@example.com', seen: AT, calls: 2, password: 'abc' };
const account = { owner: contact, deputy: contact, members: [contact] };
const tree = { value: 1, children: [{ value: 2, children: [{ value: 3 }] }] };
const dog = { kind: 'dog', name: 'Rex' };

export interface Sample {
  name: string;
  dto: new () => object;
  valid: JsonValue;
}

const sample = (dto: new () => object, valid: JsonValue): Sample => ({ name: dto.name, dto, valid });

/** DTOs on which JSON Schema, class-validator and a contract must all agree. */
export const PLAIN = [
  sample(Scalars, {
    name: 'abc',
    count: 2,
    price: 1.5,
    debt: -2,
    active: true,
    tier: 10,
    colour: 'red',
    mixed: 1,
    agreed: true,
    other: 'x',
    trap: '',
  }),
  sample(Texts, {
    code: 'abc',
    dotted: 'a.b',
    slug: 'a1',
    word: 'a',
    email: 'a@example.com',
    id: ID,
    address: '192.0.2.1',
    site: 'https://example.com/a',
  }),
  sample(Lists, { tags: ['abc', 'red'], colours: ['red'], numbers: [1, 'a'], rows: [[1], []] }),
  sample(Open, {
    anything: { a: [1] },
    something: 0,
    filled: 'a',
    settings: { a: { b: null } },
    labels: { a: 1 },
  }),
  sample(Account, account),
  sample(Tree, tree),
  sample(Home, { first: dog, others: [{ kind: 'cat', lives: 9 }, dog] }),
  sample(Puppy, { ...dog, weeks: 2 }),
  sample(AccountPatch, account),
  sample(StrictPatch, { ...dog, weeks: 2 }),
  sample(Blend, { name: 'abc', tier: 0, ...contact }),
];

export const STRICTER = sample(Stricter, {
  contact,
  trees: [tree],
  names: ['a'],
  at: AT,
  day: '2030-01-31',
  page: 2,
  note: 'a',
  low: 2,
  high: [1],
  dogs: { rex: dog },
});

export const CODED = sample(Coded, {
  colour: ' RED',
  rank: 2,
  user: 'a',
  shade: 1,
  code: 'ABC',
  site: 'example.com',
  email: 'é@example.com',
  since: '2030-01-31',
  price: 1.5,
  long: 'abc',
});

const ATOMS: JsonValue[] = [
  null,
  true,
  false,
  -3,
  -2,
  0,
  1,
  1.5,
  1.25,
  2,
  9,
  10,
  11,
  '',
  'a',
  'bb',
  'abc',
  'abcabc',
  'ABC',
  '5',
  'red',
  'cat',
  'dog',
  'a.b',
  '😀😀😀',
  'a@example.com',
  AT,
  ID,
  '192.0.2.1',
  [],
  {},
  [1],
  [[]],
  [null],
  ['abc', 'abc'],
  { a: 1 },
  contact,
  [contact],
  tree,
  dog,
];

/** A valid value with up to three things removed, replaced, added or wrapped, at any depth. */
export function mutationsOf(valid: JsonValue, more: JsonValue[] = []): fc.Arbitrary<JsonValue> {
  const edit = fc.record({
    place: fc.noBias(fc.nat()),
    action: fc.constantFrom('remove', 'remove', 'replace', 'replace', 'replace', 'add', 'wrap'),
    atom: fc.noBias(fc.constantFrom(...ATOMS, ...more)),
  });
  const copy = (value: JsonValue): JsonValue => JSON.parse(JSON.stringify(value)) as JsonValue;
  return fc.array(edit, { maxLength: 3 }).map((edits) => {
    const value = copy(valid);
    for (const { place, action, atom } of edits) {
      const all = placesIn(value);
      if (all.length === 0) break;
      const [parent, key] = all[place % all.length]!;
      if (action === 'replace') parent[key] = copy(atom);
      else if (action === 'wrap') parent[key] = [parent[key]];
      else if (!Array.isArray(parent)) {
        if (action === 'add') parent.undeclared = copy(atom);
        else delete parent[key];
      } else if (action === 'add') parent.push(copy(atom));
      else parent.splice(Number(key), 1);
    }
    return value;
  });
}

function placesIn(value: any): [any, string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key): [any, string][] => [[value, key], ...placesIn(value[key])]);
}
