import { randomUUID } from 'node:crypto';
import { AIMessage } from '@langchain/core/messages';
import { interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import type { TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';
import { handlerApp, said } from '../support/handler-app.js';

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

    let task = await retried(id);
    // Some versions of LangGraph keep the first answer, and others ask for it again.
    if (said(task) === 'Look it up?') task = await agent.send('yes', { taskId: task.id });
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

it('does no step of a node again, however often the question is put', async () => {
  let [payments, failures] = [0, 2];
  let current!: TaskContext;
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('approve', () => ({ messages: [new AIMessage(interrupt('Pay?'))] }))
    .addNode('pay', () => current.step('pay', () => ++payments).then(() => ({})))
    .addNode('tell', () =>
      failures-- > 0 ? Promise.reject(new Error('Down.')) : { messages: [new AIMessage('Paid.')] },
    )
    .addEdge(START, 'approve')
    .addEdge('approve', 'pay')
    .addEdge('pay', 'tell')
    .compile({ checkpointer: new MemorySaver() });

  let task = await agent.run((context) => runGraph(graph, (current = context)));
  for (let turn = 0; turn < 5 && said(task) !== 'Paid.'; turn++)
    task = said(task) === 'Pay?' ? await agent.send('yes', { taskId: task.id }) : await retried(task.id);
  expect([said(task), payments]).toEqual(['Paid.', 1]);
});
