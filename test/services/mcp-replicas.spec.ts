import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { caller } from '../support/app.js';
import { bundle } from '../support/bundle.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { accept, mcpClient, textOf } from '../support/mcp.js';
import { newDatabase } from './servers.js';

let directory: string;
let database: string;
let journal: string;
let proxy: LoopbackServer;
const children = new Map<string, ChildProcess>();
/** The replicas that the proxy takes turns with. */
const origins = new Map<string, string>();

async function startReplica(name: string): Promise<void> {
  const child = fork(join(directory, 'agent.mjs'), [name, database, journal]);
  children.set(name, child);
  origins.set(name, (await once(child, 'message'))[0]);
}

async function kill(name: string): Promise<void> {
  const child = children.get(name)!;
  origins.delete(name);
  child.kill('SIGKILL');
  await once(child, 'exit');
}

beforeAll(async () => {
  directory = await bundle('test/fixtures/mcp-replica.ts');
  journal = join(directory, 'journal');
  database = await newDatabase();
  await Promise.all(['A', 'B'].map(startReplica));
  let turn = 0;
  proxy = await loopbackServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const origin = [...origins.values()][turn++ % origins.size];
    const onward = request(`${origin}${url}`, { method, headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode!, response.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
}, 180_000);

afterAll(async () => {
  for (const child of children.values()) child.kill('SIGKILL');
  await proxy.close();
  rmSync(directory, { recursive: true });
});

it('cancels a call on one replica that is waiting on the other', async () => {
  const client = await mcpClient(`${proxy.url}/a2a/mcp`, { era: '2025' });
  // The client also asks for a stream once it has connected, which would take a turn between the two.
  await eventually(() => expect(proxy.requests.map(({ method }) => method)).toContain('GET'));
  const stop = new AbortController();
  const taskId = await new Promise<string>((resolve) => {
    const options = { signal: stop.signal, onprogress: ({ message }: any) => resolve(message) };
    client.callTool({ name: 'linger' }, options).catch(() => undefined);
  });
  stop.abort();
  const agent = caller(`${origins.get('A')}/a2a`);
  await eventually(async () => expect((await agent.get(taskId)).status.state).toBe('TASK_STATE_CANCELED'));
  await client.close();
});

it('completes a call whose replica is killed between the question and the answer, and runs each step once', async () => {
  let asker = '';
  async function onForm() {
    asker = readFileSync(journal, 'utf8').trim().slice(-1);
    await kill(asker);
    return accept({ answer: 'the loft' });
  }
  const client = await mcpClient(`${proxy.url}/a2a/mcp`, { era: '2026', onForm });
  expect(textOf(await client.callTool({ name: 'book' }))).toBe('Booked the loft.');
  expect(readFileSync(journal, 'utf8')).toBe(`reserve ${asker}\nconfirm ${asker === 'A' ? 'B' : 'A'}\n`);
  await client.close();
});

it("shows the tasks extension's official client a day-long approval through, with the replica killed in between", async () => {
  writeFileSync(journal, '');
  const [first] = [...origins.keys()] as [string];
  for (const other of origins.keys()) if (other !== first) await kill(other);
  const client = fork('test/fixtures/mcp-tasks-client.mjs', [`${proxy.url}/a2a/mcp`, 'expense', 'FI21']);
  children.set('client', client);
  const heard: any[] = [];
  client.on('message', (message) => heard.push(message));
  const exited = once(client, 'exit');
  const [{ taskId }] = await Promise.race([once(client, 'message'), exited]);

  await startReplica('C');
  // No poll is cut off: what a client does about a failed request is its own affair.
  const origin = origins.get(first)!;
  origins.delete(first);
  const seen = proxy.requests.length;
  await eventually(() => expect(proxy.requests.length).toBeGreaterThan(seen));
  await kill(first);
  await expect(fetch(origin)).rejects.toThrow('fetch failed');
  children.get('C')!.send({ approveTomorrow: taskId });

  expect(await exited).toEqual([0, null]);
  expect(heard).toMatchObject([
    { taskId },
    { form: 'To which account?', delivery: 'task-update' },
    { outcome: { status: 'completed', result: { content: [{ text: 'Paid to FI21.' }] } } },
  ]);
  expect(readFileSync(journal, 'utf8')).toBe(`hold ${first}\nremind C\npay C\n`);
});
