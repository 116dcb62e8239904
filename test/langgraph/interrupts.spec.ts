import { EventEmitter, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { tool } from '@langchain/core/tools';
import {
  Annotation,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from '@langchain/langgraph';
import { createAgent } from 'langchain';
import type { AgentReply } from 'nest-a2a/client';
import { sqliteStore } from 'nest-a2a/sqlite';
import { firstValueFrom } from 'rxjs';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { artifactsOf, closeApps, logged, serveGraph } from '../support/graph-agent.js';
import { sharedStore } from '../support/shared-store.js';

const State = Annotation.Root({ ...MessagesAnnotation.spec, output: Annotation<unknown>() });
type Node = (state: typeof State.State, config: { signal?: AbortSignal }) => any;

const builderOf = (node: Node) => new StateGraph(State).addNode('node', node).addEdge(START, 'node');
const graphOf = (node: Node, checkpointer = new MemorySaver()) => builderOf(node).compile({ checkpointer });
const answer = (reply: AgentReply, value: unknown): Promise<AgentReply> => reply.question!.answer(value);
const heard = ({ messages }: typeof State.State): string => messages.map(({ text }) => text).join();
const CONTEXT = { contextId: '0b9f6a52-6f0e-4a53-9a51-3c2d7c1e8f10' };

describe('interrupt()', () => {
  it('asks, and resumes with no work done twice', async () => {
    let lookups = 0;
    const schema = z.object({});
    const tools = [
      tool(() => `{"kind":"data","data":${++lookups}}`, { name: 'look', schema }),
      tool(() => JSON.stringify({ kind: 'data', data: interrupt('Which seat?') }), {
        name: 'book',
        schema,
      }),
    ];
    const model = fakeModel()
      .respondWithTools(tools.map(({ name }) => ({ name, args: {} })))
      .respond(new AIMessage('Booked.'));
    const graph = createAgent({ model, tools, checkpointer: new MemorySaver() });
    const agent = await serveGraph(graph);

    const asked = await agent.send('Book it');
    expect(asked).toMatchObject({ state: 'TASK_STATE_INPUT_REQUIRED', text: 'Which seat?' });
    expect(Object.entries(artifactsOf(await answer(asked, 'aisle')))).toMatchObject([
      ['data-0', [{ data: 1 }]],
      ['data-1', [{ data: 'aisle' }]],
      ['response', [{ text: 'Booked.' }]],
    ]);
    expect(lookups).toBe(1);
    expect(model.calls.at(-1)!.messages.map(({ type }) => type)).toEqual(['human', 'ai', 'tool', 'tool']);
  });

  it('asks the same question as often as the graph does', async () => {
    const agent = await serveGraph(
      graphOf(() => ({ output: [1, 2, 3].map(() => interrupt('Next?')).join() })),
    );
    let reply = await agent.send('Go');
    for (const word of ['a', 'b', 'c']) reply = await answer(reply, word);

    expect(reply.text).toBe('a,b,c');
  });

  it('asks parallel questions one at a time, and gives each node its own answer', async () => {
    const asking = (name: string) => () => ({ messages: [new AIMessage(`${name}=${interrupt(name)}`)] });
    const graph = new StateGraph(State)
      .addNode('left', asking('left'))
      .addNode(
        'right',
        new StateGraph(State).addNode('inner', asking('right')).addEdge(START, 'inner').compile(),
      )
      .addEdge(START, 'left')
      .addEdge(START, 'right')
      .compile({ checkpointer: new MemorySaver() });
    const agent = await serveGraph(graph, { outputMapper: heard });

    let reply = await agent.send('Go');
    for (let i = 0; i < 2; i++) reply = await answer(reply, reply.text.toUpperCase());
    expect(reply.text).toBe('Go,left=LEFT,right=RIGHT');
  });

  it('sends an object as text and data, and takes data back, false included', async () => {
    const value = { question: 'Pay?', amount: 5 };
    const agent = await serveGraph(graphOf(() => ({ output: { paid: interrupt(value) } })));

    const asked = await agent.send('Go');
    expect(asked).toMatchObject({ text: 'Pay?', data: value });
    expect((await agent.send({ data: false }, { taskId: asked.task!.id })).data).toEqual({ paid: false });
  });

  it('holds the answer to its responseSchema', async () => {
    const responseSchema = z.object({ seats: z.number() });
    const agent = await serveGraph(graphOf(() => ({ output: interrupt('How many?', { responseSchema }) })));

    const again = await answer(await agent.send('Go'), { seats: 'two' });
    expect(again.question?.errors).toMatchObject([{ pointer: '/seats' }]);
    expect((await answer(again, { seats: 2 })).data).toEqual({ seats: 2 });
  });

  it('asks again for an answer that fails a refinement, and only that question', async () => {
    const responseSchema = z.object({ seats: z.number().refine((seats) => seats % 2 === 0, 'must be even') });
    const booked: string[] = [];
    const booking = (name: string) => () => {
      booked.push(`${name}=${interrupt(name, { responseSchema }).seats}`);
      return { messages: [new AIMessage(name)] };
    };
    const graph = new StateGraph(State)
      .addNode('left', booking('left'))
      .addNode('right', booking('right'))
      .addEdge(START, 'left')
      .addEdge(START, 'right')
      .compile({ checkpointer: new MemorySaver() });
    const agent = await serveGraph(graph);

    let reply = await agent.send('Go');
    for (let i = 0; i < 2; i++) reply = await answer(reply, { seats: reply.text.startsWith('left') ? 2 : 3 });
    expect(reply.text).toMatch(/not accepted: .*seats.*must be even\.\n\nright/);
    reply = await answer(reply, { seats: 5 });
    expect(reply.text).toContain('must be even');
    expect((await answer(reply, { seats: 4 })).state).toBe('TASK_STATE_COMPLETED');
    expect(booked).toEqual(['left=2', 'right=4']);
  });

  it('fails the task, and says why, when the checkpoint is gone', async () => {
    const saver = new MemorySaver();
    const agent = await serveGraph(graphOf(() => ({ output: interrupt('Sure?') }), saver));
    const asked = await agent.send('Go');
    await saver.deleteThread(Object.keys(saver.storage)[0]!);

    expect(await answer(asked, 'yes')).toMatchObject({
      state: 'TASK_STATE_FAILED',
      text: expect.stringContaining('durable checkpointer'),
    });
  });

  it.each([
    ['compile it with a checkpointer', builderOf(() => interrupt('Sure?')).compile()],
    [
      'breakpoint',
      builderOf(() => ({})).compile({ checkpointer: new MemorySaver(), interruptBefore: ['node'] }),
    ],
  ])('logs "%s" for a graph that cannot ask', async (remedy, graph) => {
    expect((await (await serveGraph(graph)).send('Go')).state).toBe('TASK_STATE_FAILED');
    expect(logged.join()).toContain(remedy);
  });
});

describe('tasks that share a thread', () => {
  const asking: Node = ({ messages }) => ({
    output: `${messages.at(-1)!.text}:${interrupt('1?')}${interrupt('2?')}`,
  });

  it.each([
    ['a node', () => graphOf(asking)],
    ['a subgraph', () => graphOf(builderOf(asking).compile() as never)],
  ])('each resume their own interrupts in %s', async (_, graph) => {
    const agent = await serveGraph(graph());
    let first = await agent.send('first', CONTEXT);
    let second = await agent.send('second', CONTEXT);
    first = await answer(first, 'a');
    second = await answer(second, 'x');

    expect((await answer(first, 'b')).text).toBe('first:ab');
    expect((await answer(second, 'y')).text).toBe('second:xy');
  });

  it("never get an earlier turn's answer for their own", async () => {
    const agent = await serveGraph(
      graphOf(({ messages }) => (messages.length === 1 ? { messages: [new AIMessage('First.')] } : {})),
    );
    await agent.send('a', CONTEXT);

    expect(await agent.send('b', CONTEXT)).toMatchObject({ state: 'TASK_STATE_COMPLETED', text: '' });
  });

  it('take turns, so that the thread remembers them all', async () => {
    const agent = await serveGraph(graphOf((state) => ({ output: heard(state) })));
    await Promise.all(['a', 'b', 'c'].map((text) => agent.send(text, CONTEXT)));

    expect((await agent.send('d', CONTEXT)).text.split(',').sort()).toEqual(['a', 'b', 'c', 'd']);
    expect((await agent.send('elsewhere')).text).toBe('elsewhere');
  });

  it('take turns across processes that share only their stores', async () => {
    const [store, saver] = [sharedStore(), new MemorySaver()];
    const slow: Node = (state) => sleep(30, { output: heard(state) });
    const agents = [
      await serveGraph(graphOf(slow, saver), {}, { store }),
      await serveGraph(graphOf(slow, saver), {}, { store }),
    ];
    const replies = await Promise.all(
      'a b c d e f'.split(' ').map((text, index) => agents[index % 2]!.send(text, CONTEXT)),
    );

    expect(replies.map(({ text }) => text.split(',').length).sort((a, b) => a - b)).toEqual([
      1, 2, 3, 4, 5, 6,
    ]);
  });

  it('keep the turns that came while one of them waited', async () => {
    const node: Node = (state) => {
      const { text } = state.messages.at(-1)!;
      return text === 'recall'
        ? { output: heard(state) }
        : { messages: [new AIMessage(text === 'chat' ? 'hi' : interrupt('?'))] };
    };
    const agent = await serveGraph(graphOf(node));
    const [first, second] = [await agent.send('first', CONTEXT), await agent.send('second', CONTEXT)];
    await agent.send('chat', CONTEXT);
    await answer(first, 'a');
    await answer(second, 'b');

    const all = (await agent.send('recall', CONTEXT)).text;
    expect(all.split(',').sort()).toEqual(['a', 'b', 'chat', 'first', 'hi', 'recall', 'second']);
  });

  it.each(['output', 'structuredResponse'])(
    "never get an earlier turn's %s, unless they write it too",
    async (key) => {
      const Result = Annotation.Root({ ...State.spec, structuredResponse: Annotation<unknown>() });
      const graph = new StateGraph(Result)
        .addNode('node', ({ messages }) =>
          messages.at(-1)!.text === 'chat'
            ? { messages: [new AIMessage(interrupt('?'))] }
            : { [key]: { n: 1 } },
        )
        .addEdge(START, 'node')
        .compile({ checkpointer: new MemorySaver() });
      const agent = await serveGraph(graph);

      expect((await agent.send('count', CONTEXT)).data).toEqual({ n: 1 });
      expect(await answer(await agent.send('chat', CONTEXT), 'Hi.')).toMatchObject({
        text: 'Hi.',
        data: undefined,
      });
      expect((await agent.send('count', CONTEXT)).data).toEqual({ n: 1 });
    },
  );
});

describe('a cancel', () => {
  it('stops the graph, and leaves a thread that a model accepts', async () => {
    const events = new EventEmitter();
    const wait = tool(
      async (_, { signal }) => {
        events.emit('started');
        await once(signal!, 'abort');
        events.emit('aborted');
        return 'late';
      },
      { name: 'wait', schema: z.object({}) },
    );
    const model = fakeModel()
      .respondWithTools([{ name: 'wait', args: {}, id: 'call' }])
      .respond(new AIMessage('Fresh.'));
    const agent = await serveGraph(createAgent({ model, tools: [wait], checkpointer: new MemorySaver() }));

    const [started, aborted] = [once(events, 'started'), once(events, 'aborted')];
    const { task } = await firstValueFrom(agent.stream('Go', CONTEXT));
    await started;
    expect((await agent.cancel(task!.id)).status.state).toBe('TASK_STATE_CANCELED');
    await aborted;

    expect((await agent.send('Again', CONTEXT)).text).toBe('Fresh.');
    expect(model.calls[1]!.messages.slice(2)).toMatchObject([{ tool_call_id: 'call' }, { content: 'Again' }]);
    expect(logged).toEqual([]);
  });
});

describe('a run that a shutdown cut off', () => {
  it('goes on with its message once, and loses no part', async () => {
    const events = new EventEmitter();
    const model = fakeModel()
      .respondWithTools([{ name: 'report', args: {} }])
      .respondWithTools([{ name: 'hang', args: {} }])
      .respond(new AIMessage('Done.'));
    const schema = z.object({});
    const tools = [
      tool(() => '{"kind":"data","data":1}', { name: 'report', schema }),
      tool(() => (events.emit('hanging') ? new Promise(() => undefined) : 'Back.'), { name: 'hang', schema }),
    ];
    const graph = createAgent({ model, tools, checkpointer: new MemorySaver() });
    const directory = mkdtempSync(join(tmpdir(), 'graph-'));
    const serve = () =>
      serveGraph(graph, {}, { store: sqliteStore({ path: join(directory, 'tasks') }), shutdownGraceMs: 0 });
    try {
      const hanging = once(events, 'hanging');
      const { task } = await firstValueFrom((await serve()).stream('Go'));
      await hanging;
      await closeApps();

      const agent = await serve();
      await eventually(async () =>
        expect((await agent.getTask(task!.id)).status.state).toBe('TASK_STATE_COMPLETED'),
      );
      expect(artifactsOf({ task: await agent.getTask(task!.id) })).toMatchObject({ 'data-0': [{ data: 1 }] });
      expect(model.calls[2]!.messages.map(({ type }) => type)).toEqual(['human', 'ai', 'tool', 'ai', 'tool']);
    } finally {
      await closeApps();
      rmSync(directory, { recursive: true });
    }
  });
});
