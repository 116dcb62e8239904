import type { StreamableFile } from '@nestjs/common';
import type { JsonObject } from '../wire/json.js';
import type { Part } from '../wire/types.js';

/** A file to send: a `StreamableFile`, or a name and a media type with `bytes`, `stream` or `url`. */
export type OutgoingFile =
  | StreamableFile
  | ({ name: string; mediaType?: string } & (
      { bytes: Uint8Array } | { stream: AsyncIterable<Uint8Array | string> } | { url: string }
    ));

/** Several parts at once. They are sent in the order text, data, files. */
export interface ContentFields {
  text?: string;
  /** One data part, even if it is a list. */
  data?: unknown;
  files?: OutgoingFile[];
  /** The media type of `data`. */
  mediaType?: string;
  /** Goes on each part. */
  metadata?: JsonObject;
  /** A2A 1.0 parts, sent as they are, after any others. */
  parts?: Part[];
}

/** Text, or several parts. */
export type Content = string | ContentFields;

/**
 * `ClassSerializerInterceptor` copies whatever it is given, except a `StreamableFile` and what is no
 * object. So the wrapper is a function, which passes through whole.
 */
const WRAPPED = Symbol.for('nest-a2a:content');

/** Marks a handler's result as several parts, rather than as one piece of data. */
export function content(fields: ContentFields): ContentFields {
  return Object.assign(() => fields, fields, { [WRAPPED]: true, toJSON: () => fields });
}

export function isContent(value: unknown): value is ContentFields {
  return typeof value === 'function' && WRAPPED in value;
}
