import type { ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { AuthRequiredException, type TaskContext } from 'nest-a2a';
import { AgentCallError, type AgentClient, connectAgent, defineSkill } from 'nest-a2a/client';
import { lastValueFrom, toArray } from 'rxjs';
import { z } from 'zod';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

const Amount = z.object({ n: z.number() });
const double = defineSkill({ id: 'double', version: 2, input: Amount, output: Amount });
const doubleAll = defineSkill({ id: 'double', input: Amount, output: z.array(Amount) });

const servers: LoopbackServer[] = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));

async function serve(...args: Parameters<typeof loopbackServer>): Promise<LoopbackServer> {
  const server = await loopbackServer(...args);
  servers.push(server);
  return server;
}

function write(response: ServerResponse, status: number, body: unknown, type = 'application/json'): void {
  response
    .writeHead(status, { 'content-type': type })
    .end(typeof body === 'string' ? body : JSON.stringify(body));
}

function cardFor(url: string, streaming = false): object {
  const supportedInterfaces = [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }];
  return { name: 'Scripted', version: '1', supportedInterfaces, capabilities: { streaming } };
}

/** An agent whose script either returns a JSON-RPC result or writes the response itself. */
async function scripted(
  script: (rpc: any, response: ServerResponse) => object | void,
  { timeoutMs = 30_000, streaming = false } = {},
): Promise<{ client: AgentClient; calls: any[]; server: LoopbackServer }> {
  const calls: any[] = [];
  const server = await serve((request, response) => {
    if (request.method === 'GET') return write(response, 200, cardFor(server.url, streaming));
    void json(request).then((rpc: any) => {
      calls.push(rpc);
      const result = script(rpc, response);
      if (result) write(response, 200, { jsonrpc: '2.0', id: rpc.id, result });
    });
  });
  return { client: connectAgent({ name: 'sales', url: server.url, timeoutMs }), calls, server };
}

function task(state: string, artifacts: Record<string, object[]> = {}, parts?: object[]): object {
  return {
    id: 't-1',
    contextId: 'c-1',
    status: { state: `TASK_STATE_${state}`, message: parts && { messageId: 'm', role: 'ROLE_AGENT', parts } },
    artifacts: Object.entries(artifacts).map(([artifactId, parts]) => ({ artifactId, parts })),
  };
}

async function failure(call: Promise<unknown>): Promise<AgentCallError> {
  const error = await call.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(AgentCallError);
  return error as AgentCallError;
}

