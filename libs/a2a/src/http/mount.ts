import type { Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { Logger } from '@nestjs/common';
import type { AbstractHttpAdapter, HttpAdapterHost } from '@nestjs/core';
import type { Endpoint } from '../protocol/endpoint.js';
import { type ExpressApp, mountOnExpress } from './express.js';
import { type FastifyApp, mountOnFastify } from './fastify.js';
import { Router } from './router.js';
import { cutUnusedAtShutdown } from './shutdown.js';

/**
 * Serves the agents on the app's HTTP adapter, if it has one. Call it from `onModuleInit`: the app's
 * middleware is then in place, and its not-found handler is not.
 */
export function mountHttp(adapterHost: HttpAdapterHost, endpoints: Endpoint[]): void {
  const adapter = adapterHost.httpAdapter as AbstractHttpAdapter | null | undefined;
  if (!adapter) return;
  const type = adapter.getType();
  if (type === 'fastify') mountOnFastify(adapter.getInstance<FastifyApp>(), new Router(endpoints));
  else if (type === 'express') mountOnExpress(adapter.getInstance<ExpressApp>(), new Router(endpoints));
  else throw new Error(`nest-a2a cannot run on the ${type} adapter. Use Fastify or Express.`);

  const server = adapter.getHttpServer() as Server;
  cutUnusedAtShutdown(server);
  for (const { agent, publicUrl } of endpoints.filter((endpoint) => endpoint.console)) {
    server.once('listening', () => {
      new Logger('A2A').log(
        `Console for ${agent.name}: ${publicUrl ?? localUrl(server)}${agent.path}/console`,
      );
    });
  }
}

function localUrl(server: Server): string {
  const bound = server.address();
  if (!bound || typeof bound === 'string') return '';
  const { address, family, port } = bound;
  const host =
    address === '::' || address === '0.0.0.0' ? 'localhost' : family === 'IPv6' ? `[${address}]` : address;
  return `${server instanceof TlsServer ? 'https' : 'http'}://${host}:${port}`;
}
