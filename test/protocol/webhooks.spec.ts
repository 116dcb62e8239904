import { AsyncLocalStorage } from 'node:async_hooks';
import { text as readText } from 'node:stream/consumers';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, FileParts, memoryStore, TaskContext, type IncomingFile } from 'nest-a2a';
import { startApp, type TestApp } from '../support/app.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { deferred, rebuild, resultOf } from '../support/rebuild.js';
import { slowStore, wrapStore } from '../support/unsteady-store.js';

let body: (task: TaskContext) => unknown;

@Controller()
class Skills {
  @AgentSkill({ description: 'Does as the test says.', default: true })
  go(@CurrentTask() task: TaskContext) {
    return body(task);
  }

  @AgentSkill({ description: 'Reads a file.' })
  read(@FileParts() [file]: [IncomingFile]) {
    return file.text();
  }
}

let app: TestApp;
const servers: LoopbackServer[] = [];
const outbound = { allow: ['127.0.0.1'] };
afterEach(async () => {
  await Promise.all(servers.splice(0).map((server) => server.close()));
  await app.close();
});

async function receiver(onEvent?: (event: any) => void) {
  const taken: any[] = [];
  const done = deferred();
  const server = await loopbackServer(async (request, response) => {
    const event = JSON.parse(await readText(request));
    response.end();
    taken.push(event);
    onEvent?.(event);
    if (/completed/i.test((event.statusUpdate ?? event.task ?? event).status?.state)) done.resolve();
  });
  servers.push(server);
  return { ...server, taken, done: done.promise };
}

const hooked = (url: string) => ({ taskPushNotificationConfig: { id: 'one', url } });

it('is at its new URL, which begins with a snapshot, after simultaneous messages that move it', async () => {
  app = await startApp({ controllers: [Skills], options: { outbound, store: slowStore(7) } });
  for (let round = 0; round < 15; round++) {
    const finish = deferred<string>();
    body = async (task) => (await task.emit('early'), await task.ask('Well?'), finish.promise);
    const [before, after] = [await receiver(), await receiver()];
    const { id: taskId } = await app.send('hi', { configuration: hooked(before.url) });
    const move = () =>
      app.send('Fine.', { taskId, configuration: { ...hooked(after.url), returnImmediately: true } });
    const outcomes = await Promise.allSettled([move(), move(), move()]);
    expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
    expect((await app.result('ListTaskPushNotificationConfigs', { taskId })).configs).toMatchObject([
      { url: after.url },
    ]);
    finish.resolve('done');
    await after.done;
    expect([Boolean(after.taken[0].task), rebuild(after.taken)]).toEqual([
      true,
      resultOf(await app.get(taskId)),
    ]);
  }
});

it('sends a task that has ended to the URL that its webhook is then moved to', async () => {
  app = await startApp({ controllers: [Skills], options: { outbound } });
  body = () => 'done';
  const [before, after] = [await receiver(), await receiver()];
  const task = await app.send('hi', { configuration: hooked(before.url) });
  await before.done;
  await app.result('CreateTaskPushNotificationConfig', { taskId: task.id, id: 'one', url: after.url });
  await after.done;
  expect(after.taken).toEqual([{ task }]);
});

it.each([
  ['at once', false],
  ['each after the last has arrived', true],
])('reads each entry only a few times for a 0.3 webhook, with statuses %s', async (_, isPaced) => {
  const STATUSES = 100;
  let entriesRead = 0;
  const store = wrapStore(async (method, call) => {
    const result = await call();
    if (method === 'read') entriesRead += (result as string[]).length;
    return result;
  });
  app = await startApp({ controllers: [Skills], options: { outbound, store } });
  let heard = deferred();
  const hook = await receiver(({ status }) => status.message && heard.resolve());
  body = async (task) => {
    for (let n = 0; n < STATUSES; n++) {
      heard = deferred();
      await task.emit(`${n} `, { id: 'count', append: true });
      await task.progress(`${n}`);
      if (isPaced) await heard.promise;
    }
  };
  const message = { messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'hi' }] };
  const configuration = { pushNotificationConfig: { url: hook.url } };
  await app.result('message/send', { message, configuration }, { 'a2a-version': '0.3' });
  await hook.done;
  const shown = hook.taken.filter(({ status }) => status.message);
  const numbers = Array.from({ length: STATUSES }, (_, n) => n);
  expect(
    shown.map(({ status, artifacts }) => [status.message.parts[0].text, artifacts[0].parts[0].text]),
  ).toEqual(numbers.map((n) => [`${n}`, `${numbers.slice(0, n + 1).join(' ')} `]));
  expect(entriesRead).toBeLessThan(3 * 2 * STATUSES);
});

it('delivers outside the async context of the request that registered the webhook', async () => {
  const current = new AsyncLocalStorage<string>();
  const seen = new Map<string, Set<string | undefined>>();
  const store = wrapStore((method, call) => {
    seen.set(method, (seen.get(method) ?? new Set()).add(current.getStore()));
    return call();
  }, memoryStore());
  app = await startApp({
    adapter: 'express',
    controllers: [Skills],
    options: { outbound, store },
    configure: (nest) =>
      nest.use((_: unknown, __: unknown, next: () => void) => current.run('request', next)),
  });
  body = () => 'done';
  const hook = await receiver();
  const { id: taskId } = await app.send('hi');
  await app.result('CreateTaskPushNotificationConfig', { taskId, url: hook.url });
  await hook.done;
  expect([seen.get('saveWebhook'), seen.get('advanceWebhook')]).toEqual([
    new Set(['request']),
    new Set([undefined]),
  ]);
});

it('logs the host of a refused webhook or download, once, and no more of its URL', async () => {
  const lookup = (_: string, __: object, answer: any) => answer(null, [{ address: '127.0.0.1', family: 4 }]);
  app = await startApp({ controllers: [Skills], options: { outbound: { lookup } } });
  const hook = await receiver();
  for (let n = 0; n < 2; n++)
    await expect(app.send('hi', { configuration: hooked(`${hook.url}/secret`) })).rejects.toThrow(
      'outbound.allow',
    );
  await app.send([{ url: `http://files.test:${hook.port}/secret` }], { skillId: 'read' });
  expect(app.logs.filter((line) => line.includes('Refused'))).toEqual([
    expect.stringMatching(/at "127\.0\.0\.1"\. .*outbound\.allow/),
    expect.stringContaining('at "files.test" (127.0.0.1).'),
  ]);
  expect([app.logs.join().includes('secret'), hook.requests]).toEqual([false, []]);
});
