import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { postgresStore, type PostgresStoreOptions } from 'nest-a2a/postgres';
import type { TaskStore } from '../../libs/a2a/src/tasks/store.js';
import { describeTaskStore } from '../../libs/a2a/src/testing/describe-task-store.js';
import { adding, append, creating, headOf, taskId } from '../../libs/a2a/src/testing/store-suite/fixtures.js';
import { postgresProgram, startPostgres, type Service } from '../../scripts/services.mjs';
import { newDatabase, runSql, serviceUrl, uniqueName } from './servers.js';

const opened: TaskStore[] = [];

async function open(options: PostgresStoreOptions): Promise<TaskStore> {
  const store = postgresStore(options);
  opened.push(store);
  await store.open({ onEvicted() {} });
  return store;
}

afterEach(() => Promise.all(opened.splice(0).map((store) => store.close())));

describeTaskStore(() =>
  postgresStore({ connectionString: serviceUrl('TEST_DATABASE_URL'), tablePrefix: `${uniqueName()}_` }),
);

describe('postgresStore', () => {
  it('makes the schema in schema.sql (UPDATE_SCHEMA=1 rewrites that)', async () => {
    const connectionString = await newDatabase();
    await open({ connectionString });
    const output = execFileSync(postgresProgram('pg_dump'), [
      '--schema-only',
      '--no-owner',
      connectionString,
    ]);
    const dump = String(output)
      .replace(/^(--|\\|SET |SELECT pg_catalog).*\n/gm, '')
      .replace(/\n{3,}/g, '\n\n')
      .trim();
    const path = join(__dirname, '../../libs/a2a/src/stores/postgres/schema.sql');
    if (process.env.UPDATE_SCHEMA) writeFileSync(path, `${dump}\n`);
    expect(`${dump}\n`).toBe(readFileSync(path, 'utf8'));
  });

  it('migrates once when several processes start together', async () => {
    const connectionString = await newDatabase();
    await Promise.all([1, 2, 3, 4, 5].map(() => open({ connectionString })));
    expect(await runSql(connectionString, 'SELECT format FROM a2a_migrations')).toEqual([
      { format: 1 },
      { format: 2 },
    ]);
  });

  it('refuses a database from a newer version', async () => {
    const connectionString = await newDatabase();
    await open({ connectionString });
    await runSql(connectionString, 'INSERT INTO a2a_migrations VALUES (99)');
    await expect(open({ connectionString })).rejects.toThrow(/storage format 99.*Upgrade nest-a2a/);
  });

  it('refuses a database that cannot hold all text', async () => {
    const connectionString = await newDatabase("ENCODING 'LATIN1' TEMPLATE template0");
    await expect(open({ connectionString })).rejects.toThrow('Its encoding, LATIN1');
  });

  it('finds that no alarm is due from a page or two of an index, and writes nothing', async () => {
    const connectionString = await newDatabase();
    const store = await open({ connectionString });
    await runSql(
      connectionString,
      `INSERT INTO a2a_heads (id, agent_id, context_key, state, updated_at, version, alarm_at)
      SELECT n, 'sales', n, 'working', 0, 1, 1000 + n FROM generate_series(1, 20000) AS n`,
    );
    const query = jest.spyOn(pg.Client.prototype, 'query');
    expect(await store.takeAlarms(['sales', 'crm'], 1000, 2000, 200)).toEqual([]);
    const [text, values] = query.mock.calls[0] as unknown as [string, unknown[]];
    query.mockRestore();

    const client = new pg.Client(connectionString);
    await client.connect();
    await client.query('BEGIN');
    await client.query(text, values);
    const explained = await client.query(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${text}`, values);
    const { rows } = await client
      .query('SELECT txid_current_if_assigned() AS id')
      .finally(() => client.end());
    const { Plan: plan } = explained.rows[0]['QUERY PLAN'][0];
    expect(plan['Shared Hit Blocks'] + plan['Shared Read Blocks']).toBeLessThan(10);
    expect(rows).toEqual([{ id: null }]);
  });

  it('needs exactly one way to connect', () => {
    expect(() => postgresStore({ connectionString: undefined as never })).toThrow(
      'a connectionString or a pool',
    );
  });

  it("leaves the app's pool open", async () => {
    const pool = new pg.Pool({ connectionString: await newDatabase(), max: 1 });
    const store = await open({ pool });
    expect(await append(store, creating(1))).toEqual([1]);
    await store.close();
    expect((await pool.query('SELECT id FROM a2a_heads')).rows).toEqual([{ id: taskId(1) }]);
    await pool.end();
  });
});

describe.each(['its own pool', "the app's pool"])('postgresStore on %s', (kind) => {
  let server: Service;
  let pool: pg.Pool;

  beforeAll(async () => {
    server = await startPostgres();
    pool = new pg.Pool({ connectionString: server.url });
  });
  afterAll(async () => {
    await pool.end();
    await server.stop();
  });

  it.each([
    ['has crashed', 'halt', 'start'],
    ['is frozen', 'freeze', 'thaw'],
  ] as const)('rejects while the database %s, and carries on when it is back', async (_, leave, comeBack) => {
    const connection = kind === 'its own pool' ? { connectionString: server.url } : { pool };
    const store = await open({ ...connection, tablePrefix: `${uniqueName()}_` });
    await Promise.all([1, 2, 3].map((n) => append(store, creating(n))));

    await server[leave]();
    // More calls than the pool has connections, so that some wait for one.
    const calls = Array.from({ length: 30 }, (_, n) =>
      n % 2 ? store.heads([]) : append(store, creating(10 + n)),
    );
    const outcomes = await Promise.allSettled(calls);
    await server[comeBack]();

    expect(new Set(outcomes.map(({ status }) => status))).toEqual(new Set(['rejected']));
    expect(await store.heads([taskId(1)])).toEqual([headOf(1)]);
    expect(await append(store, adding(1, 1, 'back'))).toEqual([2]);
  });
});
