import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { DiscountService } from './discount.service.js';
import { SalesController } from './sales.controller.js';
import { ScoringService } from './scoring.service.js';

@Module({ controllers: [SalesController], providers: [ScoringService, DiscountService] })
export class SalesModule {}

export const salesAgent: AgentOptions = {
  name: 'Sales agent',
  description: 'Qualifies leads and grants discounts.',
  path: '/a2a/sales-agent',
  primary: true,
  include: [SalesModule],
};
