import { accepts, essenceOf, isJsonMediaType } from './media-type.js';

describe('media types', () => {
  it('are compared without letter case or parameters', () => {
    expect(essenceOf(' Text/CSV ; charset=UTF-8')).toBe('text/csv');
    expect([undefined, '', 'csv', 'text/'].map(essenceOf)).toEqual(Array(4).fill(undefined));
  });

  it.each<[string, string | undefined, boolean]>([
    ['text/csv', 'TEXT/csv;header=present', true],
    ['text/csv', 'text/csvx', false],
    ['image/*', 'image/png', true],
    ['image/png', 'image/*', false],
    ['text/csv', '*/*', false],
    ['*/*', 'nonsense', true],
    ['nonsense', 'nonsense', false],
    ['application/octet-stream', undefined, true],
    ['text/csv', undefined, false],
  ])('pattern %s given %s accepts: %s', (pattern, type, expected) => {
    expect(accepts([pattern], type)).toBe(expected);
  });

  it('count as JSON by name or by suffix', () => {
    const json = ['application/json; charset=utf-8', 'application/a2ui+json', 'text/json'];
    expect([...json, 'application/jsonl', 'text/plain', undefined].filter(isJsonMediaType)).toEqual(json);
  });
});
