import { AIMessage, type BaseMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import type { StepOptions, TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { cancelStuck, DAY, handlerApp, said } from '../support/handler-app.js';

// `ToolNode` hands every error to the model, which takes a failed payment for one that is still to be made.

const agent = handlerApp();
const Duty = z.object({ cents: z.number() });
afterEach(() => cancelStuck(agent));

/** Its model calls `pay`, with `confirm` beside it if that is wanted, and then says what it has heard. */
function customs(options: StepOptions, { confirms = false } = {}) {
  const world = {
    name: 'pay',
    schema: Duty as z.ZodObject,
    bank: (): string => 'Paid.',
    keys: [] as string[],
    heard: [] as string[],
    isModelDown: false,
  };
  const checkpointer = new MemorySaver();
  function model({ messages }: { messages: BaseMessage[] }) {
    world.heard = messages.flatMap((message) => (message.type === 'tool' ? message.text : []));
    if (world.heard.length > 0 && world.isModelDown) throw new Error('The model is down.');
    const names = world.heard.length > 0 ? [] : ['pay', ...(confirms ? ['confirm'] : [])];
    const tool_calls = names.map((name) => ({ id: name, name, args: { cents: 500 } }));
    return { messages: [new AIMessage({ content: world.heard.join(' '), tool_calls })] };
  }
  function handler(task: TaskContext) {
    const pay = () =>
      task.step('pay', (step) => (world.keys.push(step.idempotencyKey), world.bank()), options);
    const confirm = async () => (await task.step('wait', () => 1), String(interrupt('Sure?')));
    const tools = [
      tool(pay, { name: world.name, schema: world.schema }),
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

function fail(status: number): () => never {
  return () => {
    throw Object.assign(new Error('Not paid.'), { status });
  };
}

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
    const { id } = await agent.run(handler);
    Object.assign(world, change);
    await agent.tasks.answer(id, 'yes');
    expect((await agent.tasks.wait(id)).stuck?.message).toContain('without the step "langgraph:start / pay"');
    await expect(agent.tasks.resume(id)).rejects.toThrow('force');

    Object.assign(world, { name: 'pay', schema: Duty });
    await advanceTime(agent.app, DAY);
    expect([said(await agent.ended(id)), world.keys.length]).toEqual(['Paid. yes', 1]);
  });
});
