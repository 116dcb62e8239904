import type { Server } from 'node:http';
import { isIPv6 } from 'node:net';
import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { AgentOptions } from 'nest-a2a';
import { A2aClientModule } from 'nest-a2a/client';
import { AuthModule } from '../auth/auth.module.js';
import { CredentialsService } from '../auth/credentials.service.js';
import { salesAgent } from '../sales/sales.agent.js';
import { CrmController } from './crm.controller.js';
import { ProspectsService } from './prospects.service.js';

@Module({
  imports: [
    A2aClientModule.registerAsync({
      name: 'sales',
      imports: [AuthModule],
      inject: [HttpAdapterHost, CredentialsService],
      useFactory: (host: HttpAdapterHost, credentials: CredentialsService) => ({
        // A function, because the app's own port is known only once it listens.
        url: process.env.SALES_AGENT_URL || (() => `${ownOrigin(host)}${salesAgent.path}`),
        headers: ({ parent }) => credentials.headersFor(parent?.caller),
      }),
    }),
  ],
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

function ownOrigin({ httpAdapter }: HttpAdapterHost): string {
  const bound = (httpAdapter?.getHttpServer() as Server | undefined)?.address();
  if (!bound || typeof bound === 'string') {
    throw new Error(
      'This process listens on no port, so set SALES_AGENT_URL to say where the sales agent is.',
    );
  }
  const host = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${bound.port}`;
}
