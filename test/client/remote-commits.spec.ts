import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidInputException, type StepOptions, type TaskContext } from 'nest-a2a';
import { connectAgent, defineSkill, type InputRequiredError } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { caller } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { HOUR, MINUTE, said, startHandlerApp, type HandlerApp } from '../support/handler-app.js';
import { loopbackServer } from '../support/loopback-server.js';
import { legacyCard, legacyTask, scriptedPeer, type Script } from '../support/scripted-peer.js';
import { sharedStore } from '../support/shared-store.js';
import { gate, skillApp } from '../support/skill-app.js';

// The parent and its child are in different stores, so each knows of the other only what A2A says.

const Payment = z.object({ to: z.string(), cents: z.number(), costCentre: z.string().optional() });
const PAY = defineSkill({ id: 'work', input: Payment });
const payment = { to: 'ann', cents: 100 };

let parent: HandlerApp;
let done: string[];
const closers: (() => unknown)[] = [];

// A process's first call also loads and compiles code, which can take longer than the clients below wait.
beforeAll(async () => {
  const { app, url } = await skillApp(() => 'Ready');
  await connectAgent({ url, streaming: false }).send({ data: payment });
  await app.close();
});
beforeEach(async () => {
  [parent, done] = [await startHandlerApp(), []];
  closers.push(() => parent.close());
});
afterEach(async () => {
  for (const close of closers.splice(0)) await close();
});

const hold = (task: TaskContext) => task.step('hold', () => 1, { undo: () => done.push('released') });
const pay = (task: TaskContext) => task.step('pay', () => done.push('paid'), { commit: true });
const payroll = (task: TaskContext) => task.step('payroll', () => done.push('payroll'), { commit: true });

/** A nest-a2a app behind a gateway, which can be down, or lose the answer to the message of this number. */
async function payer(handler: (task: TaskContext, data: any) => unknown) {
  const child = await skillApp(handler);
  const gateway = { isDown: false, loses: 0, messages: 0 };
  const server = await loopbackServer(async (incoming, response) => {
    const body = await text(incoming);
    if (gateway.isDown) return void response.writeHead(502).end();
    const isLost = body.includes('"SendMessage"') && ++gateway.messages === gateway.loses;
    const { method, headers } = incoming;
    request(new URL(incoming.url!, child.url), { method, headers }, (answer) =>
      isLost
        ? answer.resume() && response.destroy()
        : answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    )
      .on('error', () => response.destroy())
      .end(body);
  });
  closers.push(
    () => server.close(),
    () => child.app.close(),
  );
  const client = connectAgent({ url: `${server.url}/a2a`, name: 'payer', streaming: false, timeoutMs: 300 });
  const call = (task: TaskContext, options = {}) => client.call(PAY, payment, { parent: task, ...options });
  return { client, call, gateway };
}

async function otherFramework(script: Script) {
  const peer = await scriptedPeer(legacyCard, script);
  closers.push(() => peer.close());
  const client = connectAgent({ url: peer.url, name: 'payer' });
  return (task: TaskContext) => client.call(PAY, payment, { parent: task });
}

