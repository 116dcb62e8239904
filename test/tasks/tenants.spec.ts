import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, TextPart, type Caller, type TaskContext } from 'nest-a2a';
import type { TestApp } from '../support/app.js';
import { BINDINGS, OfficialClient, startOnAllBindings } from '../support/bindings.js';
import { textOf } from '../../libs/a2a/src/content/parts.js';

@Controller()
class Skills {
  @AgentSkill({ description: 'Asks.' })
  ask(@CurrentTask() task: TaskContext): Promise<string> {
    return task.ask('Well?');
  }

  @AgentSkill({ description: 'Tells what it has heard.' })
  async recall(@CurrentTask() task: TaskContext, @TextPart() _text: string): Promise<string> {
    return (await task.conversation()).map(({ parts }) => textOf(parts)).join();
  }
}

const as = (caller: object) => ({ 'x-caller': JSON.stringify(caller) });
const [ACME, ZETA, NONE] = [{ id: '1', tenant: 'acme' }, { id: '1', tenant: 'zeta' }, { id: '1' }] as const;
let app: TestApp;

beforeAll(async () => {
  app = await startOnAllBindings({
    controllers: [Skills],
    agent: { answersWithoutTaskId: 'always' },
    options: { identify: ({ headers }: any) => JSON.parse(headers['x-caller']) as Caller },
  });
});
afterAll(() => app.close());

describe('one id in two tenants, and in none, is three callers', () => {
  it.each(BINDINGS)("who cannot reach each other's tasks over %s", async (binding) => {
    const client = await OfficialClient.connect(app.url, binding);
    const clients = [ACME, ZETA, NONE].map((caller) => client.with(as(caller)));
    const same = { messageId: binding, contextId: binding };
    const ids: string[] = [];
    for (const one of clients) ids.push((await one.send('ask', [{ text: 'Go' }], same)).id);
    expect(new Set(ids).size).toBe(3);

    for (const [n, one] of clients.entries()) {
      expect((await one.send('ask', [{ text: 'Go' }], same)).id).toBe(ids[n]);
      expect(await one.call('ListTasks', { contextId: binding })).toMatchObject({
        totalSize: 1,
        tasks: [{ id: ids[n], status: { state: 'TASK_STATE_INPUT_REQUIRED' } }],
      });
      for (const id of ids.filter((other) => other !== ids[n])) {
        for (const attempt of [
          () => one.call('GetTask', { id }),
          () => one.call('CancelTask', { id }),
          () => one.call('ListTaskPushNotificationConfigs', { taskId: id }),
          () => one.send(undefined, [{ text: 'yes' }], { taskId: id }),
        ])
          await expect(attempt()).rejects.toThrow(/not found/i);
      }
    }
    for (const [n, one] of clients.entries())
      expect((await one.send(undefined, [{ text: 'yes' }], { contextId: binding })).id).toBe(ids[n]);
  });

  it('with a conversation each', async () => {
    for (const [n, caller] of [ACME, ZETA, NONE].entries()) {
      const task = await app.send(`${n}`, { skillId: 'recall', contextId: 'chat', headers: as(caller) });
      expect(task.artifacts?.[0]?.parts).toEqual([{ text: `${n}` }]);
    }
  });

  it('for whom one key starts a task each', async () => {
    const start = async (caller: Caller) =>
      (await app.tasks.start({ skillId: 'ask', input: 'Go', key: 'order 7', caller })).task.id;
    const ids = await Promise.all([ACME, ZETA, NONE].map(start));
    expect([new Set(ids).size, await start(ZETA)]).toEqual([3, ids[1]]);
  });
});

it('takes a number for a tenant, and refuses an object', async () => {
  const { id } = await app.send('Go', { skillId: 'ask', headers: as({ id: '1', tenant: 7 }) });
  expect((await app.tasks.list({ tenant: '7' })).records).toMatchObject([{ task: { id } }]);
  await expect(app.get(id, as({ id: '1', tenant: 8 }))).rejects.toMatchObject({ code: -32001 });
  const caller = { id: '1', tenant: { id: 7 } } as never;
  await expect(app.tasks.start({ skillId: 'ask', input: 'Go', caller })).rejects.toThrow(
    "Give the tenant's id",
  );
});

it("finds a tenant's tasks by the words and the values of their input", async () => {
  const start = async (tenant: string, input: Parameters<TestApp['tasks']['start']>[0]['input']) =>
    (await app.tasks.start({ skillId: 'ask', input, caller: { id: 'ann', tenant } })).task.id;
  const inWords = await start('shop', 'Return order 1041, the BLUE one');
  const inData = await start('shop', { data: { order: { id: 1041 }, reason: 'Too small' } });
  await start('other', 'Return order 1041');
  const found = async (text: string) =>
    (await app.tasks.list({ tenant: 'shop', text })).records.map(({ task }) => task.id);
  expect(await Promise.all(['1041', 'blue', 'too SMALL', '10_1'].map(found))).toEqual([
    expect.arrayContaining([inWords, inData]),
    [inWords],
    [inData],
    [],
  ]);
  expect(await found('1041')).toHaveLength(2);
  expect((await app.tasks.list({ tenant: 'shop', stuck: true })).records).toEqual([]);
});
