import type { OutgoingFile } from '../content/content.js';
import type { OutboundOptions } from '../platform/outbound/outbound.js';
import type { TrustedKeys } from '../platform/signing/trusted-keys.js';
import type { ParentTask } from '../tasks/workflow/index.js';
import type { TaskContext } from '../tasks/task-context.js';

/** HTTP headers, or a function that gives them for each request. `parent` is the task that the call is for. */
export type AgentHeaders =
  | Record<string, string>
  | ((call: { parent?: ParentTask }) => Record<string, string> | Promise<Record<string, string>>);

/** Where to send an agent's requests, in place of what its card says. */
export interface AgentEndpoint {
  /** The address that takes the agent's requests, which may differ from that of its card. */
  url: string;
  /** Such as `'1.0'` or `'0.3'`. By default the card's. */
  protocolVersion?: string;
  /** By default the card's, or else JSON-RPC. */
  binding?: 'JSONRPC' | 'HTTP+JSON';
}

/** How to reach an agent. It takes `url`, `card` or `endpoint`, or several of them. */
export interface ConnectOptions {
  /** The agent's URL or its card's. A function is called on first use. */
  url?: string | (() => string | Promise<string>);
  /** The agent's card, of any version, or the exact URL to fetch it from. */
  card?: object | string;
  /** Where to send requests, if the card has it wrong. With no `url` or `card`, no card is read. */
  endpoint?: AgentEndpoint;
  /** `false` uses no streams, whatever the card says. */
  streaming?: boolean;
  /**
   * Where there is no stream, waits for a task in one request, within `timeoutMs`, in place of polling. It is for an agent
   * that reports a failure in no other way. A call with `signal` or `parent` needs the task's id early, and still polls.
   */
  blocking?: boolean;
  /**
   * Names the agent in errors, and in the tasks that have called it, so keep it across deploys.
   * By default the URL does; needed where `url` is a function.
   */
  name?: string;
  /** Sent with every request, the card's too. */
  headers?: AgentHeaders;
  /** How long the agent may take over one request. A task may take longer. Default: 30 s. */
  timeoutMs?: number;
  /** How long to go on trying to send a message while no connection can be made. Default: 0, for three quick attempts. */
  retryMs?: number;
  /** A JWKS or its URL. A card that these keys did not sign is refused. */
  trustedKeys?: TrustedKeys;
  /** Where a reply's files may be fetched from. Default: public addresses, and the hosts in these options. */
  outbound?: OutboundOptions;
}

/** Options of a client for an agent of this app, which it calls with no socket. */
export interface OwnAgentOptions extends Pick<ConnectOptions, 'name' | 'timeoutMs'> {
  /** The agent's `id`, which by default is its name in kebab case. */
  agentId: string;
  /**
   * For a call with no `parent`, or whose parent has no live request. Any other has that request's headers instead.
   * Without this, such a parent goes auth-required.
   */
  headers?: AgentHeaders;
}

/** Options of every request. */
export interface RequestOptions {
  /** The running task that this is for, which the `headers` function is given. */
  parent?: TaskContext;
  /** Gives up the request. */
  signal?: AbortSignal;
  /** @internal For `agentTools`: added to the client's own. */
  headers?: AgentHeaders;
}

/** Options of every message. */
export interface MessageOptions {
  /**
   * Ties the call to the running task: it is recorded as a step, a cancel passes down, and the other
   * agent's questions pass up.
   */
  parent?: TaskContext;
  /**
   * With `parent`: if the other agent takes more than a few seconds, the parent's run ends, as it does for `waitFor`,
   * and it runs again when there is news. No process holds the parent meanwhile.
   */
  suspend?: boolean;
  /** Names the call across the runs of `parent`. By default its input does. */
  key?: string;
  /** Gives up the call, and cancels the other agent's task. */
  signal?: AbortSignal;
  /** The conversation to continue. */
  contextId?: string;
  /** @internal For `agentTools`: added to the client's own. */
  headers?: AgentHeaders;
  /** @internal For `agentTools`: after this long, or when it waits for its app, the task is left to go on alone. */
  waitMs?: number;
}

/** Options of `AgentClient.call`. */
export interface CallOptions extends MessageOptions {
  /** Text to send beside the input. */
  text?: string;
  /** Files to send beside the input. */
  files?: OutgoingFile[];
}

/** Options of `AgentClient.send` and `AgentClient.stream`. */
export interface SendOptions extends MessageOptions {
  /** The skill to run. By default the agent chooses. */
  skillId?: string;
  /** The waiting task that this message answers. */
  taskId?: string;
}

/** Options of an answer to an agent's question. */
export interface AnswerOptions {
  /** Says that a person gave this answer, as some questions demand. */
  fromPerson?: boolean;
  /** Gives up the call, and cancels the other agent's task. By default the first message's signal does. */
  signal?: AbortSignal;
}
