import { randomUUID } from 'node:crypto';
import { ChatAnthropic } from '@langchain/anthropic';
import type { BaseChatModel } from '@langchain/core/language_models/chat_models';
import type { BaseMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { ChatGoogleGenerativeAI } from '@langchain/google-genai';
import { Annotation, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ChatOpenAI } from '@langchain/openai';
import {
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  piiMiddleware,
  providerStrategy,
} from 'langchain';
import { emitDataPartTool, emitFilePartTool } from 'nest-a2a/langgraph';
import { lastValueFrom, toArray } from 'rxjs';
import { z } from 'zod';
import { artifactsOf, serveGraph } from '../support/graph-agent.js';
import { calling, modelServer } from '../support/models/server.js';

const models = modelServer();
const common = { apiKey: 'none', maxRetries: 0 };
const openai = (useResponsesApi: boolean) =>
  new ChatOpenAI({ ...common, model: 'gpt-4o', useResponsesApi, configuration: { baseURL: models.url } });
const PROVIDERS: Record<string, () => BaseChatModel> = {
  Anthropic: () => new ChatAnthropic({ ...common, model: 'claude-sonnet-4-5', anthropicApiUrl: models.url }),
  OpenAI: () => openai(false),
  'OpenAI Responses': () => openai(true),
  Gemini: () => new ChatGoogleGenerativeAI({ ...common, model: 'gemini-2.5-flash', baseUrl: models.url }),
};

const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
const schema = z.object({ id: z.number() });
const lookUp = tool(() => 'PRIVATE margin 40%', { name: 'look_up', description: 'Looks up.', schema });
const fileOf = (name: string, mediaType: string) => ({ name, mediaType, bytes: Buffer.from('abc') });

let context: { contextId: string };
beforeEach(() => (context = { contextId: randomUUID() }));

describe.each(Object.keys(PROVIDERS))('with %s', (provider) => {
  const serve = (settings: object = {}, options = {}) =>
    serveGraph(
      createAgent({
        model: PROVIDERS[provider]!(),
        tools: [lookUp],
        checkpointer: new MemorySaver(),
        ...settings,
      }),
      options,
    );

  it.each([
    ['says nothing', {}],
    ['only thinks', { thinking: 'PRIVATE thought' }],
    ['refuses', { finish: 'refusal' as const }],
  ])('a model that %s after a tool gives no text, and the context goes on', async (_, last) => {
    const agent = await serve();
    models.script({ text: 'Let me look.', ...calling('look_up', { id: 1 }) }, last, { text: 'Still here.' });

    const reply = await agent.send('Look', context);
    expect(reply).toMatchObject({ state: 'TASK_STATE_COMPLETED', text: '' });
    expect(JSON.stringify(reply.task)).not.toContain('PRIVATE');
    expect((await agent.send('Hello?', context)).text).toBe('Still here.');
  });

  it("a returnDirect tool's answer is the result", async () => {
    const direct = tool(() => 'Shipped.', {
      name: 'state',
      description: 'Says.',
      schema,
      returnDirect: true,
    });
    const agent = await serve({ tools: [lookUp, direct] });
    models.script(calling('look_up', { id: 1 }), { text: 'One moment.', ...calling('state', { id: 1 }) });

    expect(artifactsOf(await agent.send('Where?'))).toMatchObject({ response: [{ text: 'Shipped.' }] });
  });

  it('the model calls of middleware do not stream, and those of the agent do', async () => {
    const judge = PROVIDERS[provider]!();
    const consult = async ({ messages }: { messages: BaseMessage[] }) => {
      await judge.invoke(messages.slice(0, 1));
    };
    const middleware = createMiddleware({
      name: 'Guard',
      beforeAgent: consult,
      beforeModel: consult,
      wrapModelCall: async (request, handler) => {
        await consult(request);
        return handler(request);
      },
      afterModel: consult,
      afterAgent: consult,
    });
    const agent = await serve({ middleware: [middleware] }, { streaming: true });
    const verdict = { text: ['PRIVATE', ' verdict'] };
    models.script(verdict, verdict, verdict, { text: ['Hel', 'lo.'] }, verdict, verdict);

    const events = await lastValueFrom(agent.stream('Hi').pipe(toArray()));
    const texts = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts[0]!.text ?? []);
    expect(texts).toEqual(['Hel', 'lo.', 'Hello.']);
    expect(models.requests).toHaveLength(6);
  });

  it.each([
    ['report.docx', DOCX],
    ['clip.mp4', 'video/mp4'],
    ['call.wav', 'audio/wav'],
    ['photo.heic', 'image/heic'],
  ])('%s reaches the model or is refused by name, and the context goes on', async (name, mediaType) => {
    const agent = await serve();
    models.otherwise = { text: 'Read.' };
    const isRead = provider === 'Gemini' ? mediaType !== DOCX : provider === 'OpenAI' && name === 'call.wav';

    const reply = await agent.send({ text: 'Sum up', files: [fileOf(name, mediaType)] }, context);
    expect(models.requests.map(({ messages }) => messages[0]!.files)).toEqual(isRead ? [[mediaType]] : []);
    expect(reply.state).toBe(isRead ? 'TASK_STATE_COMPLETED' : 'TASK_STATE_FAILED');
    expect(reply.text).toContain(isRead ? 'Read.' : `cannot read the file "${name}"`);

    expect((await agent.send('And now?', context)).text).toBe('Read.');
    const [first] = models.requests.at(-1)!.messages;
    expect(first!.files).toEqual(isRead ? [mediaType] : []);
    expect(first!.text).toMatch(isRead ? /^Sum up$/ : /^Sum up\s+.The file \S+ was not read/);
  });

  it('the emit tools are accepted, and take JSON as text', async () => {
    const agent = await serve({ tools: [emitDataPartTool(), emitFilePartTool()] });
    models.script(
      calling('emit_data_part', { data: '{"seats":' }),
      calling('emit_data_part', { data: '{"seats":2}' }),
      { text: 'Sent.' },
    );

    expect(artifactsOf(await agent.send('Go'))).toMatchObject({ 'data-0': [{ data: { seats: 2 } }] });
    expect(models.results[0]).toContain('JSON');
  });

  it('streaming: false asks for whole answers, so that thoughts do not break responseFormat', async () => {
    const closed = provider === 'Gemini' ? {} : { additionalProperties: false };
    const responseFormat = providerStrategy({
      type: 'object',
      properties: { city: { type: 'string' } },
      required: ['city'],
      ...closed,
    });
    const agent = await serve({ tools: [], responseFormat }, { streaming: false });
    models.script({ thinking: 'PRIVATE thought', text: ['{"city":', '"Rome"}'] });

    const { data } = await agent.send('Where?');
    expect([data, ...models.refusals]).toEqual([{ city: 'Rome' }]);
    expect(models.requests).toMatchObject([{ streams: false }]);
  });

  describe.each(['batched', 'per_call'] as const)('human in the loop, %s', (interruptMode) => {
    const json = (decision: object) =>
      JSON.stringify(interruptMode === 'batched' ? { decisions: [decision] } : decision);

    it.each([
      ['approve', [7]],
      ['Reject.', []],
      [json({ type: 'approve' }), [7]],
    ])('takes %s, and asks again for anything else', async (answer, expected) => {
      const paid: number[] = [];
      const pay = tool(({ id }) => `${paid.push(id)}`, { name: 'pay', description: 'Pays.', schema });
      const interruptOn = { pay: { allowedDecisions: ['approve' as const, 'reject' as const] } };
      const middleware = [humanInTheLoopMiddleware({ interruptOn, interruptMode })];
      const agent = await serve({ tools: [pay], middleware });
      models.script(calling('pay', { id: 7 }), { text: 'Done.' });

      const asked = await agent.send('Pay');
      expect(asked.text).toMatch(/pay[^]*"id": 7[^]*Answer "approve" or "reject"/);
      const to = { taskId: asked.task!.id };
      const wrong = [json({ type: 'aprove' }), json({ type: 'respond', message: 'x' }), '{"decisions":[]}'];
      for (const words of ['aprove', 'I do not approve', ...wrong])
        expect((await agent.send(words, to)).state).toBe('TASK_STATE_INPUT_REQUIRED');
      expect((await agent.send(answer, to)).text).toBe('Done.');
      expect(paid).toEqual(expected);
    });
  });

  // Gemini sends arguments as an object, so they cannot be broken.
  if (provider !== 'Gemini') {
    it('a tool call whose arguments are no JSON does not break the context', async () => {
      const agent = await serve();
      models.script(calling('look_up', 'id=1'), { text: 'Fine.' });

      await agent.send('Look', context);
      expect((await agent.send('Again', context)).text).toBe('Fine.');
      expect(models.refusals).toEqual([]);
    });
  }
});

