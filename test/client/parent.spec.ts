import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AuthRequiredException, type TaskContext, TaskFailedException } from 'nest-a2a';
import {
  type AgentCallError,
  type AgentClient,
  type AgentHeaders,
  connectAgent,
  defineSkill,
} from 'nest-a2a/client';
import { sqliteStore } from 'nest-a2a/sqlite';
import { filter, firstValueFrom, lastValueFrom, map } from 'rxjs';
import { z } from 'zod';
import { readInputRequest } from '../../libs/a2a/src/wire/extensions/structured-input.js';
import { loopbackServer } from '../support/loopback-server.js';
import { gate, skillApp, type SkillApp } from '../support/skill-app.js';
import { tcpRelay } from '../support/tcp-relay.js';

const work = defineSkill({ id: 'work', input: z.any(), output: z.any() });
const Approval = z.object({ approved: z.boolean() });

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

type Agent = SkillApp & { client: AgentClient };

/** Callers are anonymous here, so no agent would recognise a message that is sent twice. */
async function start(...args: Parameters<typeof skillApp>): Promise<Agent> {
  const started = await skillApp(...args);
  cleanups.push(() => started.app.close());
  return { ...started, client: connectAgent({ url: started.url }) };
}

/** An agent that passes its input on to another. */
function above({ client }: Pick<Agent, 'client'>, options?: Parameters<typeof skillApp>[1]): Promise<Agent> {
  return start((parent, data) => client.call(work, data, { parent }), options);
}

/** How many messages each of the agent's tasks has been sent. */
async function messagesPerTask({ tasks }: SkillApp): Promise<number[]> {
  const { records } = await tasks.list();
  return records.map(({ task }) => (task.history ?? []).filter(({ role }) => role === 'ROLE_USER').length);
}

async function launch({ client }: Agent): Promise<string> {
  return (await firstValueFrom(client.stream({ data: {} }))).task!.id;
}

describe('questions pass up', () => {
  it('from two agents down, with their form, and no call or answer is sent twice', async () => {
    const bottom = await start(
      async (task) => [
        await task.ask('Approve?', Approval, { answeredBy: 'person' }),
        await task.ask('Approve?', Approval),
        await task.ask('Any remark?'),
      ],
      { name: 'Finance' },
    );
    const middle = await above(bottom, { name: 'Sales' });
    const top = await above(middle, { name: 'CRM' });

    const first = await top.client.send({ data: {} });
    const form = readInputRequest(first.task!.status.message!.parts);
    expect(form).toMatchObject({ askedBy: 'Finance', fromPerson: true, schema: { required: ['approved'] } });
    expect(first.text).toContain('Approve?');

    const unclaimed = await first.question!.answer({ approved: true });
    expect(await messagesPerTask(bottom)).toEqual([1]);
    const second = await unclaimed.question!.answer({ approved: true }, { fromPerson: true });
    expect(second.question?.fromPerson).toBe(false);
    const third = await second.question!.answer({ approved: false });
    const done = await third.question!.answer('None');

    expect(done.data).toEqual([{ approved: true }, { approved: false }, 'None']);
    expect(await messagesPerTask(middle)).toEqual([4]);
    expect(await messagesPerTask(bottom)).toEqual([4]);
  });

  it('in the words of the agent that asked, with the shape of the answer described once', async () => {
    const child = await start((task) => task.ask('Approve?', Approval));
    const top = await above(child);
    expect((await top.client.send({ data: {} })).text).toBe((await child.client.send('Go')).text);
  });

  it('again, with the errors, when the child refuses an answer that fits the schema', async () => {
    const even = z.object({ n: z.number().refine((n) => n % 2 === 0, 'must be even') });
    const top = await above(await start((task) => task.ask('A number?', even)));
    const again = await (await top.client.send({ data: {} })).question!.answer({ n: 3 });
    expect(again.question?.errors).toEqual([{ pointer: '/n', message: 'must be even' }]);
    await expect(again.question!.answer({ n: 4 })).resolves.toMatchObject({ data: { n: 4 } });
  });

  it('one at a time from parallel calls, identical ones too, and each answer reaches the child that asked', async () => {
    const child = await start(async (task, { ask }) => ({
      id: task.id,
      said: ask ? await task.ask(task.id) : null,
    }));
    const top = await start((parent) =>
      Promise.all([true, true, false, true].map((ask) => child.client.call(work, { ask }, { parent }))),
    );
    let reply = await top.client.send('Go');
    while (reply.question) reply = await reply.question.answer(`For ${reply.question.text}`);

    const results = reply.data as { id: string; said: string | null }[];
    expect(new Set(results.map(({ id }) => id)).size).toBe(4);
    expect(results.map(({ id, said }) => said && said === `For ${id}`)).toEqual([true, true, null, true]);
    expect((await messagesPerTask(child)).toSorted((a, b) => a - b)).toEqual([1, 2, 2, 2]);
  });

  it('through a stream', async () => {
    const child = await start(async (task) => `Off to ${await task.ask('Which city?')}`);
    const top = await start((parent) =>
      child.client.stream('Go', { parent }).pipe(
        map(({ task, artifactUpdate }) => (artifactUpdate?.artifact ?? task?.artifacts?.[0])?.parts[0]?.text),
        filter(Boolean),
      ),
    );
    const { question } = await top.client.send('Go');
    await expect(question!.answer('Rome')).resolves.toMatchObject({ text: 'Off to Rome' });
  });

  it("but an answer does not land on the child's next question", async () => {
    const child = await start(async (task) => [
      await task.ask('Small?', Approval),
      await task.ask('Huge?', Approval),
    ]);
    const { question } = await (await above(child)).client.send({ data: {} });
    const asksAgain = child.next('TASK_STATE_INPUT_REQUIRED');
    const [record] = (await child.tasks.list()).records;
    await child.tasks.answer(record!.task.id, { data: { approved: true } });
    await asksAgain;

    expect((await question!.answer({ approved: true })).question?.text).toContain('Huge?');
    expect(await messagesPerTask(child)).toEqual([2]);
  });
});

