import { Metadata, type ServerUnaryCall } from '@grpc/grpc-js';
import { StandInReply } from '../../skills/nest/index.js';

/** What unary and streaming calls have in common. */
export type GrpcCall = Pick<
  ServerUnaryCall<Buffer, Buffer>,
  'request' | 'metadata' | 'cancelled' | 'getPeer' | 'getPath' | 'getHost' | 'getAuthContext' | 'sendMetadata'
> & { once(event: 'cancelled', listener: () => void): unknown };

/** Headers that belong to the transport, which gRPC or HTTP/2 would choke on. */
const RESERVED =
  /^(grpc-|content-|(connection|keep-alive|proxy-connection|te|transfer-encoding|upgrade|http2-settings|host)$)/;

/** A gRPC call with the face of an HTTP request, as far as guards usually look. */
export class GrpcRequest {
  readonly method = 'POST';
  readonly headers: Record<string, string> = Object.create(null) as Record<string, string>;
  readonly url: string;
  readonly originalUrl: string;
  readonly hostname: string;
  readonly ip: string;
  readonly ips: string[] = [];
  readonly query = {};
  readonly params = {};
  readonly socket: { remoteAddress: string; authorized: boolean; getPeerCertificate(): object };
  /** The request as 1.0 JSON, if it could be decoded. */
  body: unknown;

  constructor(call: GrpcCall) {
    for (const [name, values] of Object.entries(call.metadata.toJSON())) {
      this.headers[name] = values
        .map((value) => (typeof value === 'string' ? value : value.toString('base64')))
        .join(', ');
    }
    this.headers.host = call.getHost();
    this.hostname = withoutPort(call.getHost());
    this.url = this.originalUrl = call.getPath();
    this.ip = withoutPort(call.getPeer());
    // Older releases of grpc-js have no `getAuthContext`.
    const certificate = call.getAuthContext?.().sslPeerCertificate;
    this.socket = {
      remoteAddress: this.ip,
      authorized: !!certificate,
      getPeerCertificate: () => certificate ?? {},
    };
  }

  get(name: string): string | undefined {
    return this.headers[name.toLowerCase()];
  }

  header(name: string): string | undefined {
    return this.get(name);
  }
}

/** Collects the headers that guards and interceptors set, as the response's metadata. */
export class GrpcReply extends StandInReply {
  /** `onAnswer` hears of a guard that writes a response of its own, which gRPC cannot carry. */
  constructor(private readonly onAnswer: (statusCode: number) => void) {
    super();
  }

  override send(): this {
    this.onAnswer(this.statusCode);
    return this;
  }

  json(): this {
    return this.send();
  }

  end(): this {
    return this.send();
  }

  override append(name: string, value: unknown): this {
    return this.header(name, [this.getHeader(name) ?? [], value].flat());
  }

  /** Leaves out what metadata cannot hold. */
  toMetadata(): Metadata {
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(this.getHeaders())) {
      const text = [value].flat().join(', ');
      const legal = /^[\da-z_.-]+$/.test(name) && !name.endsWith('-bin') && /^[ -~]*$/.test(text);
      if (legal && !RESERVED.test(name)) metadata.set(name, text);
    }
    return metadata;
  }
}

function withoutPort(address: string): string {
  return address.replace(/:\d+$/, '');
}