describe('a bad peer gives an error that names it and the cause, and is sent the message once', () => {
  const rpcError = { code: -32602, message: 'No such skill' };
  it.each<[string, (rpc: any, response: ServerResponse) => object | void, RegExp, object]>([
    ['slow', () => {}, /did not answer within 1000 ms/, { reason: 'timeout' }],
    [
      'stops half-way',
      (_, res) => void res.writeHead(200).write('{"json'),
      /within 1000 ms/,
      { reason: 'timeout' },
    ],
    ['hangs up', (_, res) => void res.destroy(), /lost the connection/, { reason: 'disconnected' }],
    [
      'HTML',
      (_, res) => write(res, 200, '<h1>Sign in</h1>', 'text/html'),
      /an HTML page/,
      { reason: 'invalid-response' },
    ],
    [
      'a gateway page',
      (_, res) => write(res, 503, '<h1>Oops</h1>', 'text/html'),
      /HTTP 503.*HTML/,
      { httpStatus: 503 },
    ],
    [
      '401',
      (_, res) => write(res, 401, { message: 'No key' }),
      /HTTP 401.*No key.*headers/,
      { httpStatus: 401 },
    ],
    ['408', (_, res) => write(res, 408, { message: 'Too slow' }), /HTTP 408/, { isUncertain: true }],
    ['no JSON', (_, res) => write(res, 200, 'OK'), /not valid A2A/, { reason: 'invalid-response' }],
    ['other JSON', () => ({ hello: 1 }), /not valid A2A/, { reason: 'invalid-response' }],
    [
      'an unknown state',
      () => ({ task: task('PONDERING') }),
      /no known state/,
      { reason: 'invalid-response' },
    ],
    [
      'a JSON-RPC error',
      ({ id }, res) => write(res, 200, { jsonrpc: '2.0', id, error: rpcError }),
      /-32602.*No such skill/,
      { reason: 'refused', code: -32602, text: 'No such skill' },
    ],
    [
      'a wrong field',
      () => ({
        task: task('COMPLETED', { response: [{ data: { n: '4' } }], 'data-0': [{ data: { n: 4 } }] }),
      }),
      /broke the contract of double v2: \/n/,
      { reason: 'invalid-output', taskId: 't-1', data: { n: '4' }, errors: [{ pointer: '/n' }] },
    ],
    [
      'prose for data',
      () => ({ task: task('COMPLETED', { response: [{ text: 'Four.' }] }) }),
      /no data part/,
      { reason: 'invalid-output', text: 'Four.' },
    ],
    [
      'two results',
      () => ({ task: task('COMPLETED', { a: [{ data: { n: 1 } }], b: [{ data: { n: 2 } }] }) }),
      /2 data parts that fit/,
      { reason: 'invalid-output' },
    ],
    [
      'a rejection',
      () => ({ task: task('REJECTED', {}, [{ text: 'Not\ntoday' }, { data: { retry: false } }]) }),
      /ended double v2 as rejected: "Not\\ntoday"/,
      { state: 'TASK_STATE_REJECTED', taskId: 't-1', text: 'Not\ntoday', data: { retry: false } },
    ],
  ])('%s', async (_, script, message, fields) => {
    const { client, calls } = await scripted(script, {
      timeoutMs: message.source.includes('1000 ms') ? 1000 : undefined,
    });
    const error = await failure(client.call(double, { n: 2 }));
    expect(error.message).toMatch(/^Agent "sales" /);
    expect(error.message).toMatch(message);
    expect(error).toMatchObject(fields);
    expect(calls).toHaveLength(1);
  });

  it('down, until it is back', async () => {
    const gone = await loopbackServer(() => {});
    await gone.close();
    const client = connectAgent({ url: `${gone.url}/agent?token=secret` });
    const error = await failure(client.card());
    expect(error.reason).toBe('unreachable');
    expect(error.message).toContain(`Agent "${gone.url}/agent" cannot be reached`);
    expect(error.message).not.toContain('secret');

    await serve((_, response) => write(response, 200, cardFor(gone.url)), { port: gone.port });
    await expect(client.card()).resolves.toMatchObject({ name: 'Scripted', skills: [] });
  });
});

describe('call finds the data', () => {
  const four = { data: { n: 4 } };
  it.each([
    [
      'in response',
      { task: task('COMPLETED', { response: [{ text: 'Done' }, four], x: [{ data: { n: 1 } }] }) },
    ],
    ['among side products', { task: task('COMPLETED', { a: [four], b: [{ data: { tool: 'search' } }] }) }],
    ['in the status message', { task: task('COMPLETED', { response: [{ text: 'Done' }] }, [four]) }],
    ['in two places at once', { task: task('COMPLETED', { a: [four] }, [four]) }],
    ['in a bare message', { message: { messageId: 'm', role: 'ROLE_AGENT', parts: [four] } }],
  ])('%s', async (_, result) => {
    const { client } = await scripted(() => result);
    await expect(client.call(double, { n: 2 })).resolves.toEqual({ n: 4 });
  });

  it.each([
    ['as one part', [{ data: [{ n: 4 }] }], [{ n: 4 }]],
    ['as a part for each item', [four, four], [{ n: 4 }, { n: 4 }]],
    ['of one item', [four], [{ n: 4 }]],
    ['of no item', [], []],
  ])('of a list %s', async (_, response, expected) => {
    const { client } = await scripted(() => ({ task: task('COMPLETED', { response }) }));
    await expect(client.call(doubleAll, { n: 2 })).resolves.toEqual(expected);
  });
});

