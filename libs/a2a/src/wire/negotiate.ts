import type { AgentExtension } from './card.js';
import { A2aError, quote } from './errors.js';
import type { ProtocolVersion } from './types.js';

/** What a request's service parameters come to. */
interface Negotiation {
  version: ProtocolVersion;
  /** Those that the caller asked for and the card declares. */
  extensions: string[];
  /** The headers, or gRPC metadata, with which the response confirms them. */
  echo: Record<string, string>;
}

/**
 * Reads `A2A-Version` and `A2A-Extensions`. `implied` is the version of the method name or the route,
 * which counts when the header is missing.
 */
export function negotiate(
  headers: ServiceParameters,
  declared: readonly AgentExtension[],
  implied: ProtocolVersion,
): Negotiation {
  const version = readVersion(headers['a2a-version']) ?? implied;
  const asked = [...headerItems(headers['a2a-extensions']), ...headerItems(headers['x-a2a-extensions'])];
  const name = version === '0.3' ? 'X-A2A-Extensions' : 'A2A-Extensions';
  const extensions: string[] = [];
  for (const { uri, required } of declared) {
    if (asked.includes(uri)) extensions.push(uri);
    else if (required) {
      throw new A2aError(
        'ExtensionSupportRequired',
        `This agent requires the extension ${uri}. Name it in the ${name} header.`,
      );
    }
  }
  const echo: Record<string, string> = {};
  if (extensions.length > 0) {
    echo[name.toLowerCase()] = extensions.join(', ');
    if (headers['a2a-extensions']) echo['a2a-extensions'] = extensions.join(', ');
  }
  return { version, extensions, echo };
}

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
function readVersion(value: string | string[] | null | undefined): ProtocolVersion | undefined {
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
