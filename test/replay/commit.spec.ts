import { AsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer, request, type RequestListener } from 'node:http';
import * as http2 from 'node:http2';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import * as grpc from '@grpc/grpc-js';
import { NotFoundException } from '@nestjs/common';
import {
  InvalidInputException,
  TaskFailedException,
  TaskRejectedException,
  type StepOptions,
  type StepRun,
  type TaskContext,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { loopbackServer } from '../support/loopback-server.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const cancel = (id: string) => agent.result('CancelTask', { id });

function refund(pay: (step: StepRun) => unknown, options: StepOptions = { commit: true }) {
  const undone: string[] = [];
  const handler = async (task: TaskContext) => {
    await task.step('hold', () => 'hold', { undo: (what) => undone.push(what) });
    await task.step('pay', pay, options);
    await task.step('mail', () => 'mail', { undo: (what) => undone.push(what) });
    await task.waitFor('settled');
  };
  return { undone, handler };
}

it("refuses a caller's cancel from when its work begins", async () => {
  const [begun, paid] = [gate(), gate()];
  const id = await agent.launch(refund(() => (begun.open(), paid)).handler);
  await begun;
  await expect(cancel(id)).rejects.toMatchObject({ code: -32002 });
  paid.open();
  await agent.waiting(id);
  await expect(cancel(id)).rejects.toMatchObject({ code: -32002 });
});

it('and a cancel never both win', async () => {
  const races = Array.from({ length: 40 }, async (_, n) => {
    const [go, pay] = [gate(), jest.fn()];
    const id = await agent.launch((task) => go.then(() => refund(pay).handler(task)));
    setTimeout(() => go.open(), n);
    const isCanceled = await cancel(id).then(Boolean, () => false);
    return () => [isCanceled, pay.mock.calls.length];
  });
  const results = await Promise.all(races);
  await advanceTime(agent.app, HOUR);
  expect(results.map((read) => read()).filter(([isCanceled, paid]) => paid !== (isCanceled ? 0 : 1))).toEqual(
    [],
  );
});

it.each<[string, (id: string) => Promise<unknown>]>([
  ['the app cancels', (id) => agent.tasks.cancel(id)],
  ['the task expires', () => advanceTime(agent.app, 31 * DAY)],
])('keeps earlier steps, and undoes later ones, when %s', async (_, end) => {
  const { undone, handler } = refund(() => 1);
  await end(await agent.untilItWaits(handler));
  await advanceTime(agent.app, HOUR);
  expect(undone).toEqual(['mail']);
});

it.each<[string, () => unknown, string[]]>([
  ['is refused', () => Promise.reject(new Error('No funds.')), ['hold']],
  ['times out', () => gate(), []],
  [
    'loses its connection',
    () => Promise.reject(new TypeError('fetch failed', { cause: { code: 'ECONNRESET' } })),
    [],
  ],
  ['gets a 504', () => Promise.reject(Object.assign(new Error('Gateway'), { status: 504 })), []],
  [
    'gets a 500 through axios',
    () => Promise.reject(Object.assign(new Error('No'), { response: { status: 500 } })),
    [],
  ],
  ['names a 502 in its message', () => Promise.reject(new Error('The bank said 502.')), []],
  ...[
    'Query read timeout',
    'Connection terminated unexpectedly',
    'terminating connection due to administrator command',
    'Connection lost: The server closed the connection.',
    'Command timed out',
    '4 DEADLINE_EXCEEDED: Deadline exceeded',
  ].map((words): [string, () => unknown, string[]] => [
    `says "${words}"`,
    () => Promise.reject(new Error(words)),
    [],
  ]),
  [
    'says that it is uncertain',
    () => Promise.reject(Object.assign(new Error('No'), { isUncertain: true })),
    [],
  ],
  ['is refused for its timeout', () => Promise.reject(new NotFoundException('No such timeout.')), ['hold']],
  ['breaks a constraint', () => Promise.reject(new Error('new row violates check constraint')), ['hold']],
  ['names a sum of 500', () => Promise.reject(new Error('No funds for 500.')), ['hold']],
  ['gets a 402', () => Promise.reject(Object.assign(new Error('No'), { statusCode: 402 })), ['hold']],
  ["gets an SDK's own error", () => Promise.reject(new (class BankConnectionError extends Error {})()), []],
  [
    'never connects',
    () =>
      Promise.reject(
        new (class BankConnectionError extends Error {})('No', { cause: { code: 'ECONNREFUSED' } }),
      ),
    ['hold'],
  ],
])('has earlier steps undone only if it fails for certain: it %s', async (_, pay, expected) => {
  const { undone, handler } = refund(pay, { commit: true, timeoutMs: 50 });
  await agent.run(handler);
  await advanceTime(agent.app, HOUR);
  expect(undone).toEqual(expected);
});

describe('that throws an error of its own, which says nothing of its request,', () => {
  let arrived = gate();
  const scripted: number[] = [];
  const serve: RequestListener = ({ url, socket, stream }: any, response) => {
    arrived.open();
    if (url === '/drops') socket.destroy();
    else if (url === '/breaks') response.write('{', () => (stream ? stream.close(2) : socket.destroy()));
    else if (url !== '/hangs')
      response.writeHead(scripted.shift() ?? parseInt(url!.slice(1)), { location: url!.slice(4) }).end();
  };
  const [bank, bank2] = [createServer(serve), http2.createServer(serve as never)];
  let [port, port2, closedPort] = [0, 0, 0];
  beforeAll(async () => {
    const ports = [bank, bank2, createServer()].map(async (server, index) => {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const { port } = server.address() as AddressInfo;
      if (index === 2) server.close();
      return port;
    });
    [port, port2, closedPort] = (await Promise.all(ports)) as [number, number, number];
  });
  const sessions: http2.ClientHttp2Session[] = [];
  afterAll(() => {
    for (const session of sessions) session.destroy();
    bank2.close();
    bank.close().closeAllConnections();
  });

  const clients = {
    fetch: (url: string, method: string) => fetch(url, { method }).then((response) => response.text()),
    'node:http': (url: string, method: string) =>
      once(request(url, { method }).end(), 'response').then(([response]) => text(response)),
    'node:http2': (url: string, method: string) => {
      const { origin, pathname } = new URL(url.replace(`:${port}/`, `:${port2}/`));
      sessions.push(http2.connect(origin).on('error', () => {}));
      return text(sessions.at(-1)!.request({ ':method': method, ':path': pathname }).end());
    },
  };
  describe.each(Object.entries(clients))('through %s,', (_, send) => {
    it.each([
      ['POST', 'drops', []],
      ['POST', 'hangs', []],
      ['POST', 'breaks', []],
      ['PUT', '502', []],
      ['POST', '524', []],
      ['POST', '200', []],
      ['POST', '402', ['hold']],
      ['POST', '503', ['hold']],
      ['POST', 'refuses', ['hold']],
      ['GET', 'drops', ['hold']],
    ])('has earlier steps undone only if it failed for certain: %s, %s', async (method, what, expected) => {
      arrived = gate();
      const { undone, handler } = refund(async () => {
        const url = `http://127.0.0.1:${what === 'refuses' ? closedPort : port}/${what}`;
        await Promise.race([send(url, method).catch(() => {}), ...(what === 'hangs' ? [arrived] : [])]);
        throw new Error('Not paid.');
      });
      await agent.run(handler);
      await advanceTime(agent.app, HOUR);
      expect(undone).toEqual(expected);
    });
  });

  it.each(Object.entries(clients))(
    'has not been declined by an answer that broke off, through %s',
    async (_, send) => {
      const { undone, handler } = refund(() =>
        send(`http://127.0.0.1:${port}/breaks`, 'POST').finally(() =>
          Promise.reject(new TaskFailedException('No.')),
        ),
      );
      await agent.run(handler);
      await advanceTime(agent.app, HOUR);
      expect(undone).toEqual([]);
    },
  );

  it.each<[keyof typeof grpc.status, boolean, string[]]>([
    ['OK', true, []],
    ['OK', false, ['hold']],
    ['INTERNAL', true, []],
    ['UNKNOWN', false, []],
    ['FAILED_PRECONDITION', true, ['hold']],
    ['UNAVAILABLE', false, ['hold']],
  ])('is judged by the status of a gRPC call: %s, with its key: %s', async (status, hasKey, expected) => {
    const same = (bytes: Buffer) => bytes;
    const server = new grpc.Server();
    const pay: grpc.handleUnaryCall<Buffer, Buffer> = (call, done) => {
      call.sendMetadata(new grpc.Metadata());
      done(status === 'OK' ? null : { code: grpc.status[status] }, call.request);
    };
    server.register('/Bank/Pay', pay, same, same, 'unary');
    const at = await new Promise((bound) =>
      server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, own) => bound(own)),
    );
    const client = new grpc.Client(`127.0.0.1:${String(at)}`, grpc.credentials.createInsecure());
    const { undone, handler } = refund(async ({ idempotencyKey }) => {
      const metadata = grpc.Metadata.fromHttp2Headers(hasKey ? { 'idempotency-key': idempotencyKey } : {});
      await new Promise((done) =>
        client.makeUnaryRequest('/Bank/Pay', same, same, Buffer.of(1), metadata, done),
      );
      throw new Error('Not paid.');
    });
    await agent.run(handler);
    await advanceTime(agent.app, HOUR);
    client.close();
    server.forceShutdown();
    expect(undone).toEqual(expected);
  });

  it.each([
    [['200'], []],
    [['200', '402'], []],
    [['200', '503'], []],
    [['200/oauth2/token', '503'], ['hold']],
    [['307/402'], ['hold']],
    [['307/200'], []],
    [['303/404'], []],
    [['200', '307/402'], []],
  ])('may have paid if a fault follows an accepted request: %j', async (statuses, expected) => {
    const { undone, handler } = refund(async () => {
      for (const status of statuses) await clients.fetch(`http://127.0.0.1:${port}/${status}`, 'POST');
      JSON.parse('<html>');
    });
    await agent.run(handler);
    await advanceTime(agent.app, HOUR);
    expect(undone).toEqual(expected);
  });

  it.each([
    [new Error('Query read timeout'), []],
    [new NotFoundException('No such order.'), []],
    [new InvalidInputException([{ pointer: '', message: 'is wrong' }]), []],
    [new TaskRejectedException('Declined.'), ['hold']],
    [new TaskFailedException('Declined.'), ['hold']],
  ])(
    "was declined by an accepted request only if the library's exception says so: %s",
    async (error, expected) => {
      const { undone, handler } = refund(async () => {
        await clients.fetch(`http://127.0.0.1:${port}/200`, 'POST');
        throw error;
      });
      await agent.run(handler);
      await advanceTime(agent.app, HOUR);
      expect(undone).toEqual(expected);
    },
  );

  it.each([
    ['502', false, []],
    ['drops', false, []],
    ['200', true, []],
    ['402', true, ['hold']],
    ['402', false, ['hold']],
  ])(
    'is judged alike where a queue sends it from another context: %s, with its key: %s',
    async (what, hasKey, expected) => {
      const queue = new AsyncResource('queue');
      const { undone, handler } = refund(async ({ idempotencyKey }) => {
        const init = { method: 'POST', headers: { 'idempotency-key': hasKey ? idempotencyKey : 'none' } };
        await queue.runInAsyncScope(() => fetch(`http://127.0.0.1:${port}/${what}`, init)).catch(() => {});
        throw new Error('Not paid.');
      });
      await agent.run(handler);
      await advanceTime(agent.app, HOUR);
      expect(undone).toEqual(expected);
    },
  );

  it('has sent nothing where the TLS handshake of node:https fails', async () => {
    const { undone, handler } = refund(() =>
      once(https.request(`https://127.0.0.1:${port}/200`, { method: 'POST' }).end(), 'response'),
    );
    await agent.run(handler);
    await advanceTime(agent.app, HOUR);
    expect(undone).toEqual(['hold']);
  });

  it('has paid where a request is accepted while another is being redirected', async () => {
    const moved = gate();
    const slow = await loopbackServer((_, response) => void moved.then(() => response.end()));
    const { undone, handler } = refund(async () => {
      const paying = clients.fetch(slow.url, 'POST');
      await clients['node:http'](`http://127.0.0.1:${port}/307/402`, 'POST');
      moved.open();
      await paying;
      await clients['node:http'](`http://127.0.0.1:${port}/402`, 'POST');
      throw new Error('No credit.');
    });
    await agent.run(handler);
    await advanceTime(agent.app, HOUR);
    await slow.close();
    expect(undone).toEqual([]);
  });

  it('has paid though another service then answers 402', async () => {
    const texts = await loopbackServer((_, response) => response.writeHead(402).end());
    const { undone, handler } = refund(async () => {
      for (const url of [`http://127.0.0.1:${port}/200`, texts.url]) await clients.fetch(url, 'POST');
      throw new Error('No credit.');
    });
    await agent.run(handler);
    await advanceTime(agent.app, HOUR);
    await texts.close();
    expect(undone).toEqual([]);
  });

  describe.each([false, true])('in inner steps: %s,', (isNested) => {
    it.each([
      [['/charges', '/charges'], [200, 402], []],
      [['/charges', '/fees'], [200, 402], []],
      [['/charges'], [402], ['hold']],
      [['/charges', '/receipts'], [200, 503], []],
    ])('has paid a part where the second of %j fails: %j', async (paths, statuses, expected) => {
      const undone: string[] = [];
      scripted.push(...statuses);
      const post = async (path: string) => {
        if (!(await fetch(`http://127.0.0.1:${port}${path}`, { method: 'POST' })).ok) throw new Error('No.');
      };
      await agent.run(async (task) => {
        await task.step('hold', () => 'hold', { undo: (what) => undone.push(what) });
        const pay = async () => {
          for (const [n, path] of paths.entries())
            await (isNested ? task.step(`post ${n}`, () => post(path)) : post(path));
        };
        await task.step('pay', pay, { commit: true });
      });
      await advanceTime(agent.app, HOUR);
      expect(undone).toEqual(expected);
    });
  });

  it('is not blamed for the request of another step', async () => {
    const { undone, handler } = refund(() => Promise.reject(new Error('No funds.')));
    await agent.run(async (task) => {
      await task.step('log', () => clients.fetch(`http://127.0.0.1:${port}/502`, 'POST').then(() => {}));
      return handler(task);
    });
    await advanceTime(agent.app, HOUR);
    expect(undone).toEqual(['hold']);
  });
});

