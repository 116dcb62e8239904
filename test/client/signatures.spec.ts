import type { IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, type JWK } from 'jose';
import { connectAgent, verifyPush } from 'nest-a2a/client';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { gate, skillApp, type SkillApp } from '../support/skill-app.js';

let agent: SkillApp;
let front: LoopbackServer;
let trustedKeys: string;
let strangerKeys: { keys: JWK[] };
let alter = (body: string): string => body;

beforeAll(async () => {
  // `publicUrl` has to be known before the app listens, so a proxy stands in front of it.
  front = await loopbackServer(async (request, response) => {
    const { method, url = '', headers } = request;
    const answer = await fetch(new URL(url, agent.url), {
      method,
      headers: { 'content-type': 'application/json', 'a2a-version': String(headers['a2a-version'] ?? '') },
      body: method === 'POST' ? await text(request) : undefined,
    });
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? '' });
    response.end(alter(await answer.text()));
  });
  const { privateKey } = await generateKeyPair('ES256', { extractable: true });
  const card = {
    securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } } },
    securityRequirements: [{ schemes: { key: {} } }],
  } as any;
  agent = await skillApp(() => ({ city: 'Zürich' }), {
    agents: [{ name: 'Signed', description: 'Signs.', card, open: true }],
    publicUrl: front.url,
    signingKeys: [await exportJWK(privateKey)],
    outbound: { allow: ['127.0.0.1'] },
  });
  trustedKeys = `${agent.url}/jwks.json`;
  strangerKeys = { keys: [await exportJWK((await generateKeyPair('ES256')).publicKey)] };
});

afterEach(() => {
  alter = (body) => body;
  jest.restoreAllMocks();
});

afterAll(async () => {
  await agent.app.close();
  await front.close();
});

describe('trustedKeys', () => {
  it('accepts a card that they signed, given as a URL or as a JWKS', async () => {
    const jwks = (await (await fetch(trustedKeys)).json()) as { keys: JWK[] };
    for (const keys of [trustedKeys, jwks]) {
      const reply = await connectAgent({ url: `${front.url}/a2a`, trustedKeys: keys }).send('Go');
      expect(reply.data).toEqual({ city: 'Zürich' });
    }
  });

  it.each([
    ['signed by another key', () => strangerKeys, (body: string) => body],
    ['whose endpoint was changed', () => trustedKeys, (body: string) => body.replaceAll('/a2a"', '/other"')],
    [
      'with no signature',
      () => trustedKeys,
      (body: string) => JSON.stringify({ ...JSON.parse(body), signatures: [] }),
    ],
  ])('refuses a card %s, and sends nothing', async (_, keys, change) => {
    alter = change;
    front.requests.length = 0;
    const sending = connectAgent({ name: 'sales', url: `${front.url}/a2a`, trustedKeys: keys() }).send('Go');
    await expect(sending).rejects.toMatchObject({ reason: 'untrusted', agent: 'sales' });
    expect(front.requests.map(({ method }) => method)).toEqual(['GET']);
  });
});

describe('verifyPush', () => {
  /** The webhook that reports a task's end. */
  async function delivery(
    version: '1.0' | '0.3',
  ): Promise<{ headers: IncomingHttpHeaders; body: string; url: string }> {
    const last = gate<{ headers: IncomingHttpHeaders; body: string }>();
    const receiver = await loopbackServer(async (request, response) => {
      const body = await text(request);
      response.end(() => /completed/i.test(body) && last.open({ headers: request.headers, body }));
    });
    const url = `${receiver.url}/hook`;
    const message = { messageId: 'm', parts: [{ text: 'Go' }] };
    const call =
      version === '1.0'
        ? { method: 'SendMessage', role: 'ROLE_USER', configuration: { taskPushNotificationConfig: { url } } }
        : { method: 'message/send', role: 'user', configuration: { pushNotificationConfig: { url } } };
    const params = { message: { ...message, role: call.role }, configuration: call.configuration };
    await fetch(agent.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: call.method, params }),
    });
    const received = await last;
    await receiver.close();
    return { ...received, url };
  }

  it('gives the event of a 1.0 delivery', async () => {
    const { headers, body, url } = await delivery('1.0');
    const event = await verifyPush({ headers, body: Buffer.from(body) }, { trustedKeys, url });
    expect(event).toEqual(JSON.parse(body));
  });

  it('gives the whole task of a 0.3 delivery as 1.0 JSON', async () => {
    const { task } = await verifyPush(await delivery('0.3'), { trustedKeys });
    expect(task?.status.state).toBe('TASK_STATE_COMPLETED');
    expect(task?.artifacts?.[0]?.parts[0]).toMatchObject({
      data: { city: 'Zürich' },
      mediaType: 'application/json',
    });
  });

  it('refuses one that is altered, unsigned, by a stranger, for another receiver, or stale', async () => {
    const { headers, body, url } = await delivery('1.0');
    const altered = body.replace('COMPLETED', 'FAILED');
    await expect(verifyPush({ headers, body: altered }, { trustedKeys })).rejects.toThrow(
      'not the one that was signed',
    );
    await expect(verifyPush({ headers: {}, body }, { trustedKeys })).rejects.toThrow('no A2A-Signature');
    await expect(verifyPush({ headers, body }, { trustedKeys: strangerKeys })).rejects.toThrow('trusted key');
    await expect(verifyPush({ headers, body }, { trustedKeys, url: `${url}2` })).rejects.toThrow(
      'another URL',
    );

    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 6 * 60_000);
    await expect(verifyPush({ headers, body }, { trustedKeys })).rejects.toThrow('stale');
    await expect(
      verifyPush({ headers, body }, { trustedKeys, maxAgeMs: 10 * 60_000 }),
    ).resolves.toBeDefined();
  });
});
