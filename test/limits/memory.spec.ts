import { fork, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFile, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import type { Setup } from '../fixtures/memory-agent.js';
import { ADAPTERS, caller, sendParams } from '../support/app.js';
import { bundle } from '../support/bundle.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { responseOf } from '../support/rebuild.js';

// Each case asks for more than the whole heap, were its work all done at once.
const HEAP_MIB = 80;
const COUNT = 20;
const LARGE = 'x'.repeat(4 * 1024 * 1024);
const BRIEF = { historyLength: 0 };

jest.setTimeout(180_000);

let directory: string;
const children: ChildProcess[] = [];

beforeAll(async () => void (directory = await bundle('test/fixtures/memory-agent.ts')));
afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));
afterAll(() => rm(directory, { recursive: true, maxRetries: 3 }));

const newFile = () => join(directory, `${randomUUID()}.db`);
const times = <T>(count: number, make: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

async function start({ sqlite = newFile(), ...setup }: Partial<Setup> = {}, heap = HEAP_MIB) {
  const child = fork(join(directory, 'agent.mjs'), [JSON.stringify({ sqlite, ...setup })], {
    execArgv: [`--max-old-space-size=${heap}`, '--max-semi-space-size=4', '--single-threaded-gc'],
  });
  children.push(child);
  const exited = once(child, 'exit');
  const died = exited.then(() => Promise.reject(new Error('The agent has died.')));
  const [origin] = (await Promise.race([once(child, 'message'), died])) as [string];
  const agent = caller(`${origin}/a2a`);
  return {
    ...agent,
    origin,
    async expectServed() {
      expect(responseOf(await agent.send('', { skillId: 'ping' }))).toMatchObject([{ text: 'pong' }]);
    },
    /** Kills it, and does what `sql` says to its file. */
    async kill(sql = '') {
      child.kill('SIGKILL');
      await exited;
      new Database(sqlite).exec(`${sql}; pragma wal_checkpoint(truncate)`).close();
    },
  };
}

/** On a slow machine a turn can be too long in coming, which is the one refusal that is right. */
async function insisting<T>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if ((error as { status?: number }).status !== 503) throw error;
    }
  }
}

describe('with many large tasks waiting in the store', () => {
  const contextId = randomUUID();
  const ids: string[] = [];
  let stored: string;

  beforeAll(async () => {
    const agent = await start({ sqlite: (stored = newFile()) }, 1024);
    for (let n = 0; n < COUNT; n++) {
      const message = { messageId: `large-${n}` };
      ids.push((await agent.send(LARGE, { skillId: 'ask', contextId, message, configuration: BRIEF })).id);
    }
    await agent.kill();
  });

  it('answers many who get one of them, with or without its history', async () => {
    const agent = await start({ sqlite: stored });
    const brief = await times(100, () => agent.result('GetTask', { id: ids[0], ...BRIEF }));
    expect(new Set(brief.map(({ status }) => status.state))).toEqual(new Set(['TASK_STATE_INPUT_REQUIRED']));
    const whole = times(
      COUNT,
      async () => (await insisting(() => agent.get(ids[0]!))).history![0]!.parts[0]!.text === LARGE,
    );
    await agent.expectServed();
    expect(await whole).not.toContain(false);
  });

  it('answers many who get one each, and a small call before them', async () => {
    const agent = await start({ sqlite: stored });
    const small = await agent.send('', { skillId: 'ping' });
    const answered: string[] = [];
    const get = async (id: string) =>
      answered.push((await insisting(() => agent.result('GetTask', { id, ...BRIEF }))).id);
    // The first round also tells the process which tasks are large.
    await Promise.all(ids.map(get));
    expect(answered.splice(0).sort()).toEqual(ids.toSorted());
    const large = ids.map(get);
    await Promise.race(large);
    await Promise.all([get(small.id), ...large]);
    expect(answered.indexOf(small.id)).toBeLessThan(COUNT);
  });

  it('lists them all for the app, in pages that end early', async () => {
    const agent = await start({ sqlite: stored });
    expect(await (await fetch(`${agent.origin}/waiting`)).json()).toEqual(ids.toReversed());
    await agent.expectServed();
  });

  it('gives a conversation its latest turns', async () => {
    const agent = await start({ sqlite: stored }, 160);
    const [{ text = '' } = {}] = responseOf(await agent.send('', { skillId: 'recall', contextId })) ?? [];
    expect(text.match(/large-\d+/g)).toEqual([13, 14, 15, 16, 17, 18, 19].map((n) => `large-${n}`));
    await agent.expectServed();
  });

  it('cancels them when they expire together', async () => {
    const sqlite = newFile();
    await copyFile(stored, sqlite);
    const agent = await start({ sqlite, waitingMs: 1 });
    const database = new Database(sqlite, { readonly: true });
    const canceled = database.prepare("select count(*) from a2a_heads where state = 'canceled'").pluck();
    await eventually(() => expect(canceled.get()).toBe(COUNT), 120_000);
    database.close();
    await agent.expectServed();
  });
});