describe('a rerun', () => {
  it('gets the stored outcome of a call, and knows one with changing input by its key', async () => {
    const child = await start((_, { fail, run }) => {
      if (fail) throw new TaskFailedException('No luck');
      return { run };
    });
    let run = 0;
    const top = await start(async (parent) => {
      const keyed = await child.client.call(work, { run: ++run }, { parent, key: 'once' });
      const failure = await child.client.call(work, { fail: true }, { parent }).catch((error) => error.text);
      await parent.ask('Go on?');
      return [keyed, failure];
    });
    const { question } = await top.client.send('Go');
    expect(await messagesPerTask(child)).toEqual([1, 1]);
    await child.app.close();
    await expect(question!.answer('Yes')).resolves.toMatchObject({ data: [{ run: 1 }, 'No luck'] });
  });

  it.each([
    ['does not send again what may have run', 502, 1],
    ['tries again what was refused', 401, 2],
  ])('%s', async (_, status, sends) => {
    const peer = await loopbackServer(({ method }, response) => {
      const supportedInterfaces = [{ url: peer.url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }];
      response.writeHead(method === 'GET' ? 200 : status).end(JSON.stringify({ supportedInterfaces }));
    });
    cleanups.push(() => peer.close());
    const client = connectAgent({ url: peer.url });
    const errors: AgentCallError[] = [];
    const top = await start(async (parent) => {
      await client.send('Go', { parent }).catch((error) => errors.push(error));
      if (errors.length === 1) throw new AuthRequiredException('Sign in');
    });
    await (await top.client.send('Go')).question!.answer('Done');
    expect(errors).toMatchObject([
      { httpStatus: status },
      { httpStatus: status, message: errors[0]?.message },
    ]);
    expect(peer.requests.filter(({ method }) => method === 'POST')).toHaveLength(sends);
  });

  it('after a shutdown picks up the child, which was left running', async () => {
    const directory = mkdtempSync(join(tmpdir(), 'a2a-parent-'));
    cleanups.push(() => rmSync(directory, { recursive: true }));
    const [following, finish] = [gate(), gate()];
    const child = await start(() => finish.then(() => 'Done'));
    const relay = (parent: TaskContext): Promise<unknown> =>
      lastValueFrom(
        child.client.stream('Go', { parent, signal: parent.signal }).pipe(map(() => following.open())),
      ).then(() => 'Child done');
    const durable = (): object => ({
      restarts: 1,
      store: sqliteStore({ path: join(directory, 'tasks.db') }),
    });

    const before = await start(relay, durable());
    const id = await launch(before);
    await following;
    await before.app.close();
    finish.open();
    const after = await start(relay, durable());
    await lastValueFrom(after.tasks.events(id));

    expect((await after.tasks.get(id))?.task.status.state).toBe('TASK_STATE_COMPLETED');
    expect((await child.tasks.list()).records).toMatchObject([
      { task: { status: { state: 'TASK_STATE_COMPLETED' } } },
    ]);
  });

  it('follows the same child after the network was away', async () => {
    const [running, finish] = [gate(), gate()];
    const child = await start(() => finish.then(() => 'Done'));
    const network = await tcpRelay(child.url);
    cleanups.push(() => network.close());
    const client = connectAgent({ url: `${network.url}/a2a`, timeoutMs: 1500 });
    const top = await start(async (parent) => {
      const events = client.stream('Go', { parent }).pipe(map(() => running.open()));
      const failed = await lastValueFrom(events).catch((error: AgentCallError) => error);
      if (failed) throw new AuthRequiredException(failed.reason);
      return 'Child done';
    });
    void running.then(() => network.cut());
    const { question } = await top.client.send('Go');
    expect(question?.text).toBe('disconnected');

    network.restore();
    finish.open();
    await expect(question!.answer('Try again')).resolves.toMatchObject({ text: 'Child done' });
    expect(await messagesPerTask(child)).toEqual([1]);
  });
});

