import { localhostAllowedHostnames } from '@modelcontextprotocol/server';
import type { Site } from '../http/router.js';
import type { HttpRequest } from '../protocol/bindings/exchange.js';
import type { Endpoint } from '../protocol/endpoint.js';
import type { AgentDescription } from '../../skills/declaration/index.js';
import { A2aError, quote } from '../../wire/errors.js';
import { isJsonObject } from '../../wire/json.js';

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

/** The MCP site, whose 401s now point to the document of RFC 9728 that says where to get a token, and that document. */
export function withOAuth(site: Site, { agent, limits, publicUrl }: Endpoint, issuers: string[]): Site[] {
  const path = WELL_KNOWN + site.path;
  const scopes = scopesOf(agent);
  const answer = async ({ origin }: HttpRequest) => ({
    status: 200,
    headers: { 'content-type': 'application/json; charset=utf-8', 'access-control-allow-origin': '*' },
    body: JSON.stringify({
      resource: (publicUrl ?? origin) + site.path,
      resource_name: agent.name,
      authorization_servers: issuers,
      scopes_supported: scopes.length > 0 ? scopes : undefined,
      bearer_methods_supported: ['header'],
    }),
  });

  // Clients read only the first challenge, so what the app said of its bearer token has to join ours.
  function challenge(origin: string, given = ''): string {
    if (/\bresource_metadata=/i.test(given)) return given;
    const needsScope = scopes.length > 0 && !/\bscope=/i.test(given);
    return [
      `Bearer resource_metadata="${publicUrl ?? origin}${path}"`,
      needsScope && `scope="${scopes.join(' ')}"`,
      given.replace(/^Bearer\b[ ,]*/i, ''),
    ]
      .filter(Boolean)
      .join(', ');
  }

  const routes: Site['routes'] = [{ verb: 'GET', template: '', answer }];
  return [
    { ...site, challenge },
    { name: `OAuth metadata for ${agent.name}`, path, limits, routes, isPublic: true },
  ];
}

/** A client logs in once for all of its tools, so: the scopes that the public card requires, or else those that it offers. */
function scopesOf({ card, skills }: AgentDescription): string[] {
  const required = [card, ...skills.filter(({ visibility }) => visibility === 'public')]
    .flatMap(({ securityRequirements = [] }) => securityRequirements)
    .flatMap(({ schemes }) => Object.entries(schemes ?? {}))
    .flatMap(([name, { list = [] }]) => (card.securitySchemes?.[name]?.apiKeySecurityScheme ? [] : list));
  const offered = Object.values(card.securitySchemes ?? {})
    .flatMap(({ oauth2SecurityScheme }) => Object.values(oauth2SecurityScheme?.flows ?? {}))
    .flatMap((flow) => (isJsonObject(flow) ? Object.keys(flow.scopes ?? {}) : []));
  const scopes = [...new Set(required.length > 0 ? required : offered)];
  // RFC 6749, 3.3.
  const invalid = scopes.find((scope) => !/^[!#-[\]-~]+$/.test(scope));
  if (invalid !== undefined)
    throw new Error(
      `The card has the scope ${quote(invalid)}. An OAuth scope is one word of ASCII, with no quotes.`,
    );
  return scopes;
}