it('mends the history of a graph whose reducer only joins lists', async () => {
  const messages = Annotation<BaseMessage[]>({ reducer: (all, more) => all.concat(more), default: () => [] });
  const graph = new StateGraph(Annotation.Root({ messages }))
    .addNode('model', async (state) => ({ messages: [await PROVIDERS.Anthropic!().invoke(state.messages)] }))
    .addEdge(START, 'model')
    .compile({ checkpointer: new MemorySaver() });
  const agent = await serveGraph(graph);
  models.script({ text: 'Fine.' });

  await agent.send({ text: 'Sum up', files: [fileOf('a.docx', DOCX)] }, context);
  expect((await agent.send('Again', context)).text).toBe('Fine.');
  expect(models.requests[0]!.messages.map(({ text }) => text).join('')).toMatch(/^Sum up\s+\(.*\)Again$/);
});

it.each(['an agent', 'an agent that a node calls'])(
  'streams nothing that piiMiddleware redacts in %s',
  async (where) => {
    const middleware = [piiMiddleware('email', { strategy: 'redact', applyToOutput: true })];
    const inner = createAgent({ model: PROVIDERS.OpenAI!(), middleware });
    const outer = new StateGraph(MessagesAnnotation)
      .addNode('node', (state) => inner.invoke(state))
      .addEdge(START, 'node');
    const agent = await serveGraph<unknown>(where === 'an agent' ? inner : outer.compile());
    models.script({ text: ['Write to ', 'ann@example.com', '.'] });

    const events = JSON.stringify(await lastValueFrom(agent.stream('Who?').pipe(toArray())));
    expect(events).toContain('Write to [REDACTED_EMAIL].');
    expect(events).not.toContain('ann@');
  },
);

