import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import ts from 'typescript';
import {
  contractMediaType,
  declareMediaTypeSchemas,
} from '../../libs/a2a/src/wire/extensions/media-type-schemas.js';
import { buildCli, compileErrors, type Cli } from '../support/cli.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

let cli: Cli;
const servers: LoopbackServer[] = [];
beforeAll(async () => (cli = await buildCli()));
afterAll(() => Promise.all([cli.remove(), ...servers.map((server) => server.close())]));

type Versions = Record<number, { input?: any; output?: any }>;

/** A card as this library publishes it. */
function cardOf(skills: Record<string, Versions>, inputModes = ['application/json']): object {
  const schemas = Object.entries(skills).flatMap(([skillId, versions]) =>
    Object.entries(versions).flatMap(([version, sides]) =>
      Object.entries(sides).map(([side, schema]) => ({
        mediaType: contractMediaType({
          agentId: 'shop',
          skillId,
          side: side as any,
          version: Number(version),
        }),
        schema,
      })),
    ),
  );
  return {
    name: 'Shop',
    capabilities: { extensions: [declareMediaTypeSchemas(schemas)] },
    skills: Object.keys(skills).map((id) => ({ id, inputModes })),
  };
}

let files = 0;
async function save(content: object | string, name = `${++files}.json`): Promise<string> {
  const path = join(cli.directory, name);
  await writeFile(
    path,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return path;
}

/** Serves JSON by path. A string is where to redirect. */
async function serve(routes: Record<string, object | string>): Promise<LoopbackServer> {
  const server = await loopbackServer(({ url = '' }, response) => {
    const route = routes[url];
    if (typeof route === 'string') response.writeHead(302, { location: route }).end();
    else response.writeHead(route ? 200 : 404).end(`\uFEFF${JSON.stringify(route)}`);
  });
  servers.push(server);
  return server;
}

const object = (properties: object, ...required: string[]): object => ({
  type: 'object',
  properties,
  required,
});
const string = { type: 'string' };
const order = {
  input: object({ item: string, note: string }, 'item'),
  output: object({ total: string }, 'total'),
};

describe('nest-a2a', () => {
  it('needs neither Nest nor an optional peer', async () => {
    const { peerDependenciesMeta } = JSON.parse(await readFile('package.json', 'utf8'));
    expect(cli.packages).toContain('commander');
    expect(
      cli.packages.filter((name) => name.startsWith('@nestjs/') || name in peerDependenciesMeta),
    ).toEqual([]);
  });

  it('explains its exit codes', async () => {
    expect(await cli.run('diff', '--help')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('3 cannot tell'),
    });
  });

  it.each<[string, () => Promise<string[]>, RegExp]>([
    ['a missing argument', async () => ['diff', 'old.json'], /missing required argument 'new'/],
    ['a URL with no scheme', async () => ['generate', 'localhost/a2a'], /must start with http/],
    [
      'a URL with no card',
      async () => ['generate', (await serve({})).url],
      /no agent card at .*agent-card\.json/,
    ],
    [
      'other JSON',
      async () => ['generate', await save({ skills: 1 })],
      /is not an agent card: it has no "skills"/,
    ],
    [
      'UTF-16',
      async () => ['generate', await save(Buffer.from('\uFEFF{}', 'utf16le'))],
      /is not JSON in UTF-8/,
    ],
    [
      'a bad header',
      async () => ['generate', 'x', '-H', 'Bearer secret'],
      /^error: --header must look like(?!.*secret)/,
    ],
    [
      'an unknown skill',
      async () => ['generate', await save(cardOf({})), '--skill', 'x'],
      /lists no skill "x"/,
    ],
    [
      'a schema that is only itself',
      async () => ['generate', await save(cardOf({ loop: { 1: { input: { anyOf: [{ $ref: '#' }] } } } }))],
      /input of "loop" v1: it is defined as itself/,
    ],
  ])('exits with 2 and names the cause for %s', async (_, args, message) => {
    expect(await cli.run(...(await args()))).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });

  it('follows references and redirects, and shows credentials only to the origin it was given', async () => {
    const other = await serve({ '/in': object({ far: string }), '/out': object({ moved: string }) });
    const skill = { id: 'order', inputSchema: { $ref: `${other.url}/in` }, outputSchema: { $ref: '/out' } };
    const agent = await serve({
      '/shop/.well-known/agent.json': { skills: [skill] },
      '/out': `${other.url}/out`,
    });

    const { stdout } = await cli.run('generate', `${agent.url}/shop/`, '--header', 'X-Api-Key: a:b');

    expect(stdout).toMatch(/OrderInput {\s+far\?: string;[^]*OrderOutput {\s+moved\?: string;/);
    expect(agent.requests.map(({ headers }) => headers['x-api-key'])).toEqual(['a:b', 'a:b', 'a:b']);
    expect(other.requests.map(({ headers }) => headers['x-api-key'])).toEqual([undefined, undefined]);
  });
});

describe('nest-a2a generate', () => {
  it('writes types that say what the schemas say', async () => {
    const input = {
      ...object(
        {
          point: { type: 'array', prefixItems: [{ type: 'number' }, string], items: false, minItems: 2 },
          sizes: { type: 'array', items: { enum: ['s', 'm'] } },
          note: { type: ['string', 'null'] },
          stock: { type: 'object', additionalProperties: { type: 'integer' } },
          open: { type: 'object' },
          any: {},
          tree: { $ref: '#/$defs/Node' },
          again: { $ref: '#' },
        },
        'point',
      ),
      $defs: { Node: object({ children: { type: 'array', items: { $ref: '#/$defs/Node' } } }, 'children') },
    };
    const card = cardOf({ order: { 1: { input }, 2: { output: { ...input, title: 'Promise' } } }, chat: {} });
    await cli.run('generate', await save(card), '--out', 'new/shop.ts');
    const usage = await save(
      `import { chat, order, orderV2, type OrderInput, type OrderV2Output } from './new/shop.js';
      type Same<A, B> = [A, B] extends [B, A] ? true : false;
      type Node = { children: Node[] };
      interface Wanted {
        point: [number, string];
        sizes?: ('s' | 'm')[];
        note?: string | null;
        stock?: Record<string, number>;
        open?: Record<string, unknown>;
        any?: unknown;
        tree?: Node;
        again?: Wanted;
      }
      export const same: [Same<OrderInput, Wanted>, Same<OrderV2Output, Wanted>] = [true, true];
      export const absent: undefined[] = [chat.input, chat.output, order.output, orderV2.input];
      // @ts-expect-error
      export const misspelt: OrderInput = { point: [1, 'a'], notes: '' };`,
      'usage.ts',
    );
    expect(compileErrors(usage, join(cli.directory, 'new/shop.ts'))).toEqual([]);
  });

  it("keeps a card's text as text, wherever it stands", async () => {
    const texts = [
      '*/ leaked(); /*',
      '**// leaked(); /*',
      '"); leaked(); ("',
      '`${leaked()}`\\',
      'a\nleaked()\u2028leaked()\r// @ts-nocheck',
      'string }; leaked(); interface X {',
      '[k: string]',
      '__proto__',
      'constructor',
      'delete',
      'defineSkill',
      'a-b',
      'a_b',
      '1',
      '订单',
    ];
    const skills = texts.map((text) => {
      const loud = { title: text, description: text, tsType: text, tsEnumNames: [text], default: text };
      const properties = {
        [text]: { ...loud, type: 'string' },
        listed: { ...loud, enum: [text, { [text]: text }, { $ref: 'missing.json' }] },
        list: { ...loud, type: 'array', items: { ...loud, const: text } },
        shared: { $ref: `#/$defs/${encodeURI(text.replaceAll('/', '~1'))}` },
        $ref: string,
      };
      const inputSchema = { ...loud, ...object(properties), extends: [loud], $defs: { [text]: loud } };
      return { id: text, name: text, description: text, inputSchema };
    });
    const path = join(cli.directory, 'loud.ts');
    expect(await cli.run('generate', await save({ name: texts[0], skills }), '-o', path)).toMatchObject({
      code: 0,
      stderr: '',
    });

    const source = ts.createSourceFile(path, await readFile(path, 'utf8'), ts.ScriptTarget.Latest);
    const called = new Set<string>();
    const visit = (node: ts.Node): void => {
      if (ts.isCallExpression(node)) called.add(node.expression.getText(source));
      ts.forEachChild(node, visit);
    };
    visit(source);
    expect([...called]).toEqual(['defineSkill', 'fromJsonSchema']);
    expect(compileErrors(path)).toEqual([]);
    const contracts: any[] = Object.values(await import(path));
    const published = contracts.map(({ id, input }) => [
      id,
      JSON.stringify(input['~standard'].jsonSchema.input()),
    ]);
    expect(new Map(published as any)).toEqual(
      new Map(skills.map(({ id, inputSchema }) => [id, JSON.stringify(inputSchema)])),
    );
  });

  it('reads no file for a reference, and no URL for one inside a schema', async () => {
    const local = pathToFileURL(await save(string)).href;
    const server = await serve({ '/schema': string });
    for (const [inputSchema, message] of [
      [{ $ref: local }, /is not an http or https URL/],
      [object({ a: { $ref: local } }), /is never fetched/],
      [object({ a: { $ref: `${server.url}/schema` } }), /is never fetched/],
    ] as const) {
      const result = await cli.run(
        'generate',
        await save({ skills: [{ id: 'a', inputSchema }] }),
        '-o',
        'none.ts',
      );
      expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    }
    expect([server.requests, existsSync(join(cli.directory, 'none.ts'))]).toEqual([[], false]);
  });
});

describe('nest-a2a diff', () => {
  const v1 = (change: object): object => cardOf({ order: { 1: { ...order, ...change } } });

  it.each<[string, object, number, string[]]>([
    [
      'an added optional input',
      v1({ input: object({ item: string, note: string, gift: string }, 'item') }),
      0,
      [],
    ],
    [
      'an added version',
      cardOf({ order: { 1: order, 2: { input: string } } }),
      0,
      ['added order v2 a new version'],
    ],
    [
      'a renamed field',
      v1({ input: object({ product: string, note: string }, 'product') }),
      1,
      [
        'BREAK order v1 input /item before: required; now: no such field',
        'BREAK order v1 input /product before: no such field; now: required',
      ],
    ],
    [
      'a wider output',
      v1({ output: object({ total: { type: ['string', 'null'] } }, 'total') }),
      1,
      ['BREAK order v1 output /total before: a string; now: null or a string'],
    ],
    [
      'a replaced version',
      cardOf({ order: { 2: order } }),
      1,
      ['BREAK order v1 the version was removed', 'added order v2 a new version'],
    ],
    ['a removed skill', cardOf({}), 1, ['BREAK order v1 the skill was removed']],
    [
      'a dropped media type',
      cardOf({ order: { 1: order } }, ['text/plain']),
      1,
      ['BREAK order input application/json is no longer accepted'],
    ],
    [
      'a first file type',
      cardOf({ order: { 1: order } }, ['application/json', 'application/pdf']),
      3,
      ['CANNOT TELL order input it took no files, and may now require application/pdf'],
    ],
    [
      'a rule that it cannot judge',
      v1({ input: { ...order.input, dependentRequired: { item: ['note'] } } }),
      3,
      [
        'CANNOT TELL order v1 input (root) before: no "dependentRequired" rule; now: a "dependentRequired" rule',
      ],
    ],
    [
      'a field whose name would redraw the terminal',
      v1({ input: { ...order.input, required: ['item', '\u001b[2K\nok'] } }),
      1,
      [String.raw`BREAK order v1 input /\u001b[2K\u000aok before: no such field; now: required`],
    ],
  ])('judges %s', async (_, next, code, findings) => {
    const old = await save(`\uFEFF${JSON.stringify(v1({}))}\r\n`);
    const result = await cli.run('diff', old, await save(next));
    const lines = result.stdout.trim().replace(/ +/g, ' ').split('\n');
    expect([result.code, lines.slice(0, -1)]).toEqual([code, findings]);
  });

  it('does not pass a saved card that only refers to the live schema', async () => {
    const { url } = await serve({ '/in': string });
    const card = await save({ skills: [{ id: 'order', inputSchema: { $ref: `${url}/in` } }] });
    expect(await cli.run('diff', card, card)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('the old schema is not known'),
    });
  });
});
