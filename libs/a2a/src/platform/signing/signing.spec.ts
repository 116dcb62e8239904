import { generateKeyPairSync } from 'node:crypto';
import { generateAgentCardSignature, verifyAgentCardSignature } from '@a2a-js/sdk';
import type { JWK } from 'jose';
import { canonicalCard } from './canonical-card.js';
import { signCard, verifyCardSignature } from './card-signature.js';
import { signPush, verifyPushSignature } from './push-signature.js';
import { SigningKeys } from './signing-keys.js';

const ecKey = (): JWK =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' });
const rsaKey = (modulusLength: number): JWK =>
  generateKeyPairSync('rsa', { modulusLength }).privateKey.export({ format: 'jwk' });
const jwk = ecKey();
let keys: SigningKeys;

beforeAll(async () => {
  keys = await SigningKeys.from([jwk]);
});
afterEach(() => jest.restoreAllMocks());

describe('signing keys', () => {
  it('publish only public halves, each with a kid and an algorithm', async () => {
    const edKey = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
    const { jwks } = await SigningKeys.from([edKey, { ...rsaKey(2048), kid: 'old' }, keys.jwks.keys[0]!]);
    const [kid, x] = [expect.stringMatching(/^[\w-]{43}$/), expect.any(String)];
    expect(jwks.keys).toEqual([
      { kty: 'OKP', crv: 'Ed25519', x, kid, alg: 'EdDSA', use: 'sig' },
      { kty: 'RSA', n: x, e: x, kid: 'old', alg: 'RS256', use: 'sig' },
      { kty: 'EC', crv: 'P-256', x, y: x, kid, alg: 'ES256', use: 'sig' },
    ]);
  });

  it.each<[string, () => JWK[], RegExp]>([
    ['no key', () => [], /signingKeys is empty/],
    ['a shared secret', () => [jwk, { kty: 'oct', k: 'c2VjcmV0' }], /signingKeys\[1\].*shared secret/],
    ['a public first key', () => keys.jwks.keys, /signingKeys\[0\].*no private part/],
    ['halves of two keys', () => [{ ...jwk, d: ecKey().d }], /signingKeys\[0\] is not usable/],
    ['the wrong algorithm', () => [{ ...jwk, alg: 'RS256' }], /signingKeys\[0\] is not usable/],
    ['a short key', () => [rsaKey(1024)], /2048 bits/],
    ['a repeated kid', () => [jwk, jwk], /two keys with the kid/],
  ])('refuse %s at start-up', async (_, jwks, message) => {
    await expect(SigningKeys.from(jwks())).rejects.toThrow(message);
  });
});

