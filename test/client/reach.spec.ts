import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Logger } from '@nestjs/common';
import { type ConnectOptions, connectAgent } from 'nest-a2a/client';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { STRUCTURED_INPUT } from '../../libs/a2a/src/wire/extensions/structured-input.js';
import { loopbackServer } from '../support/loopback-server.js';
import {
  legacyCard,
  legacyMessage,
  legacyTask,
  type Script,
  type ScriptedPeer,
  scriptedPeer,
} from '../support/scripted-peer.js';
import { gate } from '../support/skill-app.js';

const peers: ScriptedPeer[] = [];
afterEach(async () => {
  jest.restoreAllMocks();
  await Promise.all(peers.splice(0).map((peer) => peer.close()));
});

const answer = legacyMessage('agent', 'At nine.');
const done = legacyTask('completed', {}, { message: answer });
const unknownMethod = { error: { code: -32601, message: 'Method not found' } };
const speaksLegacy: Script = ({ method }) => (method === 'message/send' ? done : unknownMethod);
const streams = { capabilities: { streaming: true } };

async function start(
  card: object | ((url: string) => object),
  script = speaksLegacy,
  cardPath?: string,
): Promise<ScriptedPeer> {
  const cardFor = typeof card === 'function' ? card : (url: string) => legacyCard(url, card);
  const peer = await scriptedPeer(cardFor as (url: string) => object, script, cardPath);
  peers.push(peer);
  return peer;
}

async function ask(options: ConnectOptions): Promise<string> {
  return (await connectAgent(options).send('When?')).text;
}

const methods = ({ calls }: ScriptedPeer): string[] => calls.map(({ method }) => method);

describe('a card needs only what the call does', () => {
  it.each<[string, object | ((url: string) => object)]>([
    ['version 0.2.5', { protocolVersion: '0.2.5' }],
    ['a skill with no tags', { skills: [{ id: 'next' }] }],
    ['nothing but a URL', (url) => ({ url })],
    ['a relative URL', { url: '/' }],
    ['nulls', { skills: null, capabilities: null, provider: null, security: null, preferredTransport: null }],
    ['lists that are none', { capabilities: ['streaming'], defaultInputModes: 'text', skills: [null, {}] }],
    [
      'odd security',
      { securitySchemes: { a: { type: 'magic' }, b: { type: 'oauth2' } }, security: [{ a: 1 }] },
    ],
    ['the transport JSON-RPC', { preferredTransport: 'json-rpc' }],
    [
      'gRPC first',
      (url) => ({ url: 'ferry:443', preferredTransport: 'GRPC', additionalInterfaces: [{ url }] }),
    ],
  ])('%s', async (_, card) => {
    const peer = await start(card);
    await expect(ask({ url: peer.url })).resolves.toBe('At nine.');
    expect(methods(peer)).toEqual(['message/send']);
  });

  it('at a URL of its own', async () => {
    const peer = await start({}, speaksLegacy, '/ferry/agentCard/v1.0');
    await expect(ask({ url: `${peer.url}/ferry/agentCard/v1.0` })).resolves.toBe('At nine.');
  });

  it('at the origin, though the endpoint describes itself to a GET', async () => {
    const peer = await start(
      (url) => legacyCard(`${url}/rpc`),
      (rpc, ...rest) => (rpc.method ? speaksLegacy(rpc, ...rest) : { capabilities: ['ferries'] }),
    );
    await expect(ask({ url: `${peer.url}/rpc` })).resolves.toBe('At nine.');
  });

  it('that claims 1.0 over a 0.3 wire, which is found out once', async () => {
    const peer = await start({ protocolVersion: '1.0' });
    const client = connectAgent({ url: peer.url });
    await expect(client.send('When?')).resolves.toMatchObject({ text: 'At nine.' });
    await client.send('When?');
    expect(methods(peer)).toEqual(['SendMessage', 'message/send', 'message/send']);
  });

  it('that claims 0.3 over a 1.0 wire', async () => {
    const message = { messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: 'At nine.' }] };
    const peer = await start({}, ({ method }) => (method === 'SendMessage' ? { message } : unknownMethod));
    await expect(ask({ url: peer.url })).resolves.toBe('At nine.');
  });

  it('that names an internal port, which the error says how to replace', async () => {
    // It closes only once the peer listens, which could otherwise get the same port.
    const gone = await loopbackServer(() => {});
    const peer = await start({ url: gone.url });
    await gone.close();
    await expect(ask({ url: peer.url })).rejects.toThrow(
      /cannot be reached.*from its card.*client's endpoint/,
    );
    await expect(ask({ url: peer.url, endpoint: { url: peer.url } })).resolves.toBe('At nine.');
  });

  it('that names no endpoint', async () => {
    const peer = await start({ url: undefined });
    await expect(ask({ url: peer.url })).rejects.toThrow(/names no endpoint.*client's endpoint/);
    await expect(ask({ url: peer.url, endpoint: { url: peer.url } })).resolves.toBe('At nine.');
  });
});

