import { setTimeout as sleep } from 'node:timers/promises';
import { text as readText } from 'node:stream/consumers';
import { ClientFactory } from '@a2a-js/sdk/client';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, memoryStore, TaskContext, type TaskEvent } from 'nest-a2a';
import { lastValueFrom, toArray } from 'rxjs';
import { ADAPTERS, collect, sendParams, startApp, type AppSetup, type TestApp } from '../support/app.js';
import { OfficialClient, sendRequest, startOnAllBindings } from '../support/bindings.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { deferred, rebuild, responseOf, resultOf } from '../support/rebuild.js';
import { seeded, slowStore } from '../support/unsteady-store.js';

let body: (task: TaskContext) => unknown;

@Controller()
class Skills {
  @AgentSkill({ description: 'Does as the test says.' })
  go(@CurrentTask() task: TaskContext) {
    return body(task);
  }
}

let app: TestApp;
const servers: LoopbackServer[] = [];
const start = async ({ options, ...setup }: AppSetup = {}) =>
  (app = await startApp({
    controllers: [Skills],
    options: { outbound: { allow: ['127.0.0.1'] }, ...options },
    ...setup,
  }));
afterEach(async () => {
  await Promise.all(servers.splice(0).map((server) => server.close()));
  await app.close();
});

const immediately = { configuration: { returnImmediately: true } };

/** A webhook receiver. `respond` gives the status for the nth request, or nothing to leave it hanging. */
async function receiver(respond: (count: number) => number | undefined = () => 200) {
  const taken: any[] = [];
  const done = deferred();
  let count = 0;
  const server = await loopbackServer(async (request, response) => {
    const status = respond(++count);
    const event = JSON.parse(await readText(request));
    if (status) response.writeHead(status, { location: '/elsewhere' }).end();
    if (status !== 200) return;
    taken.push(event);
    if (/completed/i.test((event.statusUpdate ?? event.task ?? event).status?.state)) done.resolve();
  });
  servers.push(server);
  return { ...server, taken, done: done.promise };
}

describe.each(ADAPTERS)('with a store that adds random delay, on %s', (adapter) => {
  it('50 late subscribers, and a webhook whose first three deliveries fail, each rebuild the stored result', async () => {
    await start({ adapter, options: { store: slowStore(1) } });
    const random = seeded(2);
    const joinAt = Array.from({ length: 50 }, () => Math.floor(random() * 200));
    const opening: Promise<AsyncGenerator<TaskEvent>>[] = [];
    body = async function* (task) {
      for (let chunk = 0; chunk < 200; chunk++) {
        for (const _ of joinAt.filter((at) => at === chunk))
          opening.push(app.open('SubscribeToTask', { id: task.id }));
        if (chunk === 199) await Promise.all(opening);
        yield chunk % 40 === 7 ? { chunk } : `${chunk} `;
        await sleep(random() * 4);
      }
    };
    const hook = await receiver((count) => (count <= 3 ? 500 : 200));

    const sent = await app.stream([{ data: 1 }], {
      configuration: { taskPushNotificationConfig: { url: hook.url } },
    });
    const stored = resultOf(await app.get(sent[0]!.task!.id));
    expect(
      stored.artifacts.response!.map((part) => part.text ?? `${(part.data as any).chunk} `).join(''),
    ).toBe(Array.from({ length: 200 }, (_, chunk) => `${chunk} `).join(''));
    const subscribers = await Promise.all(opening.map(async (stream) => collect(await stream)));
    expect(subscribers.map(rebuild)).toEqual(Array(50).fill(stored));
    expect(new Set(subscribers.map((events) => events.length)).size).toBeGreaterThan(5);
    await hook.done;
    expect([rebuild(sent), rebuild(hook.taken)]).toEqual([stored, stored]);
    const sequences = hook.requests.map(({ headers }) => Number(headers['a2a-sequence']));
    expect(sequences.slice(0, 4)).toEqual(Array(4).fill(sequences[0]));
    expect(sequences.slice(3)).toEqual([...new Set(sequences)].sort((a, b) => a - b));
  });
});

