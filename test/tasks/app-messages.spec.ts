import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Controller, UseGuards } from '@nestjs/common';
import { IsInt, IsString } from 'class-validator';
import { AgentSkill, content, CurrentTask, DataPart, diskStorage, TaskContext, type NewTask } from 'nest-a2a';
import { startApp, type TestApp } from '../support/app.js';
import { responseOf } from '../support/rebuild.js';
import { wrapStore } from '../support/unsteady-store.js';

const description = 'Says what it got.';
const tenant = new AsyncLocalStorage<string>();

class Order {
  @IsInt() orderId!: number;
}

class Login {
  @IsString() user!: string;
  @IsString() password!: string;
}

const signIn = {
  canActivate(context: any) {
    const request = context.switchToHttp().getRequest();
    request.user = request.headers['x-user'] && { id: request.headers['x-user'] };
    return Boolean(request.user);
  },
};
let shipped = 0;

// prettier-ignore
@Controller()
class Shipping {
  @AgentSkill({ description }) @UseGuards(signIn) ship(@DataPart() { orderId }: Order, @CurrentTask() task: TaskContext) {
    shipped++;
    return `${orderId} for ${task.caller?.id} in ${tenant.getStore()}`;
  }
  @AgentSkill({ description, id: 'ship', version: 2 }) shipV2() { return 'v2'; }
  @AgentSkill({ description }) async greet(@CurrentTask() task: TaskContext) {
    return `${await task.ask('Your name?')} ${(await task.waitFor('mood')) as string}`;
  }
  @AgentSkill({ description }) label() { return content({ files: [{ name: 'label.txt', bytes: Buffer.from('To Ann') }] }); }
  @AgentSkill({ description }) count(@CurrentTask() task: TaskContext) { return task.ask('How many?', Order); }
  @AgentSkill({ description }) enrol(@DataPart() { user }: Login) { return user; }
}

let app: TestApp;
/** Runs once, just before the store's next append. */
let beforeAppend: (() => Promise<unknown>) | undefined;
beforeAll(async () => {
  const store = wrapStore(async (method, call) => {
    const work = method === 'append' ? beforeAppend : undefined;
    if (work) beforeAppend = undefined;
    await work?.();
    return call();
  });
  app = await startApp({ controllers: [Shipping], options: { store, limits: { turns: 3 } } });
});
afterAll(() => app.close());

const resultOf = async (id: string) => responseOf((await app.tasks.wait(id)).task)?.[0]?.text;
const ship = (more?: Partial<NewTask>) =>
  app.tasks.start({ skillId: 'ship', input: { data: { orderId: 7 } }, ...more });

