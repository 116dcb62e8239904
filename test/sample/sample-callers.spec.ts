import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { ClientFactory } from '@a2a-js/sdk/client';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { ClientFactory as LegacyClientFactory } from 'a2a-sdk-v03/client';
import { createParser } from 'eventsource-parser';
import { A2aModule, firstDataPart, partsToText } from 'nest-a2a';
import { crmAgent, CrmModule } from '../../src/crm/crm.agent.js';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';
import { travelAgent, TravelModule } from '../../src/travel/travel.agent.js';

const lead = {
  leadId: 'L-1024',
  company: 'PT Nusantara Maju',
  industry: 'logistics',
  estimatedValue: 250000000,
  contact: { email: 'sales@nusantara.example', phone: '+62 21 5555 0101' },
};
const score = { leadId: 'L-1024', score: 81, recommendation: 'contact-now' };

const directory = mkdtempSync(join(tmpdir(), 'sample-'));
let app: INestApplication;
let origin: string;

beforeAll(async () => {
  Object.assign(process.env, {
    DATA_DIR: directory,
    DATABASE_URL: '',
    TRAVEL_MODEL: '',
  });
  const agents = [salesAgent, crmAgent, travelAgent];
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents }), SalesModule, CrmModule, TravelModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
  await app.listen(0, '127.0.0.1');
  origin = await app.getUrl();
});

afterAll(async () => {
  await app.close();
  rmSync(directory, { recursive: true });
});

function post(path: string, body: string): Promise<Response> {
  return fetch(origin + path, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
}

/** The result of each response, whether they came as one body or as a stream. */
async function rpc(path: string, method: string, params: unknown): Promise<any[]> {
  const response = await post(path, JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }));
  const text = await response.text();
  if (!response.headers.get('content-type')?.startsWith('text/event-stream'))
    return [JSON.parse(text).result];
  const results: unknown[] = [];
  createParser({ onEvent: ({ data }) => results.push(JSON.parse(data).result) }).feed(text);
  return results;
}

async function collect<T>(events: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const event of events) all.push(event);
  return all;
}

const modern = (data: unknown, taskId?: string) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER', taskId, parts: [{ data }] },
});
const legacy = (data: any, taskId?: string): any => ({
  message: {
    kind: 'message',
    messageId: randomUUID(),
    role: 'user',
    taskId,
    parts: [{ kind: 'data', data }],
  },
});
const SALES = '/a2a/sales-agent';
const sdk = () => new ClientFactory().createFromUrl(`${origin}${SALES}/`);
const sdk03 = () => new LegacyClientFactory().createFromUrl(`${origin}${SALES}/`);

interface Caller {
  send(data: unknown, taskId?: string): Promise<any>;
  stream(data: unknown): Promise<any[]>;
}

const callers: Record<string, Caller> = {
  'plain JSON-RPC': {
    send: async (data, taskId) => (await rpc(SALES, 'SendMessage', modern(data, taskId)))[0].task,
    stream: (data) => rpc(SALES, 'SendStreamingMessage', modern(data)),
  },
  "the SDK's client": {
    send: async (data, taskId) =>
      Task.toJSON(
        (await (await sdk()).sendMessage(SendMessageRequest.fromJSON(modern(data, taskId)))) as Task,
      ),
    stream: async (data) => {
      const events = await collect(
        (await sdk()).sendMessageStream(SendMessageRequest.fromJSON(modern(data))),
      );
      return events.map((event) => StreamResponse.toJSON(event));
    },
  },
  "the 0.3 SDK's client": {
    send: async (data, taskId) => (await sdk03()).sendMessage(legacy(data, taskId)),
    stream: async (data) => collect((await sdk03()).sendMessageStream(legacy(data))),
  },
};

describe.each(Object.entries(callers))('the sales agent, called by %s', (_, caller) => {
  it('scores a lead that names no skill', async () => {
    const task = await caller.send(lead);
    expect(task.status.state).toMatch(/completed/i);
    expect(task.artifacts).toMatchObject([{ artifactId: 'response', parts: [{ data: score }] }]);
  });

  it('streams the score, and then the end', async () => {
    const events = (await caller.stream(lead)).map(
      (event) => event.artifactUpdate ?? event.statusUpdate ?? event,
    );
    expect(events.slice(-2)).toMatchObject([
      { artifact: { parts: [{ data: score }] }, lastChunk: true },
      { status: { state: expect.stringMatching(/completed/i) } },
    ]);
  });

  it('asks again for "a lot", and completes the same task once that is corrected', async () => {
    const asked = await caller.send({ ...lead, estimatedValue: 'a lot' });
    expect(asked.status.state).toMatch(/input.required/i);
    expect(partsToText(asked.status.message.parts)).toMatch(/estimatedValue.*must be a number/);

    expect(await caller.send(lead, asked.id)).toMatchObject({
      id: asked.id,
      artifacts: [{ parts: [{ data: score }] }],
    });
  });
});

describe('the travel agent', () => {
  it('gives a 0.3 caller a Rome itinerary in data-0, and the same from tasks/get', async () => {
    const response = await post(
      '/a2a/travel-agent/',
      '{"jsonrpc":"2.0","id":6,"method":"message/send","params":{"message":{"messageId":"m-1","contextId":null,"role":"user","parts":[{"kind":"text","text":"I want two days in Rome, leaving from New York, mid-range, mostly food and history. Give me structured data for my booking system."}]}}}',
    );
    const { result: task }: any = await response.json();

    expect(task.status.state).toBe('completed');
    expect(task.artifacts.map(({ artifactId }: any) => artifactId)).toEqual(['data-0', 'response']);
    expect(firstDataPart(task.artifacts[0].parts)).toMatchObject({
      itinerary: {
        origin: 'New York',
        destination: 'Rome',
        level: 'mid-range',
        days: [
          { activities: [{ name: 'Colosseum and Forum' }, { name: 'Trastevere food walk' }] },
          { activities: [{ name: 'Catacombs of the Appian Way' }, { name: 'Pasta class in Testaccio' }] },
        ],
      },
    });
    expect(await rpc('/a2a/travel-agent/', 'tasks/get', { id: task.id })).toEqual([task]);
  });
});

describe('requests.http', () => {
  it('has only requests that end as their titles say', async () => {
    const bodies = new Map<string, unknown>();
    const fill = (text: string): string =>
      text
        .replaceAll('{{origin}}', origin)
        .replaceAll('{{$guid}}', randomUUID())
        .replace(/{{(\w+)\.response\.body\.\$\.([\w.]+)}}/g, (_, name: string, path: string) =>
          path.split('.').reduce((value: any, key) => value[key], bodies.get(name)),
        );

    for (const request of readFileSync('requests.http', 'utf8').split(/^### /m).slice(1)) {
      const [head = '', body] = fill(request).trim().split('\n\n');
      const [, method, url = ''] = /^(GET|POST) (.+)$/m.exec(head) ?? [];
      const headers = [...head.matchAll(/^([\w-]+): (.+)$/gm)].map(([, name, value]) => [name!, value!]);
      const response = await fetch(url, { method, headers, body });
      const text = await response.text();

      const name = /@name (\w+)/.exec(head)?.[1];
      if (name) bodies.set(name, JSON.parse(text));
      const ending =
        method === 'GET' ? /"properties"/ : /\basks\b/.test(head) ? /input.required/i : /completed/i;
      expect([head, response.status, text]).toEqual([head, 200, expect.stringMatching(ending)]);
    }
    expect(bodies.size).toBeGreaterThan(0);
  });
});
