// The messages have the shapes that @google/adk 2.0 and @mastra/core 1.85 send.
import { randomUUID } from 'node:crypto';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule, partsToText } from 'nest-a2a';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';

const lead = { leadId: 'L-1', company: 'Acme', industry: 'logistics', estimatedValue: 250000000 };
const discount = JSON.stringify({ leadId: 'L-1', percent: 25 });

let app: INestApplication;
let url: string;
beforeAll(async () => {
  const imports = [A2aModule.forRoot({ agents: [salesAgent] }), SalesModule];
  app = (await Test.createTestingModule({ imports }).compile()).createNestApplication(new FastifyAdapter());
  await app.listen(0, '127.0.0.1');
  url = `${await app.getUrl()}/a2a/sales-agent/`;
});
afterAll(() => app.close());

/** Says one thing after another in a conversation, and gives the text of each reply. */
type Caller = () => (said: string | object) => Promise<string>;

async function send(message: object): Promise<{ task: any; text: string }> {
  const params = { message: { kind: 'message', messageId: randomUUID(), role: 'user', ...message } };
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'message/send', params }),
  });
  const { result: task } = (await response.json()) as any;
  return { task, text: partsToText((task.artifacts?.at(-1) ?? task.status.message).parts) };
}

/** Sends only text, and the context's id but never the task's. */
const adk: Caller = () => {
  let contextId: string | undefined;
  return async (said) => {
    const parts = [{ kind: 'text', text: typeof said === 'string' ? said : JSON.stringify(said) }];
    const metadata = { adk_app_name: 'app', adk_user_id: 'u', adk_session_id: 's' };
    const { task, text } = await send({ contextId, parts, metadata });
    contextId = task.contextId;
    return text;
  };
};

/** Resumes the task, and sends data both as text and as a data part. It reads only text. */
const mastra: Caller = () => {
  let ids = {};
  return async (said) => {
    const parts =
      typeof said === 'string'
        ? [{ kind: 'text', text: said }]
        : [
            { kind: 'text', text: JSON.stringify(said, null, 2) },
            { kind: 'data', data: said },
          ];
    const { task, text } = await send({ ...ids, parts });
    ids = { taskId: task.id, contextId: task.contextId };
    return text;
  };
};

describe.each([
  ["ADK's remote agent", adk],
  ["Mastra's A2AAgent", mastra],
])('%s', (_, caller) => {
  it('gets a lead scored, from prose and then what the question asks for', async () => {
    const say = caller();
    expect(await say('Please score our lead Acme.')).toContain('Which skill');
    const result = await say(`score-lead ${JSON.stringify(lead)}`);
    expect(JSON.parse(result)).toMatchObject({ leadId: 'L-1', score: 61 });
  });

  it('gets a discount approved, though it first answers in words', async () => {
    const say = caller();
    expect(await say(`Grant this discount: ${discount}`)).toContain('Approve 25%');
    expect(await say('yes')).toContain('Approve 25%');
    expect(JSON.parse(await say({ approved: true }))).toMatchObject({ percent: 25, status: 'confirmed' });
  });
});
