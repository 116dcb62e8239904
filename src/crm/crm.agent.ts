import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { ownAgent } from '../own-agent.js';
import { salesAgent } from '../sales/sales.agent.js';
import { CrmController } from './crm.controller.js';
import { ProspectsService } from './prospects.service.js';

@Module({
  imports: [ownAgent('sales', salesAgent)],
  controllers: [CrmController],
  providers: [ProspectsService],
})
export class CrmModule {}

export const crmAgent: AgentOptions = {
  name: 'CRM agent',
  description: 'Ranks prospects and makes them offers, with the help of the sales agent.',
  path: '/a2a/crm-agent',
  include: [CrmModule],
};
