import { Logger } from '@nestjs/common';
import type { Dispatcher } from 'undici';
import type { OutboundOptions } from '../platform/outbound/outbound.js';
import type { ParentTask } from '../tasks/workflow/index.js';
import { describeClientRequest } from '../platform/telemetry/conventions.js';
import { traceHeaders } from '../platform/telemetry/spans.js';
import type { AgentCard } from '../wire/card.js';
import type { SendRequest, Task, TaskEvent } from '../wire/types.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { Connection } from './connection/connection.js';
import { discover } from './connection/discover.js';
import { endpointsToTry } from './connection/endpoints.js';
import { AgentHttp } from './connection/http.js';
import { readCard } from './connection/read-card.js';
import { readEvent, readTask } from './connection/read-event.js';
import { neverArrived, withRetries, worthRepeating } from './connection/retries.js';
import { httpUrl, readSettings, type Settings } from './connection/settings.js';
import { type Operation, Transport } from './connection/transport.js';
import { AgentCallError, excerpt } from './errors.js';
import type { AgentHeaders, ConnectOptions } from './options.js';

/** Who a request is for, and what stops it. */
export interface Scope {
  parent?: ParentTask;
  /** Added to the client's own. */
  headers?: AgentHeaders;
  signal?: AbortSignal;
}

export interface PeerOptions extends ConnectOptions {
  /** Sends to `url` itself, whatever address the card gives. */
  pinned?: boolean;
  /** Carries every request, the card's too, in place of the network. */
  dispatcher?: Dispatcher;
}

type Request<T> = (transport: Transport, options: Parameters<Transport['result']>[1]) => Promise<T>;

/** Another agent's single operations, in 1.0 JSON whichever version and binding it speaks. */
export class Peer {
  readonly name: string;
  readonly timeoutMs: number;
  readonly retryMs: number;
  /** The skills that have refused a data part, and get their input as JSON in a text from then on. */
  readonly textOnlySkills = new Set<string>();
  private readonly settings: Settings;
  private readonly pinned: boolean;
  private readonly http: AgentHttp;
  private isForCredentials: boolean | undefined;
  private hasWarned = false;
  private address: URL | undefined;
  private defaultOutbound: OutboundOptions | undefined;
  private connection: Promise<Connection> | undefined;
  private lastCard: AgentCard | undefined;

  constructor({ pinned = false, dispatcher, ...options }: PeerOptions) {
    this.pinned = pinned;
    this.settings = readSettings(options);
    ({ name: this.name, timeoutMs: this.timeoutMs, retryMs: this.retryMs } = this.settings);
    this.http = new AgentHttp(this.name, this.timeoutMs, dispatcher);
  }

  /** Whether the card, once it has been read, says that this skill takes text and no JSON. */
  listsOnlyText(skillId: string | undefined): boolean {
    const own = this.lastCard?.skills.find(({ id }) => id === skillId)?.inputModes;
    const modes = own?.length ? own : (this.lastCard?.defaultInputModes ?? []);
    return modes.some((mode) => /^text/i.test(mode)) && !modes.some((mode) => /json|^data|^\*/i.test(mode));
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
    const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|]$/g, '');
    return (
      this.settings.outbound ??
      (this.defaultOutbound ??= { allow: ['public', ...(await this.addresses()).map(hostOf)] })
    );
  }

  /** Sends without waiting for the task, unless the client is `blocking` and this message `mayBlock`. */
  send(request: SendRequest, scope: Scope, mayBlock = false): Promise<TaskEvent> {
    const returnImmediately = !(mayBlock && this.settings.blocking);
    const configuration = { ...request.configuration, returnImmediately };
    return this.result({ method: 'SendMessage', params: { ...request, configuration } }, scope, readEvent);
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
    return this.events({ method: 'SendStreamingMessage', params: request }, scope);
  }

  subscribe(id: string, scope: Scope): AsyncGenerator<TaskEvent> {
    return this.events({ method: 'SubscribeToTask', params: { id } }, scope);
  }

  getTask(id: string, scope: Scope): Promise<Task> {
    return this.result({ method: 'GetTask', params: { id } }, scope, readTask);
  }

  cancel(id: string, scope: Scope): Promise<Task> {
    return this.result({ method: 'CancelTask', params: { id } }, scope, readTask);
  }

  private result<T>(operation: Operation, scope: Scope, read: (json: unknown) => T): Promise<T> {
    return this.perform(operation, scope, (transport, options) =>
      transport.result(operation, options).then(read),
    );
  }

  private async *events(operation: Operation, scope: Scope): AsyncGenerator<TaskEvent> {
    const { stream, first } = await this.perform(operation, scope, async (transport, options) => {
      const stream = transport.results(operation, options);
      return { stream, first: await stream.next() };
    });
    try {
      for (let next = first; !next.done; next = await stream.next()) yield readEvent(next.value);
    } catch (error) {
      throw this.explain(error, scope);
    } finally {
      await stream.return();
    }
  }

  private async perform<T>({ method, params }: Operation, scope: Scope, request: Request<T>): Promise<T> {
    const connection = await this.connect(scope);
    const headers = await this.headers(scope);
    const mayRepeat = method === 'GetTask' || method === 'CancelTask' ? worthRepeating : neverArrived;
    return connection.attempt(async (transport) => {
      const { endpoint } = transport;
      describeClientRequest({ method, message: params.message, card: connection.card, endpoint });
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
  private connect({ parent, headers }: Scope): Promise<Connection> {
    // Addresses that were chosen for a call with no credentials may not be fit for them.
    if (headers && this.isForCredentials === false)
      [this.connection, this.isForCredentials] = [undefined, undefined];
    this.connection ??= this.open({ parent, headers }).catch((error: unknown) => {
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
    const headers = { ...(await this.headers(scope)), accept: 'application/json', 'a2a-version': '1.0' };
    const get = (cardUrl: URL): Promise<string> =>
      withRetries(worthRepeating, () => this.http.text({ method: 'GET', url: cardUrl, headers }));
    const found = await discover({ agent, url, given, get, trustedKeys });
    const override = this.pinned && url ? { url: url.href } : endpoint;
    const transports = endpointsToTry({
      agent,
      card: found.card,
      base: [found.from, url].find((each) => each?.protocol === 'https:'),
      given: override,
      hasCredentials: (this.settings.headers ?? scope.headers) !== undefined,
    }).map((each) => new Transport(this.http, each));
    this.lastCard = found.card;
    this.isForCredentials = (this.settings.headers ?? scope.headers) !== undefined;
    return new Connection(found, transports, !override);
  }

  /** With names in lower case, so that none is sent twice. A secret that was read from a file often ends in a newline. */
  private async headers({ parent, headers: added }: Scope): Promise<Record<string, string>> {
    const read = async (headers?: AgentHeaders) =>
      typeof headers === 'function' ? headers({ parent }) : headers;
    const given = { ...(await read(this.settings.headers)), ...(added && (await read(added))) };
    const all: Record<string, string> = { 'user-agent': 'nest-a2a', ...traceHeaders() };
    for (const [name, value] of Object.entries(given)) {
      if (value !== undefined) all[name.toLowerCase()] = String(value).trim();
    }
    // Responses are read as they come.
    all['accept-encoding'] = 'identity';
    return all;
  }

  private explain(error: unknown, { signal }: Scope): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof AgentCallError) return error;
    const summary = `sent a response that is not valid A2A: ${excerpt((error as Error).message)}.`;
    return new AgentCallError(this.name, summary, { reason: 'invalid-response', cause: error });
  }
}
