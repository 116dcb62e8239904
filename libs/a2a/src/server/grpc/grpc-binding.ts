import { A2AService } from '@a2a-js/sdk/server/grpc';
import {
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  status,
  type ServerInterceptor,
} from '@grpc/grpc-js';
import type { AgentBinding, Endpoint } from '../protocol/endpoint.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { tooLarge } from '../../wire/depth.js';
import { METHODS } from './codecs.js';
import { serveStream, serveUnary } from './serve-call.js';
import { statusOf } from './status.js';

/** Where an agent's gRPC server listens. */
export interface GrpcBindingOptions {
  /** The `host:port` to listen on, such as `'0.0.0.0:50051'`. Port 0 takes a free one. */
  address: string;
  /** What the card tells callers to dial. Default: `address`, with `publicUrl`'s host in place of a wildcard. */
  publicAddress?: string;
  /** Default: plain text, for use behind a proxy that ends TLS. */
  credentials?: ServerCredentials;
}

/** How long closing waits for calls under way. A stream whose reader has stalled never ends by itself. */
const CLOSE_MS = 1000;

/** Serves an agent over gRPC too, on a port of its own. Give it as the agent's `grpc` option. */
export function grpcBinding(options: GrpcBindingOptions): AgentBinding {
  checkKnown(options, { address: true, publicAddress: true, credentials: true }, 'grpcBinding');
  return new GrpcBinding(options);
}

class GrpcBinding implements AgentBinding {
  address: string;
  private readonly host: string;
  private server: Server | undefined;

  constructor(private readonly options: GrpcBindingOptions) {
    const host = /^([\w.-]+|\[[\da-f:.]+\]):\d+$/i.exec(options.address)?.[1];
    if (!host) {
      throw new Error(
        `grpcBinding's address is ${JSON.stringify(options.address)}. Write host:port, such as '0.0.0.0:50051'.`,
      );
    }
    this.host = host;
    this.address = options.publicAddress ?? options.address;
  }

  async start(endpoint: Endpoint): Promise<void> {
    const { address, publicAddress, credentials = ServerCredentials.createInsecure() } = this.options;
    if (this.server) {
      throw new Error(
        `The grpcBinding on ${address} already serves an agent. Give "${endpoint.agent.name}" its own.`,
      );
    }
    const server = createServer(endpoint);
    const port = await new Promise<number>((resolve, reject) => {
      server.bindAsync(address, credentials, (cause, bound) => {
        if (!cause) return resolve(bound);
        server.forceShutdown();
        reject(
          new Error(`"${endpoint.agent.name}" cannot serve gRPC on ${address}: ${cause.message}`, { cause }),
        );
      });
    });
    this.server = server;
    const wildcard = this.host === '0.0.0.0' || this.host === '[::]';
    const host = wildcard ? new URL(endpoint.publicUrl ?? 'http://localhost').hostname : this.host;
    this.address = publicAddress ?? `${host}:${port}`;
  }

  async close(): Promise<void> {
    const { server } = this;
    if (!server) return;
    this.server = undefined;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, CLOSE_MS);
      server.tryShutdown(() => resolve(clearTimeout(timer)));
    });
    server.forceShutdown();
  }
}

function createServer(endpoint: Endpoint): Server {
  const { requestBytes } = endpoint.limits;
  const server = new Server({
    'grpc.max_receive_message_length': Math.min(requestBytes, 2 ** 31 - 1),
    // What the heartbeat is to SSE: it keeps a quiet stream open, and finds a caller that has vanished.
    'grpc.keepalive_time_ms': 60_000,
    interceptors: [nameSizeLimit(requestBytes)],
  });
  // Messages pass as bytes, so that the guards run even for one that cannot be decoded.
  const asBytes = (bytes: Buffer): Buffer => bytes;
  for (const method of METHODS) {
    const { path, responseStream } = A2AService[method.name];
    if (responseStream)
      server.register(path, serveStream(endpoint, method), asBytes, asBytes, 'serverStream');
    else server.register(path, serveUnary(endpoint, method), asBytes, asBytes, 'unary');
  }
  return server;
}

/**
 * grpc-js refuses a large message from its length alone, before any interceptor or handler sees it, and in words
 * that name no option. Those refusals are the only `RESOURCE_EXHAUSTED` statuses without details.
 */
function nameSizeLimit(requestBytes: number): ServerInterceptor {
  return (_, call) => {
    const send = call.sendStatus.bind(call);
    call.sendStatus = (result) => {
      const isTooLarge = result.code === status.RESOURCE_EXHAUSTED && !result.metadata;
      send(isTooLarge ? statusOf(tooLarge({ requestBytes })) : result);
    };
    return new ServerInterceptingCall(call);
  };
}
