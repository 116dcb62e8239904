import { readFileSync } from 'node:fs';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule } from 'nest-a2a';
import type { AgentClient, AgentReply } from 'nest-a2a/client';
import { advanceTime, testClient } from 'nest-a2a/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { DiscountService } from './discount.service.js';
import { salesAgent, SalesModule } from './sales.agent.js';
import { approveDiscount, scoreLead } from './sales.contracts.js';

const lead = { leadId: 'L-1', company: 'Acme', industry: 'logistics', estimatedValue: 100_000_000 };

let app: INestApplication;
let sales: AgentClient;

beforeAll(async () => {
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [salesAgent] }), SalesModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
  sales = testClient(app);
});

afterAll(() => app.close());

describe('score-lead', () => {
  it.each([
    [{}, 55, 'nurture'],
    [{ contact: { email: 'a@acme.example' }, source: 'Referral' }, 77, 'contact-now'],
    [{ industry: 'beekeeping', estimatedValue: 0 }, 5, 'deprioritize'],
  ])('scores a lead with %j as %d', async (change, score, recommendation) => {
    expect(await sales.call(scoreLead, { ...lead, ...change })).toEqual({
      leadId: 'L-1',
      score,
      recommendation,
    });
  });

  it('serves a caller that sends and reads only text', async () => {
    const which = await sales.send('Hello, what can you do?');
    expect(which.text).toContain('score-lead');

    const shape = await sales.send('score-lead', { taskId: which.task!.id });
    for (const field of Object.keys(lead)) expect(shape.text).toContain(field);

    const fenced = ['Here it is:', '```json', JSON.stringify(lead), '```'].join('\n');
    const result = await sales.send(fenced, { taskId: which.task!.id });
    expect(JSON.parse(result.text)).toEqual({ leadId: 'L-1', score: 55, recommendation: 'nurture' });
  });
});

describe('score-leads', () => {
  it('streams one score at a time', async () => {
    const data = [lead, { ...lead, leadId: 'L-2', industry: 'retail' }];
    const events = await lastValueFrom(sales.stream({ data }, { skillId: 'score-leads' }).pipe(toArray()));

    const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts[0]?.data ?? []);
    expect(chunks).toMatchObject([
      { leadId: 'L-1', score: 55 },
      { leadId: 'L-2', score: 45 },
    ]);
  });
});

describe('import-leads', () => {
  const clean = readFileSync('src/sales/leads.csv', 'utf8');
  const delimited = (by: string): string => clean.replace(/,(?! Teh)/g, by);
  const upload = (text: string, mediaType = 'text/csv'): Promise<AgentReply> =>
    sales.send(
      { files: [{ name: 'leads.csv', mediaType, bytes: Buffer.from(text) }] },
      { skillId: 'import-leads' },
    );

  it.each([
    ['a clean file', clean],
    ['semicolons and decimal commas', delimited(';').replace('12500000.5', '12.500.000,5')],
    ['tabs', delimited('\t')],
    ['a byte-order mark and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['another letter case in the header', clean.replace(/^.*/, (header) => header.toUpperCase())],
    ['a title', `"Hot" leads, March; all regions\n\n${delimited(';')}`],
    ['empty rows', clean.replaceAll('\n', '\n\n,,,,,,\n')],
  ])('gives the same scores for %s', async (_, text) => {
    expect((await upload(text)).data).toEqual({
      scores: [
        { leadId: 'L-1024', score: 81, recommendation: 'contact-now' },
        { leadId: 'L-1025', score: 53, recommendation: 'nurture' },
        { leadId: 'L-1026', score: 5, recommendation: 'deprioritize' },
      ],
      errors: [],
    });
  });

  it('reports a wrong row by its number, and sends the others back scored', async () => {
    const { data, files } = await upload(clean.replace('900000', '900.000'));

    expect(data).toMatchObject({ errors: [{ row: 4, reason: expect.stringContaining('900 or 900000') }] });
    expect((await files[0]!.text()).trim().split('\n').slice(1)).toEqual([
      "L-1024,PT Nusantara Maju,logistics,250000000,sales@nusantara.example,'+62 21 5555 0101,,81,contact-now",
      'L-1025,"Kopi, Teh & Café",retail,12500000.5,halo@kopi.example,,referral,53,nurture',
    ]);
  });

  it('asks again for a file that lacks a column', async () => {
    const { question } = await upload(clean.replace('industry', 'sector'));
    expect(question?.text).toContain('no column for industry');
  });

  it('refuses a PNG named leads.csv', async () => {
    await expect(upload('\x89PNG', 'image/png')).rejects.toMatchObject({ code: -32005 });
  });
});

describe('approve-discount', () => {
  it('confirms up to 10% at once', async () => {
    expect(await sales.call(approveDiscount, { leadId: 'L-1', percent: 10 })).toMatchObject({
      status: 'confirmed',
    });
  });

  it.each([
    [true, 'confirmed'],
    [false, 'released'],
  ])('reserves once and, when approved is %s, has it %s', async (approved, status) => {
    const leadId = `L-${status}`;
    const ledger = (): unknown => app.get(DiscountService).forLead(leadId);

    const { task } = await sales.send({ data: { leadId, percent: 15 } });
    const offTopic = await sales.send('What is the weather?', { taskId: task!.id });
    expect(offTopic.question?.text).toContain(`Approve 15% off for ${leadId}?`);
    expect(ledger()).toMatchObject([{ status: 'reserved' }]);

    const { data } = await sales.send(JSON.stringify({ approved }), { taskId: task!.id });
    expect(data).toMatchObject({ leadId, percent: 15, status });
    expect(ledger()).toEqual([data]);
  });

  it('refuses a cancel once it is confirming', async () => {
    const discounts = app.get(DiscountService);
    const { task } = await sales.send({ data: { leadId: 'L-late', percent: 15 } });
    const confirm = discounts.confirm.bind(discounts);
    let refusal: unknown;
    jest.spyOn(discounts, 'confirm').mockImplementationOnce((async (discount: never) => {
      refusal = await sales.cancel(task!.id).catch((error: unknown) => error);
      return confirm(discount);
    }) as never);

    await sales.send('{"approved":true}', { taskId: task!.id });
    expect(refusal).toMatchObject({ code: -32002 });
    expect(discounts.forLead('L-late')).toMatchObject([{ status: 'confirmed' }]);
  });

  it.each([
    ['is canceled', (id: string) => sales.cancel(id), 'TASK_STATE_CANCELED'],
    ['gets no answer in three days', () => advanceTime(app, 3 * 24 * 60 * 60 * 1000), 'TASK_STATE_REJECTED'],
  ])('releases the reservation of a task that %s', async (leadId, end, state) => {
    const { task } = await sales.send({ data: { leadId, percent: 15 } });
    await end(task!.id);
    await advanceTime(app, 0);
    expect((await sales.getTask(task!.id)).status.state).toBe(state);
    expect(app.get(DiscountService).forLead(leadId)).toMatchObject([{ status: 'released' }]);
  });
});