describe('A2aTasks.start', () => {
  it("runs the skill for its caller, past the guards and outside the starter's async context", async () => {
    const record = await tenant.run('back office', () =>
      ship({ caller: { id: 'ann' }, contextId: 'nightly' }),
    );
    expect(record).toMatchObject({ skillId: 'ship', agentId: 'test-agent', task: { contextId: 'nightly' } });
    expect(await resultOf(record.task.id)).toBe('7 for ann in undefined');
    expect((await app.get(record.task.id, { 'x-user': 'ann' })).status.state).toBe('TASK_STATE_COMPLETED');
    await expect(app.get(record.task.id, { 'x-user': 'bob' })).rejects.toMatchObject({ code: -32001 });
  });

  it('takes a version, and input that is empty', async () => {
    expect(await resultOf((await ship({ version: 2, input: {} })).task.id)).toBe('v2');
  });

  it('gives a stored file a URL under publicUrl, and starts nothing without one', async () => {
    const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
    const files = { storage: diskStorage({ directory }), inlineBytes: 1 };
    const label = { skillId: 'label', input: '' };
    const lacking = await startApp({ controllers: [Shipping], options: { files } });
    await expect(lacking.tasks.start(label)).rejects.toThrow('needs publicUrl');
    expect((await lacking.tasks.list()).records).toEqual([]);
    await lacking.close();

    const publicUrl = 'https://agents.example.com';
    const { tasks, url, close } = await startApp({ controllers: [Shipping], options: { files, publicUrl } });
    const { task } = await tasks.wait((await tasks.start(label)).task.id);
    const link = new URL(responseOf(task)![0]!.url!);
    expect(link.origin).toBe(publicUrl);
    expect(await (await fetch(new URL(link.pathname, url))).text()).toBe('To Ann');
    await close();
    rmSync(directory, { recursive: true });
  });

  it('throws for invalid input, and stores nothing', async () => {
    await expect(ship({ input: { data: { orderId: 'x' } }, contextId: 'invalid' })).rejects.toMatchObject({
      errors: [{ pointer: '/orderId' }],
    });
    expect((await app.tasks.list({ contextId: 'invalid' })).records).toEqual([]);
  });

  it('gives one task for a key and a caller, however many send it at once', async () => {
    const before = shipped;
    const records = await Promise.all([1, 2, 3].map(() => ship({ key: 'k' })));
    const { id } = records[0]!.task;
    await resultOf(id);
    expect([...records, await ship({ key: 'k' })].map(({ task }) => task.id)).toEqual([id, id, id, id]);
    expect(shipped).toBe(before + 1);
    expect((await ship({ key: 'k', caller: { id: 'ann' } })).task.id).not.toBe(id);
    await expect(ship({ key: 'k', input: { data: { orderId: 8 } } })).rejects.toMatchObject({ status: 409 });
  });

  it('knows the input of a key again though its secret is not stored', async () => {
    const enrol = (user: string) =>
      app.tasks.start({ skillId: 'enrol', input: { data: { user, password: 'horse' } }, key: 'k' });
    const records = [...(await Promise.all([enrol('ann'), enrol('ann')])), await enrol('ann')];
    expect(new Set(records.map(({ task }) => task.id)).size).toBe(1);
    await expect(enrol('bob')).rejects.toMatchObject({ status: 409 });
  });

  it.each([
    [{ skillId: 'sheep' }, /"sheep".*ship \(version 1 of test-agent\)/],
    [{ version: 3 }, /"version":3/],
    [{ agentId: 'other' }, /"agentId":"other"/],
    [{ caller: { id: 7 as any } }, /caller\.id of start\(\) must be a string/],
    [{ key: '' }, /key of start\(\)/],
  ])('says what is wrong with %j', async (more, why) => {
    await expect(ship(more)).rejects.toThrow(why);
  });

  it('needs the agent where several have the skill', async () => {
    const agents = ['one', 'two'].map((name) => ({ name, description, path: `/${name}` }));
    const { tasks, close } = await startApp({ controllers: [Shipping], options: { agents } });
    await expect(tasks.start({ skillId: 'greet', input: 'Hi' })).rejects.toThrow(/agentId: one, two/);
    expect((await tasks.start({ skillId: 'greet', input: 'Hi', agentId: 'two' })).agentId).toBe('two');
    await close();
  });
});

describe('an answer', () => {
  const SENDERS: [string, (id: string, text: string) => Promise<unknown>][] = [
    ['the app', (id, text) => app.tasks.answer(id, text)],
    ['a caller', (id, text) => app.send(text, { taskId: id, configuration: { returnImmediately: true } })],
  ];

  it.each(SENDERS)('from %s counts against limits.turns', async (_, answer) => {
    const { id } = await app.send('Hi', { skillId: 'count' });
    for (const words of ['some', 'many']) await app.send(words, { taskId: id });
    await expect(answer(id, '{"orderId":1}')).rejects.toThrow(/limits\.turns \(3\)/);
  });

  it.each(SENDERS)('from %s is taken though an event overtakes it', async (_, answer) => {
    const { id } = await app.send('Hi', { skillId: 'greet' });
    beforeAppend = () => app.tasks.notify(id, 'mood', 'glad');
    await answer(id, 'Ann');
    expect(await resultOf(id)).toBe('Ann glad');
  });

  it.each(SENDERS)('from %s is refused if another message overtakes it', async (_, answer) => {
    const { id } = await app.send('Hi', { skillId: 'count' });
    beforeAppend = () => app.send('some', { taskId: id });
    await expect(answer(id, '{"orderId":1}')).rejects.toThrow(/just moved on/);
  });
});
