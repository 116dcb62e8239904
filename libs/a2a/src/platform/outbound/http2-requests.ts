import { channel } from 'node:diagnostics_channel';
import { errorMonitor } from 'node:events';
import { connect, constants, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import { PassThrough } from 'node:stream';

/** The diagnostics channel that gets each `ClientHttp2Stream` of this process as it is made. */
export const HTTP2_STREAMS = 'nest-a2a:http2.client.stream';

const ANNOUNCES = Symbol.for(HTTP2_STREAMS);
/** gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, INTERNAL and DATA_LOSS. */
const GRPC_BROKE_DOWN = /^(1|2|4|13|15)$/;

/** Node 20 has no channel for HTTP/2, so its `request` is wrapped. Only an instance leads to that class. */
export function announceHttp2Streams(): void {
  const unconnected = connect('http://localhost', { createConnection: () => new PassThrough() });
  const sessions = Reflect.getPrototypeOf(unconnected) as ClientHttp2Session;
  unconnected.destroy();
  if (ANNOUNCES in sessions) return;
  const [request, streams] = [Reflect.get(sessions, 'request'), channel(HTTP2_STREAMS)];
  function announcing(this: ClientHttp2Session, ...args: unknown[]): ClientHttp2Stream {
    const stream = Reflect.apply(request, this, args) as ClientHttp2Stream;
    streams.publish(stream);
    return stream;
  }
  Object.assign(sessions, { [ANNOUNCES]: true, request: announcing });
}

export function isGrpc({ sentHeaders }: ClientHttp2Stream): boolean {
  return String(sentHeaders['content-type']).startsWith('application/grpc');
}

/** Tells how a request has ended, as an HTTP status. One that has lost its answer, or the rest of a good one, gets a 502. */
export function onHttp2Status(stream: ClientHttp2Stream, hear: (status: number) => void): void {
  let heard: number | undefined;
  const tell = (status: number): void => hear((heard = status));
  const read = ({ ':status': status = 200, 'grpc-status': code }: Record<string, unknown>): void => {
    // A gRPC call gets a 200 whatever comes of it, and its own status last.
    if (typeof code === 'string') tell(code === '0' ? 200 : GRPC_BROKE_DOWN.test(code) ? 500 : 400);
    else if (heard === undefined && (!isGrpc(stream) || status !== 200)) tell(Number(status));
  };
  stream.once('response', read).once('trailers', read);
  const onEnd = (): void => {
    const { pending, rstCode } = stream;
    if (heard === undefined) tell(pending || rstCode === constants.NGHTTP2_REFUSED_STREAM ? 503 : 502);
    else if (heard < 400 && rstCode && !isGrpc(stream)) tell(502);
  };
  stream.once('close', onEnd).once(errorMonitor, onEnd);
}