it.each([
  [true, 2],
  [false, 1],
])(
  'tells the caller of a task that fails not to send it again, after a commit: %s',
  async (commit, count) => {
    const { status } = await agent.run(async (task) => {
      await task.step('pay', () => 1, { commit });
      throw new Error('No ledger.');
    });
    expect(status.message!.parts).toEqual(
      [
        { text: expect.stringContaining('internal error') },
        { text: expect.stringContaining('Do not send this again') },
      ].slice(0, count),
    );
  },
);

it.each([TaskFailedException, TaskRejectedException])(
  'tells the same beside the words of a %p',
  async (Exception) => {
    const task = await agent.run(async (task) => {
      await task.step('pay the shop', () => 1, { commit: true });
      throw new Exception('The bank declined the payout.');
    });
    expect(said(task)).toMatch(/^The bank declined the payout\.\s+.*Do not send this again/);
  },
);

it.each([true, false])('tells the same to the caller of a task that the app cancels: %s', async (commit) => {
  const id = await agent.untilItWaits(refund(() => 1, { commit }).handler);
  await agent.tasks.cancel(id);
  expect(said(await agent.get(id)).includes('Do not send this again')).toBe(commit);
});

it.each([
  [402, ['hold']],
  [504, []],
])('is judged by the answer that comes after the app has canceled its task: %s', async (status, expected) => {
  const [arrived, canceled] = [gate(), gate()];
  const bank = await loopbackServer((_, response) => {
    arrived.open();
    void canceled.then(() => response.writeHead(status).end());
  });
  const { undone, handler } = refund(async () => {
    if (!(await fetch(bank.url, { method: 'POST' })).ok) throw new Error('Not paid.');
  });
  const id = await agent.launch(handler);
  await arrived;
  await agent.tasks.cancel(id);
  canceled.open();
  await eventually(async () => expect((await agent.record(id)).steps![1]!.error).toBeDefined());
  await advanceTime(agent.app, HOUR);
  await bank.close();
  expect(undone).toEqual(expected);
});

