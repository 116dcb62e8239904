import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AIMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { interrupt, MemorySaver, MessagesAnnotation, Send, START, StateGraph } from '@langchain/langgraph';
import { ToolNode } from '@langchain/langgraph/prebuilt';
import type { TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

const agent = handlerApp();
const retried = async (id: string) => agent.ended((await agent.tasks.retry(id)).task.id);

function handlerOf(node: (state: typeof MessagesAnnotation.State) => string) {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('node', (state) => ({ messages: [new AIMessage(node(state))] }))
    .addEdge(START, 'node')
    .compile({ checkpointer: new MemorySaver() });
  return (task: TaskContext) => runGraph(graph, task);
}

it.each([randomUUID(), 'order-17'])(
  'gives an old answer to no new question (context %#)',
  async (contextId) => {
    let isDown = true;
    const handler = handlerOf(() => {
      const look = interrupt('Look it up?');
      if (isDown) throw new Error('Down.');
      return `${look} ${interrupt('Pay 9000?')}`;
    });
    const { id } = await agent.run(handler, { contextId });
    await agent.send('yes', { taskId: id });
    isDown = false;

    const task = await retried(id);
    expect(said(task)).toBe('Pay 9000?');
    expect(said(await agent.send('no', { taskId: task.id }))).toBe('yes no');
  },
);

it("answers the retried task's message, though the conversation has gone on", async () => {
  let isDown = true;
  const handler = handlerOf(({ messages }) => {
    if (isDown) throw new Error('Down.');
    return `on ${messages.findLast(({ type }) => type === 'human')!.text}`;
  });
  const failed = await agent.run(handler);
  isDown = false;
  await agent.run(handler, { contextId: failed.contextId });
  expect(said(await retried(failed.id))).toBe(`on ${failed.history![0]!.parts[0]!.text}`);
});

type Nodes = Record<string, (state: typeof MessagesAnnotation.State) => any>;
const says = (text: unknown) => ({ messages: [new AIMessage(String(text))] });
const chain = (nodes: Nodes, checkpointer?: MemorySaver) =>
  new StateGraph(MessagesAnnotation)
    .addSequence(nodes)
    .addEdge(START, Object.keys(nodes)[0]!)
    .compile({ checkpointer });
/** The nodes are made on each run, as a deploy would. */
const running =
  (nodes: (task: TaskContext) => Nodes, saver = new MemorySaver()) =>
  (task: TaskContext) =>
    runGraph(chain(nodes(task), saver), task);
const failing = (times: number) => () => (times-- > 0 ? Promise.reject(new Error('Down.')) : says('Told.'));
const stuckMessage = async (id: string) => (await agent.record(id)).stuck?.message;

describe('a finished node', () => {
  it('does not run again in a retry, whose answers and output stand, though the thread has gone on', async () => {
    let payments = 0;
    const [tell, saver] = [failing(2), new MemorySaver()];
    const pay = (task: TaskContext) => task.emit(`receipt ${++payments}`).then(() => ({}));
    const handler = running(
      (task) => ({ approve: () => says(interrupt('Pay?')), pay: () => pay(task), tell }),
      saver,
    );
    const { id, contextId } = await agent.run(handler);
    await agent.send('yes', { taskId: id });
    await agent.run(
      running(() => ({ chat: () => says('Hi.') }), saver),
      { contextId },
    );

    const task = await retried((await retried(id)).id);
    expect([task.artifacts!.map(({ parts }) => parts[0]!.text), payments]).toEqual([
      ['receipt 1', 'Told.'],
      1,
    ]);
  });

  it.each(['no checkpointer', 'lost its checkpoints'])(
    'does not run again in a graph that has %s',
    async (how) => {
      let payments = 0;
      const nodes = { pay: () => says(++payments), tell: failing(1) };
      const { id } = await agent.run((task) =>
        runGraph(chain(nodes, how === 'no checkpointer' ? undefined : new MemorySaver()), task),
      );

      expect([said(await retried(id)), payments]).toEqual([expect.stringContaining('checkpointer'), 1]);
    },
  );

  it('does not run again after a deploy, in a graph that has no checkpointer', async () => {
    let payments = 0;
    const store = sharedStore();
    const graph = chain({ pay: () => says(++payments), hang: () => new Promise(() => undefined) });
    const old = await startHandlerApp({ store });
    const id = await old.launch((task) => runGraph(graph, task));
    await eventually(() => expect(payments).toBe(1));
    await old.close();

    const next = await startHandlerApp({ store });
    const task = await next.ended(id).finally(() => next.close());
    expect([said(task), payments]).toEqual([expect.stringContaining('needs a checkpointer'), 1]);
  });
});

describe('an interrupt() that has changed', () => {
  it('is asked again, and so is what was answered after it', async () => {
    let price = 10;
    const pay = () => says([interrupt(`Pay ${price}?`), interrupt('Sure?'), price]);
    const { id } = await agent.run(running(() => ({ pay })));
    const reply = async (text: string) => said(await agent.send(text, { taskId: id }));

    price = 9000;
    expect([await reply('a'), await reply('b')]).toEqual(['Pay 9000?', 'Sure?']);
    price = 20;
    expect([await reply('c'), await reply('d'), await reply('e')]).toEqual(['Pay 20?', 'Sure?', 'd,e,20']);
  });

  it('keeps its answer if it is about the same', async () => {
    const { id } = await agent.run(
      running(() => ({ pay: () => says(interrupt({ question: randomUUID(), about: 10 })) })),
    );
    expect(said(await agent.send('yes', { taskId: id }))).toBe('yes');
  });

  it('leaves the task stuck if a step has followed its answer', async () => {
    let price = 10;
    const pay = async (task: TaskContext) => {
      interrupt(`Pay ${price}?`);
      return says([await task.step('pay', () => price), interrupt('Receipt?')]);
    };
    const { id } = await agent.run(running((task) => ({ pay: () => pay(task) })));
    await agent.send('yes', { taskId: id });
    price = 9000;
    await agent.send('no', { taskId: id, configuration: { returnImmediately: true } });
    await eventually(async () => expect(await stuckMessage(id)).toContain('Pay 9000?'));
  });
});

it.each(['a node', 'a node of a subgraph', 'the target of a Send'])(
  'is stuck while %s is renamed',
  async (where) => {
    let name = 'approve';
    const checkpointer = new MemorySaver();
    const graphOf = () => {
      const node = () => says(interrupt('Pay?'));
      if (where === 'a node') return chain({ [name]: node }, checkpointer);
      if (where !== 'the target of a Send')
        return chain({ outer: chain({ [name]: node }) as never }, checkpointer);
      const builder = new StateGraph(MessagesAnnotation).addNode(name, node);
      return builder.addConditionalEdges(START, () => new Send(name, {})).compile({ checkpointer });
    };
    const { id } = await agent.run((task) => runGraph(graphOf(), task));
    name = 'confirm';
    await agent.send('yes', { taskId: id, configuration: { returnImmediately: true } });
    await eventually(async () => expect(await stuckMessage(id)).toContain('the node "approve"'));

    name = 'approve';
    await agent.tasks.resume(id);
    await eventually(async () => expect(said((await agent.record(id)).task)).toBe('yes'));
  },
);

it('fails, and does not end as if it were done, when it is resumed without its next node', async () => {
  let name = 'approve';
  const { id } = await agent.run(running(() => ({ [name]: () => says(interrupt('Pay?')) })));
  name = 'confirm';
  await agent.tasks.answer(id, 'yes');
  expect((await agent.tasks.wait(id)).stuck?.message).toContain('resume() fails it');
  await agent.tasks.resume(id);
  expect(said(await agent.ended(id))).toContain('The graph has changed');
});

describe('task.step', () => {
  it('gives each node its own record, before an interrupt() and in a retry', async () => {
    let count = 0;
    const tell = failing(1);
    const handler = running((task) => ({
      first: async () => says(await task.step('count', () => ++count)),
      second: async () => says([await task.step('count', () => ++count), interrupt('Go on?')]),
      third: async ({ messages }) => {
        const own = await task.step('count', () => ++count);
        await task.step('tell', tell);
        return says([messages.slice(1).map(({ text }) => text), own]);
      },
    }));
    const { id } = await agent.run(handler);
    await agent.send('yes', { taskId: id });
    expect([said(await retried(id)), count]).toEqual(['1,2,yes,3', 3]);
  });

  it('gives each call of a tool its own record, in whatever order they come', async () => {
    const paid: number[] = [];
    const delays = [30, 0, 0, 0, 30, 30];
    const tool_calls = [1, 2, 2].map((cents, index) => ({ name: 'pay', args: { cents }, id: `${index}` }));
    const handler = running((task) => {
      const pay = async ({ cents }: { cents: number }) => {
        await sleep(delays.shift());
        return `${await task.step('pay', () => (paid.push(cents), cents))}`;
      };
      const tools = new ToolNode([tool(pay, { name: 'pay', schema: z.object({ cents: z.number() }) })]);
      const call = async () => {
        const { messages } = await tools.invoke({ messages: [new AIMessage({ content: '', tool_calls })] });
        return says([messages.map(({ text }: AIMessage) => text), interrupt('Fine?')]);
      };
      return { call };
    });
    const { id } = await agent.run(handler);
    expect([said(await agent.send('yes', { taskId: id })), paid]).toEqual(['1,2,2,yes', [2, 2, 1]]);
  });

  it("is not repeated by a node's retry policy, unless it failed", async () => {
    let payments = 0;
    const tell = failing(1);
    const task = await agent.run((task) => {
      const node = async () =>
        says([
          await task.step('pay', () => ++payments),
          await task.step('tell', () => tell()).then(() => 'told'),
        ]);
      const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
      return runGraph(
        new StateGraph(MessagesAnnotation)
          .addNode('node', node, { retryPolicy })
          .addEdge(START, 'node')
          .compile(),
        task,
      );
    });
    expect(said(task)).toBe('1,told');
  });

  it.each([
    [false, '0,1,0,1'],
    [true, expect.stringContaining('internal error')],
  ])(
    'may repeat its name in a node and after the graph, but not after a query (%s)',
    async (queries, expected) => {
      const task = await agent.run(async (task) => {
        const loop = async () => [await task.step('row', () => 0), await task.step('row', () => 1)];
        const inner = await running(() => ({
          node: async () => (queries && (await sleep(1)), says(await loop())),
        }))(task);
        return `${inner as string},${(await loop()).join()}`;
      });
      expect(said(task)).toEqual(expected);
    },
  );
});
