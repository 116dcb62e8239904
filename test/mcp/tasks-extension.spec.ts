import { EventEmitter, once } from 'node:events';
import { Controller, type ExecutionContext } from '@nestjs/common';
import {
  AgentSkill,
  AuthRequiredException,
  content,
  CurrentTask,
  Emits,
  InvalidInputException,
  skillCall,
  TaskContext,
  TaskFailedException,
} from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { accept, mcpRpc, retryOf, textOf, WITH_TASKS } from '../support/mcp.js';

const Approval = z.object({ approved: z.boolean() });
const Place = z.object({ city: z.string().min(2) });
const latch = new EventEmitter();
const operations: string[] = [];
let ending: (task: TaskContext) => unknown;

@Controller()
class Skills {
  @AgentSkill({ description: 'Answers at once.' })
  quick() {
    return 'Done.';
  }

  @AgentSkill({ description: 'Is for clients that poll.' })
  polled() {
    return 'Done.';
  }

  @AgentSkill({ description: 'Works until it is released.' })
  async slow(@CurrentTask() task: TaskContext) {
    const released = once(latch, task.id, { signal: task.signal });
    await task.progress('Half way.');
    await released;
    return ending(task);
  }

  @AgentSkill({ description: 'Does what the test says.' })
  async direct(@CurrentTask() task: TaskContext) {
    return ending(task);
  }

  @AgentSkill({ description: 'Asks the app.' })
  @Emits('data', Approval)
  internal(@CurrentTask() task: TaskContext): Promise<object> {
    return task.ask('Does the manager agree?', Approval, { answeredBy: 'app' });
  }
}

const guard = {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    operations.push(skillCall(context)!.operation);
    request.user = { id: request.headers.authorization ?? 'ada' };
    return request.user.id !== 'banned';
  },
};

let app: TestApp;

beforeAll(async () => {
  const mcp = mcpBinding({ tasksOnly: ['polled'] });
  app = await startApp({ controllers: [Skills], agent: { mcp, guards: [guard] } });
});
afterAll(() => app.close());

const rpc = (method: string, params: Record<string, unknown>, options: object = {}) =>
  mcpRpc(`${app.url}/mcp`, method, params, { capabilities: WITH_TASKS, ...options });
const call = async (name: string, options?: object) => (await rpc('tools/call', { name }, options)).result;
const get = async (taskId: string) => (await rpc('tasks/get', { taskId })).result;
const reached = (taskId: string, status: string) =>
  eventually(async () => {
    const task = await get(taskId);
    expect(task.status).toBe(status);
    return task;
  });
const formsOf = async (taskId: string): Promise<[string, any][]> =>
  Object.entries<any>((await reached(taskId, 'input_required')).inputRequests).map(([key, { params }]) => [
    key,
    params,
  ]);
const respond = async (taskId: string, key: string, response: object) =>
  expect((await rpc('tasks/update', { taskId, inputResponses: { [key]: response } })).result).toMatchObject({
    resultType: 'complete',
  });

async function begin(asking: typeof ending): Promise<string> {
  ending = asking;
  const { resultType, taskId } = await call('direct');
  expect(resultType).toBe('task');
  return taskId;
}

it('gives a quick result at once, and a handle for a task that takes longer', async () => {
  expect(textOf(await call('quick'))).toBe('Done.');
  const before = Date.now();
  const handle = await call('slow');
  expect(handle).toMatchObject({ resultType: 'task', status: 'working', statusMessage: 'Half way.' });
  expect(Date.parse(handle.createdAt)).toBeGreaterThanOrEqual(before);
  expect(Date.parse(handle.createdAt)).toBeLessThanOrEqual(Date.parse(handle.lastUpdatedAt));

  ending = () => ({ total: 3 });
  latch.emit(handle.taskId);
  expect((await reached(handle.taskId, 'completed')).result.structuredContent).toEqual({ total: 3 });
});

it.each<[string, Error, string, RegExp]>([
  ['a refusal as a result', new TaskFailedException('Sold out.'), 'completed', /"isError":true.*Sold out/],
  [
    'wrong input as a result',
    new InvalidInputException([{ pointer: '/name', message: 'is taken' }]),
    'completed',
    /"isError":true.*name: is taken/,
  ],
  [
    'a fault as a failure, without its message',
    new Error('hunter2'),
    'failed',
    /^(?!.*hunter2).*-32603.*Error id/,
  ],
])('reports %s', async (_, error, status, words) => {
  const { taskId } = await call('slow');
  ending = () => Promise.reject(error);
  latch.emit(taskId);
  expect(JSON.stringify(await reached(taskId, status))).toMatch(words);
});

