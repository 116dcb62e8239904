// The app that wrote the `*-tools.sql` dumps, whose tasks each wait in the midst of a model's tool calls.
// They are replayed against it, so a handler here never changes its steps, questions or waits.
import { AIMessage } from '@langchain/core/messages';
import { tool as graphTool } from '@langchain/core/tools';
import { interrupt, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { Controller } from '@nestjs/common';
import { simulateReadableStream, tool } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { runAgent } from 'nest-a2a/ai';
import { runGraph } from 'nest-a2a/langgraph';
import { z } from 'zod';
import { startApp, type TestApp } from '../app.js';
import type { World } from './shop.js';

/** Calls `refund`, and then has nothing to say. */
const model = new MockLanguageModelV3({
  doStream: async ({ prompt }) => {
    const call = { type: 'tool-call', toolCallId: 'one', toolName: 'refund', input: '{"cents":500}' };
    const calls = prompt.at(-1)!.role === 'tool' ? [] : [call];
    const finishReason = { unified: calls[0] ? 'tool-calls' : 'stop' };
    const finish = { type: 'finish', finishReason, usage: { inputTokens: {}, outputTokens: {} } };
    return { stream: simulateReadableStream({ chunks: [...calls, finish] as never[] }) };
  },
});

/** `names` are those of the loop's field and of the graph's tool, which a deploy may have changed. */
export async function startTools(
  world: Pick<World, 'work' | 'store' | 'checkpointer'>,
  names = { field: 'cents', tool: 'pay' },
): Promise<TestApp> {
  @Controller()
  class Tools {
    @AgentSkill({ description: 'Has a call that waits for its approval.' })
    loop(@CurrentTask() task: TaskContext) {
      const inputSchema = z.object({ [names.field]: z.number().optional() });
      const execute = (input: object) => world.work(task.contextId, `refund ${JSON.stringify(input)}`, '');
      return runAgent(
        { model, tools: { refund: tool({ inputSchema, needsApproval: true, execute }) } },
        task,
      );
    }

    @AgentSkill({ description: 'Has a node in which one tool has paid, and another asks.' })
    graph(@CurrentTask() task: TaskContext) {
      const schema = z.object({});
      const pay = () =>
        task.step('pay', ({ idempotencyKey }) => world.work(task.contextId, 'pay', idempotencyKey));
      const confirm = () => task.step('wait', () => 1).then(() => String(interrupt('Sure?')));
      const tool_calls = ['pay', 'confirm'].map((name) => ({ id: name, name, args: {} }));
      const graph = new StateGraph(MessagesAnnotation)
        .addNode('model', ({ messages }) => {
          const heard = messages.flatMap(({ type, text }) => (type === 'tool' ? text : []));
          return { messages: [new AIMessage(heard[0] ?? { content: '', tool_calls })] };
        })
        .addNode(
          'tools',
          new ToolNode([
            graphTool(pay, { name: names.tool, schema }),
            graphTool(confirm, { name: 'confirm', schema }),
          ]),
        )
        .addEdge(START, 'model')
        .addConditionalEdges('model', toolsCondition)
        .addEdge('tools', 'model');
      return runGraph(graph.compile({ checkpointer: world.checkpointer }), task);
    }
  }

  return startApp({
    controllers: [Tools],
    agent: { name: 'Tools' },
    options: { store: world.store, retention: { finishedMs: Infinity, waitingMs: Infinity } },
  });
}
