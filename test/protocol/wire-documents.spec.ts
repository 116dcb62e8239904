import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Controller, StreamableFile } from '@nestjs/common';
import { exportJWK, generateKeyPair } from 'jose';
import { AgentSkill, DataPart, diskStorage } from 'nest-a2a';
import { ADAPTERS } from '../support/app.js';
import { type EchoApp, Greeting, startEcho } from '../support/echo-agent.js';
import { raw, sendTo } from '../support/raw-http.js';

@Controller()
class MoreSkills {
  @AgentSkill({ description: 'Is for members.', visibility: 'extended' })
  secret(@DataPart(Greeting) _greeting: Greeting): void {}

  @AgentSkill({ description: 'Gives a file.' })
  report(): StreamableFile {
    return new StreamableFile(Buffer.from('<b>a long enough page</b>'), { type: 'text/html' });
  }
}

describe.each(ADAPTERS)('documents on %s', (adapter) => {
  const directory = mkdtempSync(join(tmpdir(), 'a2a-files-'));
  let echo: EchoApp;
  let card: string;

  beforeAll(async () => {
    const { privateKey } = await generateKeyPair('ES256', { extractable: true });
    echo = await startEcho(adapter, {
      agent: {
        card: { securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'x-user' } } } },
      },
      options: {
        publicUrl: 'https://agents.test/base',
        signingKeys: [{ ...(await exportJWK(privateKey)), kid: 'k', alg: 'ES256' }],
        identify: ({ headers }: any) => (headers['x-user'] ? { id: headers['x-user'] } : undefined),
        files: { storage: diskStorage({ directory }), inlineBytes: 10 },
        console: true,
      },
      controllers: [MoreSkills],
      configure: (app) => app.enableCors({ origin: true }),
    });
    card = `${echo.url}/.well-known/agent-card.json`;
  });
  afterAll(async () => {
    await echo.app.close();
    rmSync(directory, { recursive: true });
  });

  it('serves one card under both names, at the agent and at the origin', async () => {
    const { text, json } = await raw(card);
    expect(json).toMatchObject({ name: 'Echo', url: 'https://agents.test/base/a2a' });
    for (const other of [
      `${echo.url}/.well-known/agent.json`,
      `${echo.origin}/.well-known/agent-card.json`,
      `${echo.origin}/.well-known/agent.json`,
    ]) {
      expect((await raw(other)).text).toBe(text);
    }
  });

  it('keeps the versions of the card apart in caches, beside what CORS varies on', async () => {
    const old = await raw(card, { headers: { origin: 'https://app.test' } });
    const current = await raw(card, { headers: { 'a2a-version': '1.0', 'if-none-match': old.headers.etag } });
    expect(old.headers).toMatchObject({
      vary: 'Origin, A2A-Version',
      'cache-control': 'public, max-age=300',
    });
    expect(current.json.url).toBeUndefined();
    expect(current.json.signatures).toHaveLength(1);
    expect((await raw(`${card}?A2A-Version=2.0`)).text).toBe(current.text);
  });

  it('answers 304 to a caller that has the card, and HEAD with no body', async () => {
    const { etag, 'last-modified': date } = (await raw(card)).headers;
    const unchanged = { status: 304, text: '', headers: { etag } };
    expect(await raw(card, { headers: { 'if-none-match': `"other", W/${etag}` } })).toMatchObject(unchanged);
    expect(await raw(card, { headers: { 'if-modified-since': date } })).toMatchObject(unchanged);
    expect(
      (await raw(card, { headers: { 'if-none-match': '"other"', 'if-modified-since': date } })).status,
    ).toBe(200);
    expect(await raw(card, { method: 'HEAD' })).toMatchObject({ ...unchanged, status: 200 });
  });

  it("serves a skill's schemas", async () => {
    for (const file of ['input.json', 'output.json']) {
      const { json, headers } = await raw(`${echo.url}/schemas/greet/v1/${file}`);
      expect(json.properties.name.type).toBe('string');
      expect(headers['content-type']).toMatch(/^application\/schema\+json/);
    }
  });

  it("hides an extended skill's schema from strangers and from shared caches", async () => {
    const address = `${echo.url}/schemas/secret/v1/input.json`;
    const { status, text } = await raw(`${echo.url}/schemas/greet/v2/input.json`);
    expect(status).toBe(404);
    expect(await raw(address)).toMatchObject({ status, text });
    expect(await raw(address, { headers: { 'x-user': 'ann' } })).toMatchObject({
      status: 200,
      headers: { 'cache-control': 'private, no-cache' },
    });
  });

  it('publishes only the public half of a key', async () => {
    const { keys } = (await raw(`${echo.url}/jwks.json`)).json;
    expect(keys).toMatchObject([{ kid: 'k' }]);
    expect(keys[0].d).toBeUndefined();
  });

  it('serves a stored file as an attachment', async () => {
    const { task } = (await raw(`${echo.url}/message:send`, { body: sendTo('report') })).json;
    const address = task.artifacts[0].parts[0].url.replace('https://agents.test/base', echo.origin);
    const headers = {
      'x-content-type-options': 'nosniff',
      'content-disposition': expect.stringMatching(/^attachment/),
    };
    expect(await raw(address)).toMatchObject({ text: '<b>a long enough page</b>', headers });
    expect(await raw(address, { method: 'HEAD' })).toMatchObject({
      status: 200,
      text: '',
      headers: { ...headers, 'content-length': '25' },
    });
    expect((await raw(`${echo.url}/files/..%2Fpackage.json`)).status).toBe(404);
  });

  it("serves the console's own files and no others", async () => {
    const page = await raw(`${echo.url}/console`);
    expect(page.text).toContain('console/console.js');
    expect(page.headers['content-security-policy']).toContain("default-src 'none'");
    expect((await raw(`${echo.url}/console/console.js`)).headers['content-type']).toMatch(
      /^text\/javascript/,
    );
    expect(await raw(`${echo.url}/console/`)).toMatchObject({
      status: 308,
      headers: { location: '../console' },
    });
    expect((await raw(`${echo.url}/console/..%2Findex.js`)).status).toBe(404);
  });

  it('has no console unless it is asked for', async () => {
    const plain = await startEcho(adapter);
    const { status } = await raw(`${plain.url}/console`);
    await plain.app.close();
    expect(status).toBe(404);
  });
});
