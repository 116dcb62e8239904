import { preloadSchemas } from '@modelcontextprotocol/server';
import type { Site } from '../http/router.js';
import type { ServedAgent, SiteBinding } from '../http/site-binding.js';
import { McpEndpoint } from './endpoint.js';
import { withOAuth } from './protection.js';
import { resolveSettings, type McpBindingOptions } from './options.js';

/** For each app, which agent is served at which path. */
const claimed = new WeakMap<ServedAgent['engine'], Map<string, string>>();

/** Serves an agent's skills as MCP tools too, on the app's own port. Give it as the agent's `mcp` option. */
export function mcpBinding(options: McpBindingOptions = {}): SiteBinding {
  const settings = resolveSettings(options);
  return {
    protocol: 'mcp',
    sites(served: ServedAgent): Site[] {
      const { endpoint } = served;
      const path = settings.path ?? `${endpoint.agent.path}/mcp`;
      claim(served, path);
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

/** The router would give a shared path to the first agent, and say nothing. */
function claim({ engine, endpoint: { agent } }: ServedAgent, path: string): void {
  const names = claimed.get(engine) ?? new Map<string, string>();
  const first = path === agent.path ? `the A2A endpoint of "${agent.name}"` : names.get(path);
  if (first)
    throw new Error(
      `"${agent.name}" cannot serve MCP at ${path}: that is ${first}. Give mcpBinding another path.`,
    );
  claimed.set(engine, names.set(path, `the MCP endpoint of "${agent.name}"`));
}
