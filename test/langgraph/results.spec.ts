import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { once } from 'node:events';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { RunnableLambda } from '@langchain/core/runnables';
import { tool } from '@langchain/core/tools';
import { FakeListChatModel } from '@langchain/core/utils/testing';
import { Annotation, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { createAgent, toolStrategy } from 'langchain';
import { connectAgent } from 'nest-a2a/client';
import { emitDataPartTool, emitFilePartTool, runGraph } from 'nest-a2a/langgraph';
import { lastValueFrom, toArray } from 'rxjs';
import { z } from 'zod';
import { artifactsOf, logged, serveGraph } from '../support/graph-agent.js';
import { skillApp } from '../support/skill-app.js';

const State = Annotation.Root({
  ...MessagesAnnotation.spec,
  structuredResponse: Annotation<unknown>(),
  output: Annotation<unknown>(),
});
const graphOf = (node: (state: typeof State.State) => any) =>
  new StateGraph(State).addNode('node', node).addEdge(START, 'node').compile();

const dataPart = (data: unknown): string => JSON.stringify({ kind: 'data', data });
const toolGiving = (name: string, result: unknown) => tool(() => result, { name, schema: z.object({}) });
const calling = (...names: string[]) =>
  fakeModel()
    .respondWithTools(names.map((name) => ({ name, args: {} })))
    .respond(new AIMessage('Done.'));
const contents = (parts: any[] = []) => parts.map((part) => part.text ?? part.data);

describe("a graph's final state", () => {
  const said = [new AIMessage('Said.')];
  const blocks = [
    { type: 'reasoning', reasoning: 'Hmm.' },
    { type: 'text', text: 'In ' },
    { type: 'text', text: 'blocks.' },
  ];

  it.each([
    [
      'structuredResponse and text',
      { structuredResponse: { a: 1 }, output: 'x', messages: said },
      ['Said.', { a: 1 }],
    ],
    ['structuredResponse alone', { structuredResponse: { a: 1 } }, [{ a: 1 }]],
    ['an object as output', { output: { text: 'b' }, messages: said }, [{ text: 'b' }]],
    ['a string as output', { output: 'Out.', messages: said }, ['Out.']],
    ['only a last AI message', { messages: [new AIMessage('Earlier.'), ...said] }, ['Said.']],
    ['a message of blocks', { messages: [new AIMessage({ content: blocks })] }, ['In blocks.']],
  ])('is mapped when it has %s', async (_, update, expected) => {
    const agent = await serveGraph(graphOf(() => update));
    const artifacts = artifactsOf(await agent.send({ data: {} }));

    expect(Object.keys(artifacts)).toEqual(['response']);
    expect(contents(artifacts.response)).toEqual(expected);
  });

  it('is otherwise JSON text, without what the output schema keeps private', async () => {
    const output = Annotation.Root({ length: Annotation<number>() });
    const stateSchema = Annotation.Root({ ...output.spec, secret: Annotation<string>() });
    const graph = new StateGraph({ stateSchema, output })
      .addNode('count', ({ secret }) => ({ length: secret.length }))
      .addEdge(START, 'count')
      .compile();
    const agent = await serveGraph(graph, { input: ({ text }) => ({ secret: text }) });

    expect(contents(artifactsOf(await agent.send('four')).response)).toEqual(['{"length":4}']);
  });

  it('goes through a custom mapper', async () => {
    const agent = await serveGraph(
      graphOf(({ output }) => ({ output: [output, 2] })),
      { input: { output: 1 }, outputMapper: ({ output }) => ({ text: 'Mapped.', data: output }) },
    );
    expect(contents(artifactsOf(await agent.send('Go')).response)).toEqual(['Mapped.', [1, 2]]);
  });

  it("has an agent's responseFormat as data, on that turn only", async () => {
    const responseFormat = toolStrategy(z.object({ city: z.string() }).meta({ title: 'answer' }));
    const model = fakeModel()
      .respondWithTools([{ name: 'answer', args: { city: 'Rome' } }])
      .respond(new AIMessage('Welcome.'));
    const agent = await serveGraph(createAgent({ model, responseFormat, checkpointer: new MemorySaver() }));

    const { data, contextId } = await agent.send('Where?');
    expect(data).toEqual({ city: 'Rome' });
    expect(await agent.send('Thanks', { contextId })).toMatchObject({ text: 'Welcome.', data: undefined });
  });
});

describe("a graph's input", () => {
  it("holds the message's text, data and files", async () => {
    const model = fakeModel().respond(new AIMessage('Seen.'));
    const agent = await serveGraph(createAgent({ model }));
    const files = [
      { name: 'a.csv', mediaType: 'text/csv', bytes: Buffer.from('x,y') },
      { name: 'b.png', mediaType: 'image/png', bytes: Buffer.from([1, 2, 3]) },
    ];
    await agent.send({ text: 'Look', data: { n: 1 }, files });

    expect(model.calls[0]!.messages.at(-1)!.contentBlocks).toMatchObject([
      { type: 'text', text: 'Look\n\n{"n":1}' },
      { type: 'text', text: '\n\nFile a.csv:\nx,y' },
      { type: 'image', mimeType: 'image/png', data: 'AQID' },
    ]);
  });

  it('has a file sent by URL only where the outbound guard allows it', async () => {
    let downloads = 0;
    const server = createServer((_, response) => response.end(`download ${++downloads}`)).listen(
      0,
      '127.0.0.1',
    );
    await once(server, 'listening');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/a.txt`;
    const message = { files: [{ name: 'a.txt', mediaType: 'text/plain', url }] };
    const echo = graphOf(({ messages }) => ({ output: messages[0]!.text }));
    try {
      const refused = await (await serveGraph(echo)).send(message);
      expect(refused).toMatchObject({ state: 'TASK_STATE_FAILED', text: expect.stringContaining('a.txt') });
      const allowing = await serveGraph(echo, {}, { outbound: { allow: ['127.0.0.1/32'] } });
      expect((await allowing.send(message)).text).toContain('download 1');
    } finally {
      server.close();
    }
  });
});

describe("a model's tokens", () => {
  it('stream, each message replacing the one before, and the result replaces them all', async () => {
    const model = new FakeListChatModel({ responses: ['ab', 'hidden', 'cd'] });
    const graph = graphOf(async () => {
      await model.invoke('draft');
      await model.invoke('check', { tags: ['nostream'] });
      return { output: `${(await model.invoke('answer')).text}!` };
    });
    const agent = await serveGraph(graph);
    const events = await lastValueFrom(agent.stream('Go').pipe(toArray()));

    const chunks = events.flatMap(({ artifactUpdate: update }) =>
      update ? `${update.append ? '+' : '='}${update.artifact.parts[0]!.text}` : [],
    );
    expect(chunks).toEqual(['=a', '+b', '=c', '+d', '=cd!']);
    expect(contents(artifactsOf({ task: await agent.getTask(events[0]!.task!.id) }).response)).toEqual([
      'cd!',
    ]);
  });

  it('do not stream from inside a tool', async () => {
    const inner = new FakeListChatModel({ responses: ['private'] });
    const think = tool(async () => (await inner.invoke('?')).text, { name: 'think', schema: z.object({}) });
    const agent = await serveGraph(createAgent({ model: calling('think'), tools: [think] }));
    const events = await lastValueFrom(agent.stream('Go').pipe(toArray()));

    expect(events.flatMap(({ artifactUpdate }) => contents(artifactUpdate?.artifact.parts))).toEqual([
      'Done.',
    ]);
  });
});

describe("a tool's result", () => {
  const file = '{ "file": { "name": "a.txt", "mimeType": "text/plain", "bytes": "aGk=" }, "kind": "file" }';

  it.each([
    ['prose', `Here {is} a "file: ${file} and ${dataPart({ s: '}{' })}, then ${dataPart([2])}.`],
    ['blocks', [file, dataPart({ s: '}{' }), dataPart([2])].map((text) => ({ type: 'text', text }))],
  ])('gives up the file and data in its %s, in order', async (_, result) => {
    const agent = await serveGraph(
      createAgent({ model: calling('report'), tools: [toolGiving('report', result)] }),
    );
    const artifacts = artifactsOf(await agent.send('Go'));

    expect(Object.entries(artifacts)).toMatchObject([
      ['file-0', [{ raw: 'aGk=', filename: 'a.txt', mediaType: 'text/plain' }]],
      ['data-0', [{ data: { s: '}{' } }]],
      ['data-1', [{ data: [2] }]],
      ['response', [{ text: 'Done.' }]],
    ]);
  });

  it('has a part that is too large or malformed reported in a status, and the others kept', async () => {
    const result = `${dataPart('é'.repeat(50))} {"kind":"file","file":{"bytes":"%%"}} ${dataPart(1)}`;
    const graph = createAgent({ model: calling('report'), tools: [toolGiving('report', result)] });
    const agent = await serveGraph(graph, { maxPartBytes: 100 });
    const events = await lastValueFrom(agent.stream('Go').pipe(toArray()));

    expect(events.flatMap(({ statusUpdate }) => contents(statusUpdate?.status.message?.parts))).toEqual([
      'A part from report was left out: it has 125 bytes, and maxPartBytes is 100.',
      expect.stringMatching(/left out.*base64/),
    ]);
    expect(events.flatMap(({ artifactUpdate }) => contents(artifactUpdate?.artifact.parts))).toEqual([
      1,
      'Done.',
    ]);
    expect(logged).toHaveLength(2);
  });

  it.each([
    [['trusted'], ['trusted', 'Done.']],
    [false as const, ['Done.']],
  ])('is scanned as scanTools %j says', async (scanTools, expected) => {
    const tools = ['web', 'trusted'].map((name) => toolGiving(name, dataPart(name)));
    const agent = await serveGraph(createAgent({ model: calling('web', 'trusted'), tools }), { scanTools });
    expect(contents(Object.values(artifactsOf(await agent.send('Go'))).flat())).toEqual(expected);
  });

  it('is not repeated by a later turn, though a new call with the same id and result counts', async () => {
    const call = [{ name: 'report', args: {}, id: 'call_0' }];
    const said = () => new AIMessage('Done.');
    const called = () => new AIMessage({ content: '', tool_calls: call });
    const model = fakeModel().respond(called).respond(said).respond(said).respond(called).respond(said);
    const tools = [toolGiving('report', dataPart(1))];
    const agent = await serveGraph(createAgent({ model, tools, checkpointer: new MemorySaver() }));

    const first = await agent.send('One');
    const { contextId } = first;
    const turns = [first, await agent.send('Two', { contextId }), await agent.send('Three', { contextId })];
    expect(turns.map((turn) => Object.keys(artifactsOf(turn)).join())).toEqual([
      'data-0,response',
      'response',
      'data-0,response',
    ]);
    expect(model.calls[2]!.messages.map(({ type }) => type)).toEqual(['human', 'ai', 'tool', 'ai', 'human']);
  });

  it('is found in a subgraph that keeps its messages to itself', async () => {
    const inner = createAgent({ model: calling('report'), tools: [toolGiving('report', dataPart(1))] });
    const graph = graphOf(async ({ messages }) => ({
      output: (await inner.invoke({ messages })).messages.at(-1)!.text,
    }));
    const artifacts = artifactsOf(await (await serveGraph(graph)).send('Go'));

    expect(contents(Object.values(artifacts).flat())).toEqual([1, 'Done.']);
  });

  it('comes from emit_data_part and emit_file_part, which tell the model of a wrong call', async () => {
    const about = { name: 'a.md', mediaType: 'text/markdown' };
    const model = fakeModel()
      .respondWithTools([
        { name: 'emit_data_part', args: { data: [{ root: 'card' }] } },
        { name: 'emit_file_part', args: { ...about, text: 'é', url: '' } },
        { name: 'emit_file_part', args: { ...about, url: 'https://files.example/a.md' } },
        { name: 'emit_file_part', args: about },
      ])
      .respond(new AIMessage('Done.'));
    const tools = [emitDataPartTool({ mediaType: 'application/a2ui+json' }), emitFilePartTool()];
    const agent = await serveGraph(createAgent({ model, tools }));

    expect(artifactsOf(await agent.send('Go'))).toEqual({
      'data-0': [expect.objectContaining({ data: [{ root: 'card' }], mediaType: 'application/a2ui+json' })],
      'file-0': [{ raw: 'w6k=', filename: 'a.md', mediaType: 'text/markdown' }],
      'file-1': [{ url: 'https://files.example/a.md', filename: 'a.md', mediaType: 'text/markdown' }],
      response: [expect.objectContaining({ text: 'Done.' })],
    });
    expect(model.calls[1]!.messages.at(-1)!.text).toContain('exactly one of text, bytes and url');
  });
});

it("calls the app's own callbacks once, whether they are on the graph, in the options or on a runnable around it", async () => {
  const started: string[] = [];
  const noting = (where: string) => ({
    callbacks: [{ awaitHandlers: true, handleChatModelStart: () => void started.push(where) }],
  });
  const model = new FakeListChatModel({ responses: ['Hi.'] });
  const graph = graphOf(async ({ messages }) => ({ messages: [await model.invoke(messages)] }));
  const { app, url } = await skillApp(async (task) => {
    await runGraph(graph.withConfig(noting('graph')), task);
    await runGraph(graph, task, { config: noting('options') });
    return RunnableLambda.from(() => runGraph(graph, task)).invoke(null, noting('around'));
  });
  const { text } = await connectAgent({ url }).send('Hello');
  await app.close();
  expect([text, started]).toEqual(['Hi.', ['graph', 'options', 'around']]);
});
