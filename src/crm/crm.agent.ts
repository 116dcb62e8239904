import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { A2aClientModule } from 'nest-a2a/client';
import { CrmController } from './crm.controller.js';
import { ProspectsService } from './prospects.service.js';

@Module({
  imports: [A2aClientModule.register({ name: 'sales', agentId: 'sales-agent' })],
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
