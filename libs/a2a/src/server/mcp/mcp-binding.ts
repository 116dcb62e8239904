import { preloadSchemas } from '@modelcontextprotocol/server';
import type { Site } from '../http/router.js';
import type { ServedAgent, SiteBinding } from '../http/site-binding.js';
import { claimPath } from '../http/site-path.js';
import { McpEndpoint } from './endpoint.js';
import { withOAuth } from './protection.js';
import { resolveSettings, type McpBindingOptions } from './options.js';

/** Serves an agent's skills as MCP tools too, on the app's own port. Give it as the agent's `mcp` option. */
export function mcpBinding(options: McpBindingOptions = {}): SiteBinding {
  const settings = resolveSettings(options);
  return {
    protocol: 'mcp',
    sites(served: ServedAgent): Site[] {
      const { endpoint } = served;
      const path = settings.path ?? `${endpoint.agent.path}/mcp`;
      claimPath(served, path, 'MCP');
      // The first call would otherwise wait while the SDK builds them.
      preloadSchemas();
      const mcp = new McpEndpoint(served, { ...settings, path });
      const site: Site = {
        name: `MCP for ${endpoint.agent.name}`,
        path,
        limits: endpoint.limits,
        routes: (['POST', 'GET', 'DELETE'] as const).flatMap((verb) =>
          ['', '/'].map((template) => ({ verb, template, answer: (request) => mcp.answer(verb, request) })),
        ),
      };
      const { authorizationServers: issuers } = settings;
      return issuers.length > 0 ? withOAuth(site, endpoint, issuers) : [site];
    },
  };
}
