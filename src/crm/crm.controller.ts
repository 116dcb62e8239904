import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, Emits, InvalidInputException, TaskContext } from 'nest-a2a';
import { AgentClient, InjectAgent } from 'nest-a2a/client';
import { DiscountRequest } from '../sales/discount.dto.js';
import { approveDiscount, scoreLead } from '../sales/sales.contracts.js';
import { Offer } from './offer.dto.js';
import { ProspectsService } from './prospects.service.js';
import { ProspectQuery, Ranking } from './ranking.dto.js';

@Controller()
export class CrmController {
  constructor(
    private readonly prospects: ProspectsService,
    @InjectAgent('sales') private readonly sales: AgentClient,
  ) {}

  @AgentSkill({
    id: 'qualify-prospects',
    description:
      'Finds the prospects in an industry, and ranks them by the score that the sales agent gives.',
  })
  @Emits('data', Ranking)
  async qualify(@DataPart() { industry }: ProspectQuery, @CurrentTask() task: TaskContext): Promise<Ranking> {
    const scored = await Promise.all(
      this.prospects.inIndustry(industry).map(async (lead) => {
        const { score, recommendation } = await this.sales.call(scoreLead, lead, { parent: task });
        const { leadId, company, estimatedValue } = lead;
        return { leadId, company, estimatedValue, score, recommendation };
      }),
    );
    return { industry, prospects: scored.toSorted((a, b) => b.score - a.score) };
  }

  @AgentSkill({
    id: 'offer-discount',
    description: 'Offers a prospect, such as P-102, a discount. The sales agent may ask for approval first.',
  })
  @Emits('data', Offer)
  async offer(@DataPart() request: DiscountRequest, @CurrentTask() task: TaskContext): Promise<Offer> {
    const prospect = this.prospects.find(request.leadId);
    if (!prospect)
      throw new InvalidInputException([{ pointer: '/leadId', message: 'is not a known prospect' }]);
    const { leadId, company, estimatedValue } = prospect;
    const { percent } = request;

    // With `parent`, the sales agent's question goes to this task's caller, and the answer comes back down.
    const { status } = await this.sales.call(approveDiscount, { leadId, percent }, { parent: task });
    const granted = status === 'confirmed';
    const price = granted ? Math.round(estimatedValue * (1 - percent / 100)) : estimatedValue;
    return { leadId, company, percent, granted, price };
  }
}
