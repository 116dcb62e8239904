import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { Annotation, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { AgentSkill, CurrentTask, memoryStore, TaskContext } from 'nest-a2a';
import { removeCheckpoints, runGraph } from 'nest-a2a/langgraph';
import { startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { serveGraph } from '../support/graph-agent.js';
import { said, startHandlerApp } from '../support/handler-app.js';

it("removes a conversation's checkpoints with its last task, and a lone task's with that task", async () => {
  const checkpointer = new MemorySaver();
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('node', () => ({}))
    .addEdge(START, 'node')
    .compile({ checkpointer });
  let removed = 0;
  const agent = await serveGraph(
    graph,
    {},
    {
      store: memoryStore({ maxTasks: 2 }),
      retention: {
        onRemove: (tasks) =>
          removeCheckpoints(checkpointer, tasks).then(() => void (removed += tasks.length)),
      },
    },
  );
  /** Each message from the third on evicts one task. Gives the first words of the threads that are left. */
  const threadsAfter = async (text: string, contextId: string, evicted: number) => {
    await agent.send(text, { contextId });
    await eventually(() => expect(removed).toBe(evicted));
    const states = Object.keys(checkpointer.storage).map((thread_id) =>
      graph.getState({ configurable: { thread_id } }),
    );
    return (await Promise.all(states)).map(({ values }) => values.messages[0].text).join();
  };
  const conversation = randomUUID();

  await threadsAfter('a', conversation, 0);
  expect(await threadsAfter('b', conversation, 0)).toBe('a');
  // An anonymous caller's guessable context has a thread for each task.
  expect(await threadsAfter('c', 'guessable', 1)).toBe('a,c');
  expect(await threadsAfter('d', 'guessable', 2)).toBe('c,d');
  expect(await threadsAfter('e', 'guessable', 3)).toBe('d,e');
});

it("keeps the threads of one caller id apart by tenant, and erases only that tenant's", async () => {
  const checkpointer = new MemorySaver();
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('node', () => ({}))
    .addEdge(START, 'node')
    .compile({ checkpointer });
  let tenant: string | undefined;
  const app = await startHandlerApp({
    identify: () => ({ id: 'admin', tenant }),
    retention: { onRemove: (tasks) => removeCheckpoints(checkpointer, tasks) },
  });
  const turnsOf = async (tenants: (string | undefined)[]) => {
    const turns: string[] = [];
    for (tenant of tenants) {
      const task = await app.run(
        (task) => runGraph(graph, task, { outputMapper: ({ messages }) => `${messages.length}` }),
        { contextId: 'main' },
      );
      turns.push(said(task));
    }
    return turns.join();
  };
  try {
    expect(await turnsOf([undefined, 'acme', 'other', 'acme'])).toBe('1,1,1,2');
    await app.tasks.erase({ tenant: 'acme' });
    expect(await turnsOf([undefined, 'acme', 'other'])).toBe('2,1,2');

    // A thread of format 1 has no tenant in its name, and no stamp.
    const [thread_id] = Object.keys(checkpointer.storage);
    await checkpointer.deleteThread(thread_id!);
    await graph.invoke({ messages: ['old'] }, { configurable: { thread_id } });
    await app.tasks.erase({ tenant: 'other' });
    expect(Object.keys(checkpointer.storage)).not.toContain(thread_id);
  } finally {
    await app.close();
  }
});

const chatGraph = (checkpointer?: MemorySaver) =>
  new StateGraph(MessagesAnnotation)
    .addNode('node', () => ({}))
    .addEdge(START, 'node')
    .compile({ checkpointer });
const countTurns = { outputMapper: ({ messages }: { messages: unknown[] }) => `${messages.length}` };

it('goes on in a thread of format 1 for a caller with a tenant, and then keeps it from the others', async () => {
  const checkpointer = new MemorySaver();
  const graph = chatGraph(checkpointer);
  let tenant: string | undefined;
  const app = await startHandlerApp({
    identify: () => ({ id: 'admin', tenant }),
    retention: { onRemove: (tasks) => removeCheckpoints(checkpointer, tasks) },
  });
  const turnOf = async (given?: string) => {
    tenant = given;
    return said(await app.run((task) => runGraph(graph, task, countTurns), { contextId: 'main' }));
  };
  try {
    // Such a thread has no tenant in its name, and no stamp.
    await turnOf();
    const [thread_id] = Object.keys(checkpointer.storage);
    await checkpointer.deleteThread(thread_id!);
    await graph.invoke({ messages: ['old', 'older'] }, { configurable: { thread_id } });

    expect([await turnOf('acme'), await turnOf('acme'), await turnOf('other')]).toEqual(['3', '4', '1']);
    expect(await turnOf()).toContain('Use a new contextId');
    await app.tasks.erase({ tenant: 'other' });
    await app.tasks.erase({ callerId: 'admin', tenant: null });
    expect(await turnOf('acme')).toBe('5');
    await app.tasks.erase({ tenant: 'acme' });
    expect(Object.keys(checkpointer.storage)).toEqual([]);
  } finally {
    await app.close();
  }
});

it('refuses to erase a task whose checkpoints nothing would remove, and erases one that has none', async () => {
  const app = await startHandlerApp();
  try {
    const kept = await app.run((task) => runGraph(chatGraph(new MemorySaver()), task));
    await expect(app.tasks.erase({ id: kept.id })).rejects.toThrow('removeCheckpoints');
    expect(await app.tasks.get(kept.id)).toBeDefined();
    const plain = await app.run((task) => runGraph(chatGraph(), task));
    expect(await app.tasks.erase({ id: plain.id })).toBe(1);
  } finally {
    await app.close();
  }
});

it("lets skills share one graph's thread, and stops another graph before it gets that state", async () => {
  const checkpointer = new MemorySaver();
  let ran = 0;
  const billing = new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, cents: Annotation<number> }))
    .addNode('bill', () => ({ cents: (ran += 1) }))
    .addEdge(START, 'bill')
    .compile({ checkpointer });
  let config: { configurable: { thread_id: string } } | undefined;
  // prettier-ignore
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Chats.' }) chat(@CurrentTask() task: TaskContext) { return runGraph(chatGraph(checkpointer), task, countTurns); }
    @AgentSkill({ description: 'Helps.' }) help(@CurrentTask() task: TaskContext) { return runGraph(chatGraph(checkpointer), task, countTurns); }
    @AgentSkill({ description: 'Bills.' }) bill(@CurrentTask() task: TaskContext) { return runGraph(billing, task, { ...countTurns, config }); }
  }
  const app = await startApp({ controllers: [Skills] });
  const contextId = randomUUID();
  const send = (skillId: string) => app.send('hi', { contextId, metadata: { skillId } });
  try {
    expect([said(await send('chat')), said(await send('help'))]).toEqual(['1', '2']);
    const { error } = (await app.tasks.get((await send('bill')).id))!;
    expect([error?.message, ran]).toEqual([
      expect.stringContaining('"help" and "bill" run different graphs'),
      0,
    ]);
    config = { configurable: { thread_id: 'billing' } };
    expect([said(await send('bill')), said(await send('chat'))]).toEqual(['1', '3']);
  } finally {
    await app.close();
  }
});
