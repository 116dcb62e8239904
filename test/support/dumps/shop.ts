// The app that wrote the `*-states.sql` dumps. Its tasks are replayed against it, so a handler here never changes
// its steps, questions or waits.
import { createOpenAI } from '@ai-sdk/openai';
import {
  interrupt,
  MessagesAnnotation,
  START,
  StateGraph,
  type BaseCheckpointSaver,
} from '@langchain/langgraph';
import { ChatOpenAI } from '@langchain/openai';
import { Controller, Module } from '@nestjs/common';
import { tool } from 'ai';
import { createAgent, humanInTheLoopMiddleware, tool as graphTool } from 'langchain';
import {
  AgentSkill,
  AuthRequiredException,
  CurrentTask,
  DataPart,
  isRunOver,
  partsToText,
  TaskContext,
  type SkillRouter,
  type StepOptions,
  type TaskStore,
} from 'nest-a2a';
import { runAgent } from 'nest-a2a/ai';
import { connectAgent } from 'nest-a2a/client';
import { runGraph } from 'nest-a2a/langgraph';
import { z } from 'zod';
import { startApp, type TestApp } from '../app.js';

export const CENTURY = 100 * 365 * 24 * 3_600_000;

/** What is outside the handlers, and so may differ between the process that wrote a dump and the one that reads it. */
export interface World {
  /** Does a step's or an undo's work, and gives its result. Each task of a dump has a context of its own. */
  work(contextId: string, name: string, idempotencyKey: string): string | Promise<string>;
  isSignedIn: boolean;
  modelUrl: string;
  store: TaskStore;
  checkpointer: BaseCheckpointSaver;
}

const Order = z.object({ orderId: z.number(), cents: z.number() });
const Settlement = z.object({ reference: z.string() });
const Approval = z.object({ approved: z.boolean() });

const router: SkillRouter = {
  route(message) {
    const [, cents, orderId] = /^Refund (\d+) cents of order (\d+)$/.exec(partsToText(message.parts)) ?? [];
    if (!orderId) return undefined;
    return { skillId: 'refund', data: { orderId: Number(orderId), cents: Number(cents) } };
  },
};

const list = (...items: unknown[]) => items.map(String).join(', ');

