import { AIMessage, type BaseMessage } from '@langchain/core/messages';
import { StructuredTool, tool } from '@langchain/core/tools';
import { interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import type { StepOptions, StepRun, TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { cancelStuck, DAY, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

// `ToolNode` hands every error to the model, which takes a failed payment for one that is still to be made.

const agent = handlerApp();
const Duty = z.object({ cents: z.number() });
afterEach(() => cancelStuck(agent));

/** Its model calls `pay`, with `confirm` beside it if that is wanted, and then says what it has heard. */
function customs(options: StepOptions, { confirms = false, isStored = true, isClass = false } = {}) {
  const world = {
    name: 'pay',
    schema: Duty as z.ZodObject,
    bank: (): string => 'Paid.',
    keys: [] as string[],
    heard: [] as string[],
    isModelDown: false,
    /** The model calls `pay` in every turn. */
    insists: false,
    cents: 500,
  };
  const checkpointer = isStored ? new MemorySaver() : undefined;
  function model({ messages }: { messages: BaseMessage[] }) {
    world.heard = messages.flatMap((message) => (message.type === 'tool' ? message.text : []));
    if (world.heard.length > 0 && world.isModelDown) throw new Error('The model is down.');
    const isOver = world.insists ? messages.at(-1)?.type === 'tool' : world.heard.length > 0;
    const names = isOver ? [] : ['pay', ...(confirms ? ['confirm'] : [])];
    const tool_calls = names.map((name) => ({
      id: `${name} ${messages.length}`,
      name,
      args: { cents: world.cents },
    }));
    return { messages: [new AIMessage({ content: world.heard.join(' '), tool_calls })] };
  }
  function handler(task: TaskContext) {
    const pay = () =>
      task.step('pay', (step) => (world.keys.push(step.idempotencyKey), world.bank()), options);
    const confirm = async () => (await task.step('wait', () => 1), String(interrupt('Sure?')));
    class Pay extends StructuredTool {
      name = 'pay';
      description = 'Pays.';
      schema = Duty;
      _call = pay;
    }
    const tools = [
      isClass ? new Pay() : tool(pay, { name: world.name, schema: world.schema }),
      tool(confirm, { name: 'confirm', schema: Duty }),
    ];
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('model', model)
      .addNode('tools', new ToolNode(tools))
      .addEdge(START, 'model')
      .addConditionalEdges('model', toolsCondition)
      .addEdge('tools', 'model');
    return runGraph(graph.compile({ checkpointer }), task);
  }
  return { world, handler };
}

const oneNode = (node: () => Promise<object>) =>
  new StateGraph(MessagesAnnotation).addNode('node', node).addEdge(START, 'node');

function fail(status: number): () => never {
  return () => {
    throw Object.assign(new Error('Not paid.'), { status });
  };
}

it.each([
  [{ commit: true }, 'TASK_STATE_FAILED', 0],
  [{}, 'TASK_STATE_COMPLETED', 1],
])(
  'stops a class tool, whose repeat would not be seen, before a commit: %j',
  async (options, state, paid) => {
    const { world, handler } = customs(options, { isClass: true });
    const { task, error } = await agent.record((await agent.run(handler)).id);
    expect([task.status.state, world.keys.length, error?.message.includes('tool()') ?? false]).toEqual([
      state,
      paid,
      !paid,
    ]);
  },
);

it('stops a class tool before a commit inside another step', async () => {
  const bank = jest.fn(() => 'Paid.');
  const { id } = await agent.run((task) => {
    class Pay extends StructuredTool {
      name = 'pay';
      description = 'Pays.';
      schema = z.object({});
      _call = () => task.step('checkout', () => task.step('pay', bank, { commit: true }));
    }
    const node = async () => ({ messages: [new AIMessage(await new Pay().invoke({}))] });
    return runGraph(oneNode(node).compile(), task);
  });
  expect([(await agent.record(id)).error?.message, bank.mock.calls]).toEqual([
    expect.stringContaining('tool()'),
    [],
  ]);
});

it('lets a node commit once its class tool is over', async () => {
  class Rate extends StructuredTool {
    name = 'rate';
    description = 'Gives the rate.';
    schema = z.object({});
    _call = async () => '5';
  }
  const { status } = await agent.run((task) => {
    const node = async () => {
      const rate = await new Rate().invoke({});
      return { messages: [new AIMessage(await task.step('pay', () => `Paid ${rate}.`, { commit: true }))] };
    };
    return runGraph(oneNode(node).compile(), task);
  });
  expect(status.state).toBe('TASK_STATE_COMPLETED');
});

describe.each([{ commit: true }, {}])('a tool that pays in a step with %j', (options) => {
  it('is stuck in doubt before the model hears of it, and gives the model what an operator has found', async () => {
    const { world, handler } = customs(options);
    world.bank = fail(504);
    const id = await agent.launch(handler);
    expect([(await agent.tasks.wait(id)).stuck?.message, world.heard]).toEqual([
      expect.stringContaining('may be done'),
      [],
    ]);

    await agent.tasks.resume(id, { done: { 'langgraph:start / pay': 'Found paid.' } });
    expect([said(await agent.ended(id)), world.keys.length]).toEqual(['Found paid.', 1]);
  });

  it('tells the next turn that a payment in doubt may be done', async () => {
    const { world, handler } = customs(options);
    world.bank = fail(504);
    const sending = { contextId: crypto.randomUUID() };
    await agent.tasks.wait(
      (await agent.run(handler, { ...sending, configuration: { returnImmediately: true } })).id,
    );
    expect(said(await agent.run(handler, sending))).toContain('may be done');
  });

  it.each([
    ['is stuck', 500, 1],
    ['is canceled', 500, 1],
    ['is stuck', 600, 2],
    ['is found paid', 500, 2],
  ])(
    'where a turn with a payment of 500 in doubt %s, pays %d in later turns only if that is safe',
    async (how, cents, payments) => {
      const { world, handler } = customs(options);
      [world.bank, world.insists] = [fail(504), true];
      const sending = { contextId: crypto.randomUUID(), configuration: { returnImmediately: true } };
      const turn = async () => (await agent.tasks.wait((await agent.run(handler, sending)).id)).task;
      const { id } = await turn();
      if (how === 'is canceled') await agent.tasks.cancel(id);
      if (how === 'is found paid')
        await agent.tasks.resume(id, { done: { pay: 'Paid.' } }).then(() => agent.ended(id));

      [world.bank, world.cents] = [() => 'Paid.', cents];
      if (payments === 1) await turn();
      expect([said(await turn()).includes('did not run'), world.keys.length]).toEqual([
        payments === 1,
        payments,
      ]);
    },
  );

  it.each(['waits', 'is canceled'])(
    'repeats no payment whose result the model never got, from a turn that %s',
    async (how) => {
      const { world, handler } = customs(options, { confirms: true });
      world.insists = true;
      const sending = { contextId: crypto.randomUUID() };
      const { id } = await agent.run(handler, sending);
      if (how === 'is canceled') await agent.tasks.cancel(id);
      for (const _ of ['next', 'later']) {
        const { id: later } = await agent.run(handler, sending);
        await agent.tasks.answer(later, 'yes');
        await agent.ended(later);
        expect([world.heard.at(-2), world.keys.length]).toEqual([expect.stringContaining('did not run'), 1]);
      }
    },
  );

  it('pays again in a later turn where the model got the result, though that turn failed', async () => {
    const { world, handler } = customs(options);
    [world.insists, world.isModelDown] = [true, true];
    const sending = { contextId: crypto.randomUUID() };
    await agent.run(handler, sending);
    world.isModelDown = false;
    expect([said(await agent.run(handler, sending)), world.keys.length]).toEqual(['Paid. Paid.', 2]);
  });

  it('lets the model hear of a payment that is declined', async () => {
    const { world, handler } = customs(options);
    world.bank = fail(402);
    expect(said(await agent.run(handler))).toContain('Not paid.');
  });

  it('warns its caller if the task then fails', async () => {
    const { world, handler } = customs(options);
    world.isModelDown = true;
    expect((await agent.run(handler)).status.message?.metadata).toEqual({ mayBeDone: true });
  });

  it.each([
    ['is renamed', { name: 'transfer' }],
    ['gets a lower limit', { schema: z.object({ cents: z.number().max(100) }) }],
  ])('is stuck, until that is taken back, if it has paid and then %s', async (_, change) => {
    const { world, handler } = customs(options, { confirms: true });
    const store = sharedStore();
    const before = await startHandlerApp({ store });
    const { id } = await before.run(handler);
    Object.assign(world, change);
    await before.tasks.answer(id, 'yes');
    expect((await before.tasks.wait(id)).stuck?.message).toContain(
      'without the step "langgraph:start / pay"',
    );
    await expect(before.tasks.resume(id)).rejects.toThrow('force');
    await before.close();

    Object.assign(world, { name: 'pay', schema: Duty });
    const after = await startHandlerApp({ store });
    await advanceTime(after.app, DAY);
    expect([said(await after.ended(id)), world.keys.length]).toEqual(['Paid. yes', 1]);
    await after.close();
  });

  it('fails with a warning where it is in doubt and its graph has no checkpointer', async () => {
    const { world, handler } = customs(options, { isStored: false });
    world.bank = fail(504);
    const { status } = await agent.run(handler);
    expect([status.state, status.message?.metadata, world.heard]).toEqual([
      'TASK_STATE_FAILED',
      { mayBeDone: true },
      [],
    ]);
  });

  it('is not called again, even with other input, by a node that catches its failure in doubt', async () => {
    let payments = 0;
    const id = await agent.launch((task) => {
      const bank = ({ idempotencyKey }: StepRun) => (payments++, idempotencyKey && fail(504)());
      const pay = tool(() => task.step('pay', bank, options), { name: 'pay', schema: Duty });
      const node = () =>
        pay
          .invoke({ cents: 2 })
          .catch(() => pay.invoke({ cents: 1 }))
          .then(() => ({}));
      return runGraph(oneNode(node).compile({ checkpointer: new MemorySaver() }), task);
    });
    expect([(await agent.tasks.wait(id)).stuck?.message, payments]).toEqual([
      expect.stringContaining('may be done'),
      1,
    ]);
  });

  it('does not run its node again while it is stuck, nor pay with other input after a deploy', async () => {
    const [store, checkpointer] = [sharedStore(), new MemorySaver()];
    let [runs, payments] = [0, 0];
    const before = await startHandlerApp({ store });
    const id = await before.launch((task) => {
      const bank = ({ idempotencyKey }: StepRun) => (payments++, idempotencyKey && fail(504)());
      const pay = tool(() => task.step('pay', bank, options), { name: 'pay', schema: Duty });
      const node = () =>
        pay
          .invoke({ cents: ++runs })
          .catch(() => undefined)
          .then(() => ({}));
      return runGraph(oneNode(node).compile({ checkpointer }), task);
    });
    await before.tasks.wait(id);
    await advanceTime(before.app, HOUR);
    await before.close();
    expect([runs, payments]).toEqual([1, 1]);

    const after = await startHandlerApp({ store });
    await advanceTime(after.app, HOUR);
    const { stuck } = await after.record(id);
    await after.close();
    expect([runs, payments, stuck?.message]).toEqual([2, 1, expect.stringContaining('with other input')]);
  });
});

it('takes no step for a payment that only passes its signal on', async () => {
  const search = (step: StepRun) => step.signal && fail(504)();
  const task = await agent.run((own) => {
    const look = tool(() => own.step('look', (step) => search(step)), { name: 'look', schema: Duty });
    const node = async () => ({
      messages: [new AIMessage(await look.invoke({ cents: 1 }).catch(() => 'Not found.'))],
    });
    return runGraph(oneNode(node).compile({ checkpointer: new MemorySaver() }), own);
  });
  expect(said(task)).toBe('Not found.');
});

it("lets a node's retry policy try a tool's step in doubt again with its key, beside another node's steps", async () => {
  const [keys, failed] = [[] as string[], gate()];
  const { status } = await agent.run((task) => {
    const bank = ({ idempotencyKey }: StepRun) => keys.push(idempotencyKey) > 1 || fail(504)();
    const pay = tool(() => task.step('pay', bank).finally(() => failed.open()), {
      name: 'pay',
      schema: Duty,
    });
    const retryPolicy = { initialInterval: 50, jitter: false, logWarning: false };
    const graph = oneNode(() => failed.then(() => task.step('other', () => ({}))))
      .addNode('pay', () => pay.invoke({ cents: 1 }).then(() => ({ messages: [new AIMessage('Paid.')] })), {
        retryPolicy,
      })
      .addEdge(START, 'pay');
    return runGraph(graph.compile({ checkpointer: new MemorySaver() }), task);
  });
  expect([status.state, keys]).toEqual(['TASK_STATE_COMPLETED', [keys[0], keys[0]]]);
});
