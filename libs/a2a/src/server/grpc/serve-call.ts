import type {
  handleServerStreamingCall,
  handleUnaryCall,
  ServerWritableStream,
  StatusObject,
} from '@grpc/grpc-js';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { callerError, refusalHeaders } from '../protocol/bindings/failures.js';
import type { OperationResult } from '../protocol/agent-operations.js';
import type { Endpoint } from '../protocol/endpoint.js';
import type { Call } from '../protocol/operations.js';
import {
  yieldBeforeBlocking,
  memory,
  noteRequest,
  outOfMemory,
  SMALL_BYTES,
  weightOf,
} from '../../platform/back-pressure/index.js';
import { REST_DIALECTS } from '../../wire/dialects.js';
import { A2aError } from '../../wire/errors.js';
import { negotiate } from '../../wire/negotiate.js';
import type { GrpcMethod } from './codecs.js';
import { GrpcReply, GrpcRequest, type GrpcCall } from './stand-ins.js';
import { statusOf } from './status.js';

/** A request this small weighs too little to be worth weighing. */
const UNWEIGHED_BYTES = 8192;

export function serveUnary(endpoint: Endpoint, method: GrpcMethod): handleUnaryCall<Buffer, Buffer> {
  return (call, callback) => {
    const exchange = new ServedCall(endpoint, method, call);
    exchange
      .perform()
      .then((outcome) => method.encode('result' in outcome && outcome.result))
      .then((bytes) => {
        const sent = memory.reads.charge(bytes.length);
        sent.onStall(() => sent.release());
        exchange.onOver(() => sent.release());
        exchange.sendHeaders();
        exchange.finish();
        callback(null, bytes);
      })
      .catch((thrown: unknown) => callback(exchange.fail(thrown)));
  };
}

export function serveStream(
  endpoint: Endpoint,
  method: GrpcMethod,
): handleServerStreamingCall<Buffer, Buffer> {
  return (call) => {
    const exchange = new ServedCall(endpoint, method, call);
    const stream = async (): Promise<void> => {
      const outcome = await exchange.perform();
      if (!('events' in outcome)) return;
      exchange.onClose(() => void outcome.events.return?.());
      exchange.sendHeaders();
      for await (const batch of outcome.events)
        await writeBatch(
          call,
          batch.map((event) => method.encode(event)),
          exchange.left,
        );
    };
    stream().then(
      () => {
        exchange.finish();
        call.end();
      },
      (thrown: unknown) => exchange.left.aborted || call.emit('error', exchange.fail(thrown)),
    );
  };
}

/** A write's callback waits for HTTP/2 flow control, so a slow reader holds one batch, and its backlog stays in the store. */
async function writeBatch(
  call: ServerWritableStream<Buffer, Buffer>,
  frames: Buffer[],
  left: AbortSignal,
): Promise<void> {
  // As events, and as their bytes.
  const permit = memory.reads.charge(2 * frames.reduce((bytes, { length }) => bytes + length, 0));
  const write = async (): Promise<void> => {
    for (let frame; (frame = frames.shift());) await new Promise((written) => call.write(frame, written));
  };
  const stalled = new Promise<never>((_, reject) => permit.onStall(() => reject(outOfMemory())));
  try {
    await untilAborted(Promise.race([write(), stalled]), left);
  } finally {
    frames.length = 0;
    permit.release();
  }
}

/** One gRPC call as the operations see it. */
class ServedCall {
  private readonly leaving = new AbortController();
  /** The caller has left before the response was whole. */
  readonly left = this.leaving.signal;
  private readonly request: GrpcRequest;
  private readonly reply = new GrpcReply((statusCode) => this.refuse?.(refusalFor(statusCode)));
  private refuse: ((error: A2aError) => void) | undefined;
  private finished = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly method: GrpcMethod,
    private readonly grpc: GrpcCall,
  ) {
    this.request = new GrpcRequest(grpc);
    // grpc-js also says 'cancelled' after a call that ended well.
    grpc.once('cancelled', () => this.finished || this.leaving.abort());
  }

  perform(): Promise<OperationResult> {
    return new Promise((resolve, reject) => {
      let refused = false;
      this.refuse = (error) => {
        refused = true;
        reject(error);
      };
      this.run().then((outcome) => {
        // A guard that has answered may still let the operation run, and nobody will read that stream.
        if (refused && 'events' in outcome) void outcome.events.return?.();
        resolve(outcome);
      }, reject);
    });
  }

  onClose(listener: () => void): void {
    if (this.left.aborted) listener();
    else this.left.addEventListener('abort', listener, { once: true });
  }

  /** Calls `listener` once the call has ended, well or not. */
  onOver(listener: () => void): void {
    if (this.grpc.cancelled) listener();
    else this.grpc.once('cancelled', listener);
  }

  sendHeaders(): void {
    this.grpc.sendMetadata(this.reply.toMetadata());
  }

  finish(): void {
    this.finished = true;
  }

  fail(thrown: unknown): StatusObject {
    const error = callerError(thrown);
    for (const [name, value] of Object.entries(refusalHeaders(error, this.endpoint))) {
      if (!this.reply.getHeader(name)) this.reply.header(name, value);
    }
    return statusOf(error, this.reply.toMetadata());
  }

  private async run(): Promise<OperationResult> {
    const { endpoint, method, request, reply } = this;
    const origin = endpoint.publicUrl ?? endpoint.httpOrigin(request.hostname);
    const call: Call = {
      request,
      reply,
      headers: request.headers,
      version: '1.0',
      agentUrl: origin + endpoint.agent.path,
      extensions: [],
      onClose: (listener) => this.onClose(listener),
    };
    return endpoint.operations.answer(call, method.operation, REST_DIALECTS, async () => {
      const { version, extensions, echo } = negotiate(request.headers, endpoint.cards.extensions, '1.0');
      if (version !== '1.0') {
        throw new A2aError(
          'VersionNotSupported',
          `Over gRPC this agent speaks A2A 1.0. For ${version}, use HTTP.`,
        );
      }
      call.extensions = extensions;
      for (const [name, value] of Object.entries(echo)) reply.header(name, value);
      await this.decode();
      return request.body;
    });
  }

  /** The request counts against the process's memory for as long as the call lasts. */
  private async decode(): Promise<void> {
    const { grpc, request } = this;
    const { length } = grpc.request;
    const permit = await memory.requests.take(2 * length);
    this.onOver(() => permit.release());
    if (length > SMALL_BYTES) await yieldBeforeBlocking();
    request.body = this.method.decode(grpc.request, this.endpoint.limits);
    if (length <= UNWEIGHED_BYTES) return;
    const weight = length + weightOf(request.body);
    permit.resize(weight);
    noteRequest(request, weight);
  }
}

function refusalFor(statusCode: number): A2aError {
  const kind =
    statusCode === 429 ? 'TooManyRequests' : statusCode === 403 ? 'PermissionDenied' : 'Unauthenticated';
  return new A2aError(kind, `The agent answered with HTTP status ${statusCode}.`);
}
