import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface LoopbackServer {
  url: string;
  port: number;
  requests: IncomingMessage[];
  close(): Promise<void>;
  /** Takes no more connections, and lets the requests under way finish. */
  closeGently(): Promise<unknown>;
}

/** A plain HTTP server that remembers its requests. */
export async function loopbackServer(
  listener: RequestListener,
  { host = '127.0.0.1', port = 0 } = {},
): Promise<LoopbackServer> {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    listener(request, response);
  });
  await once(server.listen(port, host), 'listening');
  const bound = (server.address() as AddressInfo).port;
  return {
    url: `http://${host}:${bound}`,
    port: bound,
    requests,
    closeGently: () => once(server.close(), 'close'),
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
