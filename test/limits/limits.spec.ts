import { fork, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { BinaryWriter } from '@bufbuild/protobuf/wire';
import { partsToText, type Task } from 'nest-a2a';
import { OfficialClient, outcomeOf, type Binding } from '../support/bindings.js';
import { bundle } from '../support/bundle.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { field, grpcCall, grpcClient, sendBytes } from '../support/raw-grpc.js';

const MIB = 1024 * 1024;
/** The limits on sizes keep their defaults, since those must fit the heap. Those on counts are lowered, for time. */
const LIMITS = { openTasks: 3, runningTasks: 3, turns: 3 };

let directory: string;
let origin: LoopbackServer;

beforeAll(async () => {
  directory = await bundle('test/fixtures/limits-agent.ts');
  origin = await loopbackServer((request, response) => {
    if (request.method === 'POST') response.end();
    else Readable.from(endless()).pipe(response);
  });
});
afterAll(async () => {
  await origin.close();
  await rm(directory, { recursive: true });
});

function* endless(): Generator<Buffer> {
  for (const block = Buffer.alloc(MIB, ' '); ;) yield block;
}

/** A `google.protobuf.Value` of lists within lists. */
function nestedValue(levels: number): Uint8Array {
  const heads: Uint8Array[] = [];
  for (let size = 0, n = 0; n < levels * 2; n++) {
    const head = new BinaryWriter()
      .uint32(n % 2 ? 0x0a : 0x32)
      .uint32(size)
      .finish();
    heads.push(head);
    size += head.length;
  }
  return Buffer.concat(heads.slice(0, -1).reverse());
}

describe.each<[string, Binding]>([
  ['fastify', 'JSONRPC'],
  ['express', 'HTTP+JSON'],
  ['fastify', 'GRPC'],
])('with a 512 MiB heap, on %s over %s', (adapter, binding) => {
  let child: ChildProcess;
  let url: string;
  let client: OfficialClient;

  beforeAll(async () => {
    const args = [adapter, join(directory, 'files'), JSON.stringify(LIMITS)];
    child = fork(join(directory, 'agent.mjs'), args, { execArgv: ['--max-old-space-size=512'] });
    [url] = await once(child, 'message');
    client = await OfficialClient.connect(url, binding);
  });
  afterAll(() => {
    child.kill('SIGKILL');
    client.close();
  });

  async function expectServed(): Promise<void> {
    expect((await client.send('ping')).artifacts?.[0]?.parts).toMatchObject([{ text: 'pong' }]);
  }

  async function expectRefusal(call: Promise<unknown>, limit: string): Promise<void> {
    await expect(call).rejects.toThrow(`limits.${limit}`);
    await expectServed();
  }

  async function expectFailure(call: Promise<Task>, limit: string): Promise<void> {
    const { status } = await call;
    expect([status.state, partsToText(status.message?.parts ?? [])]).toEqual([
      'TASK_STATE_FAILED',
      expect.stringContaining(`limits.${limit}`),
    ]);
    await expectServed();
  }

  /** Sends parts that the official client could not write, and throws the answer. */
  async function sendRaw(parts: { json: () => string; protobuf: () => Uint8Array }): Promise<never> {
    if (binding === 'GRPC') {
      const grpc = await grpcClient(url);
      const { details } = await grpcCall(grpc, 'sendMessage', sendBytes(parts.protobuf()));
      grpc.close();
      throw new Error(details);
    }
    const params = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[${parts.json()}]}}`;
    const response = await fetch(binding === 'JSONRPC' ? url : `${url}/message:send`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body:
        binding === 'JSONRPC' ? `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":${params}}` : params,
    });
    throw new Error(((await response.json()) as any).error?.message);
  }

  it('serves a request just within limits.requestBytes, and refuses one past it', async () => {
    const send = (size: number): Promise<Task> =>
      client.send('ping', [{ text: 'x'.repeat(size) }], {}, { historyLength: 0 });
    expect((await send(16 * MIB - 1000)).status.state).toBe('TASK_STATE_COMPLETED');
    await expectRefusal(send(16 * MIB), 'requestBytes');
  });

  it.each([101, 200_000])('refuses %d levels of nesting by limits.depth', async (levels) => {
    const json = (): string => `{"data":${'['.repeat(levels)}${']'.repeat(levels)}}`;
    await expectRefusal(sendRaw({ json, protobuf: () => field(5, field(4, nestedValue(levels))) }), 'depth');
  });

  it('serves 1,000 parts, and refuses more by limits.parts', async () => {
    const send = (length: number): Promise<Task> =>
      client.send(
        'ping',
        Array.from({ length }, () => ({ text: 'a' })),
      );
    expect((await send(1000)).status.state).toBe('TASK_STATE_COMPLETED');
    await expectRefusal(send(1001), 'parts');
  });

  it('refuses millions of parts', async () => {
    const json = (): string => `${'{},'.repeat(5 * MIB)}{}`;
    const refused = sendRaw({ json, protobuf: () => Buffer.alloc(15 * MIB, field(5)) });
    await expect(refused).rejects.toThrow(/limits\.(parts|requestBytes)/);
    await expectServed();
  });

  it('serves 100,000 different keys, and refuses many more by limits.keys', async () => {
    const send = (length: number): Promise<Task> => {
      const data = Object.fromEntries(Array.from({ length }, (_, n) => [`k${n}`, 0]));
      return client.send('ping', [{ data }], {}, { historyLength: 0 });
    };
    expect((await send(99_980)).status.state).toBe('TASK_STATE_COMPLETED');
    await expectRefusal(send(101_000), 'keys');
  });

  it('fails an endless download, and an endless file, by limits.fileBytes', async () => {
    await expectFailure(client.send('read', [{ url: origin.url }]), 'fileBytes');
    await expectFailure(client.send('endless-file'), 'fileBytes');
  }, 180_000);

  it('fails endless output by limits.taskBytes', async () => {
    const contextId = randomUUID();
    await client.send('endless-text', undefined, { contextId }, { returnImmediately: true });
    // A listing leaves out the artifact, which is more than a gRPC client takes in one message.
    const failed = eventually(async () => {
      const { tasks } = await client.call('ListTasks', { contextId });
      expect(tasks[0].status.state).not.toBe('TASK_STATE_WORKING');
      return tasks[0];
    });
    await expectFailure(failed, 'taskBytes');
  });

  it('refuses a turn past limits.turns', async () => {
    const { id: taskId } = await client.send('ask');
    for (let turn = 2; turn <= LIMITS.turns; turn++) await client.send(undefined, undefined, { taskId });
    await expectRefusal(client.send(undefined, undefined, { taskId }), 'turns');
  });

  it('refuses a webhook past limits.webhooks', async () => {
    const { id: taskId } = await client.send('ask');
    const add = (n: number): Promise<unknown> =>
      client.call('CreateTaskPushNotificationConfig', { taskId, url: `${origin.url}/${n}` });
    for (let n = 1; n <= 10; n++) await add(n);
    await expectRefusal(add(11), 'webhooks');
  });

  it('refuses one caller past limits.openTasks, until it ends a task', async () => {
    const user = client.with({ 'x-user': 'busy' });
    const open: Task[] = [];
    while (open.length < LIMITS.openTasks) open.push(await user.send('ask'));
    const refused = user.send('ask');
    expect(await outcomeOf(refused)).toBe(binding === 'GRPC' ? 'RESOURCE_EXHAUSTED' : 'TOO_MANY_REQUESTS');
    await expectRefusal(refused, 'openTasks');
    await user.call('CancelTask', { id: open[0]!.id });
    expect(await outcomeOf(user.send('ask'))).toBe('ok');
  });

  it('refuses a run past limits.runningTasks, until one ends', async () => {
    const running: Task[] = [];
    while (running.length < LIMITS.runningTasks) {
      running.push(await client.send('hold', undefined, {}, { returnImmediately: true }));
    }
    const refused = client.send('ping');
    expect(await outcomeOf(refused)).toBe('UNAVAILABLE');
    for (const { id } of running) await client.call('CancelTask', { id });
    await expectRefusal(refused, 'runningTasks');
  });
});
