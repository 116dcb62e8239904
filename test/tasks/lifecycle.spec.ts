import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Controller, Injectable } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  InvalidInputException,
  memoryStore,
  TaskContext,
  type A2aOptions,
  type TaskStore,
} from 'nest-a2a';
import { collect, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { deferred, rebuild, responseOf, resultOf, statusText } from '../support/rebuild.js';
import { wrapStore } from '../support/unsteady-store.js';

let body: (task: TaskContext, database: Database) => unknown;
const description = 'Does as the test says.';

@Injectable()
class Database {
  open = true;
  onModuleDestroy() {
    this.open = false;
  }
}

// prettier-ignore
@Controller()
class Skills {
  constructor(private readonly database: Database) {}
  @AgentSkill({ description, default: true }) once(@CurrentTask() task: TaskContext) { return body(task, this.database); }
  @AgentSkill({ description, restarts: 1 }) twice(@CurrentTask() task: TaskContext) { return body(task, this.database); }
  @AgentSkill({ description, onInvalidInput: 'reject' }) strict(@CurrentTask() task: TaskContext) { return body(task, this.database); }
}

const apps: TestApp[] = [];
async function start(options: Partial<A2aOptions> = {}, controller: any = Skills) {
  const app = await startApp({ controllers: [controller], providers: [Database], options });
  apps.push(app);
  return app;
}
const stop = (app: TestApp) => apps.splice(apps.indexOf(app), 1)[0]!.close();
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

const immediately = { configuration: { returnImmediately: true } };
const ended = (app: TestApp, id: string) =>
  app.tasks
    .events(id)
    .forEach(() => undefined)
    .then(() => app.get(id));
const untilAborted = ({ signal }: TaskContext) => once(signal, 'abort');

/** A store whose next append, once `hold` is called, is applied at once but answered only on `release`. */
function lateStore(inner = memoryStore()) {
  const [applied, released] = [deferred(), deferred()];
  let holding = false;
  const store = wrapStore(async (method, call) => {
    if (method !== 'append' || !holding) return call();
    holding = false;
    const result = await call();
    applied.resolve();
    await released.promise;
    return result;
  }, inner);
  return { store, hold: () => (holding = true), applied: applied.promise, release: released.resolve };
}

it('keeps the run of an answer that was stored before the store had confirmed the question', async () => {
  const late = lateStore();
  const app = await start({ store: late.store });
  let runs = 0;
  body = async (task) => {
    if (++runs === 1) late.hold();
    const answer = await task.ask('Well?');
    late.release();
    await task.progress('Nearly.');
    return answer;
  };
  const { id: taskId } = await app.send('hi', immediately);
  await late.applied;
  expect(responseOf(await app.send('Fine.', { taskId }))).toEqual([{ text: 'Fine.' }]);
});

describe('app.close()', () => {
  it('fails a task whose first write was still under way when the grace ended', async () => {
    const inner = memoryStore();
    const late = lateStore(inner);
    const app = await start({ store: late.store });
    body = untilAborted;
    late.hold();
    const sending = app.send('hi', immediately);
    await late.applied;
    const closing = stop(app);
    await eventually(() => expect(app.send('more')).rejects.toMatchObject({ status: 503 }));
    late.release();
    const { id } = await sending;
    await closing;
    expect(await inner.heads([id])).toMatchObject([{ state: 'TASK_STATE_FAILED' }]);
  });

  it("lets a running skill finish, before the app's providers are destroyed, and refuses new work", async () => {
    const app = await start({ shutdownGraceMs: 30_000 });
    const [started, end] = [deferred(), deferred()];
    body = async (_, database) => (started.resolve(), await end.promise, `open: ${database.open}`);
    const sending = app.send('hi');
    await started.promise;
    const closing = stop(app);
    body = () => 'too late';
    await eventually(() => expect(app.send('more')).rejects.toMatchObject({ status: 503 }));
    end.resolve();
    expect(responseOf(await sending)).toEqual([{ text: 'open: true' }]);
    await closing;
  });

  it('fails a run that outlasts the grace, says why, and ends the streams that are left', async () => {
    const app = await start();
    body = (task) => task.ask('Well?');
    const waiting = await app.open('SubscribeToTask', { id: (await app.send('hi')).id });
    body = untilAborted;
    const running = await app.open('SubscribeToTask', { id: (await app.send('hi', immediately)).id });
    await stop(app);
    expect((await collect(running)).at(-1)!.statusUpdate!.status).toMatchObject({
      state: 'TASK_STATE_FAILED',
      message: {
        parts: [
          { text: expect.stringContaining('shut down') },
          { text: expect.stringContaining('may be done') },
        ],
      },
    });
    await expect(collect(waiting)).rejects.toThrow('shutting down');
  });

  it('hands a task with restarts on, reset to its last question and with its steps kept', async () => {
    const store = memoryStore();
    const first = await start({ store });
    const halfWay = deferred();
    let [steps, crashes] = [0, true];
    body = async function* (task) {
      yield 'before ';
      yield `${await task.ask('Well?')} `;
      await task.step('work', () => task.emit({ data: ++steps }));
      if (crashes) {
        yield 'half';
        await task.emit('scrap');
        halfWay.resolve();
        await untilAborted(task);
      }
      yield 'whole';
    };
    const { id } = await first.send('hi', { skillId: 'twice' });
    await first.send('yes', { taskId: id, ...immediately });
    await halfWay.promise;
    const second = await start({ store });
    const watching = await second.open('SubscribeToTask', { id });
    crashes = false;
    await stop(first);

    const seen = rebuild(await collect(watching));
    expect(seen).toEqual({
      state: 'TASK_STATE_COMPLETED',
      artifacts: {
        response: [{ text: 'before yes whole' }],
        'data-0': [{ data: 1, mediaType: 'application/json' }],
      },
    });
    expect(resultOf(await second.get(id))).toEqual(seen);
  });
});

describe('a process that has lost its lease', () => {
  /** A process that hears nothing of the others, and whose lease is then made to run out. */
  async function pausedRun(skillId: string) {
    const store = memoryStore();
    const deaf = wrapStore(
      (method, call) =>
        /heads|renew|overdue/.test(method)
          ? new Promise((resolve) => setTimeout(resolve, 50)).then(() => Promise.reject(new Error('paused')))
          : call(),
      store,
    );
    const paused = await start({ store: deaf });
    const [resume, refused] = [deferred(), deferred<string>()];
    body = async (task) => {
      await resume.promise;
      await task.step('late', () => 1).catch((error) => refused.resolve(error.name));
      return 'stale';
    };
    const { id } = await paused.send('hi', { skillId, ...immediately });
    body = () => 'fresh';
    await store.renew(await store.heads([id]), 0);
    const other = await start({ store });
    const task = await ended(other, id);
    resume.resolve();
    expect(await refused.promise).toBe('AbortError');
    expect(await other.get(id)).toEqual(task);
    return task;
  }

  it('starts no step once its lease may have run out, although it has not heard so', async () => {
    const store = memoryStore();
    const app = await start({ store });
    const outcome = deferred<string>();
    body = async (task) => {
      // Another process takes over while this one stands still for a minute.
      const [head] = await store.heads([task.id]);
      await store.append([
        { taskId: task.id, after: head!.version, entries: ['{"type":"restart"}'], head: { lease: 'other' } },
      ]);
      const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
      const stepping = task.step('ship', () => outcome.resolve('shipped'));
      clock.mockRestore();
      await stepping.catch((error) => outcome.resolve(error.name));
    };
    await app.send('hi', immediately);
    expect(await outcome.promise).toBe('AbortError');
  });

  it('can write nothing after another has restarted its task', async () => {
    expect(responseOf(await pausedRun('twice'))).toEqual([{ text: 'fresh' }]);
  });

  it('can write nothing after another has failed its task for want of restarts', async () => {
    expect(statusText(await pausedRun('once'))).toContain('no restarts left');
  });
});

describe('while the store is away', () => {
  function unreliable(): { store: TaskStore; state: { away: boolean; losesAnswer: boolean } } {
    const state = { away: false, losesAnswer: false };
    const store = wrapStore(async (method, call) => {
      if (state.away) throw new Error('away');
      const result = await call();
      if (method !== 'append' || !state.losesAnswer) return result;
      state.losesAnswer = false;
      throw new Error('connection reset');
    });
    return { store, state };
  }

  it('callers get 503, nothing runs that was not stored, and a finished run is stored when it returns', async () => {
    const { store, state } = unreliable();
    const app = await start({ store });
    let id = '';
    body = (task) => (([id, state.away] = [task.id, true]), 'kept');
    await expect(app.send('hi')).rejects.toMatchObject({ status: 503 });
    const first = id;
    await expect(app.send('hi')).rejects.toMatchObject({ status: 503 });
    await expect(app.get(first)).rejects.toMatchObject({ status: 503 });
    state.away = false;
    expect([id, responseOf(await ended(app, first))]).toEqual([first, [{ text: 'kept' }]]);
  });

  it('a write whose answer was lost is neither repeated nor taken for a takeover', async () => {
    const { store, state } = unreliable();
    const app = await start({ store });
    body = async (task) => {
      state.losesAnswer = true;
      await task.emit('once');
      return 'done';
    };
    expect(rebuild(await app.stream('hi'))).toEqual({
      state: 'TASK_STATE_COMPLETED',
      artifacts: { 'text-0': [{ text: 'once' }], response: [{ text: 'done' }] },
    });
  });

  it('a message and a cancel take effect although the answers to their writes were lost', async () => {
    const { store, state } = unreliable();
    const app = await start({ store });
    const seen: unknown[] = [];
    app.tasks.events$.subscribe(({ statusUpdate }) => seen.push(statusUpdate?.status.state));
    body = async (task) => task.ask(await task.ask('Well?'));
    const { id } = await app.send('hi');
    state.losesAnswer = true;
    expect(statusText(await app.send('Fine.', { taskId: id }))).toBe('Fine.');
    state.losesAnswer = true;
    expect((await app.result('CancelTask', { id })).status.state).toBe('TASK_STATE_CANCELED');
    expect(seen.slice(-3)).toEqual([
      'TASK_STATE_WORKING',
      'TASK_STATE_INPUT_REQUIRED',
      'TASK_STATE_CANCELED',
    ]);
  });

  it('a status that had to wait does not bring back a lease that has run out', async () => {
    const inner = memoryStore();
    let stalls = false;
    const store = wrapStore((method, call) => {
      if (method !== 'append' || !stalls) return call();
      stalls = false;
      const now = Date.now;
      jest.spyOn(Date, 'now').mockImplementation(() => now() + 60_000);
      throw new Error('away for a minute');
    }, inner);
    const app = await start({ store });
    body = async (task) => {
      stalls = true;
      await task.progress('Still here.');
      return `overdue: ${(await inner.overdue(['test-agent'], Date.now(), 1)).length}`;
    };
    const events = await app.stream('hi').finally(() => jest.restoreAllMocks());
    expect(rebuild(events).artifacts.response).toEqual([{ text: 'overdue: 0' }]);
  });
});

it('fails a task whose version is no longer served when it is answered, and says so', async () => {
  @Controller()
  class Newer {
    @AgentSkill({ description, id: 'once', version: 2 }) go() {}
  }
  const store = memoryStore();
  body = (task) => task.ask('Well?');
  const { id } = await (await start({ store })).send('hi');
  const task = await (await start({ store }, Newer)).send('Fine.', { taskId: id });
  expect([task.status.state, statusText(task)]).toEqual([
    'TASK_STATE_FAILED',
    expect.stringContaining('Version 1 of the skill "once" is no longer served'),
  ]);
});

it('cancels a task that waited too long, and then deletes it with its files and its message key', async () => {
  const removed: string[] = [];
  const storage: any = { remove: async (id: string) => void removed.push(id) };
  const app = await start({
    retention: { waitingMs: 200, finishedMs: 200 },
    deduplicate: 'always',
    files: { storage },
  });
  body = (task) => task.ask('Well?');
  const send = () => app.send('hi', { message: { messageId: 'same' } });
  const { id } = await send();
  const events = await collect(await app.open('SubscribeToTask', { id }));
  expect(events.at(-1)!.statusUpdate!.status.message!.parts[0]!.text).toContain('retention.waitingMs');
  await eventually(() => expect(app.get(id)).rejects.toMatchObject({ code: -32001 }));
  expect(removed).toEqual([id]);
  expect((await send()).id).not.toBe(id);
});

it('removes the files of a task that is refused after its run has begun', async () => {
  const removed: string[] = [];
  const storage: any = { remove: async (id: string) => void removed.push(id) };
  const app = await start({ files: { storage } });
  let id = '';
  body = (task) => {
    id = task.id;
    throw new InvalidInputException([{ pointer: '', message: 'is no good' }]);
  };
  await expect(app.send('hi', { skillId: 'strict' })).rejects.toMatchObject({ code: -32602 });
  expect([removed, await app.tasks.get(id)]).toEqual([[id], undefined]);
});

it('looks up many referenced tasks in a few queries', async () => {
  let queries = 0;
  const app = await start({
    store: wrapStore((method, call) => ((queries += +(method === 'heads')), call())),
  });
  body = async (task) => `[${(await task.referencedTasks()).map(({ id }) => id).join()}]`;
  const known = [(await app.send('hi')).id, (await app.send('hi')).id].reverse();
  const referenceTaskIds = [known[0], 'none', ...Array.from({ length: 2000 }, () => randomUUID()), ...known];
  const task = await app.send('hi', { message: { referenceTaskIds } });
  expect(responseOf(task)).toEqual([{ text: `[${known.join()}]` }]);
  expect(queries).toBeLessThan(100);
});

it('ends a page of large tasks early, and lists every one on the pages that follow', async () => {
  const app = await start();
  const contextId = randomUUID();
  body = () => 'x'.repeat(9 * 1024 * 1024);
  const ids: string[] = [];
  while (ids.length < 3) ids.push((await app.send('hi', { contextId })).id);
  const first = await app.result('ListTasks', { contextId, includeArtifacts: true });
  expect([first.tasks.length, first.totalSize]).toEqual([2, 3]);
  const second = await app.result('ListTasks', { contextId, pageToken: first.nextPageToken });
  expect([...first.tasks, ...second.tasks].map(({ id }) => id)).toEqual(ids.reverse());
  expect(second.nextPageToken).toBe('');
  expect((await app.result('ListTasks', { contextId })).tasks).toHaveLength(3);
});

describe('memoryStore', () => {
  it('evicts finished tasks, and refuses a new one rather than evict one that runs or asks', async () => {
    const app = await start({ store: memoryStore({ maxTasks: 4 }) });
    const make = async (handler: typeof body, options = {}) => (
      (body = handler),
      (await app.send('hi', options)).id
    );
    const asking = (task: TaskContext) => task.ask('Well?');
    const ids = [
      await make(untilAborted, immediately),
      await make(asking),
      await make(asking),
      await make(() => 'done'),
    ];
    const kept = () =>
      Promise.all(ids.slice(0, 4).map(async (id) => Number(Boolean(await app.tasks.get(id)))));

    await make(untilAborted, immediately);
    await expect(make(untilAborted, immediately)).rejects.toMatchObject({ status: 503 });
    expect(await kept()).toEqual([1, 1, 1, 0]);
  });

  it('keeps within maxBytes', async () => {
    const app = await start({ store: memoryStore({ maxBytes: 35_000 }) });
    body = () => 'x'.repeat(10_000);
    for (let count = 0; count < 6; count++) await app.send('hi');
    expect((await app.tasks.list()).records).toHaveLength(3);
  });
});

it('pages through A2aTasks.list with every task once', async () => {
  const app = await start();
  body = () => 'done';
  const ids = (await Promise.all(Array.from({ length: 7 }, () => app.send('hi')))).map(({ id }) => id);
  const listed: string[] = [];
  let cursor: string | undefined;
  do {
    const page = await app.tasks.list({ skillId: 'once', limit: 3, cursor });
    listed.push(...page.records.map(({ task }) => task.id));
    ({ cursor } = page);
  } while (cursor);
  expect(listed.sort()).toEqual(ids.sort());
});
