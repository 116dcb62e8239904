import { execFileSync, spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { transformFile } from '@swc/core';
import { build, type BuildOptions } from 'esbuild';
import { contractFor } from '../../libs/a2a/src/contracts/index.js';

const FIXTURES = 'test/fixtures/contracts';

/** Bundles a program with class-validator and class-transformer inside it, and runs it. */
async function runBundled(options: BuildOptions): Promise<{ stdout: string; stderr: string }> {
  const { outputFiles } = await build({
    entryPoints: [`${FIXTURES}/bundled.ts`],
    bundle: true,
    minify: true,
    write: false,
    platform: 'node',
    external: ['@nestjs/*'],
    // esbuild cannot write the types that decorators read.
    plugins: [
      {
        name: 'decorators',
        setup: (bundler) =>
          bundler.onLoad({ filter: /bundled\.ts$/ }, async ({ path }) => {
            const { code } = await transformFile(path, {
              jsc: {
                target: 'es2022',
                parser: { syntax: 'typescript', decorators: true },
                transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
              },
            });
            return { contents: code };
          }),
      },
    ],
    ...options,
  });
  return spawnSync(process.execPath, ['--input-type=commonjs'], {
    input: outputFiles![0]!.text,
    encoding: 'utf8',
  });
}

describe('a minified bundle', () => {
  it('publishes and enforces the same contract', async () => {
    const { names, published, refused, written, mistake } = JSON.parse((await runBundled({})).stdout);
    expect(Object.values<string>(names).filter((name) => name.length > 3)).toEqual([]);
    expect(published).toEqual({
      properties: {
        order_id: { type: 'string', minLength: 2, maxLength: 4 },
        emails: { type: ['array', 'null'], uniqueItems: true, items: { type: 'string', format: 'email' } },
        note: { type: 'string' },
        code: { type: ['string', 'null'] },
        lines: { type: 'array', items: { $ref: expect.any(String) } },
        password: { type: 'string' },
      },
      required: ['order_id', 'lines', 'password'],
      line: {
        title: names.line,
        type: 'object',
        properties: { n: { type: 'integer', minimum: 1 } },
        required: ['n'],
      },
    });
    expect(refused.problems.map(({ pointer, message }: any) => `${pointer} ${message}`)).toEqual([
      '/code is required',
      '/order_id must be longer than or equal to 2 characters',
      '/emails/0 must be an email',
      '/note must be a string',
      '/lines/0/n is required',
      '/lines/1/n must not be less than 1',
      '/password is required',
    ]);
    expect(written.value).toEqual({ order_id: 'ab', lines: [{ n: 1 }] });
    expect(mistake).toMatch(/inside Observable/);
  });

  it('does not start where class-transformer is in it twice, and starts with the remedy', async () => {
    const mainFields = ['module', 'main'];
    const { stdout, stderr } = await runBundled({ mainFields });
    expect(stdout).toBe('');
    expect(stderr).toMatch(/^SchemaError: The decorators of class-transformer cannot be read/m);
    const mended = await runBundled({ mainFields, external: ['@nestjs/*', 'class-transformer'] });
    expect(JSON.parse(mended.stdout).written.value).not.toHaveProperty('password');
  });
});

it('makes a contract of a class that only Swagger’s CLI plugin describes', () => {
  const code = execFileSync(process.execPath, [
    `${FIXTURES}/with-plugin.mjs`,
    resolve(FIXTURES, 'plugin.dto.ts'),
  ]);
  const exports: any = {};
  // oxlint-disable-next-line typescript/no-implied-eval
  new Function('exports', 'require', code.toString())(exports, () => exports);
  const contract = contractFor<any>(exports.Booking, { direction: 'input' });

  expect(contract.inputSchema.properties).toEqual({
    price: { type: 'number', description: 'The price, in cents.', examples: [500] },
    note: { type: ['string', 'null'], deprecated: true },
    tier: { type: 'string', enum: ['free', 'pro'] },
    at: { type: 'string', format: 'date-time' },
    rows: { type: 'array', items: { type: 'array', items: { $ref: '#/$defs/Seat' } } },
    tags: { type: 'array', items: { type: 'string' }, default: [] },
    fees: { type: ['object', 'null'], additionalProperties: { type: 'number' } },
    place: {
      type: ['object', 'null'],
      properties: { city: { type: 'string' }, floor: { type: 'number' } },
      required: ['city'],
    },
  });
  const sent = { price: 1, tier: 'pro', at: '2030-01-31T09:00:00Z', rows: [[{ row: 1 }]] };
  expect(contract.parse(sent)).toEqual({ ok: true, value: { ...sent, at: new Date(sent.at), tags: [] } });
  expect(contract.parse({ ...sent, rows: [[{}]] })).toMatchObject({
    problems: [{ pointer: '/rows/0/0/row' }],
  });
});