describe('a request', () => {
  const done = { task: task('COMPLETED', { response: [{ data: { n: 4 } }] }) };

  it('names the skill and its version, and holds only declared fields', async () => {
    const { client, calls } = await scripted(() => done);
    await client.call(double, { n: 2, secret: 'x' } as any, { contextId: 'c-1' });
    expect(calls[0].params.message).toEqual({
      messageId: expect.any(String),
      role: 'ROLE_USER',
      contextId: 'c-1',
      metadata: { skillId: 'double', skillVersion: 2 },
      parts: [{ data: { n: 2 }, mediaType: 'application/json' }],
    });
  });

  it("leaves a schema's transforms to the agent, so that they apply once", async () => {
    const { client, calls } = await scripted(() => done);
    const input = z.object({ euros: z.number().transform((euros) => euros * 100) });
    await client.call(defineSkill({ id: 'pay', input }), { euros: 5 });
    expect(calls[0].params.message.parts[0].data).toEqual({ euros: 5 });
  });

  it('is not made for input that breaks the contract', async () => {
    const { client, server } = await scripted(() => done);
    const error = await failure(client.call(double, { n: 'two' } as any));
    expect(error).toMatchObject({ reason: 'invalid-input', errors: [{ pointer: '/n' }] });
    expect(server.requests).toHaveLength(0);
  });

  it('is not made with a misspelt option', async () => {
    const { client, server } = await scripted(() => done);
    await expect(client.call(double, { n: 2 }, { parnet: {} } as any)).rejects.toThrow('no option "parnet"');
    await expect(client.send('Yes', { taskID: 't-1' } as any)).rejects.toThrow('no option "taskID"');
    await expect(client.wait('t-1', { singal: 1 } as any)).rejects.toThrow('no option "singal"');
    expect(() => client.stream('Go', { skill: 'a' } as any)).toThrow('no option "skill"');
    expect(server.requests).toHaveLength(0);
  });

  it('keeps null as data, both ways', async () => {
    const { client } = await scripted(({ params }) => ({
      message: { ...params.message, role: 'ROLE_AGENT' },
    }));
    await expect(client.send({ data: null })).resolves.toMatchObject({ data: null, task: undefined });
  });

  it('is repeated after a gateway error if it only reads', async () => {
    const { client, calls } = await scripted((_, response) =>
      calls.length < 3 ? write(response, 502, '') : done.task,
    );
    await expect(client.getTask('t-1')).resolves.toMatchObject({ id: 't-1' });
  });

  it('follows a redirect within the origin, and takes its credentials to no other', async () => {
    const other = await serve((_, response) => write(response, 200, cardFor(other.url)));
    const server = await serve(({ url = '' }, response) => {
      if (url === '/card.json') return write(response, 200, cardFor(server.url));
      response.writeHead(302, { location: url.startsWith('/moved') ? '/card.json' : other.url }).end();
    });
    const headers = { 'X-API-Key': 'k' };
    await expect(connectAgent({ url: `${server.url}/moved`, headers }).card()).resolves.toHaveProperty(
      'name',
    );
    await expect(connectAgent({ url: server.url, headers }).card()).rejects.toThrow(
      `redirect to ${other.url}`,
    );
    expect(other.requests).toHaveLength(0);
  });
});