it('cancels a task, and takes a second cancel without complaint', async () => {
  const { taskId } = await call('slow');
  for (const _ of [1, 2]) expect((await rpc('tasks/cancel', { taskId })).result.resultType).toBe('complete');
  expect([(await get(taskId)).status, latch.emit(taskId)]).toEqual(['cancelled', false]);
});

it('shows a question for the app as work, which the client cannot answer', async () => {
  const { taskId } = await call('internal');
  expect(await get(taskId)).not.toHaveProperty('inputRequests');
  await app.tasks.answer(taskId, { data: { approved: true } });
  expect((await reached(taskId, 'completed')).result.structuredContent).toEqual({ approved: true });
});

it('goes on after a cancel that comes too late for a commit step, and tells a model so', async () => {
  const taskId = await begin((task) =>
    task.step('pay', () => once(latch, task.id).then(() => 'Paid.'), { commit: true }),
  );
  const byTool = await rpc('tools/call', { name: 'continue-task', arguments: { taskId, cancel: true } });
  expect([byTool.result.isError, textOf(byTool.result)]).toEqual([
    true,
    expect.stringContaining('taken back'),
  ]);
  expect((await rpc('tasks/cancel', { taskId })).result.resultType).toBe('complete');
  latch.emit(taskId);
  expect(textOf((await reached(taskId, 'completed')).result)).toBe('Paid.');
});

it('shows a stuck task as working, and keeps no call waiting for it', async () => {
  const code = (step: string) => async (task: TaskContext) => {
    await task.step(step, () => 1);
    return task.ask('Go on?');
  };
  const taskId = await begin(code('reserve'));
  ending = code('renamed');
  const params = { name: 'continue-task', arguments: { taskId, answer: 'yes' } };
  const { result } = await rpc('tools/call', params, { era: '2025', signal: AbortSignal.timeout(20_000) });
  expect(textOf(result)).toMatch(/operators\.\nThat may take long.*continue-task/);
  expect(await get(taskId)).toMatchObject({
    status: 'working',
    statusMessage: expect.stringContaining('operators'),
  });
});