describe("a card's signature", () => {
  const card = (): any => ({
    name: 'Sales',
    description: 'Qualifies leads.',
    version: '1.0.0',
    supportedInterfaces: [{ url: 'https://a.test', protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: {
      streaming: false,
      extensions: [
        { uri: 'urn:x', required: false, params: { schema: { enum: ['a', '', null], 10: 1, 9: {} } } },
      ],
    },
    securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } } },
    securityRequirements: [{ schemes: { key: { list: [] } } }],
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: [{ id: 'a', name: 'A', description: 'é😀', tags: ['a'], examples: [] }],
  });
  const signed = (): Promise<any> => signCard(card(), keys, 'https://a.test/jwks.json');
  const signedBySdk = async (unsigned = card()): Promise<any> => {
    const header = { alg: 'ES256', kid: keys.jwks.keys[0]!.kid, typ: 'JOSE' };
    return JSON.parse(JSON.stringify(await generateAgentCardSignature({ ...jwk }, header)(unsigned)));
  };
  const changes: [string, (card: any) => unknown][] = [
    ['a changed URL', (card) => (card.supportedInterfaces[0].url = 'https://b.test')],
    ['an added 0.3 URL', (card) => (card.url = 'https://b.test')],
    ['an added schema link', (card) => (card.skills[0].inputSchema = { $ref: 'https://b.test' })],
    ['an added snake_case twin', (card) => (card.supported_interfaces = [{ url: 'https://b.test' }])],
    ['a changed scheme', (card) => (card.securitySchemes.key.apiKeySecurityScheme.location = 'query')],
  ];

  it("is over the spec's own example of the canonical form", () => {
    const capabilities = { streaming: false, pushNotifications: false, extensions: [] };
    expect(canonicalCard({ name: 'Example Agent', description: '', capabilities, skills: [] }).spec).toBe(
      '{"capabilities":{"pushNotifications":false,"streaming":false},"description":"","name":"Example Agent","skills":[]}',
    );
  });

  it("passes this verifier and the SDK's, whichever of the two signed", async () => {
    const sdkVerify = verifyAgentCardSignature(async () => ({ ...keys.jwks.keys[0]! }));
    await expect(sdkVerify(await signed())).resolves.toBeUndefined();
    await expect(verifyCardSignature(await signed(), keys.jwks)).resolves.toBeUndefined();
    await expect(verifyCardSignature(await signedBySdk(), keys.jwks)).resolves.toBeUndefined();
  });

  it.each(changes)('does not survive %s, whichever signed', async (_, change) => {
    for (const received of [await signed(), await signedBySdk()]) {
      change(received);
      await expect(verifyCardSignature(received, keys.jwks)).rejects.toThrow('changed after signing');
    }
  });

  it.each<[string, (card: any) => unknown]>([
    ['a requirement with no scopes', (card) => delete card.securityRequirements],
    ["a schema's null", (card) => card.capabilities.extensions[0].params.schema.enum.pop()],
  ])("covers %s, which the SDK's form leaves out", async (_, change) => {
    const received = await signed();
    change(received);
    await expect(verifyCardSignature(received, keys.jwks)).rejects.toThrow('changed after signing');
  });

  it('is refused when missing or by another key', async () => {
    await expect(verifyCardSignature(card(), keys.jwks)).rejects.toThrow('not signed');
    const { jwks } = await SigningKeys.from([ecKey()]);
    await expect(verifyCardSignature(await signed(), jwks)).rejects.toThrow(
      'no valid signature by a trusted key',
    );
  });
});

describe("a webhook's signature", () => {
  const body = '{"task":{"id":"é"}}';
  const url = 'https://receiver.test/hook';
  const headersOf = async (signer = keys): Promise<Record<string, string>> => ({
    'A2A-Signature': await signPush(signer, { body, url, taskId: 't', sequence: 3 }),
    'A2A-Sequence': '3',
  });

  it('passes with headers and body in either form', async () => {
    const headers = await headersOf();
    const options = { trustedKeys: keys.jwks, url };
    await expect(verifyPushSignature({ headers, body }, options)).resolves.toBeUndefined();
    const fetched = { headers: new Headers(headers), body: Buffer.from(body) };
    await expect(verifyPushSignature(fetched, options)).resolves.toBeUndefined();
  });

  it('is refused, with the reason, when anything differs', async () => {
    const headers = await headersOf();
    const verify = (delivery: object, options = {}): Promise<void> =>
      verifyPushSignature({ headers, body, ...delivery }, { trustedKeys: keys.jwks, ...options });
    await expect(verify({ headers: {} })).rejects.toThrow('no A2A-Signature');
    await expect(verify({ body: `${body} ` })).rejects.toThrow('body is not the one');
    await expect(verify({ body: JSON.parse(body) })).rejects.toThrow('raw body');
    await expect(verify({ headers: { ...headers, 'A2A-Sequence': '4' } })).rejects.toThrow('A2A-Sequence');
    await expect(verify({}, { url: `${url}2` })).rejects.toThrow('another URL');
    const stranger = await headersOf(await SigningKeys.from([{ ...ecKey(), kid: keys.jwks.keys[0]!.kid }]));
    await expect(verify({ headers: stranger })).rejects.toThrow('trusted key');

    const now = Date.now();
    jest.spyOn(Date, 'now').mockReturnValue(now + 301_000);
    await expect(verify({})).rejects.toThrow('stale');
    await expect(verify({}, { maxAgeMs: 600_000 })).resolves.toBeUndefined();
    jest.spyOn(Date, 'now').mockReturnValue(now - 301_000);
    await expect(verify({})).rejects.toThrow('future');
  });
});
