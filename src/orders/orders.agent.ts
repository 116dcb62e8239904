import { Module } from '@nestjs/common';
import type { AgentOptions } from 'nest-a2a';
import { AuthModule } from '../auth/auth.module.js';
import { OrdersController } from './orders.controller.js';
import { OrdersService } from './orders.service.js';
import { ReturnsController } from './returns.controller.js';
import { ReturnsService } from './returns.service.js';

@Module({
  imports: [AuthModule],
  controllers: [OrdersController, ReturnsController],
  providers: [OrdersService, ReturnsService],
})
export class OrdersModule {}

export const ordersAgent: AgentOptions = {
  name: 'Orders agent',
  description: "Looks up a customer's orders and refunds them.",
  path: '/a2a/orders-agent',
  include: [OrdersModule],
};