describe('an interface that answers 404', () => {
  const finished = { task: { id: 't-1', status: { state: 'TASK_STATE_COMPLETED' } } };
  const only =
    (path: string, result: object): Script =>
    (_, response, { url }) =>
      url === path ? result : response.writeHead(404).end();
  const card =
    (...interfaces: [string, string, string][]) =>
    (url: string) => ({
      name: 'Ferry',
      supportedInterfaces: interfaces.map(([path, protocolBinding, protocolVersion]) => ({
        url: url + path,
        protocolBinding,
        protocolVersion,
      })),
    });

  it.each<[string, ReturnType<typeof card>, string]>([
    ["gives way to the card's next", card(['/rest', 'HTTP+JSON', '1.0'], ['/rpc', 'JSONRPC', '1.0']), '/rpc'],
    [
      'does so from JSON-RPC too',
      card(['/rpc', 'JSONRPC', '1.0'], ['/rest', 'HTTP+JSON', '1.0']),
      '/rest/message:send',
    ],
    ['may end in /message:send', card(['/a/message:send', 'HTTP+JSON', '1.0']), '/a/message:send'],
    ['may end in /v1/message:send', card(['/a/v1/message:send', 'HTTP+JSON', '0.3']), '/a/v1/message:send'],
    ['may end in /v1', card(['/a/v1/', 'HTTP+JSON', '0.3']), '/a/v1/message:send'],
    ['may be below a /v1 of its own', card(['/api/v1', 'HTTP+JSON', '0.3']), '/api/v1/v1/message:send'],
  ])('%s, which is found out once', async (_, cardFor, path) => {
    const peer = await start(cardFor, only(path, finished));
    const client = connectAgent({ url: peer.url });
    await expect(client.send('When?')).resolves.toMatchObject({ state: 'TASK_STATE_COMPLETED' });
    const before = peer.requests.length;
    await client.send('When?');
    expect(peer.requests.slice(before).map(({ url }) => url)).toEqual([path]);
  });

  it('is believed where it names a missing task, with the code that JSON-RPC has for that', async () => {
    const error = { code: 404, message: 'No such task', details: [{ reason: 'TASK_NOT_FOUND' }] };
    const peer = await start(card(['/rest', 'HTTP+JSON', '1.0'], ['/rpc', 'JSONRPC', '1.0']), (_, response) =>
      response.writeHead(404).end(JSON.stringify({ error })),
    );
    await expect(connectAgent({ url: peer.url }).getTask('t')).rejects.toMatchObject({ code: -32001 });
    expect(peer.calls).toHaveLength(1);
  });
});