describe("the commit of another app's child", () => {
  it.each([
    ['has completed', pay],
    ['goes on', (task: TaskContext) => pay(task).then(() => task.waitFor('settled'))],
  ])("holds off a caller's cancel and the parent's undos, where the child %s", async (_, work) => {
    const { call } = await payer(work);
    const id = await parent.untilItWaits(async (task) => {
      await hold(task);
      await call(task, { suspend: true });
      await task.waitFor('booked');
    });
    await expect(parent.result('CancelTask', { id })).rejects.toMatchObject({ code: -32002 });
    await parent.tasks.cancel(id);
    await advanceTime(parent.app, HOUR);
    expect([done, said(await parent.get(id))]).toEqual([['paid'], expect.stringContaining('Do not send')]);
  });

  it.each([
    [true, ['paid']],
    [false, ['payroll']],
  ])('keeps a parent whose deadline has won from paying another way: %s', async (commits, expected) => {
    const { call } = await payer(async (task) => {
      if (commits) await pay(task);
      await parent.tasks.notify(id, 'deadline');
      await task.waitFor('never');
    });
    const id: string = await parent.launch((task) =>
      Promise.race([call(task), task.waitFor('deadline')]).then(() => payroll(task)),
    );
    const { stuck } = await parent.tasks.wait(id);
    expect([done, Boolean(stuck)]).toEqual([expected, commits]);
  });

  it.each([
    [true, ['paid']],
    [false, ['released']],
  ])("is waited for by the parent's undos, while that app is away: %s", async (commits, expected) => {
    const { call, gateway } = await payer(async (task) => {
      if (commits) await pay(task);
      await eventually(() => expect(gateway.messages).toBe(1));
      await task.sleep('a moment', 100);
      gateway.isDown = true;
      await task.waitFor('never');
    });
    const { id, status } = await parent.run((task) => hold(task).then(() => call(task)));
    await advanceTime(parent.app, MINUTE);
    expect([status.state, done.includes('released')]).toEqual(['TASK_STATE_FAILED', false]);
    gateway.isDown = false;
    await advanceTime(parent.app, HOUR);
    expect([done, said(await parent.get(id)).includes('Do not send')]).toEqual([expected, commits]);
  });
});

it('refuses suspend inside a step before anything is sent', async () => {
  const { call, gateway } = await payer(pay);
  const { id } = await parent.run((task) =>
    task.step('pay', () => call(task, { suspend: true }), { commit: true }),
  );
  expect([(await parent.record(id)).error?.message, gateway.messages]).toEqual([
    expect.stringContaining('inside step()'),
    0,
  ]);
});

it('goes on with the child where the reply to an answer is lost', async () => {
  const { call, gateway } = await payer((task) => task.ask('Sure?').then(() => pay(task)));
  gateway.loses = 2;
  const { id } = await parent.run((task) => call(task).then(() => 'Paid.'));
  expect([said(await parent.send('yes', { taskId: id })), done]).toEqual(['Paid.', ['paid']]);
});

it('gets the same child for a second attempt, also as an anonymous caller, and by its key with other input', async () => {
  const { client, call, gateway } = await payer(pay);
  const keyed = (task: TaskContext) =>
    client.call(PAY, { ...payment, costCentre: `C${gateway.messages}` }, { parent: task, key: 'rent' });
  for (const send of [call, keyed]) {
    [gateway.loses, gateway.messages, done] = [1, 0, []];
    const options = { commit: true, attempts: 2, backoffMs: 1 };
    const task = await parent.run((task) => task.step('pay', () => send(task).then(() => 'Paid.'), options));
    expect([said(task), gateway.messages, done]).toEqual(['Paid.', 2, ['paid']]);
  }
});

it("starts a child of its own where its input would answer another child's question in the context", async () => {
  const { client } = await payer(async (task, { cents }) => {
    const agreed = await task.ask(`How much of ${cents}?`, z.object({ cents: z.number() }));
    done.push(`${agreed.cents} of ${cents}`);
  });
  const contextId = randomUUID();
  const paying = (cents: number) =>
    parent.run((task) =>
      client.call(PAY, { ...payment, cents }, { parent: task, contextId }).then(() => 'Paid.'),
    );
  await paying(100);
  expect([said(await paying(9000)), done]).toEqual([expect.stringContaining('How much of 9000?'), []]);
});

it("does not take a call with no parent for the answer to an earlier call's question either", async () => {
  const { client } = await payer((task, { cents }) =>
    task.ask(`How much of ${cents}?`, z.object({ cents: z.number() })),
  );
  const contextId = randomUUID();
  for (const cents of [100, 9000])
    await expect(client.call(PAY, { ...payment, cents }, { contextId })).rejects.toThrow(
      `How much of ${cents}?`,
    );
});

it('knows the repeat of a message that first came with no sign of its parent, as in 0.1', async () => {
  const child = await skillApp(pay);
  closers.push(() => child.app.close());
  const message = { messageId: 'c0ffee'.padEnd(32, '0'), role: 'ROLE_USER', parts: [{ data: payment }] };
  for (const metadata of [{}, { hasParent: true }])
    await caller(child.url).result('SendMessage', { message, metadata });
  expect(done).toEqual(['paid']);
});

