import { AgentCard as SdkAgentCard, type StreamResponse, type Task as SdkTask } from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  JsonRpcTransportFactory,
  type RequestOptions as SdkRequestOptions,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { isJsonRpcError } from '@a2a-js/sdk/errors';
import type { OutboundOptions } from '../outbound/outbound.js';
import type { ParentTask } from '../tasks/run/index.js';
import { traceHeaders } from '../telemetry/spans.js';
import type { AgentCard } from '../wire/card.js';
import type { JsonObject, JsonValue } from '../wire/json.js';
import type { SendRequest, Task, TaskEvent } from '../wire/types.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { discover } from './connection/discover.js';
import { AgentCallError, excerpt } from './errors.js';
import type { AgentClientOptions } from './options.js';
import { displayUrl, peerFetch } from './connection/peer-fetch.js';
import { neverArrived, withRetries, worthRepeating } from './connection/retries.js';
import { fromSdkEvent, toSdkRequest } from './connection/sdk-values.js';

export const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** Who a request is for, and what stops it. */
export interface Scope {
  parent?: ParentTask;
  signal?: AbortSignal;
}

export interface PeerOptions extends AgentClientOptions {
  /** Sends to `url` itself, whatever address the card gives. */
  pinned?: boolean;
}

interface Connection {
  card: AgentCard;
  /** The card as it came. */
  raw: JsonObject;
  client: Client;
  skills?: RemoteSkill[];
}

/** Another agent's single operations, in 1.0 JSON whichever version and binding it speaks. */
export class Peer {
  readonly name: string;
  readonly timeoutMs: number;
  readonly retryMs: number;
  private readonly fetch: typeof fetch;
  private address: URL | undefined;
  private connection: Promise<Connection> | undefined;

