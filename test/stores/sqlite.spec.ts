import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'nest-a2a/sqlite';
import { resultText } from '../support/durable-skills.js';
import { describeDurableStore, expectOddTextToSurvive, processes } from '../support/durable-store.js';
import { describeFormat1 } from '../support/dumps/format-1.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
let files = 0;
const newPath = () => join(directory, `${files++}.db`);

afterAll(() => rmSync(directory, { recursive: true }));

describe('an agent on SQLite', () => {
  const start = processes();

  describeDurableStore(async () => {
    const path = newPath();
    return () => sqliteStore({ path });
  });

  describeFormat1('sqlite.sql', async (sql) => {
    const path = newPath();
    new Sqlite(path).exec(sql).close();
    return sqliteStore({ path });
  });

  it('answers 503 while the disk is full, acknowledges only what it stored, and then carries on', async () => {
    // At its page limit a connection fails with SQLITE_FULL, as on a full disk. The spy only finds the connection.
    const pragma = jest.spyOn(Sqlite.prototype, 'pragma');
    const app = await start('only', {
      store: sqliteStore({ path: newPath() }),
      identify: () => ({ id: 'ada' }),
    });
    const connection = pragma.mock.contexts[0] as Sqlite.Database;
    pragma.mockRestore();
    const waiting = await app.send('Rome', { skillId: 'book' });

    connection.pragma('max_page_count = 1');
    const large = 'x'.repeat(100_000);
    await expect(app.send(large, { skillId: 'echo' })).rejects.toMatchObject({ status: 503 });
    await expect(app.send(large, { taskId: waiting.id })).rejects.toMatchObject({ status: 503 });
    expect(app.logs.join('\n')).toContain('database or disk is full');
    expect((await app.result('ListTasks', {})).tasks).toMatchObject([
      { id: waiting.id, status: waiting.status },
    ]);

    connection.pragma('max_page_count = 100000');
    expect(resultText(await app.send(large, { skillId: 'echo' }))).toBe(large);
    expect(resultText(await app.send('yes', { taskId: waiting.id }))).toBe(
      'reserved by only, yes, booked by only',
    );
  });
});

describe('an agent on the memory store', () => {
  const start = processes();

  it('gives NUL, emoji and lone surrogates back as they went in', async () => {
    await expectOddTextToSurvive(await start('only', { identify: () => ({ id: 'ada' }) }));
  });
});