describe('a child that wants its input corrected', () => {
  const strict = (_: TaskContext, data: any) => {
    if (!data?.costCentre)
      throw new InvalidInputException([{ pointer: '/costCentre', message: 'is missing' }]);
    done.push(`${data.cents} to ${data.to}`);
  };

  it("asks the parent's code, and not its caller, who could name another payee", async () => {
    const { call } = await payer(strict);
    const failed = await parent.run(call);
    expect((await parent.record(failed.id)).error?.name).toBe('InputRequiredError');
    const { id } = await parent.run((task) =>
      call(task)
        .catch(async (error: InputRequiredError) =>
          error.answer({ ...payment, costCentre: await task.ask('Which cost centre?') }),
        )
        .then(() => 'Paid.'),
    );
    expect([said(await parent.send('C4', { taskId: id })), done]).toEqual(['Paid.', ['100 to ann']]);
  });

  it("does not ask a caller whose own data was sent on, who could get round the parent's checks", async () => {
    const { client } = await payer(strict);
    const proxy = await skillApp((task, data) => client.call(PAY, data, { parent: task }));
    closers.unshift(() => proxy.app.close());
    expect((await connectAgent({ url: proxy.url }).send({ data: payment })).state).toBe('TASK_STATE_FAILED');
  });

  it.each([
    [false, 'TASK_STATE_INPUT_REQUIRED'],
    [true, 'TASK_STATE_COMPLETED'],
  ])('asks the caller about text, unless that was approved: %s', async (isApproved, state) => {
    const { client } = await payer(strict);
    const { id } = await parent.run(async (task) => {
      if (isApproved) await task.ask('Pay Ann 100?', { answeredBy: 'app' });
      await client.send('Pay Ann 100.', { parent: task });
    });
    if (isApproved) await parent.tasks.answer(id, 'yes');
    expect((await parent.ended(id)).status.state).toBe(state);
  });
});

describe('an agent of another framework, called in a commit step,', () => {
  const options: StepOptions = { commit: true, attempts: 3, backoffMs: 1 };

  it.each<[string, Script]>([
    ['whose answer is lost', (_, response) => response.writeHead(502).end()],
    ['whose task fails', () => legacyTask('failed')],
  ])('%s, is not called again by an attempt or a retry, and nothing is undone', async (_, script) => {
    const call = await otherFramework((...args) => (done.push('paid'), script(...args)));
    const task = await parent.run((task) =>
      hold(task).then(() => task.step('pay', () => call(task), options)),
    );
    await advanceTime(parent.app, HOUR);
    await expect(parent.tasks.retry(task.id)).rejects.toThrow('force: true');
    expect([done, said(task)]).toEqual([['paid'], expect.stringContaining('Do not send')]);
  });

  it('is not called again after a deploy in mid-call, until an operator says how that ended', async () => {
    const call = await otherFramework(() => void done.push('paid'));
    const store = sharedStore();
    const before = await startHandlerApp({ store, shutdownGraceMs: 0 });
    const id = await before.launch((task) => task.step('pay', () => call(task), options).then(() => 'Paid.'));
    await eventually(() => expect(done).toEqual(['paid']));
    await before.close();
    const after = await startHandlerApp({ store });
    closers.unshift(() => after.close());
    expect((await after.tasks.wait(id)).stuck?.message).toContain('cut short');
    await after.tasks.resume(id, { done: { pay: null } });
    expect([said(await after.ended(id)), done]).toEqual(['Paid.', ['paid']]);
  });

  it('has the steps before it undone where it rejects the task', async () => {
    const call = await otherFramework(() => legacyTask('rejected'));
    await parent.run((task) => hold(task).then(() => task.step('pay', () => call(task), { commit: true })));
    await eventually(() => expect(done).toEqual(['released']));
  });
});

it.each([-32002, -32603])(
  'is stuck before its commit where a child that lost a race answers its cancel with %d, also once it has completed',
  async (code) => {
    let state = 'working';
    const call = await otherFramework(({ method }) =>
      method === 'tasks/cancel'
        ? { error: { code: state === 'working' ? code : -32002, message: 'No.' } }
        : legacyTask(state),
    );
    const id = await parent.launch((task) =>
      Promise.race([call(task), task.sleep('deadline', 200)]).then(() => payroll(task)),
    );
    expect((await parent.tasks.wait(id)).stuck?.message).toContain('call to payer');
    state = 'completed';
    await advanceTime(parent.app, HOUR);
    expect([(await parent.tasks.wait(id)).stuck?.message, done]).toEqual([
      expect.stringContaining('call to payer'),
      [],
    ]);
  },
);