describe('a stream', () => {
  const states = (events: TaskEvent[]) =>
    events.flatMap(({ task, statusUpdate }) => (task ?? statusUpdate)?.status.state.slice(11) ?? []);

  it('that sent the message closes at a question, while a subscription goes on to the end', async () => {
    await start();
    body = (task) => task.ask('Well?');
    const written: TaskEvent[] = [];
    app.tasks.events$.subscribe((event) => written.push(event));
    const sent = await app.stream('hi');
    const { id } = sent[0]!.task!;
    const subscription = await app.open('SubscribeToTask', { id });
    const observed = lastValueFrom(app.tasks.events(id).pipe(toArray()));
    const answered = await app.stream('Fine.', { taskId: id });

    expect(states(sent)).toEqual(['SUBMITTED', 'WORKING', 'INPUT_REQUIRED']);
    expect(states(answered)).toEqual(['WORKING', 'COMPLETED']);
    const followed = await collect(subscription);
    expect(states(followed)).toEqual(['INPUT_REQUIRED', 'WORKING', 'COMPLETED']);
    expect(await observed).toEqual(followed);
    expect(written).toEqual([...sent, ...followed.slice(1)]);
    await expect(app.open('SubscribeToTask', { id })).rejects.toMatchObject({ code: -32004 });
  });

  it('whose reader leaves does not end the task', async () => {
    await start();
    const left = deferred();
    body = async (task) => (await left.promise, await sleep(20), String(task.signal.aborted));
    const leaving = new AbortController();
    const { value } = await (
      await app.open('SendStreamingMessage', sendParams('hi'), {}, leaving.signal)
    ).next();
    leaving.abort();
    left.resolve();
    await app.tasks.events(value.task.id).forEach(() => undefined);
    expect(responseOf(await app.get(value.task.id))).toEqual([{ text: 'false' }]);
  });

  it('that is not read holds up nobody, and is whole when it is read at last', async () => {
    await start();
    const go = deferred();
    body = async function* () {
      await go.promise;
      for (let chunk = 0; chunk < 2000; chunk++) yield String(chunk).padEnd(10_000);
    };
    const { id } = await app.send('hi', immediately);
    const [stalled, prompt] = [
      await app.open('SubscribeToTask', { id }),
      await app.open('SubscribeToTask', { id }),
    ];
    go.resolve();
    const quick = rebuild(await collect(prompt));
    expect([quick.state, quick.artifacts.response![0]!.text!.length]).toEqual([
      'TASK_STATE_COMPLETED',
      20_000_000,
    ]);
    expect(JSON.stringify(rebuild(await collect(stalled))) === JSON.stringify(quick)).toBe(true);
  });

  it('gives the official client a large task in events that it accepts', async () => {
    await start();
    const large = '😀é'.repeat(1_000_000);
    const [emitted, end] = [deferred(), deferred()];
    body = async (task) => {
      await task.emit('small');
      await task.emit(large);
      emitted.resolve();
      await end.promise;
      return large;
    };
    const { id } = await app.send([{ raw: Buffer.alloc(5_000_000).toString('base64') }], {
      configuration: { returnImmediately: true, historyLength: 0 },
    });
    await emitted.promise;
    const client = await new ClientFactory().createFromUrl(`${app.url}/`);
    const texts: Record<string, string> = {};
    for await (const { payload } of client.resubscribeTask({ id, tenant: '' }) as AsyncIterable<any>) {
      end.resolve();
      for (const { artifactId, parts } of payload.value.artifacts ?? [payload.value.artifact ?? []].flat()) {
        texts[artifactId] = (payload.value.append ? texts[artifactId] : '') + parts[0].content.value;
      }
    }
    expect([texts['text-0'], texts['text-1'] === large, texts.response === large]).toEqual([
      'small',
      true,
      true,
    ]);
  });

  it('cuts text by its bytes, which is what a gRPC client counts', async () => {
    app = await startOnAllBindings({ controllers: [Skills] });
    const large = '語'.repeat(1_500_000);
    body = () => large;
    const client = await OfficialClient.connect(app.url, 'GRPC');
    const streaming = collect(client.stream('SendStreamingMessage', sendRequest(undefined)));
    const { artifacts } = rebuild(await streaming.finally(() => client.close()));
    expect(artifacts.response![0]!.text === large).toBe(true);
  });
});

