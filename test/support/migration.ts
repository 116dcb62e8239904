import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Logger } from '@nestjs/common';
import type { TaskFilter, TaskStore } from 'nest-a2a';
import { keyOfOperator } from '../../libs/a2a/src/tasks/assignees.js';
import { digest } from '../../libs/a2a/src/tasks/format/index.js';
import { keyInTenant } from '../../libs/a2a/src/tasks/tenant-key.js';
import { bundle } from './bundle.js';

/** A database that holds a dump. */
export interface OldDatabase {
  /** Its file or its URL. */
  place: string;
  store: TaskStore;
  run(sql: string): Promise<unknown[]>;
}

const ODD = 'a\0\ud800"\\😀';
const CALLER = { type: 'assigned', skill: null, caller: { id: 'old', tenant: ODD } };
const said = (text: string) => ({ type: 'message', message: { parts: [{ text }] } });
const asks = (answeredBy?: string) => ({ type: 'status', question: { answeredBy } });

/** Tasks by id, with their states and their log rows. A row's message key is its task's id and its number. */
const TASKS: Record<string, [state: string, ...rows: object[][]]> = {
  'z-app': ['input-required', [CALLER, said(`Order 1041 ${ODD}`)], [asks('app')], [{ type: 'event' }]],
  'z-caller': ['input-required', [said('Hello'), asks('app'), said('Yes'), asks()]],
  'z-done': ['completed', [CALLER, said('Hello'), asks('app')]],
  'z-failed': ['failed', [said('{"type":"action","action":"retried"}')]],
  'z-quoting': ['completed', [{ type: 'data', value: [CALLER, { type: 'undo', state: 'failed' }] }]],
  'z-retried': ['failed', [said('Hello'), { type: 'action', action: 'retried' }]],
  'z-retry': ['working', [CALLER, { type: 'retry', of: 'z-retried' }]],
  'z-undo-failed': ['failed', [{ type: 'undo', state: 'failed' }]],
  'z-undo-unknown': ['canceled', [{ type: 'undo', state: 'unknown' }]],
  'z-undone': ['canceled', [{ type: 'undo', state: 'pending' }], [{ type: 'undo', state: 'done' }]],
};
/** More than the migration takes at once, all before those above. */
const FILLERS = 4500;
const RETRY_KEY = digest(['retry', 'z-retried']);

function moreTasks(): string {
  const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;
  const fillers = Array.from({ length: FILLERS }, (_, n) => [
    `y${n}`,
    ['input-required', [said('Filler'), asks()]],
  ]);
  const [heads, logs]: [string[], string[]] = [[], []];
  for (const [id, [state, ...rows]] of Object.entries({
    ...Object.fromEntries(fillers),
    ...TASKS,
  } as typeof TASKS)) {
    let version = 0;
    for (const [n, row] of rows.entries()) {
      const text = row.map((entry) => JSON.stringify(entry)).join('\n');
      const key = id === 'z-retry' ? RETRY_KEY : `${id} ${n}`;
      logs.push(`('${id}', ${(version += row.length)}, '${key}', ${quoted(text)})`);
    }
    heads.push(`('${id}', 'old', '${id}', 'old', '${state}', 1, ${version})`);
  }
  return `INSERT INTO a2a_tasks (id, agent_id, context_key, caller_key, state, updated_at, version) VALUES ${heads.join()};
    INSERT INTO a2a_log VALUES ${logs.join()}`;
}

/** `restore` loads a dump of format 1 into a new database. */
export function describeMigration(kind: string, restore: (sql: string) => Promise<OldDatabase>): void {
  let directory: string;
  let db: OldDatabase;
  Logger.overrideLogger(false);
  beforeAll(async () => (directory = await bundle(join(__dirname, '../fixtures/open-store.ts'))));
  afterAll(() => rmSync(directory, { recursive: true }));
  afterEach(() => db.store.close());

  async function load(dump: string): Promise<void> {
    db = await restore(readFileSync(join(__dirname, '../fixtures/format-1', dump), 'utf8'));
    await db.run(moreTasks());
  }

  /** Starts a process for each list of arguments, and has them all open the store at once. Gives how they ended. */
  async function openIn(...processes: string[][]): Promise<unknown[]> {
    const children = processes.map((rest) =>
      fork(join(directory, 'agent.mjs'), [db.place, ...rest], { stdio: 'ignore' }),
    );
    await Promise.all(children.map((child) => once(child, 'message')));
    for (const child of children) child.send('go');
    return (await Promise.all(children.map((child) => once(child, 'exit')))).map(
      ([code, signal]) => code ?? signal,
    );
  }

  const entries = (): Promise<unknown[]> =>
    db.run('SELECT task_id, version, entries FROM a2a_log ORDER BY 1, 2');

  async function expectMigrated(): Promise<void> {
    const { store } = db;
    await store.open({ onEvicted() {} });
    const found = async (filter: TaskFilter): Promise<string[]> =>
      (await store.list({ agentId: 'old', ...filter }, { limit: 3 })).map(({ id }) => id);
    expect(await found({ tenant: ODD })).toEqual(['z-retry', 'z-done', 'z-app']);
    expect(await found({ answeredBy: 'app' })).toEqual(['z-app']);
    for (const operator of [undefined, CALLER.caller])
      expect(await found({ assignees: [keyOfOperator(operator)] })).toEqual(['z-app']);
    expect(await found({ attention: ['failed'] })).toEqual(['z-failed']);
    expect(await found({ attention: ['undo'] })).toEqual(['z-undo-unknown', 'z-undo-failed']);
    expect(await found({ text: 'order 1041' })).toEqual(['z-app']);
    expect(await store.count({ agentId: 'old', answeredBy: 'caller' })).toEqual([
      { skill: null, count: FILLERS + 1 },
    ]);
    expect(await store.count({ callerId: 'old', tenant: ODD })).toEqual([{ skill: null, count: 3 }]);
    const keys = [keyInTenant('z-app 0', ODD), 'z-app 0', 'z-app 2', RETRY_KEY, 'z-caller 0'];
    const owners = ['z-app', undefined, 'z-app', 'z-retry', 'z-caller'];
    expect(await Promise.all(keys.map((key) => store.findMessage(key)))).toEqual(owners);
    expect(await db.run('SELECT format FROM a2a_migrations ORDER BY 1')).toEqual([
      { format: 1 },
      { format: 2 },
    ]);
  }

  describe.each([
    ['without', `${kind}.sql`],
    ['with', `${kind}-states.sql`],
  ])('format 1 %s the columns for alarms', (_, dump) => {
    it('loses nothing to a process that is killed part-way, and is then migrated by two at once', async () => {
      await load(dump);
      const tables = (): Promise<unknown[]> =>
        Promise.all(
          ['tasks', 'log', 'webhooks', 'migrations'].map((name) =>
            db.run(`SELECT * FROM a2a_${name} ORDER BY ${name === 'log' ? '1, 2' : '1'}`),
          ),
        );
      const [before, log] = [await tables(), await entries()];
      expect(await openIn(['Order 1041'])).toEqual(['SIGKILL']);
      expect(await tables()).toEqual(before);

      expect(await openIn([], [])).toEqual([0, 0]);
      await expectMigrated();
      expect(await entries()).toEqual(log);
    }, 60_000);
  });
}