describe('the child is canceled', () => {
  it('two agents down, when a running parent is', async () => {
    const running = gate<TaskContext>();
    const bottom = await start((task) => (running.open(task), gate()));
    const top = await above(await above(bottom));
    const id = await launch(top);
    const task = await running;
    const canceled = bottom.next('TASK_STATE_CANCELED');
    await top.client.cancel(id);
    expect(await canceled).toBe(task.id);
  });

  it('when a waiting parent is, with headers made for its caller', async () => {
    const child = await start((task) => task.ask('Sure?'), {
      identify: ({ headers }: any) => ({ id: headers['x-user'] }),
    });
    const headers: AgentHeaders = async ({ parent }) => ({ 'X-User': `for-${parent?.caller?.id}` });
    const top = await above(
      { client: connectAgent({ url: child.url, headers }) },
      { identify: () => ({ id: 'ayu' }) },
    );
    const { task } = await top.client.send({ data: {} });
    const canceled = child.next('TASK_STATE_CANCELED');
    await top.client.cancel(task!.id);
    expect((await child.tasks.get(await canceled))?.caller).toEqual({ id: 'for-ayu' });
  });

  it('when the parent is canceled while the message is on its way', async () => {
    const [arrived, admit] = [gate(), gate()];
    const guard = { canActivate: () => (arrived.open(), admit.then(() => true)) };
    const child = await start(() => gate(), {
      agents: [{ name: 'Child', description: 'Waits.', guards: [guard] }],
    });
    const top = await above(child);
    const id = await launch(top);
    await arrived;
    await top.client.cancel(id);
    const canceled = child.next('TASK_STATE_CANCELED');
    admit.open();
    await expect(canceled).resolves.toEqual(expect.any(String));
  });

  it('when the parent fails for another reason', async () => {
    const running = gate();
    const child = await start(() => (running.open(), gate()));
    const canceled = child.next('TASK_STATE_CANCELED');
    const top = await start((parent) =>
      Promise.all([
        child.client.send('Go', { parent }),
        running.then(() => Promise.reject(new TaskFailedException('Gave up'))),
      ]),
    );
    await expect(top.client.send('Go')).resolves.toMatchObject({ state: 'TASK_STATE_FAILED' });
    await canceled;
  });

  it("by the call's own signal, and the parent goes on", async () => {
    const stop = new AbortController();
    const child = await start(() => (stop.abort(), gate()));
    const top = await start(async (parent) => {
      const error = await child.client.send('Go', { parent, signal: stop.signal }).catch((thrown) => thrown);
      return { reason: error.reason, state: (await child.client.getTask(error.taskId)).status.state };
    });
    expect((await top.client.send('Go')).data).toEqual({ reason: 'aborted', state: 'TASK_STATE_CANCELED' });
  });
});
