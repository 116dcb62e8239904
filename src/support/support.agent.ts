import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { A2aClientModule } from 'nest-a2a/client';
import { configuredModel } from '../model.js';
import { MODEL, SupportController } from './support.controller.js';

/** It needs a model, so the app imports it only when `MODEL` is set. */
@Module({
  imports: [
    A2aClientModule.register({ name: 'sales', agentId: 'sales-agent' }),
    A2aClientModule.register({ name: 'orders', agentId: 'orders-agent' }),
  ],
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
