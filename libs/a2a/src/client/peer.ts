import { isJsonRpcError } from '@a2a-js/sdk/errors';
import { Logger } from '@nestjs/common';
import type { OutboundOptions } from '../outbound/outbound.js';
import type { ParentTask } from '../tasks/workflow/index.js';
import { describeClientRequest } from '../telemetry/conventions.js';
import { traceHeaders } from '../telemetry/spans.js';
import type { AgentCard } from '../wire/card.js';
import type { JsonValue } from '../wire/json.js';
import type { Message, SendRequest, Task, TaskEvent } from '../wire/types.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { Connection } from './connection/connection.js';
import { discover } from './connection/discover.js';
import { peerFetch } from './connection/peer-fetch.js';
import { readCard } from './connection/read-card.js';
import { neverArrived, withRetries, worthRepeating } from './connection/retries.js';
import { httpUrl, readSettings, type Settings } from './connection/settings.js';
import type { Transport, TransportOptions } from './connection/transport.js';
import { AgentCallError, excerpt } from './errors.js';
import type { ConnectOptions } from './options.js';

/** Who a request is for, and what stops it. */
export interface Scope {
  parent?: ParentTask;
  signal?: AbortSignal;
}

export interface PeerOptions extends ConnectOptions {
  /** Sends to `url` itself, whatever address the card gives. */
  pinned?: boolean;
}

interface Operation {
  /** Its name in 1.0. */
  method: string;
  message?: Message;
}

/** Another agent's single operations, in 1.0 JSON whichever version and binding it speaks. */
export class Peer {
  readonly name: string;
  readonly timeoutMs: number;
  readonly retryMs: number;
  /** The skills that have turned a data part down, and get their input as JSON in a text from then on. */
  readonly textOnlySkills = new Set<string>();
  private readonly settings: Settings;
  private readonly pinned: boolean;
  private readonly fetch: typeof fetch;
  private hasWarned = false;
  private address: URL | undefined;
  private connection: Promise<Connection> | undefined;

  constructor(options: PeerOptions) {
    const { pinned = false, ...others } = options;
    this.pinned = pinned;
    this.settings = readSettings(pinned ? others : options);
    ({ name: this.name, timeoutMs: this.timeoutMs, retryMs: this.retryMs } = this.settings);
    this.fetch = peerFetch(this.name, this.timeoutMs);
  }

  async card(scope: Scope): Promise<AgentCard> {
    return (await this.connect(scope)).card;
  }

  async hasStreams(scope: Scope): Promise<boolean> {
    return this.settings.streaming !== false && (await this.card(scope)).capabilities.streaming === true;
  }

  async skills(scope: Scope): Promise<RemoteSkill[]> {
    const connection = await this.connect(scope);
    const { withSchemas, from } = connection.found;
    return (connection.skills ??= await skillsOf(withSchemas, {
      agent: this.name,
      base: from ?? (await this.addresses())[0],
      headers: await this.headers(scope),
      outbound: await this.outbound(),
      timeoutMs: this.timeoutMs,
    }));
  }

  /** Where the agent's files may come from. */
  async outbound(): Promise<OutboundOptions> {
    if (this.settings.outbound) return this.settings.outbound;
    const hosts = (await this.addresses()).map(({ hostname }) => hostname.replace(/^\[|]$/g, ''));
    return { allow: ['public', ...hosts] };
  }

  /** Sends without waiting for the task, unless the client is `blocking` and this message `mayBlock`. */
  send(request: SendRequest, scope: Scope, mayBlock = false): Promise<TaskEvent> {
    const returnImmediately = !(mayBlock && this.settings.blocking);
    const configuration = { ...request.configuration, returnImmediately };
    return this.perform({ method: 'SendMessage', message: request.message }, scope, (transport, options) =>
      transport.send({ ...request, configuration }, options),
    );
  }

  /** On Python's 0.3 SDK, a task whose executor raises stays as it was for ever, and only a request that waits hears of it. */
  async warnOfSilence(taskId: string, scope: Scope): Promise<void> {
    if (this.hasWarned || (await this.hasStreams(scope))) return;
    if ((await this.connect(scope)).protocolVersion !== '0.3') return;
    this.hasWarned = true;
    new Logger('AgentClient').warn(
      `Task ${JSON.stringify(taskId)} of agent "${this.name}" has not changed for ${this.timeoutMs} ms. It may only be slow, ` +
        'but some 0.3 agents never show a failure to a caller that polls. Give the client blocking: true, or the call a signal.',
    );
  }

