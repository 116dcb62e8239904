import type { Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { HttpAdapterHost } from '@nestjs/core';

/** The origin of the app's HTTP server under this host name, for a call that did not come through it. */
export function serverOrigin({ httpAdapter }: HttpAdapterHost, hostname: string): string {
  const server = httpAdapter?.getHttpServer() as Server | undefined;
  const bound = server?.address();
  const port = bound && typeof bound === 'object' ? `:${bound.port}` : '';
  return `${server instanceof TlsServer ? 'https' : 'http'}://${hostname}${port}`;
}
