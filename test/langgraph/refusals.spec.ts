import { Annotation, interrupt, MemorySaver, START, StateGraph } from '@langchain/langgraph';
import type { TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';
import { advanceTime } from 'nest-a2a/testing';
import { DAY, handlerApp, said } from '../support/handler-app.js';

const agent = handlerApp();
const State = Annotation.Root({ isApproved: Annotation<boolean>(), output: Annotation<string>() });

/** Asks unless a deploy has raised the limit, and pays in that node or the next. The nodes get the task from their config. */
async function begin(shape: string) {
  const world = { asks: true, isDown: '', paid: 0 };
  const send = (what: string) => (world.isDown === what ? Promise.reject(new Error('Down.')) : undefined);
  const pay = async (isApproved: boolean, task: TaskContext) => {
    await task.step(isApproved ? 'pay' : 'mail', () => (isApproved ? ++world.paid : send('mail')));
    return { output: isApproved ? 'Paid.' : 'Refused.' };
  };
  const inner = new StateGraph(State)
    .addNode('confirm', async (_, { configurable }) => {
      const isApproved = !world.asks || interrupt<string, any>('Pay?').decisions[0].type === 'approve';
      return shape === 'one node' ? pay(isApproved, configurable!.task) : { isApproved };
    })
    .addNode('act', async (state, { configurable }) =>
      state.output ? {} : pay(state.isApproved, configurable!.task),
    )
    .addEdge(START, 'confirm')
    .addEdge('confirm', 'act');
  const builder =
    shape === 'a subgraph'
      ? new StateGraph(State).addNode('inner', inner.compile()).addEdge(START, 'inner')
      : inner;
  const graph = builder.compile({ checkpointer: new MemorySaver() });
  const { id } = await agent.run((task) =>
    runGraph(graph, task, { input: { output: '' }, config: { configurable: { task } } }),
  );
  const decide = async (type: string) => {
    await agent.tasks.answer(id, { data: { decisions: [{ type }] } });
    return agent.tasks.wait(id);
  };
  return { world, id, decide };
}

describe.each(['one node', 'two nodes', 'a subgraph'])('a graph that asks and pays in %s', (shape) => {
  it('is stuck where it no longer asks what was refused, and heals', async () => {
    const { world, id, decide } = await begin(shape);
    world.asks = false;
    expect((await decide('reject')).stuck?.message).toContain('without asking "Pay?"');
    await expect(agent.tasks.resume(id)).rejects.toThrow('may be a refusal');
    world.asks = true;
    await advanceTime(agent.app, DAY);
    expect([said(await agent.ended(id)), world.paid]).toEqual(['Refused.', 0]);
  });

  it('goes on without the question where it was approved, or is forced to', async () => {
    for (const type of ['approve', 'reject']) {
      const { world, id, decide } = await begin(shape);
      world.asks = false;
      if ((await decide(type)).stuck && type === 'reject') await agent.tasks.resume(id, { force: true });
      expect([said(await agent.ended(id)), world.paid]).toEqual(['Paid.', 1]);
    }
  });

  it('does not pay in a retry, after a refusal and a deploy', async () => {
    const { world, id, decide } = await begin(shape);
    world.isDown = 'mail';
    await decide('reject');
    Object.assign(world, { asks: false, isDown: '' });
    const { task, stuck } = await agent.tasks.wait((await agent.tasks.retry(id)).task.id);
    expect([stuck ? 'stuck' : said(task), world.paid]).toEqual([
      shape === 'one node' ? 'stuck' : 'Refused.',
      0,
    ]);
  });
});
