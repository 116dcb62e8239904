import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule } from 'nest-a2a';
import type { AgentClient, AgentReply } from 'nest-a2a/client';
import { testClient } from 'nest-a2a/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { salesAgent, SalesModule } from './sales.agent.js';
import { ScoringService } from './scoring.service.js';

const HEADER = 'leadId,company,industry,estimatedValue';
const ROW = '\nL-1, "Café, Teh", retail, 5';
const REPORT = { scores: [{ leadId: 'L-1', score: 15, recommendation: 'deprioritize' }], errors: [] };
const skillId = 'import-leads';

/** Its one file never ends, so only an import that streams can answer. */
const origin = createServer((request, response) => {
  if (request.url !== '/endless') return void response.writeHead(404).end();
  const more = (): unknown => response.write(`\nL-1,${'a'.repeat(100_000)},retail,5`);
  response.on('drain', more).write(HEADER);
  more();
});
let app: INestApplication;
let sales: AgentClient;

const csv = (bytes: string | Buffer, mediaType = 'text/csv') => ({
  files: [{ name: 'leads.csv', mediaType, bytes: Buffer.from(bytes) }],
});

async function expectAskedAgain({ question, task }: AgentReply, cause: string): Promise<void> {
  expect(question?.text).toContain(cause);
  expect((await sales.send(csv(HEADER + ROW), { taskId: task!.id })).data).toEqual(REPORT);
}

beforeAll(async () => {
  await once(origin.listen(0, '127.0.0.1'), 'listening');
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [salesAgent], outbound: { allow: ['127.0.0.1'] } }), SalesModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
  sales = testClient(app);
});

afterAll(async () => {
  await app.close();
  origin.close().closeAllConnections();
});

describe('import-leads', () => {
  const utf16 = Buffer.from(`\uFEFF${HEADER}${ROW}`, 'utf16le');

  it.each([
    ['UTF-16LE with a mark', csv(utf16)],
    ['UTF-16BE with a mark', csv(Buffer.from(utf16).swap16())],
    ['a mark that contradicts the charset', csv(utf16, 'text/csv; charset=utf-8')],
    ['a declared charset', csv(Buffer.from(HEADER + ROW, 'latin1'), 'text/csv; charset=windows-1252')],
  ])('decodes %s', async (_, message) => {
    const { data, files } = await sales.send(message, { skillId });
    expect(data).toEqual(REPORT);
    expect(await files[0]!.text()).toContain('L-1,"Café, Teh",retail,5,');
  });

  it('asks which column is which where one is unused and a field has none, and reports the rest', async () => {
    const file = csv(`${HEADER},Owner,No. HP,Asal,Asal,Empty${ROW},Sari,0812,Jakarta,referral,`);
    const { question } = await sales.send(file, { skillId });
    expect(question?.text).toContain(
      'for email, phone, source. Which column holds each: "Owner", "No. HP", "Asal (column 7)", "Asal (column 8)", or',
    );
    const twice = await question!.answer({ email: 'No. HP', phone: 'No. HP', source: '(none)' });
    expect(twice.question?.text).toContain('only one field');
    const { data } = await twice.question!.answer({
      email: '(none)',
      phone: 'No. HP',
      source: 'Asal (column 8)',
    });
    expect(data).toMatchObject({ scores: [{ score: 33 }], unusedColumns: ['Owner', 'Asal', 'Empty'] });
  });

  it('asks nothing about a column that is empty', async () => {
    const { data } = await sales.send(csv(`${HEADER},Owner${ROW},`), { skillId });
    expect(data).toEqual({ ...REPORT, unusedColumns: ['Owner'] });
  });

  it('asks again for a file in an undeclared encoding, and takes the next', async () => {
    const reply = await sales.send(csv(Buffer.from(HEADER + ROW, 'latin1')), { skillId });
    await expectAskedAgain(reply, 'in row 2 that is not UTF-8');
  });

  it.each([
    ['/gone', 'status 404'],
    ['/endless', 'larger than 10 MiB'],
  ])('asks again for the download %s, and takes the next file', async (path, cause) => {
    const url = `http://127.0.0.1:${(origin.address() as AddressInfo).port}${path}`;
    const reply = await sales.send(
      { files: [{ name: 'leads.csv', mediaType: 'text/csv', url }] },
      { skillId },
    );
    await expectAskedAgain(reply, cause);
  });

  it('reports its progress', async () => {
    const events = await lastValueFrom(
      sales.stream(csv(HEADER + ROW.repeat(5001)), { skillId }).pipe(toArray()),
    );
    const said = events.flatMap(({ statusUpdate }) => statusUpdate?.status.message?.parts[0]?.text ?? []);
    expect(said).toEqual(['Read 5000 rows.', 'Scored 5000 of 5001 rows.']);
  });

  it('gives the event loop a turn while it scores', async () => {
    const scoring = app.get(ScoringService);
    const score = scoring.score.bind(scoring);
    let inThisTurn = 0;
    let most = 0;
    const spy = jest.spyOn(scoring, 'score').mockImplementation((lead) => {
      if (inThisTurn++ === 0) setImmediate(() => (inThisTurn = 0));
      most = Math.max(most, inThisTurn);
      return score(lead);
    });
    await sales.send(csv(HEADER + ROW.repeat(500)), { skillId });
    spy.mockRestore();
    expect(most).toBe(100);
  });
});
