import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe, type ChannelListener } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { ClientHttp2Stream } from 'node:http2';
import {
  announceHttp2Streams,
  HTTP2_STREAMS,
  isGrpc,
  onHttp2Status,
} from '../../platform/outbound/http2-requests.js';
import { TaskException, UsageError } from '../exceptions.js';

// A step that throws may have had its effect all the same, and then nothing may be undone as if it had not. Two things
// can show that: the error, and the HTTP requests that its work sent, since apps often throw an error of their own.

/** With these, a request may have arrived though its answer did not. */
const LOST_ANSWER =
  /^(AbortError|ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE|UND_ERR_(SOCKET|(HEADERS|BODY)_TIMEOUT))$|Timeout|Connection/;
/** With these, it was never sent. */
const NOT_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** With these, a server or its gateway broke down part-way, or stopped waiting. A 501 or a 503 says that it did not begin. */
export const BROKE_DOWN = /^(408|5(?!0[13])\d\d)$/;
/** A wrapper of `fetch` often has the status only in its message. */
const BROKE_DOWN_IN_WORDS = /\b(50[24]|bad gateway|gateway time-?out|(HTTP|status( code)?:?) 500)\b/i;
/** A database's driver, such as `pg`, may have only words for an answer that was lost. */
const LOST_IN_WORDS =
  /\btime(d ?|-)?out\b|deadline.exceeded|hang up|\b(terminating|closed the|lost) connection/i;
/** Only from a line's first "connection", or a message that repeats the word would take quadratic time. */
const CLOSED_IN_WORDS = /^(?=(.*?connection))\1.*\b(terminated|closed|lost|reset|dropped)/im;
/** Any other 4xx may say that the work was done before, as a 404 or a 409 does. */
const REFUSALS = new Set([401, 402, 403, 429, 503]);
/** With these, a client sends the same request to another address, whose answer counts. */
const REDIRECTS = new Set([307, 308]);
const READS = new Set(['GET', 'HEAD', 'OPTIONS']);
/** An API's client gets its access token with a `POST`, which changes nothing. */
const SIGN_IN = /\/(token|login)\/?(\?|$)/;

/** Whether work that threw this may have had its effect. */
export function leavesDoubt(error: unknown): boolean {
  const chain: Record<string, unknown>[] = [];
  for (let one = error; typeof one === 'object' && one && chain.length < 6; one = chain.at(-1)?.cause)
    chain.push(one as Record<string, unknown>);
  if (chain.some(({ code }) => NOT_SENT.test(String(code)))) return false;
  // Not through a getter, which would count as the handler's own check of a commit in doubt.
  if (chain.some((one) => Object.getOwnPropertyDescriptor(one, 'isUncertain')?.value === true)) return true;
  return chain.some(
    ({ name, message, code, constructor, status, statusCode, response }) =>
      ([LOST_IN_WORDS, CLOSED_IN_WORDS].some((words) => words.test(String(message))) &&
        !(Number(status ?? statusCode) < 500)) ||
      BROKE_DOWN_IN_WORDS.test(String(message)) ||
      [name, code, constructor?.name].some((word) => LOST_ANSWER.test(String(word))) ||
      [status, statusCode, (response as { status?: unknown } | undefined)?.status].some((one) =>
        BROKE_DOWN.test(String(one)),
      ),
  );
}

/** The attempts under way, by idempotency key. A queue or a rate limiter sends their requests from another async context. */
const byKey = new Map<string, Requests>();
/** How many requests of this process that can change something have broken down, whoever sent them. */
let breakdowns = 0;

const handlers = new AsyncLocalStorage<Requests>();

/** The HTTP requests of a handler that has no steps, or of one attempt of a step with those of its inner steps. */
export class Requests {
  /** Those that can change something, have been sent, and whose result is not known. */
  readonly open = new Set<object>();
  /** The first such request that was accepted. */
  accepted: Request | undefined;
  /** Whether there was any such request. */
  hasChanges = false;
  /** The latest such request that broke down. */
  broken: object | undefined;
  private refused: object | undefined;
  private redirected: object | undefined;
  private last: object | undefined;
  /** It was tried again after it had broken down, and only refusals have come since, which say nothing of that try. */
  private isTriedAgain = false;
  private readonly breakdownsBefore = breakdowns;

  constructor(
    private readonly key = '',
    private readonly outer?: Requests,
  ) {
    if (key) byKey.set(key, this);
  }

  /** Calls a handler, whose requests these are. */
  watch<T>(handler: () => T): T {
    return handlers.run(this, handler);
  }

  close(): void {
    if (byKey.get(this.key) === this) byKey.delete(this.key);
  }

  /** Whether the work has ended on a request that broke down, and none was accepted. */
  get endsInDoubt(): boolean {
    if (this.accepted) return false;
    return this.isTriedAgain || (this.broken === this.last && this.open.has(this.broken as object));
  }

  /** Whether it has ended on one that was refused, and none was accepted. */
  get isRefused(): boolean {
    return !this.accepted && this.refused !== undefined && this.refused === this.last;
  }

  /** Whether the last request, or one that may have had its effect, had the key in one header with this text, as in `${task.id}:${key}`. */
  joinsKeyTo(text: string): boolean {
    const values = [...this.open, this.accepted, this.last].flatMap((one) =>
      one ? headersOf(one as Request) : [],
    );
    return values.map(String).some((value) => value.includes(this.key) && value.includes(text));
  }

  isWithin(other: Requests): boolean {
    return this === other || Boolean(this.outer?.isWithin(other));
  }

