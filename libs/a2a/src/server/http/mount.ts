import type { AddressInfo, Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { Logger } from '@nestjs/common';
import type { AbstractHttpAdapter, HttpAdapterHost } from '@nestjs/core';
import type { Endpoint } from '../protocol/endpoint.js';
import { type ExpressApp, mountOnExpress } from './express.js';
import { type FastifyApp, mountOnFastify } from './fastify.js';
import { Router, type Site } from './router.js';
import { cutStalledAtShutdown } from './shutdown.js';

/**
 * Serves the agents on the app's HTTP adapter, if it has one. Call it from `onModuleInit`: the app's
 * middleware is then in place, and its not-found handler is not.
 */
export function mountHttp(adapterHost: HttpAdapterHost, endpoints: Endpoint[], sites: Site[] = []): void {
  const adapter = adapterHost.httpAdapter as AbstractHttpAdapter | null | undefined;
  if (!adapter) {
    return new Logger('A2A').log(
      'This app has no HTTP server, so its agents take no HTTP requests. To serve them beside a microservice, use NestFactory.create and connectMicroservice.',
    );
  }
  const router = new Router(endpoints, sites);
  const doors = endpoints.flatMap(({ operations }) => operations.doors);
  const type = adapter.getType();
  if (type === 'fastify') mountOnFastify(adapter.getInstance<FastifyApp>(), router, doors);
  else if (type === 'express') mountOnExpress(adapter.getInstance<ExpressApp>(), router);
  else throw new Error(`nest-a2a cannot run on the ${type} adapter. Use Fastify or Express.`);

  const server = adapter.getHttpServer() as Server;
  cutStalledAtShutdown(server, ({ method, url }) => router.match(method, url) !== undefined);
  server.once('listening', () => {
    const logger = new Logger('A2A');
    for (const { agent, publicUrl = serverOrigin(adapterHost), console } of endpoints) {
      const skills = new Set(agent.skills.map(({ id }) => id));
      logger.log(`${agent.name} is at ${publicUrl}${agent.path}, with ${[...skills].join(', ')}`);
      if (console) logger.log(`Console for ${agent.name}: ${publicUrl}${agent.path}/console`);
    }
    for (const { name, path } of sites)
      logger.log(`${name}: ${endpoints[0]?.publicUrl ?? serverOrigin(adapterHost)}${path}`);
  });
}

/** The origin of the app's HTTP server, where no request tells it. By default the host is the one that it is bound to. */
export function serverOrigin({ httpAdapter }: HttpAdapterHost, hostname?: string): string {
  const server = httpAdapter?.getHttpServer() as Server | undefined;
  const address = server?.address();
  const bound = address && typeof address === 'object' ? address : undefined;
  const port = bound ? `:${bound.port}` : '';
  return `${server instanceof TlsServer ? 'https' : 'http'}://${hostname ?? hostOf(bound)}${port}`;
}

function hostOf(bound: AddressInfo | undefined): string {
  if (!bound || bound.address === '::' || bound.address === '0.0.0.0') return 'localhost';
  return bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
}
