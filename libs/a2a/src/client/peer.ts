import { Logger } from '@nestjs/common';
import type { IncomingFile } from '../content/incoming-file.js';
import { describeClientRequest } from '../platform/telemetry/conventions.js';
import { traceHeaders } from '../platform/telemetry/spans.js';
import type { ParentTask } from '../tasks/workflow/index.js';
import { STRUCTURED_INPUT, STRUCTURED_INPUT_DECLARATION } from '../wire/extensions/structured-input.js';
import type { AgentCard } from '../wire/card.js';
import type { Part, SendRequest, Task, TaskEvent } from '../wire/types.js';
import type { RemoteSkill } from './connection/card-skills.js';
import type { Connection } from './connection/connection.js';
import { readEvent, readTask } from './connection/read-event.js';
import { neverArrived, withRetries, worthRepeating } from './connection/retries.js';
import type { Settings } from './connection/settings.js';
import type { Operation, Transport } from './connection/transport.js';
import { AgentCallError, excerpt } from './errors.js';
import type { AgentHeaders } from './options.js';

/** Who a request is for, and what stops it. */
export interface Scope {
  parent?: ParentTask;
  /** Added to the client's own. */
  headers?: AgentHeaders;
  signal?: AbortSignal;
  /** The request is about a task that `parent` is known to have started. */
  isChild?: boolean;
}

export type FileReader = (parts: Part[]) => IncomingFile[];

type Request<T> = (transport: Transport, options: Parameters<Transport['result']>[1]) => Promise<T>;

/** Another agent's single operations, in 1.0 JSON whichever version and binding it speaks. */
export abstract class Peer {
  readonly name: string;
  readonly timeoutMs: number;
  readonly retryMs: number;
  /** The skills that have refused a data part, and get their input as JSON in a text from then on. */
  readonly textOnlySkills = new Set<string>();
  private hasWarned = false;
  private lastCard: AgentCard | undefined;

  constructor(protected readonly settings: Settings) {
    ({ name: this.name, timeoutMs: this.timeoutMs, retryMs: this.retryMs } = settings);
  }

  abstract skills(scope: Scope): Promise<RemoteSkill[]>;
  /** What makes the file parts of a reply readable. */
  abstract fileReader(): Promise<FileReader>;
  protected abstract connect(scope: Scope): Promise<Connection>;
  protected abstract headers(scope: Scope): Promise<Record<string, string>>;
  /** A request has not reached the agent. */
  protected disconnect(): void {}

  /** Whether the card, once it has been read, says that this skill takes text and no JSON. */
  listsOnlyText(skillId: string | undefined): boolean {
    const own = this.lastCard?.skills.find(({ id }) => id === skillId)?.inputModes;
    const modes = own?.length ? own : (this.lastCard?.defaultInputModes ?? []);
    return modes.some((mode) => /^text/i.test(mode)) && !modes.some((mode) => /json|^data|^\*/i.test(mode));
  }

  /** Whether the card, once it has been read, is like those of this library, whose agents say when work may be done. */
  get isOfThisLibrary(): boolean {
    return Boolean(
      this.lastCard?.capabilities.extensions?.some(
        (one) => one.uri === STRUCTURED_INPUT && one.description === STRUCTURED_INPUT_DECLARATION.description,
      ),
    );
  }

  async card(scope: Scope): Promise<AgentCard> {
    return (this.lastCard = (await this.connect(scope)).card);
  }

  async hasStreams(scope: Scope): Promise<boolean> {
    return this.settings.streaming !== false && (await this.card(scope)).capabilities.streaming === true;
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
      const { signal, parent } = scope;
      const options = { signal, parent, headers: connection.withExtensions(headers, endpoint) };
      try {
        return await withRetries(mayRepeat, () => request(transport, options));
      } catch (error) {
        if (neverArrived(error)) this.disconnect();
        throw this.explain(error, scope);
      }
    });
  }

  private explain(error: unknown, { signal }: Scope): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof AgentCallError) return error;
    const summary = `sent a response that is not valid A2A: ${excerpt((error as Error).message)}.`;
    return new AgentCallError(this.name, summary, { reason: 'invalid-response', cause: error });
  }
}

/** With names in lower case, so that none is sent twice. A secret that was read from a file often ends in a newline. */
export async function readHeaders(
  { parent, headers: added }: Scope,
  own?: AgentHeaders,
): Promise<Record<string, string>> {
  const all: Record<string, string> = { ...traceHeaders() };
  for (const headers of [own, added]) {
    const given = typeof headers === 'function' ? await headers({ parent }) : headers;
    for (const [name, value] of Object.entries(given ?? {})) {
      if (value !== undefined) all[name.toLowerCase()] = String(value).trim();
    }
  }
  // Responses are read as they come.
  all['accept-encoding'] = 'identity';
  return all;
}
