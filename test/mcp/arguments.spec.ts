import type { Client } from '@modelcontextprotocol/client';
import { Controller } from '@nestjs/common';
import { generateText, jsonSchema } from 'ai';
import { instanceToPlain, Type } from 'class-transformer';
import { IsInt, IsOptional, IsString, ValidateNested } from 'class-validator';
import { AgentSkill, CurrentTask, DataPart, JsonSchema, TaskContext, type Schema } from 'nest-a2a';
import { fromJsonSchema } from 'nest-a2a/client';
import { mcpBinding } from 'nest-a2a/mcp';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { CODED, PLAIN, STRICTER } from '../support/contract-dtos.js';
import { mcpClient, mcpRpc, taskIdIn, textOf } from '../support/mcp.js';
import { schemasIn } from '../support/models/dialect.js';
import { fillForm } from '../support/models/fill-form.js';
import { modelAt, PROVIDERS } from '../support/models/providers.js';
import { calling, modelServer } from '../support/models/server.js';

class Place {
  @IsString() city!: string;
}

class Shipment {
  @ValidateNested() @Type(() => Place) to!: Place;
  @IsOptional() @IsString({ each: true }) tags?: string[];
  @IsInt() limit: number = 20;
  @IsOptional() @IsInt() page?: number = 1;
  @IsOptional() @IsInt() amountCents?: number | null;
}

class Capped {
  @JsonSchema({ description: 'With null there is no cap.' }) @IsOptional() @IsInt() cap: number | null = 500;
}

const Strict = z.strictObject({
  to: z.strictObject({ city: z.string() }),
  limit: z.number().default(20),
  page: z.number().default(1),
  tags: z.array(z.string()).optional(),
  amountCents: z.number().optional(),
});

const text = { type: 'string' };
const branch = (name: string) => ({ properties: { [name]: text }, required: [name] });
const json = (schema: object) => fromJsonSchema({ type: 'object', ...schema });

/** Two samples hold what their published schemas do not: an undeclared field, and a value before its transform. */
const AS_PUBLISHED: Record<string, object> = { Blend: { calls: undefined }, Coded: { colour: 'red' } };

const SHAPES: { name: string; schema: Schema; valid: any; isWithin?: boolean }[] = [
  ...[...PLAIN, STRICTER, CODED].map(({ name, dto, valid }) => ({
    name,
    schema: dto,
    valid: { ...(valid as object), ...AS_PUBLISHED[name] },
  })),
  { name: 'root.oneOf', schema: json({ oneOf: [branch('iban'), branch('card')] }), valid: { card: '1' } },
  { name: 'root.allOf', schema: json({ allOf: [branch('a'), branch('b')] }), valid: { a: '1', b: '2' } },
  {
    name: 'odd.keys',
    schema: z.object({ 'page[size]': z.number(), $top: z.number(), in: z.object({ 'a.b': z.string() }) }),
    valid: { 'page[size]': 5, $top: 1, in: { 'a.b': 'c' } },
  },
  {
    name: 'odd.keywords',
    schema: json({
      properties: {
        note: { type: ['string', 'null'] },
        code: { type: 'string', pattern: '^(?=.*\\d)\\w+$' },
        pair: { type: 'array', prefixItems: [text, { type: 'number' }], items: false },
      },
      required: ['note'],
    }),
    valid: { note: null, code: 'a1', pair: ['a', 1] },
  },
  { name: 'list', schema: [Place], valid: [{ city: 'Turku' }], isWithin: true },
  { name: 'map', schema: z.record(z.string(), z.number()), valid: { a: 1 }, isWithin: true },
];

let got: unknown[];

function taking(id: string, schema: Schema) {
  @Controller()
  class Skill {
    @AgentSkill({ id, description: 'Takes its input.' })
    take(@DataPart(schema) input: object) {
      got.push(input);
    }
  }
  return Skill;
}

const ANSWERS: Record<string, z.ZodType> = {
  number: z.number(),
  flag: z.boolean(),
  digits: z.string(),
  level: z.literal([1, 2]),
  list: z.array(z.string()),
  either: z.union([z.string(), z.number()]),
};

@Controller()
class Asking {
  @AgentSkill({ description: 'Asks for a value of a kind.' })
  async ask(
    @DataPart(z.object({ kind: z.string() })) { kind }: { kind: string },
    @CurrentTask() task: TaskContext,
  ) {
    got.push(await task.ask('Which?', ANSWERS[kind]!));
  }
}

const models = modelServer();
let app: TestApp;
let client: Client;
let listed: any[];
const call = (name: string, args: object): Promise<any> => client.callTool({ name, arguments: { ...args } });

beforeAll(async () => {
  const controllers = [
    ...SHAPES.map(({ name, schema }) => taking(name, schema)),
    taking('ship', Shipment),
    taking('strict', Strict),
    taking('capped', Capped),
    taking('zod-capped', z.object({ cap: z.int().nullable().default(500) })),
    taking('loose', z.looseObject({ id: z.number() })),
    taking('odd_keys', z.object({ other: z.number() })),
    Asking,
  ];
  const agents = [
    { name: 'Models', description: 'For models.', mcp: mcpBinding() },
    {
      name: 'Programs',
      description: 'For programs.',
      path: '/exact',
      mcp: mcpBinding({ exactSchemas: true }),
    },
  ];
  app = await startApp({ controllers, options: { agents } });
  client = await mcpClient(`${app.url}/mcp`, { era: '2026' });
  ({ tools: listed } = await client.listTools());
});
beforeEach(() => (got = []));
afterAll(() => client.close().then(() => app.close()));

