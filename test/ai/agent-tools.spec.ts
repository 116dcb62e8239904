import { randomUUID } from 'node:crypto';
import { Controller, Param, Post, UseGuards, type CanActivate } from '@nestjs/common';
import { generateText, stepCountIs, tool, type ToolSet } from 'ai';
import { IsInt, IsOptional, IsString } from 'class-validator';
import {
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  Emits,
  RouteSkill,
  TaskContext,
  TaskFailedException,
  TextPart,
  type Task,
} from 'nest-a2a';
import { agentTools, ModelRouter, runAgent } from 'nest-a2a/ai';
import { connectAgent, type AgentClient } from 'nest-a2a/client';
import { from } from 'rxjs';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { modelAt, PROVIDERS, type Provider } from '../support/models/providers.js';
import { calling, modelServer } from '../support/models/server.js';
import { responseOf, statusText } from '../support/rebuild.js';
import { gate, skillApp } from '../support/skill-app.js';

class Order {
  @IsInt() id!: number;
  @IsOptional() @IsString() note?: string;
}
const Transfer = z.object({ id: z.int(), days: z.int().default(3) });

const models = modelServer();
let paid: number[];
let isLocked: boolean;
const lock: CanActivate = { canActivate: () => !isLocked };

@Controller()
class Shop {
  @AgentSkill({ id: 'refund', description: 'Refunds an order.' })
  async refund(@DataPart() { id }: Order, @CurrentTask() task: TaskContext) {
    const reason = await task.ask(`Why refund ${id}?`);
    await task.step('pay', () => paid.push(id));
    return { id, reason };
  }

  @AgentSkill({ id: 'orders.check', description: 'Checks orders.' })
  @Emits('data', Order)
  check(@DataPart([Order]) orders: Order[]) {
    return from(orders);
  }

  @AgentSkill({ description: 'Chats.' })
  chat(@TextPart() text: string) {
    if (text === 'fail') throw new TaskFailedException('Out of words.');
    return text.toUpperCase();
  }

  @AgentSkill({ description: 'Pays, and loses the answer.' })
  transfer(@DataPart(Transfer) { id }: Order, @CurrentTask() task: TaskContext) {
    return task.step('pay', () => (paid.push(id), Promise.reject(new Error('Timed out.'))), { commit: true });
  }

  @UseGuards(lock)
  @AgentSkill({ description: 'Pays.' })
  pay(@DataPart() { id }: Order) {
    paid.push(id);
    return 'Paid.';
  }
}

let provider: Provider;
let tools: ToolSet;
let current: TaskContext;

@Controller()
class Support {
  @AgentSkill({ description: 'Helps.' })
  help(@CurrentTask() task: TaskContext) {
    return runAgent({ model: modelAt(models, provider), tools }, (current = task));
  }
}

let shop: TestApp;
let app: TestApp;
let client: AgentClient;
const answer = (task: Task, said: string) => app.send(said, { taskId: task.id });
const textOf = (task: Task) => responseOf(task)?.[0]?.text;
const children = async () => (await shop.tasks.list({})).records;

beforeAll(async () => {
  [shop, app] = [await startApp({ controllers: [Shop] }), await startApp({ controllers: [Support] })];
  client = connectAgent({ url: shop.url });
});
beforeEach(async () => {
  [provider, paid, isLocked] = ['OpenAI Chat', [], false];
  tools = await agentTools(client);
});
afterAll(() => Promise.all([app.close(), shop.close()]));

