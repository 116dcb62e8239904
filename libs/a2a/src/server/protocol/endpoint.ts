import type { AgentCards } from '../card/agent-cards.js';
import type { FileStorage } from '../../content/file-storage.js';
import type { SigningKeys } from '../../platform/signing/signing-keys.js';
import type { AgentDescription } from '../../skills/declaration/index.js';
import type { Limits } from '../../wire/limits.js';
import type { AgentOperations } from './agent-operations.js';

/** All that a binding needs to serve one agent. */
export interface Endpoint {
  agent: AgentDescription;
  operations: AgentOperations;
  cards: AgentCards;
  limits: Limits;
  /** The base URL that callers see, with no trailing slash. Without it, the request's origin is used. */
  publicUrl: string | undefined;
  /** The HTTP server's origin under this host name, for a binding whose own calls have none. */
  httpOrigin(hostname: string): string;
  keys: SigningKeys | undefined;
  storage: FileStorage | undefined;
  console: boolean;
}

/** A way to serve an agent on a port of its own; `grpcBinding()` makes one. */
export interface AgentBinding {
  /** What the card says about it. Where the port is 0, it is known once the app has started. */
  readonly address: string;
  /** @internal */
  start(endpoint: Endpoint): Promise<void>;
  /** @internal */
  close(): Promise<void>;
}
