import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Controller, Headers, type INestApplication } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule, type A2aOptions, AgentSkill } from 'nest-a2a';
import { testClient } from 'nest-a2a/testing';
import { loopbackServer } from '../support/loopback-server.js';

@Controller()
class Greeter {
  @AgentSkill({ description: 'Greets the caller.' })
  greet(@Headers('x-name') name = 'stranger'): string {
    return `Hello, ${name}`;
  }
}

const north = { name: 'North', description: 'Greets.', path: '/north' };
const root = { name: 'Root', description: 'Greets.', path: '/' };

describe.each([
  ['Fastify', FastifyAdapter],
  ['Express', ExpressAdapter],
])('testClient on %s', (_, Adapter) => {
  let app: INestApplication;

  async function create(options: Partial<A2aOptions> = {}): Promise<void> {
    const imports = [A2aModule.forRoot({ agents: [north], ...options })];
    const module = await Test.createTestingModule({ imports, controllers: [Greeter] }).compile();
    app = module.createNestApplication(new Adapter());
  }

  afterEach(() => app.close());

  it.each<[string, () => unknown]>([
    ['is only created', () => {}],
    ['is initialised', () => app.init()],
    ['is listening', () => app.listen(0, '127.0.0.1')],
  ])('serves several clients at once, each with its headers, for an app that %s', async (_, prepare) => {
    await create();
    await prepare();
    const clients = [testClient(app), testClient(app, { headers: { 'X-Name': 'Ayu' } })];
    const replies = await Promise.all(clients.map((client) => client.send('Hi')));
    expect(replies.map(({ text }) => text)).toEqual(['Hello, stranger', 'Hello, Ayu']);
    expect(app.getHttpServer().address()).toMatchObject({ address: '127.0.0.1' });
  });

  it('picks the agent by its id, and lists the ids where it cannot', async () => {
    await create({ agents: [north, root] });
    await expect(testClient(app, { agentId: 'north' }).card()).resolves.toHaveProperty('name', 'North');
    await expect(testClient(app, { agentId: 'root' }).send('Hi')).resolves.toHaveProperty(
      'text',
      'Hello, stranger',
    );
    expect(() => testClient(app)).toThrow(/no primary agent.*"north", "root"/);
    expect(() => testClient(app, { agentId: 'south' })).toThrow(/no agent "south"/);
  });

  it('calls the app under test, not the one at publicUrl', async () => {
    const deployed = await loopbackServer((_, response) => response.end());
    try {
      await create({ publicUrl: `${deployed.url}/prefix` });
      await expect(testClient(app).send('Hi')).resolves.toHaveProperty('text', 'Hello, stranger');
      expect(deployed.requests).toHaveLength(0);
    } finally {
      await deployed.close();
    }
  });
});

it('testClient and describeTaskStore run under Vitest', async () => {
  const args = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--root',
    'test/fixtures/vitest',
    '--reporter',
    'json',
  ];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  const { testResults } = JSON.parse(stdout.slice(stdout.indexOf('{"numTotalTestSuites"')));
  const tests: { fullName: string; status: string }[] = testResults[0].assertionResults;
  expect(tests.filter(({ status }) => status !== 'passed')).toEqual([]);
  expect(tests.map(({ fullName }) => fullName)).toEqual(
    expect.arrayContaining(['testClient calls a skill', expect.stringMatching(/^TaskStore: /)]),
  );
}, 240_000);
