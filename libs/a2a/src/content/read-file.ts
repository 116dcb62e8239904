import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { OutboundRefusedError, type Outbound } from '../platform/outbound/outbound.js';
import { checkKnown } from '../platform/settings/known-options.js';
import { quote } from '../wire/errors.js';
import type { JsonObject } from '../wire/json.js';
import { MIB } from '../wire/limits.js';
import type { Part } from '../wire/types.js';
import { IncomingFile, type ReadFileOptions } from './incoming-file.js';
import { essenceOf, OCTET_STREAM, parseMediaType } from './media-type.js';

/** A file could not be read or sent. The message says which and why, and is meant for the caller. */
export class FileError extends Error {
  override readonly name = 'FileError';
}

interface FileAccess {
  outbound: Pick<Outbound, 'get' | 'lists'>;
  maxBytes: number;
  signal: () => AbortSignal;
  /** Awaited as a file that is read whole grows to this size. `over` aborts when its download ends, well or not. */
  makeRoom?: (bytes: number, over: AbortSignal) => Promise<void>;
  /** Called for each block of a URL's file before the reader is given it. It throws if an earlier read gave other bytes. */
  sameBytes?: (url: string, block: number, sha256: string) => void;
  /** Called as a read of the whole file begins. What it gives is called as that ends. */
  onRead?(): () => void;
  /** Gets the error of a stream to which nobody listens, as after `pipe()`, whose destination would wait for ever. */
  onUnheard?(error: unknown): void;
}

const MAX_SILENCE_MS = 30_000;
/** Counts only the time spent waiting for the server, so a slow reader is not cut off. */
const MAX_WAITING_MS = 600_000;
/** The media types under which a web page may be meant. */
const MAY_BE_PAGE = /html|xml$|^text\/plain$|^application\/octet-stream$/;

export function incomingFile(part: Part, access: FileAccess): IncomingFile {
  return new PartFile(part, access);
}

class PartFile extends IncomingFile {
  readonly name: string;
  readonly mediaType: string;
  readonly url: string | undefined;
  readonly metadata: JsonObject | undefined;
  // Truly private, so that logging or serialising a file shows neither its bytes nor the HTTP client.
  readonly #raw: string;
  readonly #access: FileAccess;

  constructor(part: Part, access: FileAccess) {
    super();
    this.name = baseName(part.filename);
    this.mediaType = part.mediaType || OCTET_STREAM;
    this.url = part.url;
    this.metadata = part.metadata;
    this.#raw = part.raw ?? '';
    this.#access = access;
  }

  bytes(options?: ReadFileOptions): Promise<Buffer> {
    return this.#bytes(options).finally(this.#access.onRead?.());
  }

  text(options?: ReadFileOptions): Promise<string> {
    return this.#text(options).finally(this.#access.onRead?.());
  }

  async #bytes(options?: ReadFileOptions): Promise<Buffer> {
    checkKnown(options, { headers: true }, 'reading a file');
    if (this.url === undefined) return Buffer.from(this.#raw, 'base64');
    const chunks: Uint8Array[] = [];
    for await (const chunk of this.#checked(this.url, options, this.#access.makeRoom)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  async #text(options?: ReadFileOptions): Promise<string> {
    const charset = parseMediaType(this.mediaType)?.params.get('charset') ?? 'utf-8';
    const bytes = await this.#bytes(options);
    // Node's own reads windows-1252 as Latin-1 in some versions.
    const { TextDecoder, getBOMEncoding } = await import('@exodus/bytes/encoding.js');
    try {
      return new TextDecoder(getBOMEncoding(bytes) ?? charset, { fatal: true }).decode(bytes);
    } catch (cause) {
      throw this.#failure(
        cause instanceof RangeError
          ? `its media type names the unknown charset ${quote(charset)}`
          : `it is not ${quote(charset)} text. Save it as UTF-8, or name its encoding in the media type's charset`,
        cause,
      );
    }
  }

