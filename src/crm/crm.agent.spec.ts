import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule, A2aTasks } from 'nest-a2a';
import { type AgentClient, InputRequiredError } from 'nest-a2a/client';
import { testClient } from 'nest-a2a/testing';
import { filter, firstValueFrom } from 'rxjs';
import { DiscountService } from '../sales/discount.service.js';
import { salesAgent, SalesModule } from '../sales/sales.agent.js';
import { scoreLead } from '../sales/sales.contracts.js';
import { crmAgent, CrmModule } from './crm.agent.js';
import { offerDiscount, qualifyProspects } from './crm.contracts.js';
import { ProspectsService } from './prospects.service.js';

let app: INestApplication;
let crm: AgentClient;

beforeEach(async () => {
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [salesAgent, crmAgent] }), SalesModule, CrmModule],
  }).compile();
  app = module.createNestApplication(new FastifyAdapter());
  crm = testClient(app, { agentId: 'crm-agent' });
});

afterEach(() => app.close());

describe('qualify-prospects', () => {
  it('ranks the prospects of an industry by the score that the sales agent gives', async () => {
    const { prospects } = await crm.call(qualifyProspects, { industry: ' Logistics' });

    expect(prospects.map(({ leadId }) => leadId)).toEqual(['P-102', 'P-103', 'P-101']);
    const sales = testClient(app, { agentId: 'sales-agent' });
    const { score } = await sales.call(scoreLead, app.get(ProspectsService).find('P-102')!);
    expect(prospects[0]).toMatchObject({ company: 'PT Samudra Peti Kemas', score });
  });

  it('finds nobody in an industry that it does not know', async () => {
    await expect(crm.call(qualifyProspects, { industry: 'whaling' })).resolves.toMatchObject({
      prospects: [],
    });
  });
});

describe('offer-discount', () => {
  it('grants a small discount at once', async () => {
    const offer = await crm.call(offerDiscount, { leadId: 'P-101', percent: 10 });
    expect(offer).toMatchObject({ granted: true, price: 16_200_000 });
  });

  it.each([
    { approved: true, price: 615_000_000, status: 'confirmed' },
    { approved: false, price: 820_000_000, status: 'released' },
  ])(
    "passes the sales agent's question up, and approved: $approved down",
    async ({ approved, price, status }) => {
      const question = await crm
        .call(offerDiscount, { leadId: 'P-102', percent: 25 })
        .catch((error) => error);
      expect(question).toBeInstanceOf(InputRequiredError);
      expect(question.text).toContain('Approve 25% off for P-102?');

      await expect(question.answer({ approved })).resolves.toMatchObject({ granted: approved, price });
      expect(app.get(DiscountService).forLead('P-102')).toMatchObject([{ status }]);
    },
  );

  it("cancels the sales agent's task when its own is canceled", async () => {
    const { task } = await crm.send({ data: { leadId: 'P-102', percent: 25 } });
    const tasks = app.get(A2aTasks);
    const canceledBelow = firstValueFrom(
      tasks.events$.pipe(
        filter(({ statusUpdate }) => statusUpdate?.status.state === 'TASK_STATE_CANCELED'),
        filter(({ statusUpdate }) => statusUpdate?.taskId !== task?.id),
      ),
    );

    await crm.cancel(task!.id);

    const { statusUpdate } = await canceledBelow;
    await expect(tasks.get(statusUpdate!.taskId)).resolves.toMatchObject({ skillId: 'approve-discount' });
  });

  it('asks again for a prospect that it does not know', async () => {
    const question = await crm.call(offerDiscount, { leadId: 'P-999', percent: 5 }).catch((error) => error);
    expect(question.errors).toEqual([{ pointer: '/leadId', message: 'is not a known prospect' }]);
    await expect(question.answer({ leadId: 'P-301', percent: 5 })).resolves.toMatchObject({ granted: true });
  });
});
