import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { exportJWK, generateKeyPair, type CryptoKey, type JWTPayload, SignJWT } from 'jose';
import { A2aModule, A2aTasks, memoryStore } from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';
import { testClient } from 'nest-a2a/testing';
import { crmAgent, CrmModule } from '../crm/crm.agent.js';
import { offerDiscount, qualifyProspects } from '../crm/crm.contracts.js';
import { salesAgent, SalesModule } from '../sales/sales.agent.js';
import { AuthModule } from './auth.module.js';
import { secured } from './secured.js';

const LOGISTICS = { industry: 'logistics' };
const originalEnv = process.env;
const apps: INestApplication[] = [];

async function start(env: Record<string, string>, store = memoryStore()): Promise<INestApplication> {
  process.env = { ...originalEnv, ...env };
  const a2a = A2aModule.forRoot({ agents: [salesAgent, crmAgent].map(secured), store });
  const module = await Test.createTestingModule({
    imports: [a2a, AuthModule, SalesModule, CrmModule],
  }).compile();
  const app = module.createNestApplication(new FastifyAdapter(), { logger: false });
  apps.push(app);
  return app;
}

function crm(app: INestApplication, headers?: Record<string, string>): AgentClient {
  return testClient(app, { agentId: 'crm-agent', headers });
}

afterEach(async () => {
  await Promise.all(apps.splice(0).map((app) => app.close()));
  process.env = originalEnv;
});

it('is open by default, and its card asks for nothing', async () => {
  const client = crm(await start({}));
  expect(await client.card()).not.toHaveProperty('securitySchemes');
  await expect(client.call(qualifyProspects, LOGISTICS)).resolves.toHaveProperty('prospects.length', 3);
});

it.each([
  [{ JWKS_URL: 'keys.json' }, 'JWKS_URL must be'],
  [{ JWT_AUDIENCE: 'crm' }, 'without JWKS_URL'],
])('does not start with %j', async (env, message) => {
  await expect(start(env)).rejects.toThrow(message);
});

describe('with API_KEY', () => {
  it('names the header on its open card, and refuses a missing or wrong key', async () => {
    const app = await start({ API_KEY: 'sesame' });
    expect(await crm(app).card()).toMatchObject({
      securitySchemes: { apiKey: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } } },
      securityRequirements: [{ schemes: { apiKey: {} } }],
    });
    for (const client of [crm(app), crm(app, { 'X-API-Key': 'barley' }), testClient(app)]) {
      await expect(client.send({ data: LOGISTICS })).rejects.toMatchObject({ httpStatus: 401 });
    }
  });

  it('lets the CRM reach the sales agent', async () => {
    const client = crm(await start({ API_KEY: 'sesame' }), { 'X-API-Key': 'sesame' });
    await expect(client.call(qualifyProspects, LOGISTICS)).resolves.toHaveProperty('prospects.length', 3);
  });
});

describe('with JWKS_URL', () => {
  let provider: Server;
  let key: CryptoKey;
  let env: Record<string, string>;

  beforeAll(async () => {
    const { privateKey, publicKey } = await generateKeyPair('ES256');
    const jwks = JSON.stringify({ keys: [await exportJWK(publicKey)] });
    provider = createServer(({ url }, response) => response.writeHead(url === '/jwks' ? 200 : 500).end(jwks));
    await once(provider.listen(0, '127.0.0.1'), 'listening');
    const JWKS_URL = `http://127.0.0.1:${(provider.address() as AddressInfo).port}/jwks`;
    env = { JWKS_URL, JWT_ISSUER: 'login', JWT_AUDIENCE: 'crm' };
    key = privateKey;
  });

  afterAll(() => provider.close());

  async function bearer(claims: JWTPayload, signer = key): Promise<{ Authorization: string }> {
    const token = new SignJWT({
      iss: 'login',
      aud: 'crm',
      sub: 'ayu',
      exp: Date.now() / 1000 + 600,
      ...claims,
    });
    return { Authorization: `Bearer ${await token.setProtectedHeader({ alg: 'ES256' }).sign(signer)}` };
  }

  it('asks for a bearer token on its card, and refuses any but a current one for this app', async () => {
    const app = await start(env);
    expect(await crm(app).card()).toHaveProperty(
      'securitySchemes.bearer.httpAuthSecurityScheme.scheme',
      'Bearer',
    );
    const selfMade = await new SignJWT({ sub: 'jwt:login:ayu' })
      .setProtectedHeader({ alg: 'HS256' })
      .setExpirationTime('1m')
      .sign(Buffer.alloc(32));
    const refused = [
      undefined,
      { Authorization: 'Bearer nonsense' },
      { Authorization: `Bearer ${selfMade}` },
      await bearer({ exp: 1 }),
      await bearer({ exp: undefined }),
      await bearer({ sub: '' }),
      await bearer({ iss: 'elsewhere' }),
      await bearer({ aud: 'billing' }),
      await bearer({}, (await generateKeyPair('ES256')).privateKey),
    ];
    for (const headers of refused) {
      await expect(crm(app, headers).send({ data: LOGISTICS })).rejects.toMatchObject({ httpStatus: 401 });
    }
  });

  it('reaches the sales agent as the same user, across a question, and stores no token', async () => {
    const store = memoryStore();
    const writes = jest.spyOn(store, 'append');
    const app = await start(env, store);
    const [ayu, budi] = [await bearer({}), await bearer({ sub: 'budi' })];

    const question = await crm(app, ayu)
      .call(offerDiscount, { leadId: 'P-102', percent: 25 })
      .catch((error) => error);
    await expect(question.answer({ approved: true })).resolves.toMatchObject({ granted: true });

    const [child] = (await app.get(A2aTasks).list({ agentId: 'sales-agent' })).records;
    const childId = child!.task.id;
    await expect(testClient(app, { headers: ayu }).getTask(childId)).resolves.toHaveProperty('id', childId);
    await expect(testClient(app, { headers: budi }).getTask(childId)).rejects.toMatchObject({ code: -32001 });
    await expect(crm(app, budi).getTask(question.taskId)).rejects.toMatchObject({ code: -32001 });
    const stored = JSON.stringify(writes.mock.calls);
    expect(stored).toContain('jwt:login:ayu');
    expect(stored).not.toMatch(/eyJ[\w-]+\.eyJ/);
  });

  it('takes either credential when API_KEY is set too', async () => {
    const app = await start({ ...env, API_KEY: 'sesame' });
    for (const headers of [{ 'X-API-Key': 'sesame' }, await bearer({})]) {
      await expect(crm(app, headers).call(qualifyProspects, LOGISTICS)).resolves.toHaveProperty(
        'prospects.length',
        3,
      );
    }
  });

  it("does not blame the caller when the provider's keys cannot be fetched", async () => {
    const app = await start({ ...env, JWKS_URL: `${env.JWKS_URL}-broken` });
    await expect(crm(app, await bearer({})).send({ data: LOGISTICS })).rejects.toMatchObject({
      httpStatus: 503,
    });
  });
});
