// Postgres as people run it: behind a pooler, with a stricter isolation level, and with a role that owns nothing.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Logger } from '@nestjs/common';
import pg from 'pg';
import type { A2aOptions, TaskStore } from 'nest-a2a';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { describeTaskStore } from 'nest-a2a/testing';
import {
  adding,
  append,
  creating,
  headOf,
  range,
  taskId,
} from '../../libs/a2a/src/testing/store-suite/fixtures.js';
import { postgresProgram, startPgBouncer, type Service } from '../../scripts/services.mjs';
import { resultText } from '../support/durable-skills.js';
import { processes } from '../support/durable-store.js';
import { newDatabase, runSql, serviceUrl, uniqueName } from './servers.js';

Logger.overrideLogger(false);

const start = processes();
const opened: TaskStore[] = [];
afterEach(() => Promise.all(opened.splice(0).map((store) => store.close())));

async function open(connectionString: string): Promise<TaskStore> {
  const store = postgresStore({ connectionString, timeoutMs: 20_000 });
  opened.push(store);
  await store.open({ onEvicted() {} });
  return store;
}

function onPostgres(url: string, queueUrl = url): Partial<A2aOptions> {
  return {
    store: postgresStore({ connectionString: url, timeoutMs: 20_000 }),
    cluster: bullmq({ postgres: queueUrl }),
    identify: () => ({ id: 'ada' }),
  };
}

async function isolatedDatabase(level: string): Promise<string> {
  const url = await newDatabase();
  const name = new URL(url).pathname.slice(1);
  await runSql(url, `ALTER DATABASE ${name} SET default_transaction_isolation = '${level}'`);
  return url;
}

/** The URL for a role that may read and write the rows in these schemas, and nothing else. */
async function limitedRole(ownerUrl: string, schemas = 'public'): Promise<string> {
  const url = new URL(ownerUrl);
  url.username = uniqueName();
  await runSql(
    ownerUrl,
    `CREATE ROLE ${url.username} LOGIN PASSWORD '${url.password}';
    REVOKE ALL ON DATABASE ${url.pathname.slice(1)} FROM PUBLIC;
    REVOKE CREATE ON SCHEMA public FROM PUBLIC;
    GRANT CONNECT ON DATABASE ${url.pathname.slice(1)} TO ${url.username};
    GRANT USAGE ON SCHEMA ${schemas} TO ${url.username};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schemas} TO ${url.username};
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA ${schemas} TO ${url.username}`,
  );
  return url.href;
}

/** A database as format 1 left it. */
async function oldDatabase(): Promise<string> {
  const url = await newDatabase();
  const dump = join(__dirname, '../fixtures/format-1/postgres.sql');
  execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', '-f', dump, url]);
  return url;
}

describe('behind PgBouncer in transaction mode, on a serializable database', () => {
  let pooler: Service;
  let connectionString: string;

  beforeAll(async () => {
    pooler = await startPgBouncer(serviceUrl('TEST_DATABASE_URL'));
    connectionString = new URL(new URL(await isolatedDatabase('serializable')).pathname, pooler.url).href;
  });
  afterAll(() => pooler.stop());

  describeTaskStore(() =>
    postgresStore({ connectionString, tablePrefix: `${uniqueName()}_`, timeoutMs: 20_000 }),
  );

  it('serves an agent on a database with the default isolation too', async () => {
    const direct = await newDatabase();
    const app = await start('A', onPostgres(new URL(new URL(direct).pathname, pooler.url).href, direct));
    const tasks = await Promise.all(range(32).map(() => app.send('', { skillId: 'queued' })));
    expect(new Set(tasks.map(resultText))).toEqual(new Set(['A ran it for nobody']));
  });
});

describe('with a stricter isolation level', () => {
  it.each(['serializable', 'repeatable read'])('answers 128 sends at once (%s)', async (level) => {
    const app = await start('A', onPostgres(await isolatedDatabase(level)));
    const sends = range(128).map((n) => app.send('hi', { skillId: n % 4 ? 'echo' : 'queued' }));
    expect(new Set((await Promise.all(sends)).map(resultText))).toEqual(
      new Set(['hi', 'A ran it for nobody']),
    );
    expect(app.logs.join()).not.toMatch(/serialize/);
  });

  it("follows a level that changes while it runs, and leaves the app's sessions as they are", async () => {
    const pool = new pg.Pool({ connectionString: await newDatabase(), max: 2 });
    const store = postgresStore({ pool, timeoutMs: 20_000 });
    await store.open({ onEvicted() {} });
    await append(store, creating(1));
    const clients = await Promise.all([pool.connect(), pool.connect()]);
    for (const client of clients) await client.query(`SET default_transaction_isolation = serializable`);
    for (const client of clients) client.release();

    const versions = await Promise.all(range(40).map((n) => append(store, adding(1, 'unfinished', n))));
    expect(new Set(versions.flat())).toEqual(new Set(range(40).map((n) => n + 2)));
    const { rows } = await pool.query('SHOW transaction_isolation');
    expect(rows).toEqual([{ transaction_isolation: 'serializable' }]);
    await store.close();
    await pool.end();
  });
});

