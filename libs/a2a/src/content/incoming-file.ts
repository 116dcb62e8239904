import type { Readable } from 'node:stream';
import type { JsonObject } from '../wire/json.js';

/** How a file that came by URL is fetched. */
export interface ReadFileOptions {
  /** Only for a host that `outbound.allow` names, and never sent after a redirect to another origin. */
  headers?: Record<string, string>;
}

/** A file that a caller sent, the same whether it came inline or by URL. A URL is fetched each time it is read. */
export abstract class IncomingFile {
  /** The caller's name for it, without any folders. `'file'` if the caller gave none. */
  abstract readonly name: string;
  /** As the caller declared it, else `application/octet-stream`. */
  abstract readonly mediaType: string;
  /** Absent for a file that came inline. */
  abstract readonly url: string | undefined;
  /** The metadata of the file's part. */
  abstract readonly metadata: JsonObject | undefined;

  /** The whole file, in memory. */
  abstract bytes(options?: ReadFileOptions): Promise<Buffer>;
  /** The whole file, decoded by a byte-order mark, else by its media type's `charset`, else as UTF-8. */
  abstract text(options?: ReadFileOptions): Promise<string>;
  /** The file's bytes, fetched as fast as they are read. */
  abstract stream(options?: ReadFileOptions): Readable;
}
