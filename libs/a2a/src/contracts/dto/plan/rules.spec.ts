import { Type } from 'class-transformer';
import * as v from 'class-validator';
import fc from 'fast-check';
import { contractFor } from '../../contract-for.js';
import { ADVISORY } from '../../json-schema/index.js';

describe('@ArrayUnique', () => {
  class Lists {
    @v.IsOptional() @v.ArrayUnique() plain?: unknown[];
    @v.IsOptional() @v.ArrayUnique((item: { id?: unknown }) => item.id) byId?: unknown[];
  }

  it('gives class-validator’s verdict', () => {
    const atom = fc.constantFrom(0, -0, 1, '1', 'n1', '', null, true, 'true');
    const list = fc.array(fc.oneof(atom, fc.record({ id: atom })), { maxLength: 4 });
    const verdicts = new Set<boolean>();
    fc.assert(
      fc.property(fc.constantFrom('plain', 'byId'), list, (name, items) => {
        const ok = v.validateSync(Object.assign(new Lists(), { [name]: items })).length === 0;
        verdicts.add(ok);
        expect(contractFor(Lists).parse({ [name]: items })).toMatchObject({ ok });
      }),
      { seed: 20303, numRuns: 300 },
    );
    expect(verdicts.size).toBe(2);
  });

  it('does not search the list once for each item', () => {
    const contract = contractFor(Lists);
    const plain = Array.from({ length: 1000 }, (_, id) => id);
    const json = { plain, byId: plain.map((id) => ({ id })) };
    const original = Array.prototype.indexOf;
    let searches = 0;
    // oxlint-disable-next-line no-extend-native
    Array.prototype.indexOf = function (this: unknown[], item: unknown, from?: number) {
      if (this.length === plain.length) searches++;
      return original.call(this, item, from);
    };
    try {
      const verdicts = [contract.parse(json), contract.serialize(json)];
      const ours = searches;
      v.arrayUnique(plain);
      expect([verdicts, ours, searches]).toMatchObject([[{ ok: true }, { ok: true }], 0, 1000]);
    } finally {
      Array.prototype.indexOf = original;
    }
  });
});

it('keeps from class-transformer an object so wide that it would stall', () => {
  class Loose {}
  class Holder {
    @v.IsObject() @Type(() => Loose) loose!: Loose;
  }
  const wide = (length: number) => ({
    loose: { in: [Object.fromEntries(Array.from({ length }, (_, n) => [`k${n}`, n]))] },
  });
  expect(contractFor(Holder).parse(wide(2000))).toMatchObject({ value: { loose: expect.any(Loose) } });
  expect(contractFor(Holder).parse(wide(2001))).toMatchObject({
    problems: [{ pointer: '/loose', message: expect.stringMatching(/more than 2000 properties/) }],
  });
});

it('takes a constraint with a built-in’s name and wording of its own for the app’s', () => {
  class Passwords {
    @v.ValidateBy({
      name: 'equals',
      constraints: ['first'],
      validator: {
        validate: (value) => value === 'a',
        defaultMessage: () => '$property must repeat $constraint1',
      },
    })
    second!: string;
  }
  expect(contractFor(Passwords).parse({ second: 'a' })).toMatchObject({ ok: true });
  expect(contractFor(Passwords).parse({ second: 'first' })).toMatchObject({
    problems: [{ message: 'must repeat first' }],
  });
});

describe('@ValidateIf', () => {
  const optional = { type: 'integer' };
  const nullable = { type: ['integer', 'null'] };
  const guide = { ...nullable, $comment: ADVISORY };

  it.each<[(object: any, value: any) => boolean, object]>([
    [(_, value) => value !== undefined, optional],
    [(object) => typeof object.n !== 'undefined', optional],
    [({ n }) => n != null, nullable],
    [(_, value) => value !== '', guide],
    [(_, value) => value !== undefined && value !== 'all', guide],
    [(object) => object.n !== undefined && !object.other, guide],
    [(object) => 'n' in object, guide],
    [() => true, guide],
  ])('publishes %s by what it does', (condition, expected) => {
    class One {
      @v.ValidateIf(condition) @v.IsInt() n?: number;
    }
    expect(contractFor(One).inputSchema.properties).toEqual({ n: expected });
  });

  it('still runs a condition that looked like a test of presence', () => {
    const exceptions = ['all'];
    class Page {
      @v.ValidateIf((_, value) => value !== undefined && !exceptions.includes(value))
      @v.IsInt()
      size?: unknown;
    }
    expect(['all', 'some'].map((size) => contractFor(Page).parse({ size }))).toMatchObject([
      { ok: true },
      { ok: false },
    ]);
  });
});
