import { Controller, ServiceUnavailableException } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  TextPart,
  type A2aOptions,
  type TaskContext,
  type TaskFilter,
  type TaskStore,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { Recovery, Retention } from '../../libs/a2a/src/tasks/scheduler/index.js';
import { Runtime } from '../../libs/a2a/src/runtime.js';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY, HOUR, MINUTE, said } from '../support/handler-app.js';
import { idleCluster } from '../support/idle-cluster.js';
import { loopbackServer } from '../support/loopback-server.js';
import { expireLease, sharedStore } from '../support/shared-store.js';

let store: TaskStore;
let runs: number;
const apps: TestApp[] = [];
beforeEach(() => void ([store, runs] = [sharedStore(), 0]));
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

async function deploy(
  version: number,
  { id = 'book', skill = {}, agent = {}, options = {} as Partial<A2aOptions> } = {},
) {
  @Controller()
  class Skills {
    @AgentSkill({ id, version, description: 'Waits as it is told to.', restarts: 1, ...skill })
    async work(@TextPart() how: string, @CurrentTask() task: TaskContext) {
      runs += 1;
      if (how.endsWith('held')) await task.step('hold', () => 1);
      how = how.replace(' held', '');
      if (how === 'ask') await task.ask('Sure?');
      if (how === 'sleep') await task.sleep('nap', DAY);
      if (how.startsWith('hang') && runs <= Number(how.slice(4))) await new Promise(() => {});
      return `v${version}`;
    }
  }
  const app = await startApp({ controllers: [Skills], agent, options: { store, ...options } });
  apps.push(app);
  const close = () => apps.splice(apps.indexOf(app), 1)[0]!.close();
  const sweep = () => new Recovery(app.app.get(Runtime).engine).sweep();
  const launch = async (how: string) =>
    (await app.send(how, { configuration: { returnImmediately: true } })).id;
  return { ...app, close, sweep, launch };
}

const headOf = async (id: string) => (await store.heads([id]))[0]!;

describe('a process that cannot tell "not yet" from "no longer"', () => {
  const STRANGERS = [
    ['an earlier version', () => deploy(1)],
    ['another skill', () => deploy(2, { id: 'other' })],
    ['another agent', () => deploy(2, { agent: { id: 'back-office' } })],
  ] as const;

  it.each(STRANGERS)('leaves a question open, when it serves %s', async (name, deployStranger) => {
    const [current, stranger] = [await deploy(2), await deployStranger()];
    const asked = await current.send('ask');
    const cause = 'does not serve version 2 of the skill "book" of the agent "test-agent"';
    const refusal = await stranger.tasks.answer(asked.id, 'yes').catch((error) => error);
    expect([refusal instanceof ServiceUnavailableException, refusal.message]).toEqual([
      true,
      expect.stringContaining(cause),
    ]);
    const sent = await stranger.send('yes', { taskId: asked.id }).catch((error) => error);
    expect([sent.status, sent.message.includes(cause)]).toEqual(
      name === 'another agent' ? [200, false] : [503, true],
    );
    expect(await current.get(asked.id)).toEqual(asked);
    expect(said(await current.send('yes', { taskId: asked.id }))).toBe('v2');
  });

  it.each(STRANGERS.slice(0, 2))(
    'leaves a lost run and a sleeper, and says so, when it serves %s',
    async (_, deployStranger) => {
      const first = await deploy(2);
      const ids = [await first.launch('hang1'), await first.launch('sleep')];
      await eventually(async () => expect((await headOf(ids[1]!)).alarmAt).toBeDefined());
      await first.close();
      const versions = async () => Promise.all(ids.map(async (id) => (await headOf(id)).version));
      const before = await versions();

      const stranger = await deployStranger();
      await expireLease(store, ids[0]!);
      await stranger.sweep();
      await advanceTime(stranger.app, DAY);
      expect(await versions()).toEqual(before);
      expect(stranger.logs.join('\n')).toMatch(
        /lost their process.*does not serve version 2[^]*due to go on.*does not serve/,
      );
      await stranger.close();

      const next = await deploy(2);
      await advanceTime(next.app, 2 * DAY);
      for (const id of ids) expect(said((await next.tasks.wait(id)).task)).toBe('v2');
    },
  );
});

it('fails a lost run and a sleeper whose version has been removed', async () => {
  const first = await deploy(1);
  const ids = [await first.launch('hang1'), await first.launch('sleep')];
  await eventually(async () => expect((await headOf(ids[1]!)).alarmAt).toBeDefined());
  await first.close();
  const next = await deploy(2);
  await expireLease(store, ids[0]!);
  await next.sweep();
  await advanceTime(next.app, DAY);
  for (const id of ids) expect(said((await next.tasks.wait(id)).task)).toContain('no longer served');
});

