import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { filesIn } from '../content/parts.js';
import { checkKnown } from '../platform/settings/known-options.js';
import type { OwnAgent, Peers } from '../tasks/workflow/index.js';
import { A2aError, ERROR_CODES } from '../wire/errors.js';
import { jsonCopy, type JsonObject } from '../wire/json.js';
import type { Task, TaskEvent } from '../wire/types.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { Connection } from './connection/connection.js';
import { AgentHttp, type Carrier } from './connection/http.js';
import { readCard } from './connection/read-card.js';
import { readSettings } from './connection/settings.js';
import { Transport } from './connection/transport.js';
import { AgentCallError, excerpt } from './errors.js';
import type { OwnAgentOptions } from './options.js';
import { type FileReader, Peer, readHeaders, type Scope } from './peer.js';

/** An agent of this app. Requests go through the app's server in memory, and a parent reads its child from the store. */
export class LocalPeer extends Peer {
  private connection: Connection | undefined;
  private readonly agentId: string;

  constructor(
    options: OwnAgentOptions,
    private readonly peers: Peers,
  ) {
    const { agentId, ...others } = options;
    const known = { name: true, agentId: true, headers: true, timeoutMs: true } as const;
    checkKnown(options, known, `agent "${options.name}", which has an agentId`);
    // The card comes from the agent itself, so there is no address to check.
    super(readSettings({ ...others, card: {} }));
    this.agentId = agentId;
    peers.ownAgents.set(agentId, peers.ownAgents.get(agentId));
  }

  async skills(): Promise<RemoteSkill[]> {
    const connection = await this.connect();
    return (connection.skills ??= await skillsOf(connection.card, {
      agent: this.name,
      timeoutMs: this.timeoutMs,
    }));
  }

  async fileReader(): Promise<FileReader> {
    return (parts) => filesIn(parts).map((part) => this.agent.fileOf(part));
  }

  override getTask(id: string, scope: Scope): Promise<Task> {
    return scope.isChild ? this.copied(this.agent.get(id)) : super.getTask(id, scope);
  }

  override cancel(id: string, scope: Scope): Promise<Task> {
    return scope.isChild ? this.copied(this.agent.cancel(id)) : super.cancel(id, scope);
  }

  override async *subscribe(id: string, scope: Scope): AsyncGenerator<TaskEvent> {
    const { isChild, signal } = scope;
    if (!isChild) return yield* super.subscribe(id, scope);
    const stream = await this.agent.follow(id).catch(this.refused);
    const stop = (): void => void stream.return?.();
    signal?.addEventListener('abort', stop);
    try {
      if (!signal?.aborted) for await (const events of stream) yield* jsonCopy(events);
    } catch (error) {
      this.refused(error);
    } finally {
      signal?.removeEventListener('abort', stop);
      stop();
    }
    signal?.throwIfAborted();
  }

  protected async connect(): Promise<Connection> {
    if (this.connection) return this.connection;
    const { agent } = this;
    const raw = (await agent.card()) as JsonObject;
    const carrier: Carrier = async ({ signal, ...sent }) => {
      const { status, headers, body } = await agent.post(sent);
      addAbortSignal(
        signal as AbortSignal,
        body.on('error', () => undefined),
      );
      return { statusCode: status, headers, body: Object.assign(body, { text: () => text(body) }) };
    };
    const http = new AgentHttp(this.name, this.timeoutMs, carrier);
    const transport = new Transport(http, {
      url: `app:${agent.path}`,
      binding: 'JSONRPC',
      protocolVersion: '1.0',
    });
    return (this.connection ??= new Connection({ raw, ...readCard(raw) }, [transport], false));
  }

  /** The client's own may open more than the user's, so they are never added to those of a live request. */
  protected async headers(scope: Scope): Promise<Record<string, string>> {
    const { parent, headers } = scope;
    const own = this.settings.headers;
    const { agent } = this;
    const isLive = parent && agent.isLive(parent);
    if (parent && !isLive && !own && !headers) agent.awaitRequest(parent, this.name);
    const given = await readHeaders(scope, isLive ? undefined : own);
    return agent.headersFor(given, parent);
  }

  private get agent(): OwnAgent {
    const agent = this.peers.ownAgents.get(this.agentId);
    if (agent) return agent;
    throw new Error(
      `The client "${this.name}" is used before its app is initialised. Use it from onApplicationBootstrap on.`,
    );
  }

  /** The task's other readers share its objects. */
  private copied(task: Promise<Task>): Promise<Task> {
    return task.then(jsonCopy, this.refused);
  }

  private readonly refused = (error: unknown): never => {
    if (!(error instanceof A2aError)) throw error;
    const { jsonRpc: code, http: httpStatus } = ERROR_CODES[error.kind];
    const details = { reason: 'refused', code, httpStatus, text: error.message } as const;
    throw new AgentCallError(this.name, `refused the request: ${excerpt(error.message)}.`, details);
  };
}