describe('a webhook', () => {
  const register = (taskId: string, config: object) =>
    app.result('CreateTaskPushNotificationConfig', { taskId, ...config });
  const asking = async (task: TaskContext) => (await task.emit('early'), task.ask('Well?'));

  it('gets its credentials and token, and begins with the task as it stands', async () => {
    await start();
    body = asking;
    const { id } = await app.send('hi');
    const hook = await receiver();
    await register(id, {
      url: hook.url,
      token: 'tok',
      authentication: { scheme: 'Bearer', credentials: 'abc' },
    });
    const done = await app.send('Fine.', { taskId: id });
    await hook.done;
    expect(hook.taken[0].task).toMatchObject({ id, status: { state: 'TASK_STATE_INPUT_REQUIRED' } });
    expect(rebuild(hook.taken)).toEqual(resultOf(done));
    expect(hook.requests[0]!.headers).toMatchObject({
      authorization: 'Bearer abc',
      'x-a2a-notification-token': 'tok',
    });
  });

  it('registered in 0.3 gets the whole task at each change of status', async () => {
    await start();
    body = () => 'done';
    const hook = await receiver();
    const message = { messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'hi' }] };
    await app.result(
      'message/send',
      { message, configuration: { pushNotificationConfig: { url: hook.url } } },
      { 'a2a-version': '0.3' },
    );
    await hook.done;
    expect(hook.taken.map(({ kind, status }) => `${kind} ${status.state}`)).toEqual([
      'task submitted',
      'task working',
      'task completed',
    ]);
    expect(hook.taken[2].artifacts[0].parts).toEqual([{ kind: 'text', text: 'done' }]);
  });

  it('that is resent with no id replaces itself, and repeats nothing', async () => {
    await start();
    body = asking;
    const hook = await receiver();
    const configuration = (token: string) => ({ taskPushNotificationConfig: { url: hook.url, token } });
    const { id } = await app.send('hi', { configuration: configuration('old') });
    await app.send('Fine.', { taskId: id, configuration: configuration('new') });
    await hook.done;
    expect((await app.result('ListTaskPushNotificationConfigs', { taskId: id })).configs).toMatchObject([
      { url: hook.url, token: 'new' },
    ]);
    expect(hook.taken.filter(({ task }) => task)).toHaveLength(1);
  });

  it('that is behind gets the new token with the events that follow its change', async () => {
    await start();
    body = asking;
    const [reached, answered, done] = [deferred(), deferred(), deferred<unknown>()];
    const hook = await loopbackServer(async (request, response) => {
      const event = await readText(request);
      reached.resolve();
      await answered.promise;
      response.end();
      if (event.includes('COMPLETED')) done.resolve(request.headers['x-a2a-notification-token']);
    });
    servers.push(hook);
    const configuration = (token: string) => ({ taskPushNotificationConfig: { url: hook.url, token } });
    const { id } = await app.send('hi', { configuration: configuration('old') });
    await reached.promise;
    await app.send('Fine.', { taskId: id, configuration: configuration('new') });
    answered.resolve();
    expect(await done.promise).toBe('new');
  });

  it('stays where it was when the message that would move it is not taken', async () => {
    await start({ options: { deduplicate: 'always' } });
    body = async (task) => task.ask(await task.ask('Well?'));
    const [before, after] = [await receiver(), await receiver()];
    const { id: taskId } = await app.send('hi');
    const answer = () =>
      app.send('Fine.', {
        taskId,
        message: { messageId: 'same' },
        configuration: { taskPushNotificationConfig: { id: 'one', url: before.url } },
      });
    await answer();
    await register(taskId, { id: 'one', url: after.url });
    await answer();
    expect((await app.result('ListTaskPushNotificationConfigs', { taskId })).configs).toMatchObject([
      { url: after.url },
    ]);
    const done = await app.send('Done.', { taskId });
    await after.done;
    expect([Boolean(after.taken[0].task), rebuild(after.taken)]).toEqual([true, resultOf(done)]);
  });

  it('that one process could not reach is brought up to date by the next', async () => {
    const store = memoryStore();
    await start({ options: { store } });
    body = () => 'done';
    let reachable = false;
    const hook = await receiver(() => (reachable ? 200 : 503));
    const done = await app.send('hi', { configuration: { taskPushNotificationConfig: { url: hook.url } } });
    await app.close();
    reachable = true;
    await start({ options: { store } });
    await hook.done;
    expect(rebuild(hook.taken)).toEqual(resultOf(done));
  });

  it('can be read and deleted, and then hears no more', async () => {
    await start();
    body = asking;
    const { id: taskId } = await app.send('hi');
    const first = deferred();
    const [deleted, kept] = [await receiver(() => (first.resolve(), 200)), await receiver()];
    const config = await register(taskId, { id: 'one', url: deleted.url });
    await first.promise;
    await register(taskId, { url: kept.url });
    expect(await app.result('GetTaskPushNotificationConfig', { taskId, id: 'one' })).toEqual(config);
    for (let time = 0; time < 2; time++)
      await app.result('DeleteTaskPushNotificationConfig', { taskId, id: 'one' });
    await expect(app.result('GetTaskPushNotificationConfig', { taskId, id: 'one' })).rejects.toMatchObject({
      code: -32001,
    });
    await app.send('Fine.', { taskId });
    await kept.done;
    expect(deleted.requests).toHaveLength(1);
  });

  it('that hangs holds up no other, and one that redirects is not followed', async () => {
    await start();
    body = asking;
    const { id } = await app.send('hi');
    const [dead, moved, alive] = [
      await receiver(() => undefined),
      await receiver(() => 307),
      await receiver(),
    ];
    for (const { url } of [dead, moved, alive]) await register(id, { url });
    await app.send('Fine.', { taskId: id });
    await alive.done;
    expect(dead.requests).toHaveLength(1);
    expect(new Set(moved.requests.map(({ url }) => url))).toEqual(new Set(['/']));
  });

  it('whose attempts ran out is sent the whole task, so that it sees no gap', async () => {
    await start({ options: { push: { attempts: 2 } } });
    body = async function* () {
      yield* ['a', 'b'];
    };
    const hook = await receiver((count) => (count === 3 || count === 4 ? 500 : 200));
    const done = await app.send('hi', { configuration: { taskPushNotificationConfig: { url: hook.url } } });
    await hook.done;
    expect(rebuild(hook.taken)).toEqual(resultOf(done));
    expect(app.logs.join()).toContain('Gave up on a webhook delivery');
  });

  it('is refused at registration where outbound does not allow it, or push is off', async () => {
    const hook = await receiver();
    const configuration = { taskPushNotificationConfig: { url: hook.url } };
    await start({ options: { outbound: undefined } });
    await expect(app.send('hi', { configuration })).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining('outbound.allow'),
    });
    expect((await app.tasks.list()).records).toEqual([]);
    await app.close();

    await start({ options: { push: false } });
    await expect(app.send('hi', { configuration })).rejects.toMatchObject({ code: -32003 });
    await expect(register('any', { url: hook.url })).rejects.toMatchObject({ code: -32003 });
    expect(hook.requests).toEqual([]);
  });
});