describe('a question', () => {
  it('that is quick is asked within the call, of a client that has forms', async () => {
    ending = (task) => task.ask('Go on?', Approval);
    const options = { capabilities: { ...WITH_TASKS, elicitation: {} } };
    const retry = retryOf('direct', await call('direct', options), accept({ approved: true }));
    expect((await rpc('tools/call', retry, options)).result.structuredContent).toEqual({ approved: true });
  });

  it('keeps its key until it is answered, and an old key answers nothing', async () => {
    const taskId = await begin(async (task) => ({
      first: await task.ask('From?', Place, { key: 'place', answeredBy: 'person' }),
      second: await task.ask('To?', Place),
    }));
    const [[first]] = (await formsOf(taskId)) as [any];
    await respond(taskId, first, { action: 'cancel' });
    expect(await formsOf(taskId)).toMatchObject([[first, { message: 'From?' }]]);

    await respond(taskId, first, accept({ city: 'Å' }));
    const [[again, { message }]] = (await formsOf(taskId)) as [any];
    expect([again === first, message]).toEqual([false, expect.stringMatching(/^From\?\n- \/city: /)]);
    await Promise.all([1, 2].map(() => respond(taskId, again, accept({ city: 'Turku' }))));
    const [[second]] = (await formsOf(taskId)) as [any];
    await respond(taskId, again, { action: 'decline' });
    await respond(taskId, second, accept({ city: 'Oulu' }));
    expect((await reached(taskId, 'completed')).result.structuredContent).toEqual({
      first: { city: 'Turku' },
      second: { city: 'Oulu' },
    });
  });

  it('that is declined cancels the task', async () => {
    const taskId = await begin((task) => task.ask('Go on?'));
    await respond(taskId, (await formsOf(taskId))[0]![0], { action: 'decline' });
    expect(await get(taskId)).toMatchObject({
      status: 'cancelled',
      statusMessage: 'The user declined to answer.',
    });
  });

  it('with objects in it is a form for each, which can be answered and corrected one at a time', async () => {
    const taskId = await begin((task) =>
      task.ask('Trip?', z.object({ seats: z.number(), from: Place, to: Place })),
    );
    const [seats, from, to] = (await formsOf(taskId)) as [any, any, any];
    expect([seats, from, to].map(([, { message }]) => message)).toEqual([
      'Trip?',
      'Trip?\nfrom',
      'Trip?\nto',
    ]);

    await respond(taskId, to[0], accept({ city: 'Oulu' }));
    expect(await formsOf(taskId)).toEqual([seats, from]);
    await respond(taskId, seats[0], accept({ seats: 2 }));
    const keys = [from[0]];
    for (const city of ['Å', 'Å', 'Turku']) {
      await respond(taskId, keys.at(-1), accept({ city }));
      if (city !== 'Turku') keys.push(...(await formsOf(taskId)).map(([key]) => key));
    }
    expect(new Set(keys).size).toBe(3);
    expect((await reached(taskId, 'completed')).result.structuredContent).toEqual({
      seats: 2,
      from: { city: 'Turku' },
      to: { city: 'Oulu' },
    });
  });

  it('that no forms can hold takes JSON', async () => {
    const taskId = await begin((task) => task.ask('Stops?', z.array(Place)));
    const [[key, { message }]] = (await formsOf(taskId)) as [any];
    expect(message).toMatch(/^Stops\?\nAnswer with JSON.*city/);
    await respond(taskId, key, accept({ answer: '[{"city":"Oulu"}]' }));
    expect(textOf((await reached(taskId, 'completed')).result)).toBe('[{"city":"Oulu"}]');
  });

  it('for a login is a form with no fields', async () => {
    const taskId = await begin(() => Promise.reject(new AuthRequiredException('Connect your calendar.')));
    const [[key, { message }]] = (await formsOf(taskId)) as [any];
    ending = () => 'Booked.';
    await respond(taskId, key, accept({}));
    expect([message, textOf((await reached(taskId, 'completed')).result)]).toEqual([
      expect.stringMatching(/^Connect your calendar/),
      'Booked.',
    ]);
  });

  it('with a file goes to the model, since no form can show it', async () => {
    const files = [{ name: 'offer.txt', mediaType: 'text/plain', bytes: Buffer.from('the offer') }];
    ending = (task) => task.ask(content({ text: 'Send this?', files }), Approval);
    const result = await call('direct');
    const task = await get(result._meta['nest-a2a/task'].id);
    expect(result.content[1].resource.text).toBe('the offer');
    expect([task.inputRequests, task.statusMessage]).toEqual([{}, expect.stringContaining('continue-task')]);
  });
});

it.each([
  ['tasks/get', 'GetTask'],
  ['tasks/update', 'SendMessage'],
  ['tasks/cancel', 'CancelTask'],
])('%s is for the owner, and runs the guards once, as %s', async (method, operation) => {
  const taskId = await begin((task) => task.ask('Go on?'));
  const params = { taskId, inputResponses: { [(await formsOf(taskId))[0]![0]]: accept({ answer: 'yes' }) } };
  const as = (authorization: string, more = {}) =>
    rpc(method, { ...params, ...more }, { headers: { authorization } });

  const unknown = await as('ada', { taskId: 'none' });
  expect([unknown.error.code, (await as('bob')).error]).toEqual([-32602, unknown.error]);
  expect((await as('banned', { taskId: 'none' })).status).toBe(403);
  expect((await as('banned', { taskId: 1 })).status).toBe(403);
  expect((await rpc(method, params, { capabilities: {} })).error.code).toBe(-32021);
  expect((await get(taskId)).status).toBe('input_required');
  operations.length = 0;
  expect([(await as('ada')).error, operations]).toEqual([undefined, [operation]]);
});

it('keeps a skill in tasksOnly from other clients, and stops start-up for a misspelt one', async () => {
  expect((await rpc('tools/call', { name: 'polled' }, { capabilities: {} })).error.code).toBe(-32021);
  expect(textOf(await call('polled'))).toBe('Done.');
  const agent = { mcp: mcpBinding({ tasksOnly: ['poled'] }) };
  await expect(startApp({ controllers: [Skills], agent })).rejects.toThrow('"poled", which is no skill');
});