it.each(['step', 'call'])(
  'pays no other way while a %s goes on that has lost a race against a plain timer',
  async (kind) => {
    const bank = gate();
    const slow = (task: TaskContext) =>
      task.step('pay', () => bank.then(() => done.push('paid')), { commit: true });
    const { call } = await payer(slow);
    const id = await parent.launch(async (task) => {
      const paid = await Promise.race([
        ...(kind === 'step' ? [slow(task), task.waitFor('abort')] : [call(task)]),
        sleep(300),
      ]);
      if (paid) return 'Paid.';
      setTimeout(() => bank.open(), 50);
      return payroll(task);
    });
    expect((await parent.tasks.wait(id)).stuck?.message).toContain('race against a timer');
    await eventually(() => expect(done).toEqual(['paid']));
    await advanceTime(parent.app, HOUR);
    expect([said(await parent.ended(id)), done]).toEqual(['Paid.', ['paid']]);
  },
);

it.each([false, true])(
  "pays after a query while a call goes on that races nothing, or the task's own sleep: %s",
  async (races) => {
    const { call } = await payer((task) => task.waitFor('never'));
    const id = await parent.launch((task) =>
      Promise.all([
        races ? Promise.race([call(task), task.sleep('deadline', HOUR)]) : call(task),
        sleep(50).then(() => payroll(task)),
      ]),
    );
    await eventually(() => expect(done).toEqual(['payroll']));
    expect((await parent.record(id)).stuck).toBeUndefined();
  },
);

it("goes on from a caller's correction of text, though an approval has followed it", async () => {
  const { client } = await payer(
    (_, data) => data ?? Promise.reject(new InvalidInputException([{ pointer: '', message: 'is missing' }])),
  );
  const { id } = await parent.run(async (task) => {
    await client.send('Quote it.', { parent: task });
    return task.ask('Approve?', { answeredBy: 'app' });
  });
  await parent.send([{ data: payment }], { taskId: id });
  await parent.tasks.answer(id, 'yes');
  expect(said(await parent.ended(id))).toBe('yes');
});

it.each([
  ['1.0', 'JSONRPC'],
  ['0.3', 'JSONRPC'],
  ['0.3', 'HTTP+JSON'],
] as const)(
  'leaves the retry of a child that has done nothing to its parent, which would call again: %s %s',
  async (protocolVersion, binding) => {
    let isDown = true;
    const child = await skillApp((task) => (isDown ? Promise.reject(new Error('No.')) : pay(task)));
    closers.push(() => child.app.close());
    const { id } = await parent.run((task) =>
      connectAgent({ url: child.url, endpoint: { url: child.url, protocolVersion, binding } })
        .call(PAY, payment, { parent: task })
        .then(() => 'Paid.'),
    );
    isDown = false;
    await expect(child.tasks.retry((await child.tasks.list()).records[0]!.task.id)).rejects.toThrow(
      'another app',
    );
    expect([said(await parent.ended((await parent.tasks.retry(id)).task.id)), done]).toEqual([
      'Paid.',
      ['paid'],
    ]);
  },
);

it('has the result that an agent gave as it shut down, though another call has found it gone', async () => {
  const [arrived, finishing] = [gate(), gate()];
  const peer = await scriptedPeer(legacyCard, async (_, response) => {
    response.setHeader('connection', 'close');
    arrived.open();
    await finishing;
    return legacyTask('completed');
  });
  const client = connectAgent({ url: peer.url, name: 'payer' });
  const running = parent.run(async (task) => (await client.call(PAY, payment, { parent: task })).state);
  await arrived;
  const closed = peer.closeGently();
  await expect(client.getTask('another')).rejects.toMatchObject({ reason: 'unreachable' });
  finishing.open();
  await closed;
  expect(said(await running)).toBe('TASK_STATE_COMPLETED');
});
