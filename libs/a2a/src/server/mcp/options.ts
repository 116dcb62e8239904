import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { plainPath } from '../http/site-path.js';

/** How an agent is served over MCP. */
export interface McpBindingOptions {
  /** Where, from the app's root. Default: the agent's path, and then `/mcp`. */
  path?: string;
  /** The OAuth issuers whose tokens the guards accept. A 401 then tells clients where to log in. */
  authorizationServers?: string[];
  /** The origins of web pages that may call, such as `https://app.example.com`, besides the app's own. */
  allowedOrigins?: string[];
  /** How long a call waits for its task before it says how to come back for it. Default: 50 s. */
  waitMs?: number;
  /** The ids of skills that only a client of the tasks extension may call. Others get error -32021. */
  tasksOnly?: string[];
  /** For clients that are programs: lists each input schema as it is, which a model's provider may refuse. */
  exactSchemas?: boolean;
}

export type McpSettings = Required<Omit<McpBindingOptions, 'path'>> & Pick<McpBindingOptions, 'path'>;

const KNOWN: KnownOptions<McpBindingOptions> = {
  path: true,
  authorizationServers: true,
  allowedOrigins: true,
  waitMs: true,
  tasksOnly: true,
  exactSchemas: true,
};

/** Clients give up on a call after 60 s. */
const WAIT_MS = 50_000;

/** Fills in the defaults. A mistake throws, with the remedy. */
export function resolveSettings(options: McpBindingOptions): McpSettings {
  checkKnown(options, KNOWN, 'mcpBinding');
  const { path, authorizationServers = [], allowedOrigins = [], waitMs = WAIT_MS } = options;
  if (!(waitMs > 0 && waitMs <= LONGEST_TIMER_MS))
    throw new Error(`mcpBinding's waitMs must be a number of milliseconds, from 1 to ${LONGEST_TIMER_MS}.`);
  for (const issuer of authorizationServers) {
    if (!URL.canParse(issuer) || !/^https?:\/\/[^?#]+$/.test(issuer))
      throw new Error(
        `mcpBinding's authorizationServers has "${issuer}". Give the issuer's URL, such as https://login.example.com.`,
      );
  }
  return {
    path: path === undefined ? undefined : plainPath(path, "mcpBinding's path", '/mcp'),
    authorizationServers,
    allowedOrigins: allowedOrigins.map(readOrigin),
    waitMs,
    tasksOnly: options.tasksOnly ?? [],
    exactSchemas: options.exactSchemas ?? false,
  };
}

/** As a browser writes it. `URL.origin` would be "null" for an extension's scheme. */
function readOrigin(given: string): string {
  if (!URL.canParse(given) || !/^[\w+.-]+:\/\/[^/*?#]+\/?$/.test(given))
    throw new Error(
      `mcpBinding's allowedOrigins has "${given}". Give origins, such as https://app.example.com.`,
    );
  const { protocol, host } = new URL(given);
  return `${protocol}//${host}`;
}