  sendStreaming(request: SendRequest, scope: Scope): AsyncGenerator<TaskEvent> {
    const operation = { method: 'SendStreamingMessage', message: request.message };
    return this.events(operation, scope, (transport, options) => transport.sendStreaming(request, options));
  }

  subscribe(id: string, scope: Scope): AsyncGenerator<TaskEvent> {
    const operation = { method: 'SubscribeToTask' };
    return this.events(operation, scope, (transport, options) => transport.subscribe(id, options));
  }

  getTask(id: string, scope: Scope): Promise<Task> {
    return this.perform({ method: 'GetTask' }, scope, (transport, options) => transport.getTask(id, options));
  }

  cancel(id: string, scope: Scope): Promise<Task> {
    return this.perform({ method: 'CancelTask' }, scope, (transport, options) =>
      transport.cancel(id, options),
    );
  }

  private async *events(
    operation: Operation,
    scope: Scope,
    open: (transport: Transport, options: TransportOptions) => AsyncGenerator<TaskEvent, void>,
  ): AsyncGenerator<TaskEvent> {
    const { stream, first } = await this.perform(operation, scope, async (transport, options) => {
      const stream = open(transport, options);
      return { stream, first: await stream.next() };
    });
    try {
      for (let next = first; !next.done; next = await stream.next()) yield next.value;
    } catch (error) {
      throw this.explain(error, scope);
    } finally {
      await stream.return();
    }
  }

  private async perform<T>(
    { method, message }: Operation,
    scope: Scope,
    request: (transport: Transport, options: TransportOptions) => Promise<T>,
  ): Promise<T> {
    const connection = await this.connect(scope);
    const headers = await this.headers(scope);
    const mayRepeat = method === 'GetTask' || method === 'CancelTask' ? worthRepeating : neverArrived;
    return connection.attempt(async (endpoint) => {
      describeClientRequest({ method, message, card: connection.card, endpoint });
      const transport = await connection.transport(endpoint, this.fetch);
      const options = { signal: scope.signal, headers: connection.withExtensions(headers, endpoint) };
      try {
        return await withRetries(mayRepeat, () => request(transport, options));
      } catch (error) {
        // The agent may have moved, and then its card says where to.
        if (neverArrived(error)) this.connection = undefined;
        throw this.explain(error, scope);
      }
    });
  }

  /** Calls at the same time share one fetch of the card, so no one call's signal stops it. */
  private connect({ parent }: Scope): Promise<Connection> {
    this.connection ??= this.open({ parent }).catch((error: unknown) => {
      this.connection = undefined;
      throw error;
    });
    return this.connection;
  }

  private async url(): Promise<URL | undefined> {
    const { url } = this.settings;
    if (url === undefined) return undefined;
    return (this.address ??= httpUrl(typeof url === 'function' ? await url() : url, this.name));
  }

  /** The addresses in the options, which unlike those on a fetched card are the app's own choice. */
  private async addresses(): Promise<URL[]> {
    const { card, endpoint } = this.settings;
    const onCard =
      card instanceof URL ? [{ url: card.href }] : card && readCard(card).card.supportedInterfaces;
    const all = [(await this.url())?.href, endpoint?.url, ...(onCard ?? []).map(({ url }) => url)];
    return all.flatMap((url) => (url?.startsWith('http') && URL.canParse(url) ? new URL(url) : []));
  }

  private async open(scope: Scope): Promise<Connection> {
    const { name: agent, card: given, endpoint, trustedKeys } = this.settings;
    const url = await this.url();
    const headers = { ...(await this.headers(scope)), 'A2A-Version': '1.0' };
    const get = (cardUrl: URL): Promise<Response> =>
      withRetries(worthRepeating, () => this.fetch(cardUrl, { headers }));
    const found = await discover({ agent, url, given, get, trustedKeys });
    return new Connection(agent, found, this.pinned && url ? { url: url.href } : endpoint);
  }

  private async headers({ parent }: Scope): Promise<Record<string, string>> {
    const { headers } = this.settings;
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