describe('a card that came over https and says http', () => {
  const headers = { Authorization: 'Bearer secret\n' };
  const usual = getGlobalDispatcher();
  const seen: (string | undefined)[] = [];
  let claimed: string;
  let url: string;
  let close: () => Promise<unknown>;

  beforeAll(async () => {
    const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=ferry';
    const pem = execFileSync('openssl', [...args.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
      stdio: 'pipe',
    });
    const proxy = createServer({ key: pem, cert: pem }, (request, response) => {
      if (request.method === 'POST') seen.push(request.headers.authorization);
      response.end(JSON.stringify(request.method === 'GET' ? legacyCard(claimed) : { result: done }));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    url = `https://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const trusting = new Agent({ connect: { ca: pem } });
    setGlobalDispatcher(trusting);
    close = () => Promise.all([trusting.destroy(), once(proxy.close(), 'close')]);
  });
  afterAll(() => (setGlobalDispatcher(usual), close()));

  it('is called over https where the host is the same', async () => {
    const plain = await start({});
    claimed = plain.url;
    await expect(ask({ url, headers })).resolves.toBe('At nine.');
    expect([seen, plain.requests]).toEqual([['Bearer secret'], []]);
  });

  it('gets no credentials on another host, unless the app names that endpoint', async () => {
    const plain = await start({});
    claimed = `http://localhost:${plain.port}`;
    await expect(ask({ url, headers })).rejects.toThrow(/would travel unencrypted.*client's endpoint/);
    expect(plain.requests).toEqual([]);
    await expect(ask({ url, headers, endpoint: { url: plain.url } })).resolves.toBe('At nine.');
  });

  it("gets no user's credentials there while a call that has none is still reading the card", async () => {
    const plain = await start({});
    claimed = `http://localhost:${plain.port}`;
    const client = connectAgent({ url });
    const [, asked] = await Promise.allSettled([client.card(), client.getTask('t', { headers })]);
    expect(plain.requests).toEqual([]);
    expect(asked).toMatchObject({ reason: { reason: 'untrusted' } });
  });
});

describe('options', () => {
  it.each<[string, (url: string) => ConnectOptions, string[]]>([
    ['a card', (url) => ({ card: legacyCard(url) }), ['/']],
    ["a card's URL", (url) => ({ card: `${url}/card` }), ['/card', '/']],
    ['an endpoint alone', (url) => ({ endpoint: { url: `${url}/rpc`, protocolVersion: '0.3' } }), ['/rpc']],
  ])('with %s, nothing else is looked for', async (_, options, paths) => {
    const peer = await start({}, speaksLegacy, '/card');
    await expect(ask(options(peer.url))).resolves.toBe('At nine.');
    expect(peer.requests.map(({ url }) => url)).toEqual(paths);
  });

  it('a version that was given is the only one tried', async () => {
    const peer = await start({});
    const endpoint = { url: peer.url, protocolVersion: '1.0' };
    await expect(ask({ url: peer.url, endpoint })).rejects.toMatchObject({ code: -32601 });
    expect(methods(peer)).toEqual(['SendMessage']);
  });

  it('a card that was given must be signed too, where keys are', async () => {
    const peer = await start({});
    const call = ask({ card: legacyCard(peer.url), trustedKeys: { keys: [] } });
    await expect(call).rejects.toMatchObject({ reason: 'untrusted' });
  });

  it.each<[any, RegExp]>([
    [{ card: 'card.json' }, /card of an agent client must start with http/],
    [{ endpoint: { url: 'ferry' } }, /endpoint.url/],
    [{ endpoint: { url: 'http://127.0.0.1', binding: 'GRPC' } }, /endpoint.binding/],
    [{ card: {} }, /needs a name/],
  ])('%j is refused', (options, message) => {
    expect(() => connectAgent(options)).toThrow(message);
  });

  it.each<[any, string]>([
    [{ timeoutMS: 1 }, 'timeoutMS'],
    [{ endpoint: { url: 'http://127.0.0.1', version: '0.3' } }, 'version'],
    [{ outbound: { alow: [] } }, 'alow'],
  ])('%j is refused as misspelt', (options, name) => {
    expect(() => connectAgent({ url: 'http://127.0.0.1', ...options })).toThrow(`no option "${name}"`);
  });

  it("timeoutMs is the only limit, and the app's global dispatcher carries the requests", async () => {
    const peer = await start({});
    const dispatch = jest.spyOn(getGlobalDispatcher(), 'dispatch');
    await ask({ url: peer.url, timeoutMs: 600_000 });
    expect(dispatch.mock.calls[0]?.[0]).toMatchObject({ method: 'GET', headersTimeout: 0, bodyTimeout: 0 });
  });
});

describe('a card that promises streams', () => {
  it.each<[string, Script]>([
    ['answers with JSON', () => done],
    ['refuses them', (...args) => speaksLegacy(...args)],
    [
      'sends its events as plain text',
      ({ id }, response) => response.end(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result: done })}\n\n`),
    ],
  ])('and %s works', async (_, script) => {
    await expect(ask({ url: (await start(streams, script)).url })).resolves.toBe('At nine.');
  });

  it.each<[string, Script]>([
    ['no event', () => []],
    ['no body', (_, response) => response.end()],
    ['lines of JSON', (_, response) => response.end('{"a":1}\n{"a":2}\n')],
  ])('and sends %s gets the remedy, and no second message', async (_, stream) => {
    const peer = await start(streams, (rpc, ...rest) =>
      rpc.method === 'message/send' ? done : stream(rpc, ...rest),
    );
    await expect(ask({ url: peer.url })).rejects.toThrow(/streaming: false/);
    await expect(ask({ url: peer.url, streaming: false })).resolves.toBe('At nine.');
    expect(methods(peer)).toEqual(['message/stream', 'message/send']);
  });
});

describe('a 0.3 agent with no streams, as Python runs it', () => {
  const raises: Script = ({ params }) =>
    params.configuration?.blocking
      ? { error: { code: -32603, message: 'No timetable' } }
      : legacyTask('working');

  it('gives a blocking client the error of an executor that raises', async () => {
    const { url } = await start({}, raises);
    await expect(ask({ url, blocking: true })).rejects.toMatchObject({ code: -32603, text: 'No timetable' });
  });

  it('is polled by any other client, which warns once of a task that does not change', async () => {
    let pollsSinceWarning = 0;
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
    const { url } = await start({}, (...call) =>
      warn.mock.calls.length > 0 && ++pollsSinceWarning > 1 ? done : raises(...call),
    );
    await expect(ask({ url, timeoutMs: 2000 })).resolves.toBe('At nine.');
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/"t-1".*blocking: true/)]]);
  });

  it.each([false, true])('is given up on after timeoutMs of silence, with blocking: %s', async (blocking) => {
    const { url } = await start({}, () => undefined);
    await expect(ask({ url, blocking, timeoutMs: 500 })).rejects.toMatchObject({ reason: 'timeout' });
  });

  it('is still canceled by a signal', async () => {
    const [stop, canceled] = [new AbortController(), gate()];
    const peer = await start({}, ({ method, params }) => {
      if (method === 'tasks/cancel') canceled.open();
      stop.abort();
      return params.configuration?.blocking ? undefined : legacyTask('working');
    });
    const call = connectAgent({ url: peer.url, blocking: true }).send('When?', { signal: stop.signal });
    await expect(call).rejects.toMatchObject({ reason: 'aborted' });
    await canceled;
  });

  it('is not taken to ask again while it shows its old status without the message', async () => {
    const timestamp = '2026-01-01T09:00:00Z';
    const stale = legacyTask('input-required', {}, { timestamp });
    const question = legacyTask(
      'input-required',
      {},
      { timestamp, message: legacyMessage('agent', 'Where to?') },
    );
    const replies = [question, stale, stale, done];
    const peer = await start({}, () => replies.shift());
    const first = await connectAgent({ url: peer.url }).send('When?');
    await expect(first.question?.answer('Elba')).resolves.toMatchObject({ text: 'At nine.' });
  });
});

it.each([
  ['0.3', 'x-a2a-extensions'],
  ['1.0', 'a2a-extensions'],
])(
  "in %s, structured input is activated beside the app's own extensions",
  async (protocolVersion, header) => {
    const extensions = [{ uri: STRUCTURED_INPUT, required: true }, { uri: 'urn:unknown' }];
    const peer = await start({ protocolVersion, capabilities: { extensions } }, () => ({
      error: { code: -32001, message: 'Not found' },
    }));
    const client = connectAgent({ url: peer.url, headers: { 'a2a-extensions': 'urn:mine' } });
    await expect(client.getTask('t-1')).rejects.toMatchObject({ code: -32001 });
    expect(peer.requests.at(-1)?.headers[header]).toBe(`urn:mine,${STRUCTURED_INPUT}`);
  },
);