export async function startShop(world: World): Promise<TestApp> {
  const stock = connectAgent({ name: 'stock', url: () => `${app.origin}/stock` });
  const step = (task: TaskContext, name: string, options?: StepOptions<string>) =>
    task.step(name, ({ idempotencyKey }) => world.work(task.contextId, name, idempotencyKey), options);
  const undoable = (task: TaskContext, name: string) =>
    step(task, name, {
      undo: (result, { idempotencyKey }) => world.work(task.contextId, `undo ${result}`, idempotencyKey),
    });

  async function cardOrVoucher(task: TaskContext, options?: StepOptions<string>): Promise<string> {
    try {
      return await step(task, 'card', options);
    } catch (error) {
      if (isRunOver(error)) throw error;
      return list((error as Error).message, await step(task, 'voucher'));
    }
  }

  @Controller()
  class Shop {
    @AgentSkill({ description: 'Sleeps for a century.' })
    async sleep(@CurrentTask() task: TaskContext) {
      const reserved = await step(task, 'reserve');
      await task.sleep('a moment', 50);
      const packed = await step(task, 'pack');
      await task.sleep('a century', CENTURY);
      return list(reserved, packed, await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Waits for two settlements.' })
    async settle(@CurrentTask() task: TaskContext) {
      const paid = await step(task, 'pay');
      const first = await task.waitFor('settled', Settlement);
      const second = await task.waitFor('settled', Settlement, { timeoutMs: CENTURY });
      return list(paid, first.reference, second?.reference, await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Asks, and then waits for a settlement.' })
    async early(@CurrentTask() task: TaskContext) {
      const answer = await task.ask('Pay?');
      return list(answer, await step(task, 'pay'), (await task.waitFor('settled', Settlement)).reference);
    }

    @AgentSkill({ description: 'Asks the app, under a deadline.' })
    async approve(@CurrentTask() task: TaskContext) {
      const reserved = await step(task, 'reserve');
      const answer = await task.ask('Approve?', Approval, { answeredBy: 'app', timeoutMs: CENTURY });
      return list(reserved, answer?.approved, await step(task, answer ? 'pay' : 'escalate'));
    }

    @AgentSkill({ description: 'Goes on from a question and a wait whose time is up.' })
    async escalate(@CurrentTask() task: TaskContext) {
      const manager = await task.ask('Manager, approve?', { timeoutMs: 50 });
      const escalated = await step(task, 'escalate');
      const event = await task.waitFor('objection', { timeoutMs: 50 });
      const director = await task.ask('Director, approve?', { key: 'director' });
      return list(manager, escalated, JSON.stringify(event), director, await step(task, 'pay'));
    }

    @AgentSkill({ description: 'Tries a payment again after an hour.' })
    async attempts(@CurrentTask() task: TaskContext) {
      const reserved = await step(task, 'reserve');
      return list(reserved, await step(task, 'card', { attempts: 3, backoffMs: 3_600_000 }));
    }

    @AgentSkill({ description: 'Catches the last of two attempts, asks and ships.' })
    async kept(@CurrentTask() task: TaskContext) {
      const paid = await cardOrVoucher(task, { attempts: 2, backoffMs: 1 });
      return list(paid, await task.ask('Ship it?'), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Catches a step that has no attempts, asks and ships.' })
    async caught(@CurrentTask() task: TaskContext) {
      return list(await cardOrVoucher(task), await task.ask('Ship it?'), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Catches a step that has attempts, and ships.' })
    async fallback(@CurrentTask() task: TaskContext) {
      return list(await cardOrVoucher(task, { attempts: 1 }), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Catches a step that has no attempts, and ships.' })
    async unkept(@CurrentTask() task: TaskContext) {
      return list(await cardOrVoucher(task), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Has steps in a loop, side by side and inside each other.' })
    async nested(@CurrentTask() task: TaskContext) {
      const counted = [];
      for (let shelf = 0; shelf < 2; shelf++) counted.push(await step(task, 'count'));
      const nothing = await task.step('log', async () => {
        await step(task, 'write');
      });
      const boxes = await Promise.all(
        ['ann', 'bob'].map(async (who) => {
          await step(task, `find ${who}`);
          return task.step('box', async () =>
            list(...(await Promise.all([step(task, `wrap ${who}`), step(task, `label ${who}`)]))),
          );
        }),
      );
      return list(...counted, nothing, ...boxes, await task.ask('Ship it?'), await step(task, 'count'));
    }

    @AgentSkill({ description: 'Has a branch that sleeps beside one that waits.' })
    async branches(@CurrentTask() task: TaskContext) {
      const branches = await Promise.all([
        task.sleep('a century', CENTURY).then(() => step(task, 'remind')),
        task.waitFor('settled', Settlement).then(() => step(task, 'ship')),
        step(task, 'pack'),
      ]);
      return list(...branches);
    }

    @AgentSkill({ description: 'Emits inside a step and outside, and asks.' })
    async emit(@CurrentTask() task: TaskContext) {
      await task.step('invoice', async () => task.emit(await step(task, 'print'), { id: 'invoice' }));
      await task.emit('A note', { id: 'note' });
      return list(await task.ask('Ship it?'), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Holds two things that can be given back, and asks.' })
    async hold(@CurrentTask() task: TaskContext) {
      return list(await undoable(task, 'seat'), await undoable(task, 'room'), await task.ask('Book it?'));
    }

    @AgentSkill({ description: 'Streams, and works in an inner step.', restarts: 1 })
    async *run(@CurrentTask() task: TaskContext) {
      await task.step('invoice', async () => task.emit(await step(task, 'print'), { id: 'invoice' }));
      yield `${await undoable(task, 'reserve')}, `;
      yield await task.step('send', async () => list(await step(task, 'pack'), await step(task, 'ship')));
    }

    @AgentSkill({ description: 'Is not run again.', restarts: 0 })
    async once(@CurrentTask() task: TaskContext) {
      return list(await undoable(task, 'reserve'), await step(task, 'ship'));
    }

    @AgentSkill({ description: 'Asks before and after it ships.' })
    async ship(@CurrentTask() task: TaskContext) {
      const before = list(await step(task, 'pay'), await task.ask('Ship it?'));
      return list(before, await step(task, 'ship'), await task.ask('Did it arrive?'));
    }

    @AgentSkill({ description: 'Waits for a child that takes long.' })
    async suspend(@CurrentTask() parent: TaskContext) {
      const paid = await step(parent, 'pay');
      const to = { skillId: 'restock', contextId: parent.contextId, parent, suspend: true };
      return list(paid, (await stock.send('Tea', to)).text, await step(parent, 'ship'));
    }

    @AgentSkill({ description: 'Stays in memory while its child works.', restarts: 1 })
    async follow(@CurrentTask() parent: TaskContext) {
      const to = { skillId: 'restock', contextId: parent.contextId, parent };
      return list((await stock.send('Tea', to)).text, await step(parent, 'ship'));
    }

    @AgentSkill({ description: 'Has a child that asks twice.' })
    async relay(@CurrentTask() parent: TaskContext) {
      const paid = await step(parent, 'pay');
      const { text } = await stock.send('Tea', { skillId: 'pick', contextId: parent.contextId, parent });
      return list(paid, text, await step(parent, 'ship'));
    }

    @AgentSkill({ description: 'Refunds an order.', confirm: true })
    async refund(
      @DataPart(Order) { orderId, cents }: z.infer<typeof Order>,
      @CurrentTask() task: TaskContext,
    ) {
      return step(task, `refund ${cents} of ${orderId}`);
    }

    @AgentSkill({ description: 'Needs a sign-in part-way.' })
    async account(@CurrentTask() task: TaskContext) {
      const reserved = await step(task, 'reserve');
      if (!world.isSignedIn) throw new AuthRequiredException({ text: 'Sign in.' });
      return list(reserved, await step(task, 'pay'));
    }

    @AgentSkill({ description: 'Says whose task it is.' })
    async whose(@CurrentTask() task: TaskContext) {
      const answers = list(await step(task, 'reserve'), await task.ask('Book it?'));
      return list(answers, task.caller?.id, task.caller?.tenant);
    }

    @AgentSkill({ description: 'Lets a model look, and pay once that is approved.' })
    think(@CurrentTask() task: TaskContext) {
      const inputSchema = z.object({ id: z.number() });
      const tools = {
        look: tool({ inputSchema, execute: ({ id }) => world.work(task.contextId, `look ${id}`, '') }),
        pay: tool({ inputSchema, needsApproval: true, execute: ({ id }) => step(task, `pay ${id}`) }),
      };
      const model = createOpenAI({ baseURL: world.modelUrl, apiKey: 'none' }).chat('gpt-4o');
      return runAgent({ model, tools }, task);
    }

    @AgentSkill({ description: 'Runs a graph that asks twice.' })
    graph(@CurrentTask() task: TaskContext) {
      const says = (content: string) => ({ messages: [{ role: 'assistant', content }] });
      const graph = new StateGraph(MessagesAnnotation)
        .addNode('look', async () => says(await world.work(task.contextId, 'look', '')))
        .addNode('choose', () => says(interrupt('Which seat?')))
        .addNode('reserve', async () => says(await step(task, 'reserve')))
        .addNode('approve', () => says(interrupt('Pay?')))
        .addNode('pay', async ({ messages }) =>
          says(list(...messages.slice(1).map(({ text }) => text), await step(task, 'pay'))),
        )
        .addEdge(START, 'look')
        .addEdge('look', 'choose')
        .addEdge('choose', 'reserve')
        .addEdge('reserve', 'approve')
        .addEdge('approve', 'pay');
      return runGraph(graph.compile({ checkpointer: world.checkpointer }), task);
    }

    @AgentSkill({ description: "Lets LangChain's agent look, and pay once that is approved." })
    chain(@CurrentTask() task: TaskContext) {
      const schema = z.object({ id: z.number() });
      const agent = createAgent({
        model: new ChatOpenAI({
          model: 'gpt-4o',
          apiKey: 'none',
          configuration: { baseURL: world.modelUrl },
        }),
        tools: [
          graphTool(({ id }) => world.work(task.contextId, `look ${id}`, ''), { name: 'look', schema }),
          graphTool(({ id }) => step(task, `pay ${id}`), { name: 'pay', schema }),
        ],
        middleware: [humanInTheLoopMiddleware({ interruptOn: { pay: true } })],
        checkpointer: world.checkpointer,
      });
      return runGraph(agent, task);
    }
  }

  @Controller()
  class Stock {
    @AgentSkill({ description: 'Orders, and waits for the delivery.' })
    async restock(@CurrentTask() task: TaskContext) {
      return list(await step(task, 'order'), await task.waitFor('delivered'));
    }

    @AgentSkill({ description: 'Asks twice, and picks.' })
    async pick(@CurrentTask() task: TaskContext) {
      const found = await step(task, 'find');
      return list(
        found,
        await task.ask('Which kind?'),
        await task.ask('How many?'),
        await step(task, 'pick'),
      );
    }
  }

  @Module({ controllers: [Shop] })
  class ShopModule {}

  @Module({ controllers: [Stock] })
  class StockModule {}

  const app: TestApp = await startApp({
    imports: [ShopModule, StockModule],
    options: {
      agents: [
        { name: 'Shop', description: 'Sells.', path: '/shop', include: [ShopModule], router },
        { name: 'Stock', description: 'Stocks.', path: '/stock', include: [StockModule] },
      ],
      store: world.store,
      identify(request) {
        const { 'x-user': id = 'ada', 'x-tenant': tenant } = (request as any).headers;
        return tenant ? { id, tenant } : { id };
      },
      outbound: { allow: ['127.0.0.1'] },
      retention: { finishedMs: Infinity, waitingMs: Infinity },
    },
  });
  return app;
}
