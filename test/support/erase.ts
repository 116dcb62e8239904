import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  content,
  CurrentTask,
  diskStorage,
  TextPart,
  type Caller,
  type TaskContext,
  type TaskStore,
} from 'nest-a2a';
import { startApp, type TestApp } from './app.js';
import { eventually } from './eventually.js';

/** Every byte of the files in this folder and below it. */
export function bytesIn(directory: string): string {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((one) =>
    one.isFile(),
  );
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join();
}

/** `open` gives a store, and all that it holds as text. */
export function describeErase(
  open: (directory: string) => Promise<{ store: TaskStore; dump: () => string }>,
): void {
  const undone: string[] = [];
  let [isAway, undoMs] = [false, 0];

  @Controller()
  class Skills {
    @AgentSkill({ description: 'Books, and then does what the text says.' })
    async book(@CurrentTask() task: TaskContext, @TextPart() text: string): Promise<unknown> {
      const undo = (): Promise<unknown> =>
        new Promise((resolve) => setTimeout(resolve, undoMs)).then(() => undone.push(text));
      await task.step('hold', () => `held for ${text}`, { undo });
      if (text.endsWith('asks')) await task.ask(`${text}?`);
      if (text.endsWith('sleeps')) await task.sleep('a day', 86_400_000);
      if (text.endsWith('runs')) await new Promise((end) => task.signal.addEventListener('abort', end));
      return content({ files: [{ name: 'ticket.txt', bytes: Buffer.from(text.repeat(500)) }] });
    }
  }

  let directory: string;
  let app: TestApp;
  let stored: () => string;
  beforeEach(async () => {
    [undone.length, isAway, undoMs] = [0, false, 0];
    directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
    const { store, dump } = await open(directory);
    stored = () => (dump() + bytesIn(directory)).toLowerCase();
    const files = { storage: diskStorage({ directory: join(directory, 'files') }), inlineBytes: 10 };
    const onRemove = (): unknown => isAway && Promise.reject(new Error('Away.'));
    app = await startApp({
      controllers: [Skills],
      options: { store, files, publicUrl: 'https://agents.example.com', retention: { onRemove } },
    });
  });
  afterEach(async () => {
    await app.close();
    rmSync(directory, { recursive: true });
  });

  async function book(caller: Caller, what = 'ends'): Promise<string> {
    const input = `${caller.id} of ${caller.tenant} ${what}`;
    const { id } = (await app.tasks.start({ skillId: 'book', input, caller, contextId: input })).task;
    await eventually(async () => expect((await app.tasks.get(id))?.steps?.[0]?.state).toBe('done'));
    if (what === 'ends' || what === 'asks') await app.tasks.wait(id);
    return id;
  }

  it("leaves no byte of a person's tasks, once their steps are undone, and leaves others' as they are", async () => {
    undoMs = 150;
    const erika = { id: 'erika', tenant: 'acme' };
    const kinds = ['asks', 'runs', 'sleeps', ...Array<string>(30).fill('ends')];
    const [ids] = await Promise.all(
      [erika, { id: 'colleague', tenant: 'acme' }].map((one) =>
        Promise.all(kinds.map((kind) => book(one, kind))),
      ),
    );
    expect(stored()).toContain('erika of acme');

    expect(await app.tasks.erase({ callerId: 'erika' })).toBe(kinds.length);
    expect(undone.sort()).toEqual(kinds.slice(0, 3).map((kind) => `erika of acme ${kind}`));
    const left = stored();
    expect(['erika', ...ids!].filter((text) => left.includes(text))).toEqual([]);
    expect((await app.tasks.list({ tenant: 'acme' })).records).toHaveLength(kinds.length);
  });

  it('erases one task, one caller of a tenant, or a tenant, and never guesses which', async () => {
    const callers = ['acme', 'acme', 'zeta', 'zeta', undefined].map((tenant) => ({ id: 'one', tenant }));
    const [id] = await Promise.all([...callers, { id: 'two', tenant: 'zeta' }].map((caller) => book(caller)));
    await expect(app.tasks.erase({ callerId: 'one' })).rejects.toThrow('Give A2aTasks.erase the tenant too');
    for (const target of [{}, { tenant: null }, { id, tenant: 'zeta' }])
      await expect(app.tasks.erase(target as never)).rejects.toThrow('A2aTasks.erase takes');
    const counts = [];
    for (const target of [{ id: id! }, { id: id! }, { callerId: 'one', tenant: 'acme' }, { tenant: 'zeta' }])
      counts.push(await app.tasks.erase(target));
    expect(counts).toEqual([1, 0, 1, 3]);
    expect(stored()).not.toMatch(/acme|zeta/);
    expect((await app.tasks.list()).records).toMatchObject([{ caller: { id: 'one' } }]);
  });

  it('rejects, and keeps the task for another try, if what the app holds cannot be removed', async () => {
    const id = await book({ id: 'erika' });
    isAway = true;
    await expect(app.tasks.erase({ id })).rejects.toThrow('not erased');
    isAway = false;
    expect(await app.tasks.erase({ id })).toBe(1);
  });
}
