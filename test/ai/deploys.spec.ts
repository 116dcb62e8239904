import { Controller } from '@nestjs/common';
import { tool, type ToolSet } from 'ai';
import { AgentSkill, DataPart, type TaskContext } from 'nest-a2a';
import { agentTools, runAgent } from 'nest-a2a/ai';
import { connectAgent } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp } from '../support/app.js';
import { cancelStuck, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { modelAt } from '../support/models/providers.js';
import { calling, modelServer } from '../support/models/server.js';
import { sharedStore } from '../support/shared-store.js';
import { gate, skillApp } from '../support/skill-app.js';

// A deploy changes a tool while a loop waits with a call that the model wrote for the old one.

const models = modelServer();
const agent = handlerApp();
const Refund = z.object({ lot: z.string(), cents: z.number().optional() });
const Renamed = z.object({ lot: z.string(), amount: z.number().optional() });
const REFUND = { lot: 'L1', cents: 500 };
let tools: ToolSet;
let paid: unknown[];

const paying = (inputSchema: z.ZodObject, needsApproval = false) =>
  tool({ inputSchema, needsApproval, execute: async (input) => (paid.push(input), 'Paid.') });
const close = tool({ inputSchema: z.object({}), needsApproval: true, execute: async () => 'Closed.' });
const handler = (task: TaskContext) => runAgent({ model: modelAt(models, 'OpenAI'), tools }, task);

async function approve(id: string) {
  await agent.tasks.answer(id, 'yes');
  return agent.tasks.wait(id);
}

beforeEach(() => void (paid = []));
afterEach(() => cancelStuck(agent));

it('does not run an approved call whose optional field is renamed, until that is taken back', async () => {
  tools = { refund: paying(Refund, true) };
  models.script(calling('refund', REFUND), { text: 'Done.' });
  const { id } = await agent.run(handler);
  tools = { refund: paying(Renamed, true) };
  expect([(await approve(id)).stuck?.message, paid]).toEqual([
    expect.stringContaining('call of refund has `cents`, which its schema no longer has'),
    [],
  ]);

  tools = { refund: paying(Refund, true) };
  await advanceTime(agent.app, HOUR);
  expect([said(await agent.ended(id)), paid]).toEqual(['Done.', [REFUND]]);
});

it.each([
  ['field is renamed', Refund, Renamed, REFUND, '`cents`'],
  [
    'default is changed',
    Refund.extend({ cents: z.number().default(100) }),
    Refund.extend({ cents: z.number().default(90_000) }),
    { lot: 'L1' },
    '`cents = 100`',
  ],
])('does not send an approved call to a skill whose %s', async (_, before, after, input, field) => {
  async function shopWith(schema: z.ZodObject) {
    @Controller()
    class Shop {
      @AgentSkill({ description: 'Refunds.' })
      refund(@DataPart(schema) given: object) {
        return `Paid ${paid.push(given)}.`;
      }
    }
    const shop = await startApp({ controllers: [Shop] });
    tools = await agentTools(connectAgent({ url: shop.url }), { needsApproval: true });
    return shop;
  }
  const first = await shopWith(before);
  models.script(calling('refund', input), { text: 'Done.' });
  const { id } = await agent.run(handler);
  const second = await shopWith(after);
  const { stuck } = await approve(id);
  await Promise.all([first.close(), second.close()]);
  expect([stuck?.message, paid]).toEqual([expect.stringContaining(field), []]);
});

it('knows a repaired call by the fields of the tool that it was repaired for', async () => {
  tools = { refund: paying(Refund, true) };
  models.script(calling('Refund', REFUND), { text: 'Done.' });
  const experimental_repairToolCall = async ({ toolCall }: any) => ({ ...toolCall, toolName: 'refund' });
  const { id } = await agent.run((task) =>
    runAgent({ model: modelAt(models, 'OpenAI'), tools, experimental_repairToolCall }, task),
  );
  tools = { refund: paying(Renamed, true) };
  expect([(await approve(id)).stuck?.message, paid]).toEqual([expect.stringContaining('`cents`'), []]);
});

it('lets a loop that is over lose a tool', async () => {
  tools = { refund: paying(Refund), close };
  models.script(calling('refund', REFUND), { text: 'Done.' });
  const { id } = await agent.run((task) =>
    handler(task).then((result) => task.ask('More?').then(() => result)),
  );
  tools = { close };
  expect([said((await approve(id)).task), paid]).toEqual(['Done.', [REFUND]]);
});

it('lets the model write an approved call anew where its tool now adds a field', async () => {
  tools = { refund: paying(Refund, true) };
  models.script(calling('refund', REFUND), calling('refund', REFUND), { text: 'Done.' });
  const { id } = await agent.run(handler);
  tools = { refund: paying(Refund.extend({ fee: z.number().default(3) }), true) };
  expect([said((await approve(id)).task), paid]).toEqual([expect.stringContaining('"fee": 3'), []]);
  await approve(id);
  expect(paid).toEqual([{ ...REFUND, fee: 3 }]);
});

it('goes on with a field that the model made up, and with a random default', async () => {
  tools = { refund: paying(Refund.extend({ reference: z.number().default(Math.random) }), true) };
  models.script(calling('refund', { ...REFUND, mood: 'sorry' }), { text: 'Done.' });
  const { task } = await approve((await agent.run(handler)).id);
  expect([said(task), paid]).toEqual(['Done.', [{ ...REFUND, reference: expect.any(Number) }]]);
});

describe('after a call has paid', () => {
  async function paidAndWaiting(): Promise<string> {
    tools = { refund: paying(Refund, true), close };
    models.script(calling('refund', REFUND), calling('close'), { text: 'Done.' });
    const { id } = await agent.run(handler);
    await approve(id);
    return id;
  }

  it.each<[string, () => ToolSet]>([
    ['a required field is renamed', () => ({ refund: paying(z.object({ lotId: z.string() }), true) })],
    ['a limit is lowered', () => ({ refund: paying(Refund.extend({ cents: z.number().max(100) }), true) })],
    ['the tool is renamed', () => ({ repay: paying(Refund, true) })],
  ])('the model is not told that it was invalid where %s', async (_, changed) => {
    const id = await paidAndWaiting();
    tools = { ...changed(), close };
    expect((await approve(id)).stuck?.message).toMatch(/the tool refund, which is gone or[^]*force: true/);
    expect(models.requests).toHaveLength(2);

    tools = { refund: paying(Refund, true), close };
    await advanceTime(agent.app, HOUR);
    await agent.ended(id);
    expect([models.results, paid]).toEqual([['Paid.', 'Closed.'], [REFUND]]);
  });

  it('an operator can force the loop on without its tool', async () => {
    const id = await paidAndWaiting();
    tools = { close };
    await approve(id);
    await expect(agent.tasks.resume(id)).rejects.toThrow('force');
    await agent.tasks.resume(id, { force: true });
    expect([said(await agent.ended(id)), paid]).toEqual(['Done.', [REFUND]]);
  });

  it('its optional field may be renamed', async () => {
    const id = await paidAndWaiting();
    tools = { refund: paying(Renamed, true), close };
    expect([said((await approve(id)).task), models.results]).toEqual(['Done.', ['Paid.', 'Closed.']]);
  });
});

it('needs force to go on without a child that is under way, once its call is invalid', async () => {
  const shop = await skillApp((task) => task.waitFor('paid'));
  tools = await agentTools(connectAgent({ url: shop.url }));
  models.script(
    {
      calls: [
        ['work', { value: '{}' }],
        ['close', {}],
      ],
    },
    { text: 'Done.' },
  );
  tools.close = close;
  const { id } = await agent.run(handler);
  tools = { close };
  await approve(id);
  await agent.tasks.resume(id).catch(() => undefined);
  const { stuck } = await agent.tasks.wait(id);
  await agent.tasks.cancel(id);
  await shop.app.close();
  expect(stuck?.message).toMatch(/the tool work, which is gone or[^]*force: true/);
});

describe('a call that a deploy cuts short', () => {
  async function deployUnderCall(refund: ToolSet[string]) {
    const [store, begun] = [sharedStore(), gate()];
    const before = await startHandlerApp({ store, shutdownGraceMs: 0 });
    tools = { refund: tool({ inputSchema: Refund, execute: () => (begun.open(), gate()) }) };
    models.script(calling('refund', REFUND), { text: 'Done.' });
    const id = await before.launch(handler);
    await begun;
    await before.close();
    tools = { refund };
    const after = await startHandlerApp({ store });
    return after.tasks.wait(id).finally(() => after.close());
  }

  it('does not run again without a renamed field', async () => {
    const { stuck } = await deployUnderCall(paying(Renamed));
    expect([stuck?.message, paid]).toEqual([expect.stringContaining('`cents`'), []]);
  });

  it('may be done, the model hears, though its second attempt is refused', async () => {
    const execute = (): Promise<string> => Promise.reject(new Error('Nothing is left to refund.'));
    await deployUnderCall(tool({ inputSchema: Refund, execute }));
    expect(models.results).toEqual([expect.stringContaining('may be done')]);
  });
});
