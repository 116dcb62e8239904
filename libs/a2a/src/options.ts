import { inspect } from 'node:util';
import type { Abstract, Type } from '@nestjs/common';
import type { JWK } from 'jose';
import type { FileStorage } from './content/file-storage.js';
import { resolveDashboard, type DashboardOptions } from './server/dashboard/options.js';
import type { SiteBinding } from './server/http/site-binding.js';
import type { OutboundOptions } from './platform/outbound/outbound.js';
import type { AgentBinding } from './server/protocol/endpoint.js';
import type { PushOptions } from './server/push/push.js';
import type { AgentSettings, ResolvedAgent } from './skills/agent/index.js';
import { kebabCase } from './skills/declaration/index.js';
import { checkKnown, type KnownOptions } from './platform/settings/known-options.js';
import { LONGEST_TIMER_MS } from './platform/settings/longest-timer.js';
import type { Caller } from './tasks/caller.js';
import type { Cluster } from './tasks/cluster.js';
import type { RetentionOptions } from './tasks/scheduler/index.js';
import type { TaskStore } from './tasks/store.js';
import type { CardFields } from './wire/card.js';
import { DEFAULT_LIMITS, type Limits } from './wire/limits.js';

/** One agent of the app. */
export interface AgentOptions extends AgentSettings {
  /** Also serves the agent over gRPC: `grpcBinding()` from `nest-a2a/grpc`. */
  grpc?: AgentBinding;
  /** Also serves the agent's skills as MCP tools: `mcpBinding()` from `nest-a2a/mcp`. */
  mcp?: SiteBinding;
  /** Also serves the agent to the AI SDK's `useChat`: `chatBinding()` from `nest-a2a/ai`. */
  chat?: SiteBinding;
}

/** Options of `A2aModule`. */
export interface A2aOptions {
  /** One or more. Each has its own path, card and tasks. */
  agents: AgentOptions[];
  /** The base URL that callers see, which may carry a path prefix. Default: the request's origin. */
  publicUrl?: string;
  /** Where tasks are kept. Default: `memoryStore()`. */
  store?: TaskStore;
  /** Spreads queued skills and webhooks over several processes: `bullmq()` from `nest-a2a/bullmq`. */
  cluster?: Cluster;
  /** Says who sent a request, after the guards have run. Default: `request.user`'s `id` or `sub`. */
  identify?(request: object): Caller | undefined | Promise<Caller | undefined>;
  /** The properties, such as `user`, of the stand-in request for a run that has no live one. */
  restoreRequest?(caller: Caller): object | Promise<object>;
  /** The app's own classes, of results and of errors, which a step keeps on later runs: `{ User, OutOfStock }`. */
  classes?: Record<string, Type | Abstract<unknown>>;
  /** Global interceptors that skills do without, such as a response envelope. */
  skipInterceptors?: Type[];
  /** Which repeats are recognised. Default: `'identified'`, by a caller, a task id, or a UUID in the message's ids. */
  deduplicate?: 'identified' | 'always' | 'never';
  /** `false` turns webhooks off. */
  push?: false | PushOptions;
  /** Where webhooks and file downloads may connect. Default: public addresses only. */
  outbound?: OutboundOptions;
  /** Outgoing files above `inlineBytes` (1 MiB) go to `storage`, and are sent as a URL. */
  files?: { storage?: FileStorage; inlineBytes?: number };
  /** Private JWKs. The first signs cards and webhooks, and the public halves of all are published. Needs `publicUrl`. */
  signingKeys?: JWK[];
  /** How long tasks are kept. Default: 7 days once finished, and 30 days waiting. */
  retention?: RetentionOptions;
  /** What one request, task or caller may take. */
  limits?: Partial<Limits>;
  /** How long `app.close()` lets running skills finish. Default: 10 s. */
  shutdownGraceMs?: number;
  /** Serves the browser console at `<path>/console`. */
  console?: boolean;
  /** Serves a page for operators, over the tasks of all agents. */
  dashboard?: DashboardOptions;
}

export interface ResolvedOptions extends A2aOptions {
  agents: (AgentOptions & ResolvedAgent & { isIdGiven: boolean })[];
  limits: Limits;
  identify: A2aOptions['identify'];
  restoreRequest: A2aOptions['restoreRequest'];
}

const MODULE_OPTIONS: KnownOptions<A2aOptions> = {
  agents: true,
  publicUrl: true,
  store: true,
  cluster: true,
  identify: true,
  restoreRequest: true,
  classes: true,
  skipInterceptors: true,
  deduplicate: ['identified', 'always', 'never'],
  push: true,
  outbound: true,
  files: true,
  signingKeys: true,
  retention: true,
  limits: true,
  shutdownGraceMs: true,
  console: true,
  dashboard: true,
};

const AGENT_OPTIONS: KnownOptions<AgentOptions> = {
  name: true,
  description: true,
  id: true,
  version: true,
  path: true,
  primary: true,
  include: true,
  guards: true,
  decorators: true,
  router: true,
  onInvalidInput: ['ask', 'reject'],
  answersWithoutTaskId: ['valid', 'always'],
  resultInStatus: true,
  open: true,
  card: true,
  grpc: true,
  mcp: true,
  chat: true,
};

const CARD_FIELDS: KnownOptions<CardFields> = {
  provider: true,
  securitySchemes: true,
  securityRequirements: true,
  documentationUrl: true,
  iconUrl: true,
  extensions: true,
};