it('restarts as many large tasks as fit, and the others as those end', async () => {
  const sqlite = newFile();
  const before = await start({ sqlite }, 2048);
  const configuration = { ...BRIEF, returnImmediately: true };
  for (let n = 0; n < COUNT; n++) await before.send(LARGE, { skillId: 'hold', configuration });
  await before.kill("update a2a_heads set due_at = 1, lease = 'lost'");

  const agent = await start({ sqlite });
  const database = new Database(sqlite, { readonly: true });
  const running = database.prepare("select id from a2a_heads where lease != 'lost'").pluck();
  const restarted = async () =>
    eventually(() => (expect(running.all().length).toBeGreaterThan(3), running.all()));
  const first = await restarted();
  await agent.expectServed();
  await eventually(() =>
    expect(agent.send(LARGE, { skillId: 'hold', configuration })).rejects.toMatchObject({ status: 503 }),
  );
  expect(running.all().length).toBeLessThan(COUNT / 2);
  for (const id of running.all()) await agent.result('CancelTask', { id });
  expect(await restarted()).not.toContain(first[0]);
  database.close();
  await agent.expectServed();
});

it.each(ADAPTERS)('takes many large messages at once, each in its turn, on %s', async (adapter) => {
  const agent = await start({ adapter });
  const sending = times(COUNT, () =>
    insisting(() => agent.send(LARGE, { skillId: 'ping', configuration: BRIEF })),
  );
  await agent.expectServed();
  expect(new Set((await sending).map(({ status }) => status.state))).toEqual(
    new Set(['TASK_STATE_COMPLETED']),
  );
});

it('counts dense JSON by what it takes once parsed', async () => {
  const agent = await start();
  const parts = [{ data: Array.from({ length: 100_000 }, () => ({})) }];
  const tasks = await times(COUNT, () =>
    insisting(() => agent.send(parts, { skillId: 'ask', configuration: BRIEF })),
  );
  const got = await Promise.all(
    tasks.map(({ id }) => insisting(() => agent.result('GetTask', { id, ...BRIEF }))),
  );
  expect(got).toEqual(tasks);
  await agent.expectServed();
});

it('downloads many large JSON files for their data, each in its turn', async () => {
  const agent = await start();
  const file = Buffer.from(JSON.stringify({ text: LARGE }));
  const server = await loopbackServer((_, response) => response.end(file));
  const parts = [{ url: server.url, mediaType: 'application/json' }];
  const tasks = await times(COUNT, () => insisting(() => agent.send(parts, { skillId: 'measure' }))).finally(
    () => server.close(),
  );
  expect(new Set(tasks.map((task) => responseOf(task)?.[0]?.text))).toEqual(new Set([String(LARGE.length)]));
});

it('sends a large event to many subscribers, each in its turn', async () => {
  const agent = await start();
  const { id } = await agent.send('', { skillId: 'write' });
  const streams = await times(COUNT, () => agent.open('SubscribeToTask', { id }));
  const lengths = streams.map(async (events) => {
    let length = 0;
    for await (const { artifactUpdate } of events)
      length += artifactUpdate?.artifact.parts[0]?.text?.length ?? 0;
    return length;
  });
  await agent.send(String(LARGE.length), { taskId: id, configuration: { returnImmediately: true } });
  expect(new Set(await Promise.all(lengths))).toEqual(new Set([LARGE.length]));
  await agent.expectServed();
});

it('gives the place of an upload that has stalled to one that waits', async () => {
  const agent = await start();
  const body = JSON.stringify({
    jsonrpc: '2.0',
    id: 1,
    method: 'SendMessage',
    params: sendParams(LARGE.repeat(3)),
  });
  const stalled = connect(Number(new URL(agent.origin).port), '127.0.0.1')
    .on('error', () => undefined)
    .resume();
  const cut = new Promise((resolve) => stalled.on('close', resolve));
  const head = `POST /a2a HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n`;
  await new Promise((written) => stalled.write(head + body.slice(0, -1), written));
  await agent.expectServed();
  expect(stalled.destroyed).toBe(false);
  const { status } = await agent.send(LARGE, { skillId: 'ping', configuration: BRIEF });
  expect(status.state).toBe('TASK_STATE_COMPLETED');
  await cut;
});