it.each(PROVIDERS)("with %s, parallel children's questions pass up, and none starts twice", async (name) => {
  provider = name;
  const before = (await children()).length;
  models.script(
    {
      calls: [
        ['refund', { id: 1, note: null }],
        ['refund', { id: 2 }],
        ['refund', { id: 2 }],
      ],
    },
    { text: 'Done.' },
  );
  models.otherwise = calling('refund', { id: 99 });

  let task = await app.send('Refund them');
  for (let i = 0; i < 3; i++)
    task = await answer(task, `Broken ${/Why refund (\d)/.exec(statusText(task))![1]}`);

  expect(textOf(task)).toBe('Done.');
  expect(paid.sort((a, b) => a - b)).toEqual([1, 2, 2]);
  expect(await children()).toHaveLength(before + 3);
  expect(models.requests).toHaveLength(2);
  expect(models.results.map((result) => /Broken \d/.exec(result)![0]).sort()).toEqual([
    'Broken 1',
    'Broken 2',
    'Broken 2',
  ]);
});

it('types each tool by its skill, and gives the model the whole result or the reason for none', async () => {
  models.script(
    calling('orders_check', { value: [{ id: 1 }, { id: 2 }] }),
    calling('chat', { text: 'hi' }),
    calling('chat', { text: 'fail' }),
    calling('pay', { note: 'no id' }),
    { text: 'Done.' },
  );

  expect(textOf(await app.send('Go'))).toBe('Done.');
  expect(models.requests[0]!.tools).toMatchObject([
    { name: 'refund', description: 'Refunds an order.', schema: { required: ['id'] } },
    { name: 'orders_check' },
    { name: 'chat', schema: { required: ['text'] } },
    { name: 'transfer' },
    { name: 'pay' },
  ]);
  expect(models.results).toEqual([
    '[{"id":1},{"id":2}]',
    'HI',
    expect.stringContaining('Out of words.'),
    expect.stringMatching(/id.*required/),
  ]);
});

it("gives the model words that quote the data, and the child's other artifacts", async () => {
  @Controller()
  class Importer {
    @AgentSkill({ description: 'Imports.' })
    async load(@CurrentTask() task: TaskContext) {
      await task.emit('2 rows were skipped.', { id: 'warning' });
      await task.emit({ data: [1, 2] }, { id: 'rows' });
      return content({ text: 'Only 3 of 10 were imported.', data: 3 });
    }
  }
  const importer = await startApp({ controllers: [Importer] });
  tools = await agentTools(connectAgent({ url: importer.url }));
  models.script(calling('load', { text: 'Go' }), { text: 'Done.' });
  await app.send('Go');
  await importer.close();
  expect(JSON.parse(models.results[0]!)).toEqual({
    text: 'Only 3 of 10 were imported.',
    data: 3,
    artifacts: [
      { name: 'warning', text: '2 rows were skipped.' },
      { name: 'rows', data: [1, 2] },
    ],
  });
});

it('does not send again in a rerun what the model was told had been refused', async () => {
  tools.sure = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => 'Sure.' });
  models.script(calling('pay', { id: 1 }), calling('sure'), { text: 'Done.' });
  isLocked = true;
  const asked = await app.send('Go');
  isLocked = false;

  expect(textOf(await answer(asked, 'yes'))).toBe('Done.');
  expect(paid).toEqual([]);
  expect(models.results).toEqual([expect.stringContaining('403'), 'Sure.']);
});

it('asks for approval before a child starts, where its tool is given needsApproval', async () => {
  tools = { pay: { ...tools.pay!, needsApproval: ({ id }: Order) => id > 100 } };
  models.script(calling('pay', { id: 1 }), calling('pay', { id: 101 }), { text: 'Done.' });

  const asked = await app.send('Go');
  expect(paid).toEqual([1]);
  await answer(asked, 'yes');
  expect(paid).toEqual([1, 101]);
});

it.each([
  ['pay', true],
  ['approved', true],
  ['read', undefined],
])('tells a caller whose model fails after a tool whether that has acted: %s', async (name, mayBeDone) => {
  tools.read = tool({ inputSchema: z.object({}), execute: () => 'Read.' });
  tools.approved = { ...tools.read, needsApproval: true };
  models.script(calling(name, { id: 1 }), { status: 400 });

  const first = await app.send('Go');
  const { status } = name === 'approved' ? await answer(first, 'yes') : first;
  expect([status.state, status.message?.metadata?.mayBeDone]).toEqual(['TASK_STATE_FAILED', mayBeDone]);
});

