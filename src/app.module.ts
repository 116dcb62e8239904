import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { A2aModule } from 'nest-a2a';
import { agents } from './agents.js';
import { AppController } from './app.controller.js';
import { AuthModule } from './auth/auth.module.js';
import { secured } from './auth/secured.js';
import { dashboard, identify } from './auth/staff.guard.js';
import { CrmModule } from './crm/crm.agent.js';
import { OrdersModule } from './orders/orders.agent.js';
import { SalesModule } from './sales/sales.agent.js';
import { storage } from './storage.js';
import { SupportModule } from './support/support.agent.js';
import { Checkpoints } from './travel/checkpoints.js';
import { TravelModule } from './travel/travel.agent.js';

@Module({
  imports: [
    A2aModule.forRootAsync({
      imports: [TravelModule],
      inject: [Checkpoints],
      useFactory: (checkpoints: Checkpoints) => ({
        agents: agents.map(secured),
        publicUrl: process.env.PUBLIC_URL,
        // Set OUTBOUND_ALLOW=127.0.0.1 to try a webhook or a file URL on this machine.
        outbound: { allow: ['public', ...(process.env.OUTBOUND_ALLOW?.match(/[^\s,]+/g) ?? [])] },
        retention: { onRemove: checkpoints.remove },
        console: true,
        dashboard: dashboard(),
        identify,
        ...storage(),
      }),
    }),
    TerminusModule,
    AuthModule,
    SalesModule,
    CrmModule,
    TravelModule,
    OrdersModule,
    ...(process.env.MODEL ? [SupportModule] : []),
  ],
  controllers: [AppController],
})
export class AppModule {}
