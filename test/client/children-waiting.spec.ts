import { A2aClientModule, connectAgent, getAgentToken, type AgentClient } from 'nest-a2a/client';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate, skillApp, type SkillApp } from '../support/skill-app.js';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** Its tasks ask the app, ask their caller, or else wait for the event `go`. */
async function childAgent(options?: Parameters<typeof skillApp>[1]) {
  const other = await skillApp(async (task, how) => {
    if (how === 'app' || how === 'caller') return task.ask('Approve?', { answeredBy: how });
    return task.waitFor('go').then(() => `${how} done`);
  }, options);
  cleanups.push(() => other.app.close());
  return other;
}

async function parentAgent(...args: Parameters<typeof startHandlerApp>) {
  const app = await startHandlerApp(...args);
  cleanups.push(() => app.close());
  return app;
}

const childrenOf = async ({ tasks }: SkillApp) => (await tasks.list()).records.map(({ task }) => task);
const statesOf = async (other: SkillApp) =>
  (await childrenOf(other)).map(({ status }) => status.state.slice(11));

it('lets a parent go on by itself once the app of its child has answered', async () => {
  const [other, app] = [await childAgent(), await parentAgent()];
  const client = connectAgent({ url: other.url });
  const asking = await app.run(async (parent) => (await client.send({ data: 'app' }, { parent })).text);
  expect(asking.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  await other.tasks.answer((await childrenOf(other))[0]!.id, 'granted');
  await eventually(async () => expect(said(await app.get(asking.id))).toBe('granted'));
  expect((await childrenOf(other))[0]!.history).toHaveLength(3);
});

it.each([true, false])(
  "passes one child's question up while its sibling works, with suspend: %s",
  async (suspend) => {
    const [other, app] = [await childAgent(), await parentAgent()];
    const client = connectAgent({ url: other.url });
    const asking = await app.run(async (parent) => {
      const replies = await Promise.all(
        ['slow', 'caller'].map((data) => client.send({ data }, { parent, suspend })),
      );
      return replies.map(({ text }) => text).join();
    });
    expect(said(asking)).toBe('Approve?');
    const finishing = app.send('yes', { taskId: asking.id });
    await other.tasks.notify(
      (await other.tasks.list({ state: 'TASK_STATE_WORKING' })).records.at(-1)!.task.id,
      'go',
    );
    expect([said(await finishing), await statesOf(other)]).toEqual([
      'slow done,yes',
      ['COMPLETED', 'COMPLETED'],
    ]);
  },
);

it('lets a parent with no restarts outlive deploys, and runs it only when a child has news', async () => {
  const [other, store] = [await childAgent(), sharedStore()];
  const client = connectAgent({ url: other.url, name: 'stock' });
  let runs = 0;
  let app = await startHandlerApp({ store });
  const id = await app.launch(async (parent) => {
    runs += 1;
    const replies = await Promise.all(
      ['a', 'b', 'c'].map((data) => client.send({ data }, { parent, suspend: true })),
    );
    return replies.map(({ text }) => text).join();
  });
  await eventually(async () => expect(await childrenOf(other)).toHaveLength(3));
  for (let deploy = 0; deploy < 5; deploy++) {
    await app.close();
    app = await startHandlerApp({ store });
    await advanceTime(app.app, HOUR);
  }
  cleanups.push(() => app.close());
  expect([runs, await app.waiting(id)]).toEqual([
    1,
    Array.from({ length: 3 }, () => ({ kind: 'child', name: 'stock' })),
  ]);
  for (const child of await childrenOf(other)) {
    await other.tasks.notify(child.id, 'go');
    await other.tasks.wait(child.id);
    await advanceTime(app.app, HOUR);
  }
  expect([said(await app.ended(id)), runs, (await childrenOf(other)).length]).toEqual([
    'a done,b done,c done',
    4,
    3,
  ]);
});

it("leaves a suspended parent asleep while its client's headers fail", async () => {
  const [other, store] = [await childAgent(), sharedStore()];
  let [isAway, runs] = [false, 0];
  const headers = () => (isAway ? Promise.reject(new Error('Away.')) : {});
  const client = connectAgent({ url: other.url, headers });
  const first = await startHandlerApp({ store });
  const id = await first.launch(async (parent) => {
    runs += 1;
    return (await client.send({ data: 'a' }, { parent, suspend: true })).text;
  });
  await eventually(async () => expect(await childrenOf(other)).toHaveLength(1));
  await first.close();
  isAway = true;
  const app = await parentAgent({ store });
  await advanceTime(app.app, HOUR);
  expect(runs).toBe(1);

  isAway = false;
  const [child] = await childrenOf(other);
  await other.tasks.notify(child!.id, 'go');
  await other.tasks.wait(child!.id);
  await advanceTime(app.app, HOUR);
  expect(said(await app.ended(id))).toBe('a done');
});

it('cancels a child from the next process, if the one that ended its parent could not', async () => {
  const [other, store] = [await childAgent(), sharedStore()];
  let isAway = false;
  const client = connectAgent({
    url: other.url,
    headers: () => (isAway ? Promise.reject(new Error('Away.')) : {}),
  });
  const first = await startHandlerApp({ store });
  const { id } = await first.run((parent) => client.send({ data: 'caller' }, { parent }));
  isAway = true;
  await first.tasks.cancel(id);
  await first.close();
  expect([await statesOf(other), first.logs.join()]).toEqual([
    ['INPUT_REQUIRED'],
    expect.stringContaining('tried again'),
  ]);

  isAway = false;
  await advanceTime((await parentAgent({ store })).app, HOUR);
  expect(await statesOf(other)).toEqual(['CANCELED']);
  expect((await store.heads([id]))[0]!.alarmAt).toBeUndefined();
});

it('cancels the children of a parent that a shutdown fails, and leaves those of one that it hands over', async () => {
  for (const [restarts, expected] of [
    [0, 'CANCELED'],
    [1, 'WORKING'],
  ] as const) {
    const [other, app, following] = [await childAgent(), await startHandlerApp({}, { restarts }), gate()];
    const client = connectAgent({ url: other.url });
    await app.launch((parent) => client.stream({ data: 'slow' }, { parent }).forEach(() => following.open()));
    await following;
    await app.close();
    expect(await statesOf(other)).toEqual([expected]);
  }
});

it("cancels through the app's own client, where two apps have one of the same name", async () => {
  const [mine, theirs, store] = [await childAgent(), await childAgent(), sharedStore()];
  let client: AgentClient;
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Calls on.' })
    work(@CurrentTask() parent: TaskContext) {
      return client.send({ data: 'caller' }, { parent });
    }
  }
  const start = async ({ url }: SkillApp, options = {}) => {
    const app = await startApp({
      controllers: [Skills],
      imports: [A2aClientModule.register({ name: 'stock', url })],
      options,
    });
    cleanups.push(() => app.close());
    return app;
  };
  const first = await start(mine, { store });
  client = first.app.get(getAgentToken('stock'));
  const { id } = await first.send('go');
  const [second] = [await start(mine, { store }), await start(theirs)];
  await second.tasks.cancel(id);
  await eventually(async () => expect(await statesOf(mine)).toEqual(['CANCELED']));
});

it("keeps a child's result while its parent waits for an answer beside it, and no longer", async () => {
  const app = await parentAgent({ retention: { finishedMs: 200 } });
  const client = connectAgent({ url: app.url });
  const [begun, go] = [gate(), gate()];
  const isGone = (id: string) => eventually(async () => expect(await app.tasks.get(id)).toBeUndefined());
  let child = '';
  const { history } = await app.run(async (task) => {
    if (!task.metadata.parentTaskId) return 'only registers the handler';
    child = task.id;
    begun.open();
    await go;
    return 'quote';
  });
  const asking = await app.run(async (parent) => {
    const [reply, answer] = await Promise.all([
      client.send(history![0]!.parts[0]!.text!, { parent }),
      parent.step('wait', () => begun).then(() => parent.ask('Sure?')),
    ]);
    return `${reply.text} ${answer}`;
  });
  go.open();
  await app.ended(child);
  // Any caller can name a parent, which does not keep its task.
  await isGone((await app.run(() => 'later', { metadata: { parentTaskId: asking.id } })).id);
  expect(said(await app.send('yes', { taskId: asking.id }))).toBe('quote yes');
  await isGone(child);
});
