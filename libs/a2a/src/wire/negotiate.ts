import type { AgentExtension } from './card.js';
import { A2aError } from './errors.js';
import type { ProtocolVersion } from './types.js';
import { headerItems, readVersion, type ServiceParameters } from './version.js';

/** What a request's service parameters come to. */
export interface Negotiation {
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
