import { Exclude, Expose, instanceToPlain, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import { callerContractFor } from '../caller-contract.js';
import { contractFor } from '../contract-for.js';
import { AnyJson } from '../schema.js';
import { writeUnknown } from './write.js';

class User {
  @Expose({ name: 'user_name' }) @v.IsString() name!: string;
  @Exclude() @v.IsString() password!: string;
  @Transform(({ value }) => `*${value.slice(-2)}`, { toPlainOnly: true }) @v.IsCreditCard() card!: string;
  @Expose({ groups: ['admin'] }) @v.IsOptional() @v.IsInt() salary?: number;
  @Expose() get initial(): string {
    return this.name.charAt(0);
  }
}

const fields = { name: 'Ann', password: 'secret', card: '4111111111111111', salary: 1, undeclared: 1 };
const ann = (): User => Object.assign(new User(), fields);
const written = { user_name: 'Ann', card: '*11', initial: 'A' };
const ok = (value: unknown): object => ({ ok: true, value });
const refused = (pointer: string, message: RegExp): object => ({
  ok: false,
  problems: [{ pointer, message: expect.stringMatching(message) }],
});

describe('serializing a DTO', () => {
  it('gives the same for an instance, a plain object, and what ClassSerializerInterceptor left', () => {
    const contract = contractFor(User);
    expect(contract.serialize(ann())).toEqual(ok(written));
    expect(contract.serialize(fields)).toEqual(ok(written));
    expect(contract.serialize(instanceToPlain(ann()), true)).toEqual(ok(written));
    expect(contract.serialize(ann(), true)).toEqual(ok(written));
  });

  it('checks a value before its @Transform', () => {
    expect(contractFor([User]).serialize([{ ...fields, card: 5 }])).toEqual(
      refused('/0/card', /must be a string/),
    );
  });

  it('strips and transforms once what passes through a parent’s @Transform', () => {
    class Team {
      @Transform(({ value }) => value.slice(1))
      @v.ValidateNested({ each: true })
      @Type(() => User)
      users!: User[];
    }
    expect(contractFor(Team).serialize({ users: [ann(), fields, ann()] })).toEqual(
      ok({ users: [written, written] }),
    );
  });

  it('sends only what a class with @Exclude exposes', () => {
    @Exclude()
    class Narrow {
      @Expose() @v.IsInt() shown!: number;
      @v.IsInt() hidden!: number;
    }
    expect(contractFor(Narrow).serialize({ shown: 1, hidden: 2 })).toEqual(ok({ shown: 1 }));
  });

  it('honours the @Exclude of the returned object’s own class', () => {
    class Note {
      @v.IsOptional() @v.IsString() text?: string;
    }
    class Entity {
      @Exclude() text = 'secret';
    }
    @Exclude()
    class Closed {
      text = 'secret';
    }
    @Exclude()
    class Shown {
      @Expose() text = 'shown';
    }
    expect(contractFor(Note).serialize(new Entity())).toEqual(ok({}));
    expect(contractFor(Note).serialize(new Closed())).toEqual(ok({}));
    expect(contractFor(Note).serialize(new Shown())).toEqual(ok({ text: 'shown' }));
  });

  it('takes a date as a Date or as its JSON, and a class whose constructor needs arguments', () => {
    class Stamp {
      @v.IsDate() at: Date;
      @v.IsDateString() text!: string;
      constructor(source: { at: Date }) {
        this.at = source.at;
      }
    }
    const at = '2030-01-31T09:00:00.000Z';
    expect(contractFor(Stamp).serialize({ at, text: new Date(at) })).toEqual(ok({ at, text: at }));
    expect(contractFor(Stamp).serialize({ at: new Date(NaN), text: at })).toEqual(
      refused('/at', /must be a date/),
    );
  });

  it('refuses what is no longer its published type once it is JSON', () => {
    class Loose {
      @v.IsOptional() @v.IsNumber({ allowNaN: true }) ratio?: number;
      @v.IsOptional() @v.IsObject() bag?: object;
    }
    expect(contractFor(Loose).serialize({ ratio: NaN })).toEqual(refused('/ratio', /finite/));
    expect(contractFor(Loose).serialize({ bag: new Date() })).toEqual(refused('/bag', /must be an object/));
  });
});

describe.each([
  ['writeUnknown', (value: unknown) => writeUnknown(value)],
  ['AnyJson', (value: unknown) => contractFor(AnyJson).serialize(value)],
])('%s', (_, serialize) => {
  it('checks and strips DTO instances inside lists and plain objects', () => {
    expect(serialize({ found: [ann()], more: false })).toEqual(ok({ found: [written], more: false }));
    expect(serialize({ found: [Object.assign(ann(), { name: 1 })] })).toEqual(
      refused('/found/0/user_name', /string/),
    );
  });

  it('honours class-transformer’s decorators on other classes', () => {
    class Row {
      @Exclude() hash = 'secret';
      @Expose({ name: 'row_id' }) id = 1;
      @Type(() => User) owner = fields;
      kept = true;
      @Expose() label(): string {
        return `#${this.id}`;
      }
    }
    expect(serialize(new Row())).toEqual(ok({ row_id: 1, owner: written, kept: true, label: '#1' }));
  });

  it('writes the rest as JSON does, with Sets and Maps, and shares nothing', () => {
    const twice = { a: 1 };
    const verdict: any = serialize({
      at: new Date(0),
      url: new URL('https://example.com'),
      gone: undefined,
      nothing: null,
      set: new Set([twice]),
      map: new Map([['k', twice]]),
    });
    twice.a = 2;
    expect(verdict).toStrictEqual(
      ok({
        at: '1970-01-01T00:00:00.000Z',
        url: 'https://example.com/',
        nothing: null,
        set: [{ a: 1 }],
        map: { k: { a: 1 } },
      }),
    );
  });

  const loop: unknown[] = [];
  loop.push(loop);

  it.each([
    ['NaN', NaN, '/0', /finite/],
    ['Infinity', -Infinity, '/0', /finite/],
    ['an inexact integer', 2 ** 53, '/0', /too large/],
    ['a BigInt', 1n, '/0', /BigInt/],
    ['an invalid Date', new Date(NaN), '/0', /invalid Date/],
    ['a Promise', Promise.resolve(), '/0', /await/],
    ['undefined in a list', undefined, '/0', /no JSON form/],
    ['a cycle', loop, '/0/0', /holds itself/],
  ])('refuses %s', (_name, value, pointer, message) => {
    expect(serialize([value])).toEqual(refused(pointer, message));
  });
});

describe('a DTO shared by an agent and its caller', () => {
  class Signup {
    @Exclude({ toPlainOnly: true }) @v.IsString() password!: string;
    @Exclude({ toClassOnly: true }) @v.IsInt() id!: number;
    @Transform(({ value }) => value + 1) @v.IsInt() hops!: number;
    @Transform(({ value }) => value.split(','), { toClassOnly: true })
    @Transform(({ value }) => value.join(), { toPlainOnly: true })
    @Expose({ name: 'tag_list' })
    @v.IsString({ each: true })
    tags!: string[];
  }
  const [agent, caller] = [contractFor(Signup), callerContractFor(Signup)];

  it('reaches the handler with each transform applied once, and with what only goes in', () => {
    const sent: any = caller.serialize({ password: 'a', hops: 0, tags: ['x', 'y'] });
    expect(sent).toEqual(ok({ password: 'a', hops: 0, tag_list: 'x,y' }));
    expect(agent.parse(sent.value)).toEqual(ok({ password: 'a', hops: 1, tags: ['x', 'y'] }));
    expect(caller.serialize({ hops: 0, tags: [] })).toEqual(refused('/password', /required/));
  });

  it('reaches the caller with each transform applied once, and with what only comes out', () => {
    const sent: any = agent.serialize({ id: 7, password: 'a', hops: 0, tags: ['x', 'y'] });
    expect(caller.parse(sent.value)).toEqual(ok({ id: 7, hops: 1, tags: ['x', 'y'] }));
    expect(caller.parse({ ...sent.value, id: '7' })).toEqual(refused('/id', /integer/));
  });

  it('lets the caller read a masked value', () => {
    expect(callerContractFor(User).parse(written)).toEqual(ok({ name: 'Ann', card: '*11' }));
  });
});