  stream(options?: ReadFileOptions): Readable {
    checkKnown(options, { headers: true }, 'reading a file');
    const chunks =
      this.url === undefined ? [Buffer.from(this.#raw, 'base64')] : this.#checked(this.url, options);
    const stream = Readable.from(chunks, { objectMode: false });
    return stream.on('error', (error) => {
      if (error instanceof FileError && stream.listenerCount('error') === 1) this.#access.onUnheard?.(error);
    });
  }

  #checked(
    url: string,
    options?: ReadFileOptions,
    makeRoom?: FileAccess['makeRoom'],
  ): AsyncIterable<Uint8Array> {
    const { sameBytes } = this.#access;
    const chunks = this.#download(url, options, makeRoom);
    return sameBytes ? inBlocks(chunks, (block, sha256) => sameBytes(url, block, sha256)) : chunks;
  }

  async *#download(
    url: string,
    { headers }: ReadFileOptions = {},
    makeRoom?: FileAccess['makeRoom'],
  ): AsyncGenerator<Uint8Array> {
    const { outbound, maxBytes } = this.#access;
    const run = this.#access.signal();
    const download = new AbortController();
    const signal = AbortSignal.any([run, download.signal]);
    const tooLarge = `it is larger than limits.fileBytes (${maxBytes} bytes)`;
    let waited = 0;

    const waitFor = async <T>(work: Promise<T>): Promise<T> => {
      const start = Date.now();
      const timer = setTimeout(() => download.abort(), Math.min(MAX_SILENCE_MS, MAX_WAITING_MS - waited));
      try {
        return await work;
      } catch (cause) {
        run.throwIfAborted();
        throw this.#failure(download.signal.aborted ? 'the download timed out' : explain(cause), cause);
      } finally {
        clearTimeout(timer);
        waited += Date.now() - start;
      }
    };

    // The sender chose the URL, and would otherwise collect the app's credentials at a host of its own.
    if (Object.keys(headers ?? {}).length > 0 && !outbound.lists(url)) {
      throw this.#failure('it is read with headers, which go only to a host that outbound.allow names');
    }
    try {
      const response = await waitFor(outbound.get(url, { headers, signal }));
      if (!response.ok || response.status === 206)
        throw this.#failure(`the server answered with status ${response.status}`);
      if (Number(response.headers.get('content-length')) > maxBytes) throw this.#failure(tooLarge);
      const isSuspect =
        essenceOf(response.headers.get('content-type') ?? '') === 'text/html' &&
        !MAY_BE_PAGE.test(essenceOf(this.mediaType) ?? OCTET_STREAM);
      const reader = response.body?.getReader();
      for (let size = 0; reader;) {
        const { done, value } = await waitFor(reader.read());
        if (done) break;
        const chunk: Uint8Array = value;
        if (
          isSuspect &&
          size === 0 &&
          /^\s*<(!doctype )?html/i.test(Buffer.from(chunk.subarray(0, 200)).toString())
        )
          throw this.#failure(
            'the server gave a web page, as for a sign-in or a preview. Send a link to the file itself',
          );
        size += chunk.length;
        if (size > maxBytes) throw this.#failure(tooLarge);
        await makeRoom?.(size, signal);
        yield chunk;
      }
    } finally {
      download.abort();
    }
  }

  #failure(reason: string, cause?: unknown): FileError {
    // A URL's user and query often hold credentials, and this message is stored and logged.
    const url = this.url !== undefined && URL.canParse(this.url) ? new URL(this.url) : undefined;
    const place = url?.host ? ` at ${quote(`${url.protocol}//${url.host}${url.pathname}`)}` : '';
    return new FileError(`The file ${quote(this.name)}${place} could not be read: ${reason}.`, { cause });
  }
}

/**
 * Passes the bytes on a mebibyte at a time, each once `check` has seen its SHA-256, in hex. So no reader acts on the first
 * lines of a file that proves to have changed. The last block is shorter, or empty, which pins the file's length.
 */
async function* inBlocks(
  chunks: AsyncIterable<Uint8Array>,
  check: (block: number, sha256: string) => void,
): AsyncGenerator<Uint8Array> {
  const held: Uint8Array[] = [];
  let [block, room] = [0, MIB];
  const checked = (): Uint8Array[] => {
    check(block++, held.reduce((hash, one) => hash.update(one), createHash('sha256')).digest('hex'));
    room = MIB;
    return held.splice(0);
  };
  for await (let chunk of chunks) {
    while (chunk.length >= room) {
      held.push(chunk.subarray(0, room));
      chunk = chunk.subarray(room);
      yield* checked();
    }
    if (chunk.length > 0) held.push(chunk);
    room -= chunk.length;
  }
  yield* checked();
}

/** Without folders, so that joining it to a directory stays inside that. */
function baseName(name = ''): string {
  const last = name.slice(Math.max(name.lastIndexOf('/'), name.lastIndexOf('\\')) + 1);
  return ['', '.', '..'].includes(last) ? 'file' : last;
}

/** A network error's own message holds the address that was dialled, so only its code is passed on. */
function explain(error: unknown): string {
  if (error instanceof OutboundRefusedError) return error.message;
  const code = codeOf(error);
  if (code === 'ENOTFOUND' || code === 'EAI_AGAIN') return 'its host name does not resolve';
  if (code === 'ECONNREFUSED') return 'the server refused the connection';
  if (code?.includes('TIMEOUT') || code === 'ETIMEDOUT') return 'the download timed out';
  return `the connection failed${code ? ` (${code})` : ''}`;
}

function codeOf(error: unknown): string | undefined {
  if (typeof error !== 'object' || error === null) return undefined;
  if ('code' in error && typeof error.code === 'string') return error.code;
  return 'cause' in error ? codeOf(error.cause) : undefined;
}