describe('the card', () => {
  it('is found from the URL with or without a slash, from its own URL, and by its old name', async () => {
    const server = await serve(({ url = '' }, response) => {
      const known = ['/new/.well-known/agent-card.json', '/old/.well-known/agent.json'].includes(url);
      write(response, known ? 200 : 404, cardFor(server.url));
    });
    for (const path of ['/new', '/new/', '/new/.well-known/agent-card.json', '/old']) {
      await expect(connectAgent({ url: server.url + path }).card()).resolves.toHaveProperty(
        'name',
        'Scripted',
      );
    }
  });

  it("is taken from the origin only if it names the agent's URL", async () => {
    const server = await serve(({ url }, response) =>
      write(response, url === '/.well-known/agent-card.json' ? 200 : 404, cardFor(`${server.url}/sales`)),
    );
    await expect(connectAgent({ url: `${server.url}/sales/` }).card()).resolves.toHaveProperty('name');
    await expect(connectAgent({ url: `${server.url}/crm` }).card()).rejects.toThrow(/HTTP 404 at .*\/crm\//);
  });

  it('must be one', async () => {
    const server = await serve((_, response) => write(response, 200, { status: 'ok' }));
    await expect(connectAgent({ url: server.url }).card()).rejects.toThrow(/has no agent card at/);
  });

  it('is fetched once for calls at the same time', async () => {
    const { client, server } = await scripted(() => task('WORKING'));
    await Promise.all([client.getTask('a'), client.getTask('b'), client.card()]);
    expect(server.requests.filter(({ method }) => method === 'GET')).toHaveLength(1);
  });

  it.each([
    ['are refused', () => ({ authorization: 'expired' })],
    ['fail', () => Promise.reject(new AuthRequiredException('Ada, sign in with this link.'))],
  ])("does not fail one user's call when the headers of another's %s", async (_, adas) => {
    const server = await serve(({ headers }, response) =>
      write(response, headers.authorization === 'good' ? 200 : 401, cardFor(server.url)),
    );
    const client = connectAgent({
      url: server.url,
      headers: ({ parent }) => (parent?.id === 'ada' ? adas() : { authorization: 'good' }),
    });
    const calls = ['ada', 'bob'].map((id) => client.card({ parent: { id } as TaskContext }));
    expect(await Promise.allSettled(calls)).toMatchObject([{ status: 'rejected' }, { status: 'fulfilled' }]);
  });
});

describe('following a task', () => {
  it('gives its id when the peer stays away', async () => {
    const { client } = await scripted(
      ({ method }, response) =>
        method === 'SendMessage' ? { task: task('WORKING') } : void response.destroy(),
      { timeoutMs: 1000 },
    );
    const error = await failure(client.call(double, { n: 2 }));
    expect(error).toMatchObject({ reason: 'disconnected', taskId: 't-1', state: 'TASK_STATE_WORKING' });
  });

  it.each([408, 522])('goes on after a gateway has answered %i', async (status) => {
    const { client, calls } = await scripted(({ method }, response) => {
      if (method === 'SendMessage') return { task: task('WORKING') };
      return calls.length === 2 ? write(response, status, '') : task('COMPLETED');
    });
    expect((await client.send('Pay.')).state).toBe('TASK_STATE_COMPLETED');
  });

  describe.each([false, true])("when the client's headers fail (streaming: %s)", (streaming) => {
    const cause = new Error('The token service is down.');

    async function send(error: Error, times: number, timeoutMs?: number) {
      const { server } = await scripted(
        ({ method }) =>
          method === 'GetTask'
            ? task('COMPLETED', { response: [{ text: 'Paid.' }] })
            : { task: task('WORKING') },
        { streaming },
      );
      // The card's and the message's come first.
      let failures = -2;
      const headers = () => (++failures > 0 && failures <= times ? Promise.reject(error) : {});
      return connectAgent({ url: server.url, headers, timeoutMs }).send('Pay.');
    }

    it('goes on', async () => {
      expect((await send(cause, 2)).text).toBe('Paid.');
    });

    it("gives the task's id if that lasts", async () => {
      const expected = { reason: 'disconnected', taskId: 't-1', isUncertain: true, cause };
      expect(await failure(send(cause, Infinity, 500))).toMatchObject(expected);
    });

    it("throws the library's own exception as it is", async () => {
      const signIn = new AuthRequiredException('Sign in.');
      await expect(send(signIn, 1)).rejects.toBe(signIn);
    });
  });

  const snapshot = (state: string, ...texts: string[]) =>
    task(state, texts.length > 0 ? { response: texts.map((text) => ({ text })) } : {});
  const chunk = (text: string, append: boolean) => ({
    artifactUpdate: { taskId: 't-1', append, artifact: { artifactId: 'response', parts: [{ text }] } },
  });

  it.each<[string, boolean, (object | object[])[]]>([
    [
      'after a stream that broke',
      true,
      [
        [{ task: snapshot('WORKING') }, chunk('Fer', false)],
        [{ task: snapshot('WORKING', 'Ferry') }, chunk(' at', true)],
        snapshot('COMPLETED', 'Fer', 'ry at', ' nine.'),
      ],
    ],
    [
      'by polling',
      false,
      [{ task: snapshot('WORKING') }, snapshot('WORKING', 'Fer'), snapshot('COMPLETED', 'Ferry at nine.')],
    ],
    ['that has ended at once', false, [{ task: snapshot('COMPLETED', 'Ferry at nine.') }]],
  ])('%s gives one task, and then each chunk once', async (_, streaming, replies) => {
    const { client } = await scripted(
      ({ id }, response) => {
        const reply = replies.shift();
        if (!Array.isArray(reply)) return reply;
        const frames = reply.map((result) => `data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
        return write(response, 200, frames.join(''), 'text/event-stream');
      },
      { streaming },
    );
    const [first, ...rest] = await lastValueFrom(client.stream('Go').pipe(toArray()));
    expect([first?.task?.id, first?.task?.artifacts, rest.some((event) => event.task)]).toEqual([
      't-1',
      undefined,
      false,
    ]);
    const parts = rest.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts ?? []);
    expect(parts.map(({ text }) => text).join('')).toBe('Ferry at nine.');
    expect(rest.at(-1)?.statusUpdate?.status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('tells of an artifact that has gone while the stream was broken', async () => {
    const streams = [[{ task: snapshot('WORKING') }, chunk('Draft', false)], [{ task: snapshot('WORKING') }]];
    const { client } = await scripted(
      ({ id }, response) => {
        const frames = streams.shift()?.map((result) => `data: ${JSON.stringify({ id, result })}\n\n`);
        return frames ? write(response, 200, frames.join(''), 'text/event-stream') : snapshot('COMPLETED');
      },
      { streaming: true },
    );
    const events = await lastValueFrom(client.stream('Go').pipe(toArray()));
    const updates = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact ?? []);
    expect(updates.map(({ parts }) => parts)).toEqual([[{ text: 'Draft' }], []]);
  });

  it('reads an event of several MiB, and keeps its connection for the next call', async () => {
    const text = 'é'.repeat(3 * 2 ** 20);
    const { client, server } = await scripted(
      ({ id }, response) => {
        const result = { statusUpdate: { taskId: 't-1', ...task('COMPLETED', {}, [{ text }]) } };
        write(
          response,
          200,
          `data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`,
          'text/event-stream',
        );
      },
      { streaming: true },
    );
    for (let call = 0; call < 4; call++) expect((await client.send('Go')).text === text).toBe(true);
    expect(new Set(server.requests.map(({ socket }) => socket)).size).toBeLessThanOrEqual(2);
  });
});

it.each([
  [{ url: 'localhost:3000' }, /must start with http/],
  [{ name: 'sales', url: undefined as any }, /url of agent "sales"/],
  [{ url: () => 'http://127.0.0.1' }, /needs a name/],
  [{ url: 'http://127.0.0.1', timeoutMs: Number.NaN }, /timeoutMs/],
])('connectAgent refuses the options %j', (options, message) => {
  expect(() => connectAgent(options)).toThrow(message);
});