it('keeps a task whose payment is in doubt past its retention', async () => {
  const app = await startHandlerApp({ retention: { finishedMs: 1 } });
  const doubtful = await app.run(refund(() => Promise.reject(new Error('It said 504.'))).handler);
  const waiting = await app.untilItWaits((task) =>
    task.step('pay', ({ idempotencyKey }) => Promise.reject(new Error(`It said 504 to ${idempotencyKey}.`)), {
      commit: true,
      attempts: 2,
      backoffMs: HOUR,
    }),
  );
  await app.tasks.cancel(waiting);
  const certain = await app.run(() => Promise.reject(new Error('No.')));
  await eventually(async () => expect(await app.tasks.get(certain.id)).toBeUndefined());
  const { records } = await app.tasks.list();
  await app.close();
  expect(records.map(({ task }) => task.id).sort()).toEqual([doubtful.id, waiting].sort());
});

it('counts for a task that paid before a deploy made the step one', async () => {
  const options: StepOptions = {};
  const { undone, handler } = refund(() => 1, options);
  const store = sharedStore();
  const before = await startHandlerApp({ store });
  const id = await before.untilItWaits(handler);
  await before.close();
  options.commit = true;
  const after = await startHandlerApp({ store });
  await expect(after.result('CancelTask', { id })).rejects.toMatchObject({ code: -32002 });
  await after.tasks.cancel(id);
  await advanceTime(after.app, HOUR);
  expect([undone, said(await after.get(id))]).toEqual([
    ['mail'],
    expect.stringContaining('Do not send this again'),
  ]);
  await after.close();
});

