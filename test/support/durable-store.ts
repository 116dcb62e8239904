import { EventEmitter, once } from 'node:events';
import type { A2aOptions, TaskStore } from 'nest-a2a';
import { startApp, type TestApp } from './app.js';
import { durableSkills, resultText } from './durable-skills.js';
import { eventually } from './eventually.js';

export const ODD_TEXT = 'NUL \0, emoji 😀, a lone surrogate \ud800, a line break \n and \\u0000';

/** Starts apps that play separate processes, and closes them after each test. */
export function processes() {
  const apps: TestApp[] = [];
  afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));
  return async (name: string, options: Partial<A2aOptions>) => {
    const latch = new EventEmitter();
    const outbound = { allow: ['127.0.0.1/32'] };
    const app = await startApp({
      controllers: [durableSkills(name, latch)],
      options: { outbound, ...options },
    });
    apps.push(app);
    return { ...app, latch, close: () => apps.splice(apps.indexOf(app), 1)[0]!.close() };
  };
}

export async function expectOddTextToSurvive(app: Pick<TestApp, 'send' | 'get' | 'result'>) {
  const contextId = `😀 "quoted" \\u0000 ${'long '.repeat(40)}end`;
  const text = await app.send(ODD_TEXT, { skillId: 'echo', contextId });
  const data = await app.send([{ data: { [ODD_TEXT]: [ODD_TEXT] } }], { skillId: 'echo' });
  expect(await app.get(text.id)).toMatchObject({
    contextId,
    history: [{ parts: [{ text: ODD_TEXT }] }],
    artifacts: [{ parts: [{ text: ODD_TEXT }] }],
  });
  expect((await app.get(data.id)).artifacts?.[0]?.parts[0]?.data).toEqual({ [ODD_TEXT]: [ODD_TEXT] });
  expect((await app.result('ListTasks', { contextId })).tasks).toMatchObject([{ id: text.id }]);
}

/** What a store that outlives its process does. `newStorage` gives a way to make stores on one empty database. */
export function describeDurableStore(newStorage: () => Promise<() => TaskStore>): void {
  const start = processes();
  const identify = () => ({ id: ODD_TEXT });

  it('gives NUL, emoji and lone surrogates back as they went in', async () => {
    await expectOddTextToSurvive(await start('first', { store: (await newStorage())(), identify }));
  });

  it('lists every task for a limit of Infinity, as the memory store does', async () => {
    const app = await start('first', { store: (await newStorage())(), identify });
    const { id } = await app.send('hi', { skillId: 'echo' });
    expect((await app.tasks.list({ limit: Infinity })).records).toMatchObject([{ task: { id } }]);
  });

  it('takes the answer to a question, and knows a repeated message, after a deploy', async () => {
    const store = await newStorage();
    const message = { messageId: 'once' };
    const first = await start('first', { store: store(), identify });
    const { id } = await first.send('Rome', { skillId: 'book', message });
    await first.close();

    const second = await start('second', { store: store(), identify });
    expect((await second.send('Rome', { skillId: 'book', message })).id).toBe(id);
    expect(resultText(await second.send('yes', { taskId: id }))).toBe(
      'reserved by first, yes, booked by second',
    );
  });

  it('restarts a run that a deploy cut short, and drops its half-sent result', async () => {
    const store = await newStorage();
    const first = await start('first', { store: store() });
    const { id } = await first.send('', { skillId: 'hold', configuration: { returnImmediately: true } });
    await eventually(async () => expect(resultText(await first.get(id))).toBe('first began, '));
    await first.close();

    const second = await start('second', { store: store() });
    await eventually(async () => expect(resultText(await second.get(id))).toBe('second began, '));
    second.latch.emit('release');
    await eventually(async () => expect((await second.get(id)).status.state).toBe('TASK_STATE_COMPLETED'));
    expect(resultText(await second.get(id))).toBe('second began, second ended');
  });

  it('lets a run finish, and stores its result, while the app closes', async () => {
    const store = await newStorage();
    const first = await start('first', { store: store(), shutdownGraceMs: 30_000 });
    const held = once(first.latch, 'held');
    const { id } = await first.send('', { skillId: 'hold', configuration: { returnImmediately: true } });
    await held;
    const closing = first.close();
    await eventually(() =>
      expect(first.send('late', { skillId: 'echo' })).rejects.toMatchObject({ status: 503 }),
    );
    first.latch.emit('release');
    await closing;

    const second = await start('second', { store: store() });
    expect(resultText(await second.get(id))).toBe('first began, first ended');
  });
}