describe('with a role that cannot change the schema', () => {
  it('runs queued skills on a database that is already set up', async () => {
    const owner = await newDatabase();
    await (await start('owner', onPostgres(owner))).close();
    const app = await start('A', onPostgres(await limitedRole(owner, 'public, bullmq')));
    expect(resultText(await app.send('', { skillId: 'queued' }))).toBe('A ran it for nobody');
  });

  it("says what to do where BullMQ's schema is missing", async () => {
    const cluster = bullmq({ postgres: await limitedRole(await newDatabase()) });
    const member = { agentIds: [], queues: [], async run() {}, deliver() {}, wake() {} };
    await expect(cluster.start(member)).rejects.toThrow(
      /schema bullmq is missing.*Start the app once with a role/,
    );
  });

  it('says who has to migrate, and can write once the owner has', async () => {
    const owner = await oldDatabase();
    const limited = await limitedRole(owner);
    await expect(open(limited)).rejects.toThrow(
      /storage format 2.*Start the app once with the role that owns/,
    );
    await runSql(owner, 'ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC');
    await open(owner);
    const store = await open(limited);
    const done = { state: 'TASK_STATE_COMPLETED', tenant: 'acme' } as const;
    await append(store, creating(1, { ...done, assignees: ['ann'] }));
    expect(await store.list({ assignees: ['ann'] }, { limit: 5 })).toEqual([headOf(1, done)]);
    await store.remove([taskId(1)]);
    expect(await store.count({ callerId: 'ada', tenant: 'acme' })).toEqual([]);
  });
});

it("keeps a URL's own options, beside BullMQ's", async () => {
  const url = await newDatabase();
  await runSql(url, 'CREATE SCHEMA mine');
  const options = encodeURIComponent('-c search_path=mine -c application_name=mine');
  const app = await start('A', onPostgres(`${url}?sslmode=disable&options=${options}`));
  expect(resultText(await app.send('', { skillId: 'queued' }))).toBe('A ran it for nobody');
  expect(await runSql(url, 'SELECT count(*)::int FROM mine.a2a_heads')).toEqual([{ count: 1 }]);
});

it('stores a large batch in statements of bounded size, and in order', async () => {
  const store = await open(await newDatabase());
  const query = jest.spyOn(pg.Client.prototype, 'query');
  const writes = range(6).map((n) => adding(1, n + 1, 'x'.repeat(3_000_000)));
  expect(await append(store, creating(1), ...writes, adding(1, 1, 'stale'))).toEqual([
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    'conflict',
  ]);
  const sizes = query.mock.calls.map((call) => JSON.stringify(call).length);
  query.mockRestore();
  expect(Math.max(...sizes)).toBeLessThan(9_000_000);
});

it('gives each of many reads at once its own answer, in few statements', async () => {
  const store = await open(await newDatabase());
  // Around both bounds of a short log: its rows and its bytes.
  const logs = [1, 31, 32, 33, 40].map((rows) => range(rows).map((n) => adding(rows, n + 1, n)));
  logs.push([adding(50, 1, 'x'.repeat(70_000)), adding(50, 2, 'y')]);
  const tasks = [1, 31, 32, 33, 40, 50];
  await append(store, ...tasks.map((n) => creating(n)), ...logs.flat());
  const asks = tasks.flatMap((n, index) => [1, 2, 45].map((after) => ({ n, after, log: logs[index]! })));

  const query = jest.spyOn(pg.Client.prototype, 'query');
  const [reads, heads] = await Promise.all([
    Promise.all(asks.map(({ n, after }) => store.read(taskId(n), after, 1e6))),
    Promise.all([50, 99, 1, 50].map((n) => store.heads([taskId(n)]))),
  ]);
  const statements = query.mock.calls.length;
  query.mockRestore();
  expect(reads).toEqual(asks.map(({ after, log }) => log.slice(after - 1).flatMap(({ entries }) => entries)));
  expect(heads.map(([head]) => head?.version)).toEqual([3, undefined, 2, 3]);
  expect(statements).toBeLessThanOrEqual(6);
});

it('does not blame Postgres for time in which this process was blocked', async () => {
  const store = postgresStore({ connectionString: await isolatedDatabase('serializable'), timeoutMs: 4000 });
  opened.push(store);
  await store.open({ onEvicted() {} });
  // On this database a write takes three round trips, none of which has begun.
  const writing = append(store, creating(1));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4500);
  expect(await writing).toEqual([1]);
});