it('retries a step whose undo was left to an operator only by force, since they may have taken it back', async () => {
  const charge = jest.fn().mockRejectedValueOnce({ status: 504 });
  const { id } = await agent.run((task) => task.step('fee', charge, { undo: jest.fn() }));
  expect((await agent.get(id)).status.message).toMatchObject({ metadata: { mayBeDone: true } });
  await expect(agent.tasks.retry(id)).rejects.toThrow('by hand');
  const { task } = await agent.tasks.retry(id, { force: true });
  expect((await agent.ended(task.id)).status.state).toBe('TASK_STATE_COMPLETED');
  expect(charge.mock.calls[1][0].idempotencyKey).toBe(charge.mock.calls[0][0].idempotencyKey);
});

it('gives an undo the time limit of its step, and lets an operator have it tried again', async () => {
  let hangs = true;
  const undo = () => (hangs ? gate() : undefined);
  const id = await agent.untilItWaits((task) =>
    task.step('hold', () => 1, { undo, timeoutMs: 20 }).then(() => task.ask('Sure?')),
  );
  await cancel(id);
  await expect(agent.tasks.resume(id)).rejects.toThrow('still being tried');
  await advanceTime(agent.app, HOUR);
  expect((await agent.record(id)).steps).toMatchObject([
    { undo: 'failed', undoError: expect.stringContaining('timeout') },
  ]);
  hangs = false;
  await agent.tasks.resume(id);
  await advanceTime(agent.app, 0);
  expect((await agent.record(id)).steps).toMatchObject([{ undo: 'done' }]);
});