/** The token of the `ResolvedOptions`. */
export const A2A_OPTIONS = Symbol('nest-a2a:options');

/** Fills in the defaults. A mistake throws, with the remedy. */
export function resolveOptions(options: A2aOptions): ResolvedOptions {
  if (!options?.agents?.length)
    throw new Error('A2aModule needs at least one agent: forRoot({ agents: [{ name, description }] }).');
  checkKnown(options, MODULE_OPTIONS, 'A2aModule');
  if (
    Array.isArray(options.classes) ||
    Object.values(options.classes ?? {}).some((cls) => typeof cls !== 'function')
  )
    throw new TypeError('classes takes an object of classes, such as { User, OutOfStock }.');
  checkKnown(options.retention, { finishedMs: true, waitingMs: true, onRemove: true }, 'retention');
  checkKnown(options.outbound, { allow: true, lookup: true }, 'outbound');
  checkKnown(options.push, { attempts: true, timeoutMs: true }, 'push');
  checkKnown(options.files, { storage: true, inlineBytes: true }, 'files');
  checkNumbers(options);
  const agents = options.agents.map((agent) => resolveAgent(agent, options.agents.length === 1));
  for (const agent of agents) {
    for (const [field, value] of [
      ['path', agent.path || '/'],
      ['id', agent.id],
      ['primary', agent.primary],
    ] as const) {
      const first = agents.find((other) => other[field] === agent[field]);
      if (value && first && first !== agent) {
        throw new Error(
          `The agents "${first.name}" and "${agent.name}" both have ${field}: ${value}. Change it on one of them.`,
        );
      }
    }
  }
  if (options.signingKeys?.length && !options.publicUrl) {
    throw new Error(
      "signingKeys needs publicUrl: a signed card must not take its address from a request's Host header.",
    );
  }
  if (options.cluster && !options.store) {
    throw new Error(
      'cluster needs a store that its processes share, such as postgresStore() from nest-a2a/postgres.',
    );
  }
  return {
    ...options,
    // A spread leaves a class's methods behind.
    identify: options.identify?.bind(options),
    restoreRequest: options.restoreRequest?.bind(options),
    agents,
    publicUrl: resolvePublicUrl(options.publicUrl),
    dashboard: resolveDashboard(options.dashboard, agents),
    limits: resolveLimits(options.limits),
  };
}

/** `ConfigService.get<number>()` gives text, and `Number(undefined)` NaN. A time that is reckoned from either never comes. */
function checkNumbers({ retention, push, shutdownGraceMs }: A2aOptions): void {
  const { attempts, timeoutMs } = push || {};
  for (const [name, value, most = Infinity] of [
    ['retention.finishedMs', retention?.finishedMs],
    ['retention.waitingMs', retention?.waitingMs],
    ['shutdownGraceMs', shutdownGraceMs],
    ['push.attempts', attempts],
    ['push.timeoutMs', timeoutMs, LONGEST_TIMER_MS],
  ] as const) {
    if (value === undefined || (typeof value === 'number' && value >= 0 && value <= most)) continue;
    throw new TypeError(`${name} must be a number from 0 to ${most}, not ${inspect(value)}.`);
  }
}

function resolveAgent(agent: AgentOptions, isSole: boolean): ResolvedOptions['agents'][number] {
  const { name, description } = agent;
  if (!name || !description)
    throw new Error('Each agent of A2aModule needs a name and a description, which go on its card.');
  checkKnown(agent, AGENT_OPTIONS, `the agent "${name}"`);
  const card = `the card of the agent "${name}"`;
  checkKnown(agent.card, CARD_FIELDS, card);
  checkKnown(agent.card?.provider, { organization: true, url: true }, `the provider on ${card}`);
  for (const extension of agent.card?.extensions ?? [])
    checkKnown(
      extension,
      { uri: true, description: true, required: true, params: true },
      `an extension on ${card}`,
    );
  const { id = kebabCase(name), version = '1.0.0', path = '/a2a', primary = isSole } = agent;
  if (!/^[\w-]+$/.test(id)) {
    throw new Error(
      `The agent "${name}" needs an \`id\` of letters, digits, "-" and "_", since it goes into media types.`,
    );
  }
  if (!/^[\w.~/-]*$/.test(path))
    throw new Error(`The path of the agent "${name}" must be a plain one, such as /a2a/sales.`);
  const segments = path.split('/').filter(Boolean);
  return {
    ...agent,
    id,
    isIdGiven: agent.id !== undefined,
    version,
    primary,
    path: segments.map((segment) => `/${segment}`).join(''),
  };
}

function resolvePublicUrl(publicUrl: string | undefined): string | undefined {
  if (!publicUrl) return undefined;
  const url = URL.canParse(publicUrl) ? new URL(publicUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash) {
    throw new Error(
      `publicUrl must be an http or https URL with no query, such as https://agents.example.com, not "${publicUrl}".`,
    );
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function resolveLimits(given: Partial<Limits> = {}): Limits {
  const limits = { ...DEFAULT_LIMITS };
  for (const [name, value] of Object.entries(given) as [keyof Limits, unknown][]) {
    if (value === undefined) continue;
    if (!(name in limits))
      throw new Error(`limits.${name} is no limit. They are: ${Object.keys(limits).join(', ')}.`);
    if (typeof value !== 'number' || !(value >= 0))
      throw new Error(`limits.${name} must be a number, 0 or more.`);
    limits[name] = value;
  }
  return limits;
}
