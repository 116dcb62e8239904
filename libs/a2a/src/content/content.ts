import type { StreamableFile } from '@nestjs/common';
import { CONTENT } from '../contracts/index.js';
import { checkKnown, type KnownOptions } from '../platform/settings/known-options.js';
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

const FIELDS: KnownOptions<ContentFields> = {
  text: true,
  data: true,
  files: true,
  mediaType: true,
  metadata: true,
  parts: true,
};
const FILE_FIELDS = { name: true, mediaType: true, bytes: true, stream: true, url: true } as const;

/** Data that is given where `{ data }` is meant would otherwise be sent as nothing. */
export function checkContent(fields: ContentFields): ContentFields {
  checkKnown(fields, FIELDS, 'content');
  for (const file of fields.files ?? []) checkKnown<object>(file, FILE_FIELDS, 'a file');
  return fields;
}

/**
 * Marks a handler's result as several parts, rather than as one piece of data.
 *
 * @example
 * ```ts
 * return content({ text: 'Here it is.', files: [{ name: 'report.csv', bytes }] });
 * ```
 */
export function content(fields: ContentFields): ContentFields {
  // `ClassSerializerInterceptor` copies any object but a `StreamableFile`. A function passes through whole.
  const wrapper = Object.assign(() => fields, checkContent(fields), { [CONTENT]: true });
  // Not enumerable, so that a spread of the wrapper gives only the fields.
  return Object.defineProperty(wrapper, 'toJSON', { value: () => fields });
}

export function isContent(value: unknown): value is ContentFields {
  return typeof value === 'function' && CONTENT in value;
}