it.each([
  ['The bank said 504.', 'true'],
  ['No funds.', 'false'],
])('tells a catch, on every run, whether a failure leaves doubt: %s', async (message, isUncertain) => {
  const seen: unknown[] = [];
  const { id } = await agent.run(async (task) => {
    await task
      .step('pay', () => Promise.reject(new Error(message)))
      .catch((error) => seen.push(String(error.isUncertain)));
    await task.ask('Go on?');
  });
  await agent.send('yes', { taskId: id });
  expect(seen).toEqual([isUncertain, isUncertain]);
});

it('warns of a step that began just before a cancel was stored, and stores one final status', async () => {
  const [store, go, begun, done] = [sharedStore(), gate(), gate(), gate()];
  const slow = new Proxy(store, {
    get: (target: any, name: string) =>
      name !== 'append'
        ? target[name]
        : async (writes: any[]) => {
            if (writes.some(({ head }) => head?.state === 'TASK_STATE_CANCELED')) await (go.open(), begun);
            return target.append(writes);
          },
  });
  const [runner, other] = [await startHandlerApp({ store }), await startHandlerApp({ store: slow })];
  const id = await runner.launch(async (task) => {
    await go;
    await task.step('hold', () => (begun.open(), done.then(() => Promise.reject({ status: 504 }))), {
      undo: jest.fn(),
    });
  });
  const { status } = await other.result('CancelTask', { id });
  done.open();
  await advanceTime(runner.app, HOUR);
  const log = (await store.read(id, 0, Infinity)).map((text) => JSON.parse(text));
  expect(status.message).toMatchObject({ metadata: { mayBeDone: true } });
  expect((await runner.get(id)).status).toEqual(status);
  expect(log.filter((entry) => entry.status?.state === 'TASK_STATE_CANCELED')).toHaveLength(1);
  expect(log).toContainEqual(expect.objectContaining({ type: 'undo', state: 'unknown' }));
  await Promise.all([runner.close(), other.close()]);
});
