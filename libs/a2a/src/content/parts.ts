import { Outbound, type OutboundOptions } from '../platform/outbound/outbound.js';
import type { JsonValue } from '../wire/json.js';
import { DEFAULT_LIMITS } from '../wire/limits.js';
import { readPart } from '../wire/read/part.js';
import type { Part } from '../wire/types.js';
import type { IncomingFile } from './incoming-file.js';
import { incomingFile } from './read-file.js';

export type PartKind = 'text' | 'data' | 'file';

export function kindOf(part: Part): PartKind {
  if (part.text !== undefined) return 'text';
  return part.data === undefined ? 'file' : 'data';
}

export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => part.text ?? []).join('\n');
}

/** The values of the data parts. */
export function dataOf(parts: readonly Part[]): JsonValue[] {
  return parts.flatMap(({ data }) => (data === undefined ? [] : [data]));
}

export function filesIn(parts: readonly Part[]): Part[] {
  return parts.filter((part) => kindOf(part) === 'file');
}

export function hasFile(parts: readonly Part[]): boolean {
  return parts.some((part) => kindOf(part) === 'file');
}

/** The text parts, of either protocol version, joined by newlines; `''` if there are none. */
export function partsToText(parts: readonly object[] | undefined): string {
  return textOf(readParts(parts));
}

/** The value of the first data part, of either protocol version; `undefined` if there is none. */
export function firstDataPart(parts: readonly object[] | undefined): JsonValue | undefined {
  return dataOf(readParts(parts))[0];
}

let publicOnly: Outbound | undefined;

/**
 * The file parts, of either protocol version. A URL is fetched when its file is read, and only from a
 * public address unless `outbound` allows more.
 */
export function partsToFiles(
  parts: readonly object[] | undefined,
  outbound?: OutboundOptions,
): IncomingFile[] {
  const access = {
    outbound: outbound ? new Outbound(outbound) : (publicOnly ??= new Outbound()),
    maxBytes: DEFAULT_LIMITS.fileBytes,
    signal: (): AbortSignal => new AbortController().signal,
  };
  return filesIn(readParts(parts)).map((part) => incomingFile(part, access));
}

function readParts(parts: readonly object[] = []): Part[] {
  return parts.map((part, index) => readPart(part, `parts[${index}]`));
}