it.each(['commits', 'throws', 'transfer'])(
  'does not repeat in a later turn a call in doubt, of a tool that %s',
  async (name) => {
    const lose = () => (paid.push(1), Promise.reject(new Error('Timed out.')));
    const inputSchema = z.object({ id: z.number(), currency: z.string().default('EUR') });
    tools.throws = tool({ inputSchema, execute: (): Promise<string> => lose() });
    tools.commits = tool({
      inputSchema,
      execute: (): Promise<string> => current.step('pay', lose, { commit: true }),
    });
    const contextId = randomUUID();
    models.script(calling(name, { id: 1 }), ...(name === 'throws' ? [{ text: 'Perhaps.' }] : []));
    await app.tasks.wait(
      (await app.send('Pay', { contextId, configuration: { returnImmediately: true } })).id,
    );
    expect(paid).toEqual([1]);

    models.script(calling(name, { id: 1 }), { text: 'It may be paid.' });
    expect([textOf(await app.send('Any news?', { contextId })), paid]).toEqual(['It may be paid.', [1]]);
    expect(models.results.at(-1)).toContain('did not run');
  },
);

it('does not repeat a call to a route that gave its doubtful failure as a result, in that turn or the next', async () => {
  const bank = await loopbackServer((_, response) => response.writeHead(504).end());
  @Controller()
  class Credits {
    @Post('credits/:id')
    @RouteSkill({ description: 'Credits.' })
    async credit(@Param('id') _id: string) {
      return { ok: (await fetch(bank.url, { method: 'POST' })).ok };
    }
  }
  const payer = await startApp({ controllers: [Credits] });
  tools = await agentTools(connectAgent({ url: payer.url }));
  const [contextId, credit] = [randomUUID(), calling('credit', { id: '1' })];
  models.script(credit, credit, { text: 'It may be paid.' });
  await app.send('Credit', { contextId });
  expect(models.results).toEqual([
    expect.stringContaining('whatever the result says'),
    expect.stringContaining('did not run'),
  ]);
  models.script(credit, { text: 'Perhaps.' });
  expect([textOf(await app.send('Again', { contextId })), bank.requests.length]).toEqual(['Perhaps.', 1]);
  await Promise.all([payer.close(), bank.close()]);
});

it('takes a call that spells a default out for the one in doubt that left it out', async () => {
  const contextId = randomUUID();
  models.script(calling('transfer', { id: 1 }));
  await app.tasks.wait((await app.send('Pay', { contextId, configuration: { returnImmediately: true } })).id);
  models.script(calling('transfer', { id: 1, days: 3 }), { text: 'It may be paid.' });
  await app.tasks.wait((await app.send('Pay', { contextId, configuration: { returnImmediately: true } })).id);
  expect([models.results.at(-1), paid]).toEqual([expect.stringContaining('did not run'), [1]]);
});

it('does not repeat in a later turn a call that is still under way', async () => {
  const bank = gate();
  const payer = await skillApp(() => (paid.push(1), bank));
  tools = await agentTools(connectAgent({ url: payer.url }));
  const contextId = randomUUID();
  models.script(calling('work', { value: '{}' }));
  const first = await app.send('Pay', { contextId, configuration: { returnImmediately: true } });
  await eventually(async () =>
    expect((await app.tasks.get(first.id))!.steps!.at(-1)!.name).toContain('wait for'),
  );
  models.script(calling('work', { value: '{}' }), { text: 'It is under way.' });
  await app.send('Pay', { contextId });
  expect([models.results.at(-1), paid]).toEqual([expect.stringContaining('did not run'), [1]]);
  await app.tasks.cancel(first.id);
  bank.open();
  await payer.app.close();
});

