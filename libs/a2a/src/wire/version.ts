import { A2aError, quote } from './errors.js';
import type { ProtocolVersion } from './types.js';

/** HTTP headers or gRPC metadata, by lower-case name. */
export type ServiceParameters = Record<string, string | string[] | undefined>;

/** The items of a header, whether it was repeated or joined with commas. */
export function headerItems(value: string | string[] | null | undefined): string[] {
  if (!value) return [];
  return (typeof value === 'string' ? value : value.join(','))
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

/** The version that an `A2A-Version` value asks for, or `undefined` if it is empty. */
export function readVersion(value: string | string[] | null | undefined): ProtocolVersion | undefined {
  if (value === '1.0') return value;
  const items = headerItems(value);
  if (items.length === 0) return undefined;
  // A patch number must not count (spec 3.6).
  if (items.every((item) => /^1\.0(\.\d+)?$/.test(item))) return '1.0';
  if (items.every((item) => /^0\.3(\.\d+)?$/.test(item))) return '0.3';
  throw new A2aError(
    'VersionNotSupported',
    `A2A-Version ${quote(items.join(', '))} is not supported. This agent speaks 1.0 and 0.3.`,
  );
}

/** The card is how a caller learns what is supported, so any version gets the nearest one. */
export function cardVersion(value: string | string[] | null | undefined): ProtocolVersion {
  return /^[1-9]/.test(headerItems(value)[0] ?? '') ? '1.0' : '0.3';
}
