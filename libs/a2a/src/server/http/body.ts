import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import getRawBody from 'raw-body';
import type { RequestBody } from '../protocol/bindings/exchange.js';
import { yieldBeforeBlocking, SMALL_BYTES, weightOfStructure } from '../../platform/back-pressure/index.js';
import { nestsDeeper, scanJson, tooDeep, tooLarge, type Structure } from '../../wire/depth.js';
import { A2aError, quote } from '../../wire/errors.js';
import type { Limits } from '../../wire/limits.js';
import { Arrival, UNCOUNTED_LENGTH, type Arriving } from './arrival.js';

/** With the bytes, for a guard that checks a signature over them. */
export interface ReceivedBody extends RequestBody {
  bytes?: Buffer;
  /** It was refused while it was still arriving. */
  isUnread?: boolean;
}

/** Dense JSON of this length takes some milliseconds to parse and check. */
const HEAVY_LENGTH = 64 * 1024;

const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;

/** It drops a byte-order mark. */
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads and parses a request's body under the agent's own limits. It never rejects. */
export async function receiveBody(
  stream: Readable,
  arriving: Arriving,
  limits: Limits,
): Promise<ReceivedBody> {
  const { headers } = arriving.rawRequest;
  const declared = Number(headers['content-length']);
  try {
    if (declared > limits.requestBytes) throw tooLarge(limits);
    // The app may have put a stream between, such as one that unzips.
    if (declared <= UNCOUNTED_LENGTH && stream === arriving.rawRequest) {
      const bytes = await getRawBody(stream, { limit: limits.requestBytes });
      await endOfTurn();
      return parseBody(bytes, headers, limits);
    }
    const arrival = new Arrival(arriving);
    const bytes = await arrival.read(stream, declared, limits);
    const structure = scanJson(bytes, limits);
    if (structure.tooCostly) return parseBody(bytes, headers, limits, structure);
    await arrival.makeRoom(bytes.length, weightOfStructure(structure));
    await (bytes.length > HEAVY_LENGTH ? yieldBeforeBlocking() : endOfTurn());
    const body = parseBody(bytes, headers, limits, structure);
    // Checking it takes as long again, and leases must be renewed in between.
    if (bytes.length > SMALL_BYTES) await yieldBeforeBlocking();
    return body;
  } catch (cause) {
    if (cause instanceof A2aError) return { error: cause, isUnread: !stream.readableEnded };
    return { error: new A2aError('ParseError', 'The body broke off before its end.', { cause }) };
  } finally {
    // The rest is read and dropped, because a client that cannot finish sending never reads the refusal.
    if (!stream.readableEnded) stream.resume();
  }
}

let gathering: Promise<void> | undefined;

/**
 * Requests that arrive in one turn of the event loop go on together. They then pass through each stage one after
 * another, while its code is in the CPU's cache, which under load saves about a quarter of a call's time.
 */
function endOfTurn(): Promise<void> {
  return (gathering ??= nextTurn().then(() => (gathering = undefined)));
}

/** For a host, such as a cloud function, that parses the body before the app sees the request. */
export function adoptBody(value: unknown, headers: IncomingHttpHeaders, limits: Limits): ReceivedBody {
  const length = Number(headers['content-length']);
  if (length > limits.requestBytes) return { error: tooLarge(limits) };
  if (value === undefined || length === 0) return {};
  if (typeof value === 'string' || Buffer.isBuffer(value))
    return parseBody(Buffer.from(value), headers, limits);
  if (!isJson(headers)) return { error: notJson(headers) };
  return nestsDeeper(value, limits.depth) ? { value, error: tooDeep(limits.depth) } : { value };
}

export function notJson(headers: IncomingHttpHeaders): A2aError {
  const type = headers['content-type'];
  return new A2aError(
    'ContentTypeNotSupported',
    `Send the request with Content-Type: application/json. It came with ${type ? quote(type) : 'none'}.`,
  );
}

/** A page on another site can post any other type, or none, with the user's cookies and no preflight. */
function isJson(headers: IncomingHttpHeaders): boolean {
  return JSON_TYPE.test(headers['content-type'] ?? '');
}

function parseBody(
  bytes: Buffer,
  headers: IncomingHttpHeaders,
  limits: Limits,
  structure?: Structure,
): ReceivedBody {
  if (bytes.length === 0) return {};
  if (!isJson(headers)) return { error: notJson(headers) };
  const { deep, tooCostly } = structure ?? scanJson(bytes, limits);
  if (tooCostly) return { error: tooCostly };
  const error = deep ? tooDeep(limits.depth) : undefined;
  try {
    return { value: JSON.parse(utf8.decode(bytes)), error, bytes };
  } catch (cause) {
    const encoding = headers['content-encoding'];
    const why =
      encoding && encoding !== 'identity'
        ? `send it without Content-Encoding ${quote(encoding)}`
        : (cause as Error).message;
    return { error: error ?? new A2aError('ParseError', `The body is not JSON in UTF-8: ${why}`) };
  }
}