it('cancels a child with its parent', async () => {
  models.script(calling('refund', { id: 1 }));
  await app.result('CancelTask', { id: (await app.send('Go')).id });

  await eventually(async () => expect((await children())[0]!.task.status.state).toBe('TASK_STATE_CANCELED'));
});

it('makes only the tools that are asked for, and they work without runAgent', async () => {
  await expect(agentTools(client, { skills: ['chta'] })).rejects.toThrow(/no skill "chta".*chat/);
  const chosen = await agentTools(client, { skills: ['chat'] });
  models.script(calling('chat', { text: 'hi' }), { text: 'Done.' });
  await generateText({
    model: modelAt(models, provider),
    tools: chosen,
    prompt: 'Go',
    stopWhen: stepCountIs(2),
  });

  expect([Object.keys(chosen), models.results]).toEqual([['chat'], ['HI']]);
});

describe('with a task that is not over', () => {
  let slow: TestApp;
  @Controller()
  class Slow {
    @AgentSkill({ description: 'Waits for a webhook.' })
    ship(@CurrentTask() task: TaskContext) {
      return task.waitFor('sent');
    }

    @AgentSkill({ description: 'Waits for a manager.' })
    expense(@CurrentTask() task: TaskContext) {
      return task.ask('Pay it?', { answeredBy: 'app' });
    }
  }
  beforeAll(async () => {
    const identify = (request: any) => request.headers['x-user'] && { id: request.headers['x-user'] };
    slow = await startApp({ controllers: [Slow], options: { identify } });
  });
  afterAll(() => slow.close());

  it.each(['runAgent', 'generateText'])(
    'tells the model so under %s, and leaves the task to go on as its user',
    async (loop) => {
      tools = await agentTools(connectAgent({ url: slow.url }), { waitMs: 200, headers: { 'x-user': loop } });
      models.script(
        {
          calls: [
            ['ship', { text: 'Go' }],
            ['expense', { text: 'Go' }],
          ],
        },
        { text: 'Sent.' },
      );
      const model = modelAt(models, provider);
      const answer =
        loop === 'runAgent'
          ? textOf(await app.send('Go'))
          : (await generateText({ model, tools, prompt: 'Go', stopWhen: stepCountIs(2) })).text;
      expect(answer).toBe('Sent.');

      // The oldest `ai` gives results in the order in which they came.
      const [ship, expense] = models.results
        .map((result) => JSON.parse(result))
        .sort((a, b) => b.status.localeCompare(a.status));
      expect([ship, expense]).toMatchObject([
        { status: 'working' },
        { status: 'waiting', question: expect.stringContaining('Pay it?') },
      ]);
      expect(models.results.join()).not.toContain('127.0.0.1');
      await slow.tasks.notify(ship.taskId, 'sent', 'Shipped.');
      await slow.tasks.answer(expense.taskId, 'Paid.');
      await eventually(async () => {
        const { records } = await slow.tasks.list({ callerId: loop });
        expect(records.map(({ task }) => task.status.state)).toEqual([
          'TASK_STATE_COMPLETED',
          'TASK_STATE_COMPLETED',
        ]);
      });
    },
  );
});

it('refuses a misspelt option, which would drop an approval or a limit', async () => {
  const model = modelAt(models, PROVIDERS[0]!);
  const client = connectAgent({ url: models.url });
  await expect(agentTools(client, { needApproval: true } as object)).rejects.toThrow(/"needApproval"/);
  const task = {} as TaskContext;
  await expect(runAgent({ model }, task, { approveBy: 'app' } as object)).rejects.toThrow(/"approveBy"/);
  expect(() => new ModelRouter({ model, timeout: 5 } as any)).toThrow(/"timeout"/);
  expect(() => new ModelRouter({ model, timeoutMs: Infinity })).toThrow(/timeoutMs/);
});