  made(request: Request): void {
    // Only now, since a client may follow a redirect in another async context, where that is not seen.
    if (this.accepted === this.redirected && mayChange(request)) this.accepted = undefined;
    this.isTriedAgain = this.endsInDoubt && mayChange(request);
    this.last = request;
    this.hasChanges ||= mayChange(request);
    this.outer?.made(request);
  }

  answered(request: Request, status: number): void {
    if (status < 400 && (!this.accepted || this.accepted === this.redirected)) this.accepted = request;
    if (REDIRECTS.has(status)) this.redirected = request;
    else if (REFUSALS.has(status)) this.refused = request;
    else this.isTriedAgain = false;
    this.outer?.answered(request, status);
  }

  /**
   * What fails after an accepted request comes after its effect, unless the answer itself declines the payment.
   * Only one of the library's exceptions says that: a database's driver throws plain errors too.
   * Work that `hasEffect`, and of which no such request was seen, may have sent any that broke down meanwhile.
   */
  leaveDoubt(error: unknown, hasEffect: boolean): boolean {
    if (!this.hasChanges) return hasEffect && breakdowns > this.breakdownsBefore;
    const isDeclined = this.accepted === this.last && error instanceof TaskException;
    return this.open.size > 0 || (this.accepted !== undefined && !isDeclined);
  }
}

/** Runs an undo, and throws if it returns though its request has failed, since `fetch` throws for no status. */
export async function watchUndo(undo: () => unknown, takesKey: boolean): Promise<void> {
  const requests = new Requests();
  await requests.watch(undo);
  // That request may be only a notice of its real work. After a `UsageError` it is not tried again.
  if (requests.endsInDoubt || requests.isRefused)
    throw new (takesKey ? Error : UsageError)('it returned, though its request had failed');
}

/** That of `node:http`, or another, whose `headers` hold at least the values. */
type Request = ClientRequest | { method: string; path: string; headers: unknown[] };

interface Message {
  request: Request;
  response: Pick<IncomingMessage, 'statusCode' | 'once'>;
  error: unknown;
}

function mayChange({ method, path }: Request): boolean {
  return !READS.has(method) && !SIGN_IN.test(path);
}

function headersOf(request: Request): unknown[] {
  return Object.values('getHeaders' in request ? request.getHeaders() : request.headers);
}

function senderOf(request: Request, current: Requests | undefined): Requests | undefined {
  if (byKey.size === 0) return current;
  const named = headersOf(request).flatMap((value) => byKey.get(value as string) ?? [])[0];
  return named && !current?.isWithin(named) ? named : current;
}

/**
 * Follows the requests of `fetch`, `node:http` and `node:http2`, on which other clients are built, and notes each in the attempt
 * whose key it carries, or else in what `current` gave as it was made. Gives a function that stops this.
 */
export function watchRequests(current: () => Requests | undefined): () => void {
  const owners = new WeakMap<object, Requests>();
  const begin = (request: Request, atHand: Requests | undefined): void => {
    const owner = senderOf(request, atHand);
    owner?.made(request);
    if (owner && mayChange(request)) owners.set(request, owner);
  };
  const inContext = (): Requests | undefined => handlers.getStore() ?? current();
  const made = ({ request }: Message): void => begin(request, inContext());
  const sent = ({ request }: Pick<Message, 'request'>): unknown => owners.get(request)?.open.add(request);
  const brokeDown = (request: Request): void => {
    const owner = owners.get(request);
    if (owner) owner.broken = request;
    if (mayChange(request)) breakdowns += 1;
  };
  const answered = (request: Request, statusCode = 0): void => {
    const owner = owners.get(request);
    if (BROKE_DOWN.test(String(statusCode))) brokeDown(request);
    else if (owner && statusCode >= 200) {
      owner.open.delete(request);
      owner.answered(request, statusCode);
    }
  };
  const failed = (message: Message): void => {
    const { request, error } = message;
    if (owners.get(request)?.open.has(request) || leavesDoubt(error)) brokeDown(request);
    if (owners.get(request)?.accepted === request) sent(message);
  };
  const listeners = Object.entries({
    'undici:request:create': made,
    'undici:client:sendHeaders': sent,
    'undici:request:headers': ({ request, response }: Message) => answered(request, response.statusCode),
    'undici:request:error': failed,
    'http.client.request.error': failed,
    'http.client.request.start': (message: Message) => {
      const { socket } = message.request as ClientRequest;
      made(message);
      if (socket?.connecting)
        socket.once('encrypted' in socket ? 'secureConnect' : 'connect', () => sent(message));
      else sent(message);
    },
    'http.client.response.finish': (message: Message) => {
      const { request, response } = message;
      answered(request, response.statusCode);
      if (owners.has(request)) response.once('aborted', () => sent(message));
    },
    [HTTP2_STREAMS]: (stream: ClientHttp2Stream) => {
      const { ':method': method, ':path': path, ...others } = stream.sentHeaders;
      const request = { method: String(method), path: String(path), headers: Object.values(others).flat() };
      // gRPC sends reads as it sends changes, and the calls that waited for a connection in the context of the first.
      begin(request, isGrpc(stream) ? undefined : inContext());
      if (stream.pending) stream.once('ready', () => sent({ request }));
      else sent({ request });
      onHttp2Status(stream, (status) => {
        answered(request, status);
        if (status === 502) sent({ request });
      });
    },
  }) as [string, ChannelListener][];
  announceHttp2Streams();
  for (const [channel, listener] of listeners) subscribe(channel, listener);
  return () => listeners.forEach(([channel, listener]) => unsubscribe(channel, listener));
}
