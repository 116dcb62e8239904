import { Controller } from '@nestjs/common';
import { generateText, jsonSchema, Output } from 'ai';
import { AgentSkill, CurrentTask, TaskContext, type Message, type Schema } from 'nest-a2a';
import { agentTools, ModelRouter, runAgent, type RunAgentSettings } from 'nest-a2a/ai';
import { z } from 'zod';
import { contractFor } from '../../libs/a2a/src/contracts/index.js';
import { startApp, type TestApp } from '../support/app.js';
import { CODED, PLAIN, STRICTER } from '../support/contract-dtos.js';
import { fillForm } from '../support/models/fill-form.js';
import { IS_AI_6, modelAt, PROVIDERS } from '../support/models/providers.js';
import { calling, modelServer, type Script } from '../support/models/server.js';
import { responseOf } from '../support/rebuild.js';

const Nested: z.ZodType = z.object({ name: z.string(), inner: z.lazy(() => Nested).optional() });
const Zod = z.object({
  either: z.union([z.string(), z.number()]),
  pair: z.tuple([z.number(), z.string()]),
  map: z.record(z.string(), z.number()),
  both: z.intersection(z.object({ a: z.number() }), z.object({ b: z.number() })),
  boss: z.string().nullable(),
  blank: z.enum(['', 'a']),
  unsaid: z.url().optional(),
  nested: Nested,
});
const zod = {
  either: '1',
  pair: [1, 'a'],
  map: { a: 1 },
  both: { a: 1, b: 2 },
  boss: null,
  blank: '',
  nested: { name: 'a', inner: { name: 'b' } },
};
const Wide = z.object(
  Object.fromEntries(Array.from({ length: 35 }, (_, at) => [`f${at}`, z.number().optional()])),
);
const nulls = Object.fromEntries(
  Array.from({ length: 45 }, (_, at) => [`f${at}`, at % 2 ? null : [at, null]]),
);
const Nullable = z.object(
  Object.fromEntries(Object.keys(nulls).map((key) => [key, z.array(z.number().nullable()).nullable()])),
);

/** Two samples hold what their published schemas do not: an undeclared field, and a value before its transform. */
const AS_PUBLISHED: Record<string, object> = { Blend: { calls: undefined }, Coded: { colour: 'red' } };
/** Anthropic's package would otherwise send a large output as a tool, which is held to fewer rules. */
const providerOptions = { anthropic: { structuredOutputMode: 'outputFormat' } };

const SHAPES = [
  ...[...PLAIN, STRICTER, CODED].map(({ name, dto, valid }) => ({
    name,
    schema: dto as Schema,
    valid: { ...(valid as object), ...AS_PUBLISHED[name] },
  })),
  { name: 'a list', schema: [PLAIN[4]!.dto] as Schema, valid: [PLAIN[4]!.valid] },
  { name: 'Zod', schema: Zod as Schema, valid: zod },
  { name: '35 optional fields', schema: Wide as Schema, valid: { f1: 1, f34: 2 } },
  { name: '90 values that may be null', schema: Nullable as Schema, valid: nulls },
].map((shape) => ({ ...shape, inputSchema: contractFor(shape.schema).inputSchema }));

const models = modelServer();
const message: Message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Words.' }] };
const filled = (form: any, valid: unknown) => fillForm(form, Array.isArray(valid) ? { value: valid } : valid);
const fillingTool =
  (valid: unknown): Script =>
  ({ tools: [tool] }) =>
    calling(tool!.name, filled(tool!.schema, valid));

/** Beside other tools, some packages ask for the output as a last tool. */
const fillingOutput =
  (valid: unknown): Script =>
  ({ format, tools }) =>
    format
      ? { text: JSON.stringify(filled(format, valid)) }
      : calling('json', filled(tools.at(-1)!.schema, valid));

let settings: RunAgentSettings;
let app: TestApp;

@Controller()
class Skills {
  @AgentSkill({ description: 'Thinks.' })
  think(@CurrentTask() task: TaskContext) {
    return runAgent(settings, task);
  }
}

beforeAll(async () => (app = await startApp({ controllers: [Skills] })));
afterAll(() => app.close());

describe.each(PROVIDERS)('%s', (provider) => {
  it.each(SHAPES)('takes $name from a router, as a tool and as an output', async ({ inputSchema, valid }) => {
    const model = modelAt(models, provider);
    const router = new ModelRouter({ model });
    const skill = { id: '1st.skill', name: 'A', description: 'A.', tags: [], examples: [], inputSchema };
    models.otherwise = fillingTool(valid);
    expect(await router.route(message, [skill])).toEqual({ skillId: '1st.skill', data: valid });
    expect(await router.extract({ message, schema: inputSchema })).toEqual(valid);

    const call = jest.fn().mockResolvedValue({ text: 'Fine.', files: [] });
    const tools = await agentTools({ skills: async () => [skill], call } as never);
    settings = { model, tools, providerOptions, output: Output.object({ schema: jsonSchema(inputSchema) }) };
    models.script(fillingTool(valid), fillingOutput(valid));
    const task = await app.send('Go');

    expect(models.refusals).toEqual([]);
    expect(call.mock.calls.map(([, input]) => input)).toEqual([valid]);
    expect(responseOf(task)![0]!.data).toEqual(valid);
  });

  // From version 7 on, Google's package uses a field that takes any JSON Schema.
  if (provider === 'Google' && !IS_AI_6) return;

  it('is refused such a schema as it stands, so the mock does judge', async () => {
    const output = Output.object({
      schema: jsonSchema(SHAPES.find(({ name }) => name === 'Open')!.inputSchema),
    });

    await expect(
      generateText({ model: modelAt(models, provider), prompt: 'Go', output, providerOptions }),
    ).rejects.toMatchObject({ statusCode: 400 });
    expect(models.refusals).toEqual([expect.not.stringContaining('script')]);
  });
});
