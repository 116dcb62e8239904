import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { StreamableFile } from '@nestjs/common';
import { diskStorage, isRunOver, partsToText, type OutgoingFile } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { eventually } from '../support/eventually.js';
import { handlerApp, said } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-replay-'));
const agent = handlerApp({ files: { storage: diskStorage({ directory }), inlineBytes: 16 } });
afterAll(() => rmSync(directory, { recursive: true }));

describe('parallel branches', () => {
  it.each([
    ['nothing', async () => undefined],
    ['a status', (task: any) => task.progress('Found.')],
    ['the conversation', (task: any) => task.conversation()],
  ])('keep their own steps, with %s between those of the quicker one', async (_, between) => {
    const bobHasLooked = gate();
    const receipts: string[][] = [];
    const { id } = await agent.run(async (task) => {
      const paying = ['ann', 'bob'].map(async (who) => {
        await task.step('look up', () => (who === 'ann' ? bobHasLooked : bobHasLooked.open()));
        if (who === 'bob') await between(task);
        return task.step('pay', () => `paid ${who}`);
      });
      receipts.push(await Promise.all(paying));
      return task.ask('Done?');
    });
    await agent.send('yes', { taskId: id });
    expect(receipts).toEqual([
      ['paid ann', 'paid bob'],
      ['paid ann', 'paid bob'],
    ]);
  });

  it('keep the winner of a race', async () => {
    const { id } = await agent.run(async (task) => {
      const winner = await Promise.race([
        task.step('slow', () => sleep(30, 'slow')),
        task.step('quick', () => 'quick'),
      ]);
      return `${winner} ${await task.ask('Done?')}`;
    });
    expect(said(await agent.send('yes', { taskId: id }))).toBe('quick yes');
  });

  it("publish what follows a step that finished behind a sibling's question", async () => {
    const { id } = await agent.run(async (task) => {
      await Promise.all([
        task.step('count', () => 7).then((data) => task.emit({ data })),
        task.ask('Go on?'),
      ]);
    });
    expect((await agent.send('yes', { taskId: id })).artifacts).toMatchObject([{ parts: [{ data: 7 }] }]);
  });
});

describe.each<[string, (text: string) => OutgoingFile]>([
  ['a stream', (text) => ({ name: 'order.txt', stream: Readable.from([text]) })],
  ['a StreamableFile', (text) => new StreamableFile(Buffer.from(text))],
  [
    'a stream that goes to the storage',
    (text) => ({ name: 'order.txt', stream: Readable.from([text.repeat(9)]) }),
  ],
])('a question with %s', (_, fileOf) => {
  it('is asked again when the file has changed, and not when it is the same', async () => {
    let order = 'pay 10';
    const { id } = await agent.run(async (task) => {
      const current = order;
      return `${await task.ask({ text: 'Approve?', files: [fileOf(current)] })}: ${current}`;
    });
    order = 'pay 9999';
    const again = await agent.send('yes', { taskId: id });
    expect(again.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    const { raw, url } = again.status.message!.parts[1]!;
    expect(url ? await (await fetch(url)).text() : atob(raw!)).toContain('pay 9999');
    expect(said(await agent.send('fine', { taskId: id }))).toBe('fine: pay 9999');
  });
});

describe('a run with no live request', () => {
  const tenant = new AsyncLocalStorage<string>();

  it.each<[string, (task: any) => Promise<unknown>, (id: string) => Promise<unknown>]>([
    ['an answer', (task) => task.ask('Sure?'), (id) => agent.tasks.answer(id, 'yes')],
    ['an event', (task) => task.waitFor('paid'), (id) => agent.tasks.notify(id, 'paid')],
    ['its time', (task) => task.sleep('nap', 60_000), () => advanceTime(agent.app, 60_000)],
  ])('is not in the async context of whoever woke it with %s', async (_, wait, wake) => {
    const id = await agent.untilItWaits(async (task) => {
      await wait(task);
      const inherited = tenant.getStore();
      tenant.enterWith('left behind');
      return `as ${inherited}`;
    });
    await tenant.run('back office', () => wake(id));
    expect(said((await agent.tasks.wait(id)).task)).toBe('as undefined');
  });

  it('nor is a retry, an undo, or a listener to events', async () => {
    const seen: unknown[] = [];
    const listening = agent.tasks.events$.subscribe(() => seen.push(tenant.getStore()));
    const failed = await agent.run(() => Promise.reject(seen.push(tenant.getStore())));
    await agent.tasks.wait((await tenant.run('back office', () => agent.tasks.retry(failed.id))).task.id);
    const undone = gate();
    const asked = await agent.run(async (task) => {
      await task.step('hold', () => 1, { undo: () => undone.open(void seen.push(tenant.getStore())) });
      await task.ask('Sure?');
    });
    await tenant.run('back office', () => agent.tasks.cancel(asked.id));
    await undone;
    listening.unsubscribe();
    expect(new Set(seen)).toEqual(new Set([undefined]));
  });
});

it('logs the error of a step that nobody awaited, and not that of one which was caught later', async () => {
  await agent.run(async (task) => {
    void task.step('forgotten', () => Promise.reject(new Error('The mail server is down.')));
    const remembered = task.step('remembered', () => Promise.reject(new Error('Seen.')));
    await sleep(10);
    await remembered.catch(() => undefined);
  });
  await eventually(() =>
    expect(agent.logs.join('\n')).toMatch(/the step "forgotten".*did not await.*mail server is down/),
  );
  expect(agent.logs.join()).not.toContain('remembered');
});

it('lets a catch tell the end of a run from an error', async () => {
  const caught: unknown[] = [];
  const id = await agent.untilItWaits(async (task) => {
    await task
      .step('card', () => Promise.reject(new Error('Declined.')))
      .catch((error) => caught.push(error));
    const timer = sleep(60_000, undefined, { signal: task.signal }).catch((error) => caught.push(error));
    await Promise.all(
      [task.sleep('nap', 60_000), task.ask('Sure?')].map((wait) => wait.catch((error) => caught.push(error))),
    );
    await timer;
  });
  await eventually(() => expect([...caught, null].map(isRunOver)).toEqual([false, true, true, true, false]));
  expect(partsToText((await agent.get(id)).status.message!.parts)).toBe('Sure?');
});
