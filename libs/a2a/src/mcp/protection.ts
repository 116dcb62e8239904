import { localhostAllowedHostnames } from '@modelcontextprotocol/server';
import type { Site } from '../http/router.js';
import type { HttpRequest } from '../protocol/bindings/exchange.js';
import type { Endpoint } from '../protocol/endpoint.js';
import { A2aError, quote } from '../wire/errors.js';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';

/**
 * Refuses a page of another site. That the origin matches the Host header proves nothing, since a site can point
 * its own name at this machine, so without `publicUrl` only a loopback name counts as the app's own.
 */
export function checkOrigin({ publicUrl }: Endpoint, request: HttpRequest, allowed: readonly string[]): void {
  const origin = request.headers.origin?.toString();
  if (origin === undefined || allowed.includes(origin)) return;
  if (publicUrl && origin === new URL(publicUrl).origin) return;
  if (origin === request.origin && localhostAllowedHostnames().includes(new URL(origin).hostname)) return;
  throw new A2aError(
    'PermissionDenied',
    `Pages of ${quote(origin)} may not call this agent. Add the origin to mcpBinding's allowedOrigins.`,
  );
}

/** The document of RFC 9728, which tells a client where to get a token for the endpoint at `path`. */
export function resourceMetadataSite(endpoint: Endpoint, path: string, issuers: string[]): Site {
  const { agent, limits, publicUrl } = endpoint;
  const answer = async ({ origin }: HttpRequest) => ({
    status: 200,
    headers: { 'content-type': 'application/json; charset=utf-8', 'access-control-allow-origin': '*' },
    body: JSON.stringify({
      resource: (publicUrl ?? origin) + path,
      resource_name: agent.name,
      authorization_servers: issuers,
      bearer_methods_supported: ['header'],
    }),
  });
  return {
    name: `OAuth metadata for ${agent.name}`,
    path: WELL_KNOWN + path,
    limits,
    routes: [{ verb: 'GET', template: '', answer }],
  };
}

/** The `WWW-Authenticate` header that points to that document. */
export function bearerChallenge({ publicUrl }: Endpoint, { origin }: HttpRequest, path: string): string {
  return `Bearer resource_metadata="${publicUrl ?? origin}${WELL_KNOWN}${path}"`;
}
