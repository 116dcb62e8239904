import { execFile } from 'node:child_process';

it('call infers its input and output, and a wrong field does not compile', async () => {
  const args = ['node_modules/typescript/bin/tsc', '-p', 'test/fixtures/client-types'];
  const outcome = await new Promise((resolve) => {
    execFile(process.execPath, args, (error, output) => resolve({ output, failed: error !== null }));
  });
  expect(outcome).toEqual({ output: '', failed: false });
}, 240_000);
