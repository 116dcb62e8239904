import { memoryStore, type A2aOptions, type Caller, type TaskContext } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { eventually } from '../support/eventually.js';
import { MINUTE, said, startHandlerApp, type HandlerApp } from '../support/handler-app.js';
import { deferred } from '../support/rebuild.js';
import { legacyCard, legacyTask, scriptedPeer } from '../support/scripted-peer.js';
import { wrapStore } from '../support/unsteady-store.js';

type Handler = (task: TaskContext) => unknown;

const [A, ALSO_A, B] = [{ id: 'ann', tenant: 'a' }, { id: 'al', tenant: 'a' }, { id: 'bob' }];
const times = <T>(count: number, make: () => Promise<T>) => Promise.all(Array.from({ length: count }, make));

let app: HandlerApp;
let released = deferred();
beforeEach(() => void (released = deferred()));
afterEach(() => (released.resolve(), app.close()));

async function start(options: Partial<A2aOptions> = {}): Promise<void> {
  const identify = ({ headers }: any) => headers['x-caller'] && JSON.parse(headers['x-caller']);
  app = await startHandlerApp({ identify, shutdownGraceMs: 0, ...options });
}

async function launch(caller: Caller | undefined, handler: Handler): Promise<string> {
  const headers = caller && { 'x-caller': JSON.stringify(caller) };
  return (await app.run(handler, { headers, configuration: { returnImmediately: true } })).id;
}

async function waiting(caller: Caller, handler: Handler): Promise<string> {
  const id = await launch(caller, handler);
  await app.waiting(id);
  return id;
}

/** Its task has to be woken by its alarm. */
async function expectWakes(caller: Caller): Promise<void> {
  const id = await waiting(caller, (task) => task.waitFor('go'));
  await app.tasks.notify(id, 'go', 'woke');
  expect(said(await app.ended(id))).toBe('woke');
}

const hold = () => released.promise;

it('wakes tasks where limits.runningTasks is Infinity', async () => {
  await start({ limits: { runningTasks: Infinity } });
  await expectWakes(A);
});

it('wakes tasks while the replay of one that has expired waits for another service', async () => {
  await start({ retention: { waitingMs: 1 } });
  const replayed = deferred();
  let runs = 0;
  await launch(A, async (task) => {
    if (++runs === 2) await (replayed.resolve(), hold());
    await task.step('hold', () => 1, { undo: () => undefined });
    await task.waitFor('never');
  });
  await replayed.promise;
  const id = await waiting(B, (task) => task.waitFor('go', { timeoutMs: MINUTE }));
  await app.tasks.notify(id, 'go', 'woke');
  await eventually(async () => expect(said((await app.record(id)).task)).toBe('woke'), 10_000);
});

describe('the last tenth of limits.runningTasks', () => {
  beforeEach(() => start({ limits: { runningTasks: 20 } }));
  const refusal = (text: string) => ({ status: 503, message: expect.stringContaining(text) });

  it('is kept from a tenant that holds many, for those who hold few', async () => {
    const [first] = await times(18, () => launch(A, hold));
    await expect(launch(ALSO_A, hold)).rejects.toMatchObject(refusal('its share of limits.runningTasks'));
    await app.tasks.cancel(first!);
    await eventually(() => launch(ALSO_A, hold));
    await times(2, () => launch(B, hold));
    await expect(launch(B, hold)).rejects.toMatchObject(refusal('is at limits.runningTasks'));
  });

  it('is kept from anonymous callers only where others are identified', async () => {
    const [first] = await times(20, () => launch(undefined, hold));
    await app.tasks.cancel(first!);
    await app.ended(await eventually(() => launch(B, () => 'served')));
    await expect(launch(undefined, hold)).rejects.toMatchObject(refusal('its share'));
  });

  it("is kept from a tenant's waking tasks too, which go on once it has room", async () => {
    const ids: string[] = [];
    while (ids.length < 150) ids.push(...(await times(15, () => waiting(A, (task) => task.waitFor('go')))));
    await times(18, () => launch(A, hold));
    for (const id of ids) await app.tasks.notify(id, 'go', 'went');
    await expectWakes(B);
    expect((await app.tasks.list({ state: 'TASK_STATE_COMPLETED' })).records).toHaveLength(1);
    released.resolve();
    expect(new Set((await Promise.all(ids.map(app.ended))).map(said))).toEqual(new Set(['went']));
  });
});

describe('with a backlog of wake-ups', () => {
  const store = memoryStore();
  let pauses: Record<string, Promise<void>>;
  const around = async (method: string, call: () => Promise<unknown>) => (await pauses[method], call());
  beforeEach(() => ((pauses = {}), start({ store: wrapStore(around, store) })));

  it("another caller's task wakes after a page of them, not after all", async () => {
    const order: string[] = [];
    const noting: Handler = (task) => task.waitFor('go').then(() => order.push(task.caller!.id));
    const ids = [...(await times(300, () => waiting(A, noting))), await waiting(B, noting)];
    pauses.takeAlarms = released.promise;
    for (const id of ids) await app.tasks.notify(id, 'go');
    released.resolve();
    await Promise.all(ids.map(app.ended));
    expect(order).toHaveLength(301);
    expect(order.indexOf('bob')).toBeLessThan(200);
  });

  it('the process is not ready while they are far behind', async () => {
    const ids = await times(150, () => waiting(A, (task) => task.waitFor('go')));
    expect(await app.tasks.health()).toEqual({ ready: true });
    pauses.read = released.promise;
    const heads = await store.heads(ids);
    await Promise.all(heads.map((head) => store.setAlarm(head, Date.now() - 2 * MINUTE)));
    await eventually(async () =>
      expect(await app.tasks.health()).toEqual({ ready: false, reason: expect.stringContaining('late') }),
    );
    released.resolve();
    await eventually(async () => expect(await app.tasks.health()).toEqual({ ready: true }));
  });
});

describe('work that waits for a remote service holds up no wake-up, even of its own tenant', () => {
  beforeEach(() => start());

  it('undos that fail, and then hang', async () => {
    let hanging = 0;
    await times(510, () => {
      let attempts = 0;
      const undo = () => (attempts++ === 0 ? Promise.reject(new Error('Down.')) : (hanging++, hold()));
      return launch(A, (task) =>
        task.step('book', () => 1, { undo }).then(() => Promise.reject(new Error())),
      );
    });
    await eventually(() => expect(hanging).toBe(510));
    for (const caller of [B, A]) await expectWakes(caller);
  });

  it('parents on a frozen agent, which gets a bounded number of requests', async () => {
    let unanswered = 0;
    const peer = await scriptedPeer(legacyCard, async ({ method }, response) => {
      if (method === 'tasks/get') {
        unanswered += 1;
        response.on('close', () => (unanswered -= 1));
        await hold();
      }
      return legacyTask('working');
    });
    const client = connectAgent({ url: peer.url });
    const parent: Handler = (parent) =>
      Promise.race([client.send('Go', { parent, suspend: true }), parent.waitFor('go')]);
    const ids = await times(110, () => launch(A, parent));
    for (const id of ids) await app.waiting(id);
    await eventually(() => expect(unanswered).toBe(100));
    for (const caller of [B, A]) await expectWakes(caller);
    expect(unanswered).toBeLessThanOrEqual(100);
    await app.tasks.notify(ids[0]!, 'go', 'went');
    expect(said(await app.ended(ids[0]!))).toBe('went');
    released.resolve();
    await app.close();
    await peer.close();
  });
});
