import fc from 'fast-check';
import { nestsDeeper, scanJson } from './depth.js';
import { DEFAULT_LIMITS } from './limits.js';

describe('the depth limit', () => {
  it('gives one verdict on the text and on the value, and leaves text that parses within the limit', () => {
    const tricky = fc.string({ unit: fc.constantFrom('[', ']', '{', '}', '"', '\\', 'é') });
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        tricky,
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(tricky, tie('value'), { maxKeys: 3 }),
      ),
    }));
    const property = fc.property(value, fc.integer({ min: 1, max: 4 }), (json, limit) => {
      const text = Buffer.from(JSON.stringify(json));
      const { deep } = scanJson(text, { ...DEFAULT_LIMITS, depth: limit });
      const left = JSON.parse(text.toString());
      expect(deep).toBe(nestsDeeper(json, limit));
      expect(deep ? !nestsDeeper(left, limit + 1) : text.toString() === JSON.stringify(json)).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('finds the end of a string of any length, whatever escapes are in it', () => {
    const piece = fc.oneof(
      fc.constantFrom('"', '\\', '[', ',', ':'),
      fc.nat(70).map((n) => 'x'.repeat(n)),
    );
    const property = fc.property(fc.array(fc.string({ unit: piece }), { minLength: 1 }), (texts) => {
      const structure = scanJson(Buffer.from(JSON.stringify({ texts })), { ...DEFAULT_LIMITS, depth: 2 });
      expect(structure).toEqual({ deep: false, containers: 2, values: texts.length, properties: 1 });
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it('reads no further than a bracket that closes nothing', () => {
    expect(scanJson(Buffer.from(']:'.repeat(1000)), DEFAULT_LIMITS).properties).toBe(0);
  });

  it('judges a value that is deeper than the stack', () => {
    expect(nestsDeeper(JSON.parse('['.repeat(100_000) + ']'.repeat(100_000)), 100)).toBe(true);
  });
});

it('counts each property name once, wherever it stands, and no value', () => {
  const property = fc.property(fc.array(fc.dictionary(fc.string({ maxLength: 2 }), fc.string())), (list) => {
    const keys = new Set(list.flatMap(Object.keys)).size;
    const refusal = (limit: number) =>
      scanJson(Buffer.from(JSON.stringify(list, null, 1)), { ...DEFAULT_LIMITS, keys: limit }).tooCostly;
    expect(refusal(keys)).toBeUndefined();
    fc.pre(keys > 0);
    expect(refusal(keys - 1)?.message).toContain('limits.keys');
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

it("counts a repeated name again past an object's 1,000th key, whatever its values hold", () => {
  const map = Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`k${n}`, { k0: [] }]));
  const text = Buffer.from(JSON.stringify([map, map, map]));
  expect(scanJson(text, { ...DEFAULT_LIMITS, keys: 1300 }).tooCostly).toBeUndefined();
  expect(scanJson(text, { ...DEFAULT_LIMITS, keys: 1290 }).tooCostly).toBeDefined();
});
