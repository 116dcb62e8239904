import type { AddressInfo, Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { HttpAdapterHost } from '@nestjs/core';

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