/** A model's request with these tools, as a client that passes them on would make it. */
function offer(provider: (typeof PROVIDERS)[number], tools: any[]) {
  const offered = tools.map(({ name, inputSchema }) => [
    name,
    { inputSchema: jsonSchema(inputSchema), strict: false },
  ]);
  return generateText({ model: modelAt(models, provider), prompt: 'Go', tools: Object.fromEntries(offered) });
}

describe.each(PROVIDERS)('a model of %s', (provider) => {
  it.each(SHAPES.map((shape, at) => ({ ...shape, at })))(
    'is offered all tools, and its call of $name gives the handler what A2A does',
    async ({ name, valid, isWithin, at }) => {
      await app.send([{ data: valid }], { skillId: name });
      const { name: tool, inputSchema } = listed[at];
      models.script(calling(tool, fillForm(inputSchema, isWithin ? { data: valid } : valid)));
      const { toolCalls } = await offer(provider, listed);
      const result = await call(toolCalls[0]!.toolName, toolCalls[0]!.input as object);

      expect([models.refusals, textOf(result)]).toEqual([[], 'The task completed.']);
      expect(got).toHaveLength(2);
      expect(got[1]).toStrictEqual(got[0]);
    },
  );
});

it('lists nothing that any provider is known to refuse', () => {
  const keywords = /^(type|description|properties|required|additionalProperties|items|enum|anyOf)$/;
  for (const { name, inputSchema } of listed) {
    expect(name).toMatch(/^[a-z_][\w-]{0,63}$/i);
    for (const [schema] of schemasIn(inputSchema)) {
      expect(Object.keys(schema).filter((keyword) => !keywords.test(keyword))).toEqual([]);
      expect(typeof (schema.type ?? schema.anyOf[0].type)).toBe('string');
    }
  }
});

it('leaves a name that is safe with its own skill, and names a wrong field as it was listed', async () => {
  await call('odd_keys', { other: 1 });
  const refusal = await call('odd_keys_2', { page_size_: 'five', _top: 1, in: { a_b: 'c' } });
  expect([got, textOf(refusal)]).toEqual([[{ other: 1 }], expect.stringContaining('/page_size_: ')]);
});

it('lists the schema itself with exactSchemas, which a provider does refuse, and takes arguments as they come', async () => {
  const url = `${app.origin}/exact/mcp`;
  const { tools } = (await mcpRpc(url, 'tools/list')).result;
  const union = tools.find(({ name }: any) => name === 'root_oneOf');
  await mcpRpc(url, 'tools/call', { name: 'map', arguments: { a: 1 } });

  expect([union.inputSchema.oneOf, got]).toEqual([[branch('iban'), branch('card')], [{ a: 1 }]]);
  await expect(offer('Anthropic', [union])).rejects.toThrow('cannot be a union');
});

describe('what a client does to arguments', () => {
  const to = { city: 'Turku' };

  it.each<[string, object, object]>([
    ['an object as JSON text', { to: JSON.stringify(to) }, {}],
    ['a list as JSON text', { tags: '["a"]' }, { tags: ['a'] }],
    ['null for a field with a default', { limit: null, page: null }, {}],
    ['added keys', { toolCallId: 'call_1', sessionId: 's', action: 'sendMessage', _trace: {} }, {}],
  ])('is undone: %s', async (_, args, expected) => {
    for (const name of ['ship', 'strict']) await call(name, { to, ...args });
    const input = { to, limit: 20, page: 1, ...expected };
    expect(instanceToPlain(got)).toEqual([input, input]);
  });

  it('is told from what its model meant: null that is a value, JSON that is text, and the keys of an open object', async () => {
    await call('ship', { to: { city: '{"a":1}' }, amountCents: null });
    await call('loose', { id: 1, colour: 'red', toolCallId: 'call_1' });
    expect(got).toMatchObject([{ to: { city: '{"a":1}' }, amountCents: null }, {}]);
    expect(got[1]).toEqual({ id: 1, colour: 'red' });
  });

  it.each(['capped', 'zod-capped'])(
    'is told from a null that its author allows beside a default: %s',
    async (name) => {
      for (const args of [{ cap: null }, {}]) await call(name, args);
      expect(instanceToPlain(got)).toEqual([{ cap: null }, { cap: 500 }]);
    },
  );

  it.each<[object, string]>([
    [{ amount: 500 }, '"amount"'],
    [{ amount_cents: 500 }, '"amount_cents"'],
    [{ cents: 500 }, '"cents"'],
    [{ limt: 5 }, '"limt"'],
    [{ to: { ...to, street: 'A' } }, '"street"'],
    [{ to: null }, '/to: '],
    [{ to: '{"city":' }, '/to: '],
  ])("is told from its model's mistake, such as %j", async (args, words) => {
    expect([textOf(await call('strict', { to, ...args })), got]).toEqual([
      expect.stringContaining(words),
      [],
    ]);
  });

  it.each<[string, string, unknown]>([
    ['number', '12', 12],
    ['flag', 'false', false],
    ['digits', '12', '12'],
    ['level', '2', 2],
    ['list', '["a"]', ['a']],
    ['either', 'words', 'words'],
  ])(
    'is undone for continue-task too, whose text answers a question for a %s',
    async (kind, answer, expected) => {
      const taskId = taskIdIn(await call('ask', { kind }));
      await call('continue-task', { taskId, answer, cancel: null, toolCallId: 'call_2' });
      expect(got).toEqual([expected]);
    },
  );
});
