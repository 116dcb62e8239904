import { randomUUID } from 'node:crypto';
import { MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { memoryStore } from 'nest-a2a';
import { removeCheckpoints, runGraph } from 'nest-a2a/langgraph';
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