it('streams the answer of an agent whose only middleware asks for approvals', async () => {
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { look_up: true } })];
  const agent = await serveGraph(createAgent({ model: PROVIDERS.OpenAI!(), tools: [lookUp], middleware }));
  models.script({ text: ['Hel', 'lo.'] });

  const events = await lastValueFrom(agent.stream('Hi').pipe(toArray()));
  expect(events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts[0]!.text ?? [])).toEqual([
    'Hel',
    'lo.',
    'Hello.',
  ]);
});

it('does not blame a file for a model that is busy', async () => {
  const agent = await serveGraph(createAgent({ model: PROVIDERS.OpenAI!() }));
  models.script({ status: 503 });

  expect((await agent.send({ files: [fileOf('a.png', 'image/png')] })).text).toContain('internal error');
});

it('takes a decision for each of several calls, an edit among them', async () => {
  const paid: number[] = [];
  const tools = ['pay', 'refund'].map((name) => tool(({ id }) => `${paid.push(id)}`, { name, schema }));
  const interruptOn = { pay: true, refund: { allowedDecisions: ['reject' as const] } };
  const middleware = [humanInTheLoopMiddleware({ interruptOn })];
  const agent = await serveGraph(
    createAgent({ model: PROVIDERS.OpenAI!(), tools, middleware, checkpointer: new MemorySaver() }),
  );
  models.script(
    {
      calls: [
        ['pay', { id: 1 }],
        ['refund', { id: 2 }],
      ],
    },
    { text: 'Done.' },
  );

  const asked = await agent.send('Go');
  expect(asked.text).toContain('Answer "reject" for all 2 calls.');
  const to = { taskId: asked.task!.id };
  const edit = { type: 'edit', editedAction: { name: 'pay', args: { id: 3 } } };
  for (const wrong of ['approve', { data: { decisions: [edit, edit] } }, { data: { decisions: [edit] } }])
    expect((await agent.send(wrong, to)).state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect((await agent.send({ data: { decisions: [edit, { type: 'reject' }] } }, to)).text).toBe('Done.');
  expect(paid).toEqual([3]);
});
