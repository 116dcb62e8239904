import type { AgentOperations } from '../protocol/agent-operations.js';
import type { Endpoint } from '../protocol/endpoint.js';
import type { Agent } from '../../skills/agent/index.js';
import type { Engine } from '../../tasks/scheduler/index.js';
import type { Site } from './router.js';

/** @internal All that another protocol needs to serve one agent. */
export interface ServedAgent {
  endpoint: Endpoint;
  agent: Agent;
  operations: AgentOperations;
  engine: Engine;
}

/** A way to serve an agent in another protocol, on the app's own port; `mcpBinding()` and `chatBinding()` make one. */
export interface SiteBinding {
  /** What callers speak to it. */
  readonly protocol: 'mcp' | 'chat';
  /** @internal */
  sites(served: ServedAgent): Site[];
}
