import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, type TaskContext } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { accept, mcpClient, mcpRpc, textOf, WITH_TASKS } from '../support/mcp.js';

const Login = z.object({ user: z.string(), password: z.string() });
const login = { user: 'ana', password: 'correct horse' };

@Controller()
class Skills {
  @AgentSkill({ description: 'Needs a password after a second question.' })
  async pay(@CurrentTask() task: TaskContext) {
    const { password } = await task.ask('Log in?', Login);
    await task.ask('Pay?', z.boolean());
    return `${password.length}`;
  }

  @AgentSkill({ description: 'Needs the password of its input after a wait.' })
  async settle(@DataPart(Login) { password }: typeof login, @CurrentTask() task: TaskContext) {
    await task.step('hold', () => 1);
    await task.waitFor('settled');
    return `${password.length}`;
  }

  @AgentSkill({ description: 'Asks for more than one form holds.' })
  async move(@CurrentTask() task: TaskContext) {
    const { bank, to } = await task.ask(
      'Details?',
      z.object({ bank: Login, to: z.object({ city: z.string() }) }),
    );
    return `${bank.password.length} ${to.city}`;
  }
}

let app: TestApp;
beforeAll(async () => {
  app = await startApp({ controllers: [Skills], agent: { mcp: mcpBinding({ tasksOnly: ['move'] }) } });
});
afterAll(() => app.close());

it('asks the user for a password again, and not the model', async () => {
  const answers = [login, { answer: true }, { password: login.password }];
  const client = await mcpClient(`${app.url}/mcp`, { era: '2026', onForm: () => accept(answers.shift()!) });
  const result = await client.callTool({ name: 'pay', arguments: {} });
  await client.close();
  expect([textOf(result), answers]).toEqual(['13', []]);
});

it('asks in one form for an answer with a secret, whose parts the history could not keep', async () => {
  const capabilities = { elicitation: {}, ...WITH_TASKS };
  const rpc = async (method: string, params: object) =>
    (await mcpRpc(`${app.url}/mcp`, method, params, { capabilities })).result;
  const { taskId } = await rpc('tools/call', { name: 'move', arguments: {} });
  const [key] = await eventually(async () => {
    const keys = Object.keys((await rpc('tasks/get', { taskId })).inputRequests ?? {});
    expect(keys).toHaveLength(1);
    return keys;
  });
  const answer = JSON.stringify({ bank: login, to: { city: 'Oslo' } });
  await rpc('tasks/update', { taskId, inputResponses: { [key!]: accept({ answer }) } });
  await eventually(async () => expect(textOf((await rpc('tasks/get', { taskId })).result)).toBe('13 Oslo'));
});

describe('a task that needs the password of its input again', () => {
  async function settle(): Promise<void> {
    const id = await eventually(async () => {
      const { records } = await app.tasks.list({ skillId: 'settle' });
      return records.find(({ waitingFor }) => waitingFor?.[0]?.kind === 'event')!.task.id;
    });
    await eventually(async () => expect((await app.get(id)).metadata?.waitingFor).toBeDefined());
    await app.tasks.notify(id, 'settled');
  }

  it('asks for it within the first call', async () => {
    const onForm = () => accept({ password: login.password });
    const client = await mcpClient(`${app.url}/mcp`, { era: '2026', onForm });
    const [result] = await Promise.all([client.callTool({ name: 'settle', arguments: login }), settle()]);
    await client.close();
    expect(textOf(result)).toBe('13');
  });

  it('asks for it through its handle', async () => {
    const capabilities = { elicitation: {}, ...WITH_TASKS };
    const rpc = async (method: string, params: object) =>
      (await mcpRpc(`${app.url}/mcp`, method, params, { capabilities })).result;
    const { taskId } = await rpc('tools/call', { name: 'settle', arguments: login });
    await settle();
    await app.tasks.wait(taskId);
    const { status, inputRequests } = await rpc('tasks/get', { taskId });
    expect(status).toBe('input_required');
    const inputResponses = { [Object.keys(inputRequests)[0]!]: accept({ password: login.password }) };
    await rpc('tasks/update', { taskId, inputResponses });
    await app.tasks.wait(taskId);
    expect(textOf((await rpc('tasks/get', { taskId })).result)).toBe('13');
  });
});
