import { randomUUID } from 'node:crypto';
import { MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { memoryStore } from 'nest-a2a';
import { removeCheckpoints } from 'nest-a2a/langgraph';
import { eventually } from '../support/eventually.js';
import { serveGraph } from '../support/graph-agent.js';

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