  constructor(private readonly options: PeerOptions) {
    const { name, url, timeoutMs = DEFAULT_TIMEOUT_MS, retryMs = 0 } = options;
    const address = typeof url === 'function' ? undefined : displayUrl(agentUrl(url, name));
    this.name = name ?? address ?? '';
    if (!this.name) throw new TypeError('An agent client whose url is a function needs a name.');
    if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
      throw new TypeError(`The timeoutMs of agent "${this.name}" must be from 1 to ${MAX_TIMEOUT_MS}.`);
    }
    this.timeoutMs = timeoutMs;
    this.retryMs = retryMs;
    this.fetch = peerFetch(this.name, timeoutMs);
  }

  async card(scope: Scope): Promise<AgentCard> {
    return (await this.connect(scope)).card;
  }

  async skills(scope: Scope): Promise<RemoteSkill[]> {
    const connection = await this.connect(scope);
    const { card, raw } = connection;
    // The 1.0 form of a card has no place for the schemas that some agents put on a skill.
    const skills = card.skills.map((skill, index) => ({ ...(raw.skills as JsonObject[])[index], ...skill }));
    return (connection.skills ??= await skillsOf(
      { ...card, skills },
      {
        agent: this.name,
        base: await this.url(),
        headers: await this.headers(scope),
        outbound: await this.outbound(),
        timeoutMs: this.timeoutMs,
      },
    ));
  }

  /** Where the agent's files may come from. */
  async outbound(): Promise<OutboundOptions> {
    return this.options.outbound ?? { allow: ['public', (await this.url()).hostname.replace(/^\[|]$/g, '')] };
  }

  /** Sends without waiting for the task. */
  send(request: SendRequest, scope: Scope): Promise<TaskEvent> {
    const configuration = { ...request.configuration, returnImmediately: true };
    return this.perform(scope, neverArrived, async (client, options) => {
      const typed = toSdkRequest({ ...request, configuration }, client.protocolVersion);
      const value = await client.sendMessage(typed, options);
      return fromSdkEvent({
        payload: 'messageId' in value ? { $case: 'message', value } : { $case: 'task', value },
      });
    });
  }

  sendStreaming(request: SendRequest, scope: Scope): AsyncGenerator<TaskEvent> {
    return this.events(scope, (client, options) =>
      client.sendMessageStream(toSdkRequest(request, client.protocolVersion), options),
    );
  }

  subscribe(id: string, scope: Scope): AsyncGenerator<TaskEvent> {
    return this.events(scope, (client, options) => client.resubscribeTask({ id, tenant: '' }, options));
  }

  getTask(id: string, scope: Scope): Promise<Task> {
    return this.perform(scope, worthRepeating, async (client, options) =>
      asTask(await client.getTask({ id, tenant: '' }, options)),
    );
  }

  cancel(id: string, scope: Scope): Promise<Task> {
    return this.perform(scope, worthRepeating, async (client, options) =>
      asTask(await client.cancelTask({ id, tenant: '', metadata: undefined }, options)),
    );
  }

  private async *events(
    scope: Scope,
    open: (client: Client, options: SdkRequestOptions) => AsyncGenerator<StreamResponse, void>,
  ): AsyncGenerator<TaskEvent> {
    const { stream, first } = await this.perform(scope, neverArrived, async (client, options) => {
      const stream = open(client, options);
      return { stream, first: await stream.next() };
    });
    try {
      for (let next = first; !next.done; next = await stream.next()) yield fromSdkEvent(next.value);
    } catch (error) {
      throw this.explain(error, scope);
    } finally {
      await stream.return();
    }
  }

  private async perform<T>(
    scope: Scope,
    mayRepeat: (error: unknown) => boolean,
    operation: (client: Client, options: SdkRequestOptions) => Promise<T>,
  ): Promise<T> {
    const { client } = await this.connect(scope);
    const options = { signal: scope.signal, serviceParameters: await this.headers(scope) };
    try {
      return await withRetries(mayRepeat, () => operation(client, options));
    } catch (error) {
      // The agent may have moved, and then its card says where to.
      if (neverArrived(error)) this.connection = undefined;
      throw this.explain(error, scope);
    }
  }

  /** Calls at the same time share one fetch of the card, so no one call's signal stops it. */
  private connect({ parent }: Scope): Promise<Connection> {
    this.connection ??= this.open({ parent }).catch((error: unknown) => {
      this.connection = undefined;
      throw error;
    });
    return this.connection;
  }

  private async url(): Promise<URL> {
    const { url } = this.options;
    return (this.address ??= agentUrl(typeof url === 'function' ? await url() : url, this.name));
  }

  private async open(scope: Scope): Promise<Connection> {
    const { trustedKeys, pinned } = this.options;
    const url = await this.url();
    const headers = { ...(await this.headers(scope)), 'A2A-Version': '1.0' };
    const get = (cardUrl: URL): Promise<Response> =>
      withRetries(worthRepeating, () => this.fetch(cardUrl, { headers }));
    const { card, raw } = await discover({ agent: this.name, url, get, trustedKeys });

    const reachable = SdkAgentCard.fromJSON(card);
    if (pinned) for (const entry of reachable.supportedInterfaces) entry.url = url.href;
    const transport = { fetchImpl: this.fetch, legacyCompat: { enabled: true } };
    const factory = new ClientFactory({
      transports: [new JsonRpcTransportFactory(transport), new RestTransportFactory(transport)],
      // A card in the SDK's typed form must not be read as JSON again.
      cardResolver: { resolve: () => Promise.resolve(reachable) },
    });
    try {
      return { card, raw, client: await factory.createFromUrl(url.href) };
    } catch (cause) {
      const summary = 'offers neither JSON-RPC nor HTTP+JSON on its card.';
      throw new AgentCallError(this.name, summary, { reason: 'invalid-response', cause });
    }
  }

  private async headers({ parent }: Scope): Promise<Record<string, string>> {
    const { headers } = this.options;
    const given = typeof headers === 'function' ? await headers({ parent }) : headers;
    const all = { ...traceHeaders(), ...given };
    // The SDK sets these in its own spelling, and `fetch` would join the two values.
    const own = /^(accept|content-type|a2a-version)$/i;
    return Object.fromEntries(Object.entries(all).filter(([name]) => !own.test(name)));
  }

  private explain(error: unknown, { signal }: Scope): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof AgentCallError) return error;
    // An error inside a stream comes wrapped.
    const refusal = [error, (error as Error).cause].find(isJsonRpcError);
    if (!refusal) {
      const summary = `sent a response that is not valid A2A: ${excerpt((error as Error).message)}.`;
      return new AgentCallError(this.name, summary, { reason: 'invalid-response', cause: error });
    }
    const { envelopeCode: code, message: text } = refusal;
    return new AgentCallError(this.name, `refused the request with error ${code}: ${excerpt(text)}.`, {
      reason: 'refused',
      code,
      text,
      data: refusal.data as JsonValue | undefined,
    });
  }
}

function agentUrl(text: string, name: string | undefined): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new TypeError(
    `The url of ${name ? `agent "${name}"` : 'an agent client'} must start with http:// or https://, ` +
      'and credentials belong in headers.',
  );
}

function asTask(value: SdkTask): Task {
  return fromSdkEvent({ payload: { $case: 'task', value } }).task as Task;
}
