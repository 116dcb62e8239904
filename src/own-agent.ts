import type { Server } from 'node:http';
import { isIPv6 } from 'node:net';
import type { DynamicModule } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { AgentOptions } from 'nest-a2a';
import { A2aClientModule } from 'nest-a2a/client';
import { AuthModule } from './auth/auth.module.js';
import { CredentialsService } from './auth/credentials.service.js';

/**
 * The client `name`, for another of this app's agents, which it calls as the task's own caller.
 * A variable such as `SALES_AGENT_URL` says where that agent is, if not in this process.
 */
export function ownAgent(name: string, { path }: AgentOptions): DynamicModule {
  const variable = `${name.toUpperCase()}_AGENT_URL`;
  const originOf = ({ httpAdapter }: HttpAdapterHost): string => {
    const bound = (httpAdapter?.getHttpServer() as Server | undefined)?.address();
    if (!bound || typeof bound === 'string')
      throw new Error(
        `This process listens on no port, so set ${variable} to say where the ${name} agent is.`,
      );
    const host = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
    return `http://${isIPv6(host) ? `[${host}]` : host}:${bound.port}`;
  };
  return A2aClientModule.registerAsync({
    name,
    imports: [AuthModule],
    inject: [HttpAdapterHost, CredentialsService],
    useFactory: (host: HttpAdapterHost, credentials: CredentialsService) => ({
      // A function, because the app's own port is known only once it listens.
      url: process.env[variable] || (() => `${originOf(host)}${path}`),
      headers: ({ parent }) => credentials.headersFor(parent?.caller),
    }),
  });
}
