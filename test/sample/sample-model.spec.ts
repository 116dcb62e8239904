import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { fromJsonSchema, type AgentClient } from 'nest-a2a/client';
import { testClient } from 'nest-a2a/testing';
import { SENTENCES } from '../../src/support/evaluation/sentences.js';
import { calling, modelServer } from '../support/models/server.js';

const models = modelServer();
const directory = mkdtempSync(join(tmpdir(), 'sample-model-'));
const before = { ...process.env };
let app: INestApplication;
const agent = (name: string): AgentClient => testClient(app, { agentId: `${name}-agent` });
const refunded = async (id: number) =>
  ((await (await fetch(`${await app.getUrl()}/orders/${id}`)).json()) as any).refundedCents;

beforeAll(async () => {
  Object.assign(process.env, {
    MODEL: 'small',
    MODEL_URL: models.url,
    DATA_DIR: directory,
    TRAVEL_MODEL: '',
  });
  // The sample reads MODEL as it loads.
  const { AppModule } = await import('../../src/app.module.js');
  app = await NestFactory.create(AppModule, new FastifyAdapter(), { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
});
afterAll(async () => {
  await app.close();
  process.env = before;
  rmSync(directory, { recursive: true });
});

describe('the sample with a model', () => {
  it('scores a lead from two sentences', async () => {
    models.script(
      calling('score-lead', { leadId: 'L-7', company: 'Acme', industry: 'retail' }),
      calling('score-lead', { estimatedValue: 5e6 }),
      calling('fill_in', { estimatedValue: 5e6 }),
    );
    const { contextId, text } = await agent('sales').send('Score lead L-7: Acme, in retail.');
    expect(text).toContain('estimatedValue');

    expect((await agent('sales').send('About 5 million.', { contextId })).data).toMatchObject({
      leadId: 'L-7',
      score: expect.any(Number),
    });
  });

  it('refunds from prose only after a confirmation', async () => {
    models.script(calling('refund-order', { id: 1041, reason: 'broken', amountCents: 500 }));
    const asked = await agent('orders').send('Refund 5 dollars of order 1041, it arrived broken');
    expect([asked.text, await refunded(1041)]).toEqual([expect.stringContaining('1041'), 0]);

    await agent('orders').send('yes', { taskId: asked.task!.id });
    expect(await refunded(1041)).toBe(500);
  });

  it("does not let the model reach another customer's order", async () => {
    models.script(calling('get-order', { id: 2001 }));
    await expect(agent('orders').send('Show order 2001')).rejects.toMatchObject({ reason: 'refused' });
  });

  it('has a support agent that uses both agents, and asks before it refunds', async () => {
    models.script(
      {
        calls: [
          ['get-order', { id: 1042 }],
          ['approve-discount', { leadId: 'L-7', percent: 5 }],
          ['get-order', { id: 2001 }],
        ],
      },
      calling('refund-order', { id: 1042, reason: 'broken', amountCents: 700 }),
      { text: 'Done.' },
    );
    const asked = await agent('support').send('My grinder is broken, and L-7 wants 5% off.');
    expect([asked.text, await refunded(1042)]).toEqual([expect.stringContaining('"amountCents": 700'), 0]);

    expect((await agent('support').send('yes', { contextId: asked.contextId })).text).toBe('Done.');
    expect(await refunded(1042)).toBe(700);
    expect(models.results.join()).toMatch(/Burr grinder[^]*confirmed/);
    expect(models.results.join()).not.toContain('Milk jug');
    expect(models.requests).toHaveLength(3);
  });
});

describe('the evaluation', () => {
  /** A label's data, with text in place of each pattern. */
  const plain = (data: unknown) =>
    JSON.parse(JSON.stringify(data, (_, value) => (value instanceof RegExp ? value.source : value)));

  it("has labels that agree with the skills' schemas", async () => {
    const skills = await (await import('../../src/support/evaluation/evaluate.js')).sampleSkills();

    for (const { agent: name, kind, text, skillId, data } of SENTENCES.filter((each) => each.skillId)) {
      const { inputSchema } = skills[name].find(({ id }) => id === skillId)!;
      const { issues } = await fromJsonSchema(inputSchema!)['~standard'].validate(plain(data));
      expect([text, issues ? 'field missing' : 'complete']).toEqual([text, kind]);
    }
  });

  it('counts a guess, a wrong skill and an error as misses', async () => {
    const { evaluate } = await import('../../src/support/evaluation/evaluate.js');
    const { modelRouter } = await import('../../src/model.js');
    models.otherwise = ({ messages }) => {
      const { text, skillId, data } = SENTENCES.find(
        (each) => each.text === JSON.parse(messages[0]!.text).message,
      )!;
      if (text === 'Refund order 1042.') return calling(skillId!, { id: 1042, reason: 'guessed' });
      if (text === 'Where is order 1043?') return calling('refund-order', data);
      if (text === 'Hello!') return { status: 500 };
      return skillId
        ? calling(skillId, plain(Array.isArray(data) ? { value: data } : data))
        : calling('none_of_these');
    };
    const lines: string[] = [];
    await evaluate(modelRouter()!, (line) => lines.push(line));

    expect(lines.map((line) => line.split('\n')[0])).toEqual([
      'Where is order 1043?',
      'Refund order 1042.',
      'Hello!',
      'complete: 21 of 22 right',
      'field missing: 9 of 10 right',
      'no skill: 7 of 8 right',
    ]);
  });
});
