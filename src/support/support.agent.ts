import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { configuredModel } from '../model.js';
import { ordersAgent } from '../orders/orders.agent.js';
import { ownAgent } from '../own-agent.js';
import { salesAgent } from '../sales/sales.agent.js';
import { MODEL, SupportController } from './support.controller.js';

/** It needs a model, so the app imports it only when `MODEL` is set. */
@Module({
  imports: [ownAgent('sales', salesAgent), ownAgent('orders', ordersAgent)],
  controllers: [SupportController],
  providers: [{ provide: MODEL, useFactory: configuredModel }],
})
export class SupportModule {}

export const supportAgent: AgentOptions = {
  name: 'Support agent',
  description: 'Helps with orders, leads and discounts, by asking the orders and sales agents.',
  path: '/a2a/support-agent',
  include: [SupportModule],
};
