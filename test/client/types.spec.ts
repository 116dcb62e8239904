import { compileErrors } from '../support/cli.js';

it('call infers its input and output, and a wrong field does not compile', () => {
  expect(compileErrors('test/fixtures/client-types/calls.ts')).toEqual([]);
}, 240_000);
