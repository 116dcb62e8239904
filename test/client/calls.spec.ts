import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Injectable, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { content, diskStorage, partsToText, type TaskContext, type TaskEvent } from 'nest-a2a';
import { A2aClientModule, AgentClient, connectAgent, defineSkill, InjectAgent } from 'nest-a2a/client';
import { lastValueFrom, tap, toArray } from 'rxjs';
import { z } from 'zod';
import { gate, skillApp, type SkillApp } from '../support/skill-app.js';
import { tcpRelay } from '../support/tcp-relay.js';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function start(...args: Parameters<typeof skillApp>): Promise<SkillApp & { client: AgentClient }> {
  const started = await skillApp(...args);
  cleanups.push(() => started.app.close());
  return { ...started, client: connectAgent({ url: started.url }) };
}

function shown(events: TaskEvent[]): string {
  return events.map(({ artifactUpdate }) => partsToText(artifactUpdate?.artifact.parts)).join('');
}

describe('after a break, a stream goes on with the chunks that it missed', () => {
  it.each(['while the task still runs', 'when the task has ended meanwhile'])('%s', async (when) => {
    const [wasCut, isBack] = [gate(), gate()];
    let runs = 0;
    const agent = await start(async function* (task) {
      runs++;
      yield 'one ';
      await wasCut;
      yield 'two ';
      if (when.includes('still runs')) {
        await task.progress('Half-way');
        relay.restore();
        await isBack;
      }
      yield 'three';
    });
    const relay = await tcpRelay(agent.url);
    cleanups.push(() => relay.close());
    void agent.next('TASK_STATE_COMPLETED').then(() => relay.restore());

    const seen: TaskEvent[] = [];
    const breakOnce = (event: TaskEvent): void => {
      const before = shown(seen);
      seen.push(event);
      if (before === '' && shown(seen) === 'one ') {
        relay.cut();
        wasCut.open();
      }
      if (shown(seen) === 'one two ') isBack.open();
    };
    const stream = connectAgent({ url: `${relay.url}/a2a` }).stream('Count');
    const events = await lastValueFrom(stream.pipe(tap(breakOnce), toArray()));

    expect(shown(events)).toBe('one two three');
    expect(events.filter(({ task }) => task).length).toBe(1);
    expect(events.at(-1)?.statusUpdate?.status.state).toBe('TASK_STATE_COMPLETED');
    expect(runs).toBe(1);
  });
});

describe('a signal', () => {
  it.each(['send', 'stream'])(
    'gives up a %s and cancels its task, even before the id is known',
    async (method) => {
      const stop = new AbortController();
      const agent = await start(() => {
        stop.abort();
        return gate();
      });
      const canceled = agent.next('TASK_STATE_CANCELED');
      const options = { signal: stop.signal };
      const call =
        method === 'send'
          ? agent.client.send('Go', options)
          : lastValueFrom(agent.client.stream('Go', options));
      await expect(call).rejects.toMatchObject({ name: 'AgentCallError', reason: 'aborted' });
      await canceled;
    },
  );

  it('that has aborted sends nothing', async () => {
    const { client, tasks } = await start(() => 'Done');
    await expect(client.send('Go', { signal: AbortSignal.abort() })).rejects.toMatchObject({
      reason: 'aborted',
    });
    await client.send('Go');
    expect((await tasks.list()).records).toHaveLength(1);
  });
});

describe('a reply', () => {
  it('has the text of all chunks, and the conversation to continue', async () => {
    const { client } = await start(async function* (task) {
      yield `${(await task.conversation()).some(({ role }) => role === 'ROLE_AGENT') ? 'Again' : 'Hello'}, `;
      yield 'world';
    });
    const { text, contextId } = await client.send('Hi');
    expect(text).toBe('Hello, world');
    await expect(client.send('Hi', { contextId })).resolves.toMatchObject({ text: 'Again, world' });
  });

  it("has files that read the same inline and from the agent's storage", async () => {
    const directory = mkdtempSync(join(tmpdir(), 'a2a-client-'));
    cleanups.push(() => rmSync(directory, { recursive: true }));
    const files = ['small', 'above the limit'].map((text) => ({ name: 'a.txt', bytes: Buffer.from(text) }));
    const { client } = await start(() => content({ files }), {
      files: { storage: diskStorage({ directory }), inlineBytes: 10 },
    });
    const reply = await client.send('Go');
    expect(reply.files.map(({ url }) => url !== undefined)).toEqual([false, true]);
    expect(await Promise.all(reply.files.map((file) => file.text()))).toEqual(['small', 'above the limit']);
  });

  it('has a question, which comes again with its errors until the answer is valid and from a person', async () => {
    const { client } = await start((task) =>
      task.ask('Sure?', z.object({ sure: z.boolean() }), { answeredBy: 'person' }),
    );
    const first = await client.send('Go');
    expect(first).toMatchObject({
      state: 'TASK_STATE_INPUT_REQUIRED',
      data: undefined,
      question: { fromPerson: true, errors: [], schema: { required: ['sure'] } },
    });
    const second = await first.question!.answer({ sure: true });
    const third = await second.question!.answer({ sure: 'yes' }, { fromPerson: true });
    expect(third.question?.errors).toMatchObject([{ pointer: '/sure' }]);
    await expect(third.question!.answer({ sure: true }, { fromPerson: true })).resolves.toMatchObject({
      data: { sure: true },
    });
  });

  it('can be answered by task id, from another client', async () => {
    const { client, url } = await start((task) => task.ask('Which city?'));
    const { task } = await client.send('Go');
    await expect(connectAgent({ url }).send('Rome', { taskId: task?.id })).resolves.toMatchObject({
      text: 'Rome',
    });
  });
});

