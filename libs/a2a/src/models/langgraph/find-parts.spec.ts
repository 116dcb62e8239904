import fc from 'fast-check';
import { findParts } from './find-parts.js';

const runs = { seed: 4, numRuns: 500 };
const DATA = '{"kind":"data","data":{"a":1}}';

/** The same search by brute force, with `JSON.parse` as the judge. */
function slowly(text: string): string[] {
  for (let start = 0; start < text.length; start++) {
    for (let end = start + 2; text[start] === '{' && end <= text.length; end++) {
      if (text[end - 1] === '}' && isPart(text.slice(start, end))) {
        return [text.slice(start, end), ...slowly(text.slice(end))];
      }
    }
  }
  return [];
}

function isPart(json: string): boolean {
  try {
    const value = JSON.parse(json);
    return ['data', 'file'].includes(value.kind) && value.kind in value;
  } catch {
    return false;
  }
}

describe('findParts', () => {
  it.each([
    ['a stray brace and quote', `Use { or "{" here: ${DATA}`],
    ['an unfinished object', `{"note": "cut off ${DATA}`],
    ['a wrapper', `{"results":[${DATA}],"ok":true}`],
    ['a wrapper that is no JSON', `{results: [${DATA},]}`],
    ['an object of another kind', `{"kind":"text","data":${DATA}}`],
  ])('finds a part despite %s', (_, text) => {
    expect(findParts(text)).toEqual([DATA]);
  });

  it('leaves a part inside another, or quoted in a string, alone', () => {
    const outer = `{"kind":"data","data":[${DATA}]}`;
    expect(findParts(`${outer} ${JSON.stringify({ quoted: DATA })}`)).toEqual([outer]);
  });

  it('finds any parts in any prose, whatever their spacing and key order', () => {
    const prose = fc.string({ unit: fc.constantFrom(...'{}[]",:\\ a\n'.split('')) });
    const part = fc
      .tuple(fc.constantFrom('data', 'file'), fc.jsonValue(), fc.boolean(), fc.nat(3))
      .map(([kind, value, kindFirst, indent]) =>
        JSON.stringify(kindFirst ? { kind, [kind]: value } : { [kind]: value, kind }, null, indent),
      );
    fc.assert(
      fc.property(fc.array(fc.tuple(prose, part)), prose, (pairs, tail) => {
        expect(findParts(pairs.flat().join('') + tail)).toEqual(pairs.map(([, json]) => json));
      }),
      runs,
    );
  });

  it('agrees with JSON.parse about damaged parts', () => {
    const whole = `{"kind":"file","file":{"n":[1.5e3,null,"\\u00e9}\\""],"p":${DATA}},"kind":"file"} ${DATA}`;
    const piece = fc.constantFrom('', '"', '\\', '{', '}', '[', ']', ',', ':', '0', '\n', ',"kind":["data"]');
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(whole.length), fc.nat(2), piece), { maxLength: 3 }), (edits) => {
        const text = edits.reduce((s, [at, cut, put]) => s.slice(0, at) + put + s.slice(at + cut), whole);
        expect(findParts(text)).toEqual(slowly(text));
      }),
      runs,
    );
  });

  it('does a bounded number of matches per character, however the text repeats', () => {
    const unit = fc.array(fc.constantFrom('{', '"', '{"a":', '[', '\\', ':', ',', '{"kind":"data","data":'), {
      minLength: 1,
      maxLength: 5,
    });
    // oxlint-disable-next-line typescript/unbound-method -- It is called with its own `this`.
    const original = RegExp.prototype.test;
    fc.assert(
      fc.property(unit, (pieces) => {
        const text = pieces.join('').repeat(200);
        let read = 0;
        RegExp.prototype.test = function (this: RegExp, input): boolean {
          const from = this.lastIndex;
          const matched = original.call(this, input);
          read += 1 + Math.max(this.lastIndex - from, 0);
          return matched;
        };
        try {
          findParts(text);
        } finally {
          RegExp.prototype.test = original;
        }
        expect(read).toBeLessThanOrEqual(6 * text.length);
      }),
      { ...runs, numRuns: 200 },
    );
  });

  it('reads deep nesting and long strings without overflowing the stack', () => {
    const long = JSON.stringify({ kind: 'data', data: 'a\n'.repeat(500_000) });
    expect(findParts('{"a":'.repeat(100_000) + long).map((json) => json.length)).toEqual([long.length]);
  });
});