it('keeps a task with work on record whose version has been removed, for a rollback or an operator', async () => {
  const first = await deploy(1);
  const ids = [await first.launch('hang1 held'), await first.launch('sleep held')];
  const [given, asked] = [await first.launch('sleep held'), (await first.send('ask held')).id];
  await eventually(async () => expect((await headOf(given)).alarmAt).toBeDefined());
  await first.close();

  const next = await deploy(2);
  await expireLease(store, ids[0]!);
  await eventually(async () => expect((await next.sweep(), await headOf(ids[0]!)).attention).toBe('stuck'));
  await advanceTime(next.app, DAY);
  for (const id of ids) expect((await next.tasks.wait(id)).stuck?.message).toContain('no longer served');
  await expect(next.tasks.answer(asked, 'yes')).rejects.toThrow('does not serve version 1');
  expect(said((await next.tasks.resume(given)).task)).toContain('no longer served');
  await next.close();

  const back = await deploy(1);
  await advanceTime(back.app, 2 * DAY);
  await back.tasks.answer(asked, 'yes');
  for (const id of [...ids, asked]) expect(said((await back.tasks.wait(id)).task)).toBe('v1');
});

it('uses up no restart on a hand-over', async () => {
  let app = await deploy(1);
  const id = await app.launch('hang3');
  for (let run = 1; run <= 3; run++) {
    await eventually(() => expect(runs).toBe(run));
    await app.close();
    app = await deploy(1);
  }
  expect(said((await app.tasks.wait(id)).task)).toBe('v1');
});

it('runs a task that was queued before a deploy took its skill off the queue', async () => {
  const cluster = idleCluster;
  const first = await deploy(1, { skill: { queue: true }, options: { cluster } });
  const id = await first.launch('go');
  await first.close();

  const next = await deploy(1, { options: { cluster } });
  await expireLease(store, id);
  await next.sweep();
  expect((await headOf(id)).state).not.toBe('TASK_STATE_SUBMITTED');
  expect(said((await next.tasks.wait(id)).task)).toBe('v1');
});

it("keeps the tasks of a retired version for their skill's keepMs, and those of a retired skill for finishedMs", async () => {
  const skill = { keepMs: 365 * DAY };
  const ids: string[] = [];
  for (const id of ['book', 'other']) ids.push((await (await deploy(1, { id, skill })).send('go')).id);
  const { engine } = (await deploy(2, { skill })).app.get(Runtime);
  await eventually(async () => {
    await new Retention(engine, { finishedMs: 0 }).sweep();
    expect(await store.heads(ids.slice(1))).toEqual([]);
  });
  expect(await store.heads(ids)).toMatchObject([{ id: ids[0] }]);
});

it('keeps a task past its time until its webhook has had its attempts', async () => {
  const receiver = await loopbackServer((_, response) => response.writeHead(isUp ? 200 : 503).end());
  let isUp = false;
  const app = await deploy(1, { options: { outbound: { allow: ['127.0.0.1'] } } });
  const { id } = await app.send('go', {
    configuration: { taskPushNotificationConfig: { url: receiver.url } },
  });
  const isKept = async () => {
    await new Retention(app.app.get(Runtime).engine, { finishedMs: 0 }).sweep();
    return (await store.heads([id])).length === 1;
  };
  await eventually(() => expect(receiver.requests.length).toBeGreaterThan(1));
  expect(await isKept()).toBe(true);
  isUp = true;
  await eventually(async () => expect(await isKept()).toBe(false));
  await receiver.close();
});

it("looks for one skill's old tasks without reading all of the others' at once, or at each sweep", async () => {
  const { engine } = (await deploy(1, { skill: { keepMs: HOUR } })).app.get(Runtime);
  const state = 'TASK_STATE_COMPLETED';
  const add = (taskId: string, id: string, ageMs: number) => {
    const head = { state, updatedAt: Date.now() - ageMs, skill: { id, version: 1 } } as const;
    return store.append([{ taskId, after: 0, entries: ['{}'], create: { agentId, contextId: 'c' }, head }]);
  };
  const [agentId, index, read] = ['test-agent', { ...engine.log.index }, [] as number[]];
  // A store reads all that an index gives, whatever its skill.
  const note = async (filter: TaskFilter) =>
    read.push((await index.list({ ...filter, skills: undefined }, { limit: 100 })).length);
  engine.log.index.count = async (filter) => (await note(filter), index.count(filter));
  engine.log.index.list = async (filter, page) => (
    filter.skills && (await note(filter)),
    index.list(filter, page)
  );
  for (let hours = 2; hours < 42; hours += 2) await add(`other ${hours}`, 'other', hours * HOUR);
  await add('old', 'book', 3 * DAY);
  const retention = new Retention(engine);
  await retention.sweep();
  expect([await store.heads(['old']), Math.max(...read.splice(0))]).toEqual([[], 1]);

  await add('stored late', 'book', HOUR + 100);
  await add('passed over', 'book', HOUR + 10 * MINUTE);
  await retention.sweep();
  expect([await store.heads(['stored late']), read]).toEqual([[], [1, 1]]);
  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + HOUR);
  await retention.sweep().finally(() => clock.mockRestore());
  expect(await store.count({})).toEqual([{ skill: { id: 'other', version: 1 }, count: 20 }]);
});

describe('an entry from a later version', () => {
  const append = (taskId: string, entry: object) =>
    store.append([{ taskId, after: 'unfinished', entries: [JSON.stringify(entry)] }]);

  it('is skipped', async () => {
    const app = await deploy(1);
    const { id } = await app.send('ask');
    await append(id, { type: 'comment' });
    expect(said(await app.send('yes', { taskId: id }))).toBe('v1');
  });
});