it('call sends text and files beside its typed input', async () => {
  const { client } = await start((task) =>
    task.message.parts.map((part) => part.text ?? part.data ?? part.filename),
  );
  const work = defineSkill({ id: 'work', input: z.object({ total: z.number() }), output: z.any() });
  const files = [{ name: 'a.pdf', mediaType: 'application/pdf', bytes: Buffer.from('%PDF') }];
  expect(await client.call(work, { total: 5 }, { text: 'Urgent', files })).toEqual([
    'Urgent',
    { total: 5 },
    'a.pdf',
  ]);
});

describe.each(['alone', 'from a skill'])('with retryMs, a message sent %s', (how) => {
  /** An agent that is down, and a send to it that has failed at least once. */
  async function sendWhileDown(retryMs: number, signal?: AbortSignal) {
    const agent = await start(() => 'Done');
    const server = agent.app.getHttpServer();
    const { port } = server.address();
    await once(server.close(), 'close');
    const [secondRound, rounds] = [gate(), [] as unknown[]];
    const headers = () => (rounds.push({}) === 2 && secondRound.open(), {});
    const client = connectAgent({ url: agent.url, retryMs, headers });
    const send = (parent?: TaskContext): Promise<string> =>
      client.send('Go', { parent, signal }).then(
        ({ text }) => text,
        ({ reason }) => reason,
      );
    const outcome = how === 'alone' ? send() : (await start(send)).client.send('Go').then(({ text }) => text);
    await secondRound;
    return { agent, outcome, comeBack: () => server.listen(port, '127.0.0.1') };
  }

  it('reaches an agent that comes back, once', async () => {
    const { agent, outcome, comeBack } = await sendWhileDown(50_000);
    comeBack();
    expect(await outcome).toBe('Done');
    expect((await agent.tasks.list()).records).toHaveLength(1);
  });

  it('fails when the time is up', async () => {
    expect(await (await sendWhileDown(3000)).outcome).toBe('unreachable');
  });

  it('is given up by its signal', async () => {
    const control = new AbortController();
    const { outcome } = await sendWhileDown(500_000, control.signal);
    control.abort();
    expect(await outcome).toBe('aborted');
  });
});

it('A2aClientModule injects each client by name, and connects none before its first use', async () => {
  const [east, west] = [await start(() => 'East'), await start(() => 'West')];
  const locate = jest.fn(() => west.url);

  @Module({ providers: [{ provide: 'locate', useValue: locate }], exports: ['locate'] })
  class Settings {}

  @Injectable()
  class Compass {
    constructor(
      @InjectAgent('east') readonly east: AgentClient,
      @InjectAgent('west') readonly west: AgentClient,
    ) {}
  }
  const module = await Test.createTestingModule({
    imports: [
      A2aClientModule.register({ name: 'east', url: east.url }),
      A2aClientModule.registerAsync({
        name: 'west',
        imports: [Settings],
        inject: ['locate'],
        useFactory: async (url) => ({ url }),
      }),
    ],
    providers: [Compass],
  }).compile();
  await module.init();
  expect(locate).not.toHaveBeenCalled();

  const compass = module.get(Compass);
  expect(compass.east).toBeInstanceOf(AgentClient);
  expect([(await compass.east.send('?')).text, (await compass.west.send('?')).text]).toEqual([
    'East',
    'West',
  ]);
  expect(locate).toHaveBeenCalledTimes(1);
});
