import { type Span, SpanKind } from '@opentelemetry/api';
import { Observable } from 'rxjs';
import { type Content, isContent } from '../content/content.js';
import { exactCopy } from '../content/json-loss.js';
import { inlineParts } from '../content/to-parts.js';
import type { Schema } from '../contracts/index.js';
import { checkKnown, type KnownOptions } from '../platform/settings/known-options.js';
import { doubtChild, Peers, watchCall } from '../tasks/workflow/index.js';
import { traced } from '../platform/telemetry/spans.js';
import type { AgentCard } from '../wire/card.js';
import { answerPart, readInputRequest } from '../wire/extensions/structured-input.js';
import type { JsonValue } from '../wire/json.js';
import { readMarker } from '../wire/question-marker.js';
import type { Part, SendResponse, Task, TaskEvent } from '../wire/types.js';
import { AgentClient } from './agent-client.js';
import type { RemoteSkill } from './connection/card-skills.js';
import { childAccess } from './calls/child-access.js';
import { ChildCall } from './calls/child-call.js';
import { AgentCallError } from './errors.js';
import type { CallArguments, CallResult, SkillContract } from './define-skill.js';
import {
  abortedCall,
  type OutgoingMessage,
  refusesData,
  sendAlone,
  stopSignal,
  unlessAborted,
} from './calls/outgoing-message.js';
import type { ConnectOptions, AnswerOptions, CallOptions, RequestOptions, SendOptions } from './options.js';
import type { Peer } from './peer.js';
import { RemotePeer } from './remote-peer.js';
import { statusParts } from './replies/layout.js';
import { type AgentReply, toReply } from './replies/reply.js';
import { TaskFollower } from './calls/task-follower.js';
import { inputParts, resultOf } from './replies/typed-call.js';

// A misspelt `parent` would make the call again on each run, and a misspelt `taskId` would start a second task.
const MESSAGE_OPTIONS = {
  parent: true,
  suspend: true,
  key: true,
  signal: true,
  contextId: true,
  headers: true,
  waitMs: true,
} as const;
const CALL_OPTIONS: KnownOptions<CallOptions> = { ...MESSAGE_OPTIONS, text: true, files: true };
const SEND_OPTIONS: KnownOptions<SendOptions> = { ...MESSAGE_OPTIONS, skillId: true, taskId: true };

/** A client for the agent at `url`, outside Nest's injection. Nothing is fetched until its first use. */
export function connectAgent(options: ConnectOptions): AgentClient {
  return clientAmong(Peers.unowned, new RemotePeer(options));
}

/** A client through which tasks that have no run reach their children. */
export function clientAmong(peers: Peers, peer: Peer): AgentClient {
  peers.add(peer.name, childAccess(peer));
  return new PeerClient(peer);
}

/** The one `AgentClient`, whichever way its peer is reached. */
export class PeerClient extends AgentClient {
  constructor(private readonly peer: Peer) {
    super();
  }

  call<Input extends Schema | undefined, Output extends Schema | undefined>(
    skill: SkillContract<Input, Output>,
    ...rest: CallArguments<Input, CallOptions>
  ): Promise<CallResult<Output>> {
    const [input, given = {}] = rest as [unknown, CallOptions?];
    const calling = watchCall(given.parent, (isAbandoned) =>
      this.typedCall(skill, input, given, isAbandoned),
    );
    return calling as Promise<CallResult<Output>>;
  }

  send(content: Content, options?: SendOptions): Promise<AgentReply> {
    return watchCall(options?.parent, async (isAbandoned) => {
      checkKnown(options, SEND_OPTIONS, 'send');
      return this.sendParts({
        ...options,
        peer: this.peer,
        parts: await inlineParts(content),
        isAbandoned,
      });
    });
  }

  stream(content: Content, options?: SendOptions): Observable<TaskEvent> {
    checkKnown(options, SEND_OPTIONS, 'stream');
    // A file's stream can be read only once, however many subscribe.
    let parts: Promise<Part[]> | undefined;
    return new Observable((subscriber) => {
      const left = new AbortController();
      this.traced('stream', options ?? {}, async (span) => {
        parts ??= inlineParts(content);
        const listener = (event: TaskEvent): void => subscriber.next(structuredClone(event));
        const outgoing = { ...options, peer: this.peer, parts: await parts, listener, detach: left.signal };
        await this.deliver(span, outgoing).catch((error: unknown) => {
          if (!subscriber.closed) throw error;
        });
      }).then(
        () => subscriber.complete(),
        (error: unknown) => subscriber.error(error),
      );
      // After an abort the call ends by itself, once it knows which task to cancel.
      return () => options?.signal?.aborted || left.abort();
    });
  }

  getTask(id: string, options: RequestOptions = {}): Promise<Task> {
    return this.request('getTask', id, options, () => this.peer.getTask(id, options));
  }

  cancel(id: string, options: RequestOptions = {}): Promise<Task> {
    return this.request('cancel', id, options, () => this.peer.cancel(id, options));
  }

  async card(options: RequestOptions = {}): Promise<AgentCard> {
    return structuredClone(await this.request('card', undefined, options, () => this.peer.card(options)));
  }

  async skills(options: RequestOptions = {}): Promise<RemoteSkill[]> {
    return structuredClone(await this.request('skills', undefined, options, () => this.peer.skills(options)));
  }

  wait(taskId: string, options: RequestOptions = {}): Promise<AgentReply> {
    const { peer } = this;
    const { parent } = options;
    return this.request('wait', taskId, options, async () => {
      const scope = { ...options, signal: stopSignal(options) };
      const task = await peer.getTask(taskId, scope);
      const outcome = await new TaskFollower(peer, scope, () => {}).resume({ task });
      return this.reply({ peer, parent, taskId, parts: [] }, outcome);
    });
  }

  private async typedCall(
    skill: SkillContract,
    input: unknown,
    given: CallOptions,
    isAbandoned?: () => boolean,
  ): Promise<unknown> {
    checkKnown(given, CALL_OPTIONS, 'call');
    const { text, files, ...options } = given;
    const { peer } = this;
    const turn = (outgoing: OutgoingMessage, asking?: Task): Promise<unknown> =>
      this.traced('call', outgoing, async (span) => {
        const outcome = await this.deliver(span, outgoing, asking);
        const reply = await this.reply(outgoing, outcome);
        return resultOf(peer.name, skill, outcome, reply, async (value, how) =>
          turn(await answering(outgoing, outcome, value, how), outcome.task),
        );
      });
    const parts = await inputParts(peer.name, skill, input, { text, files });
    const first = { ...options, peer, parts, skillId: skill.id, skillVersion: skill.version, isAbandoned };
    // The card cannot decide this: many agents list only text, and read a data part all the same.
    return turn(first)
      .catch((error: unknown) => {
        if (!refusesData(error, first)) throw error;
        peer.textOnlySkills.add(skill.id);
        return turn(first);
      })
      .catch((error: unknown) => {
        if (options.parent && error instanceof AgentCallError && error.isUncertain && error.taskId)
          doubtChild(options.parent, error.taskId, error);
        throw error;
      });
  }

  private sendParts(outgoing: OutgoingMessage, asking?: Task): Promise<AgentReply> {
    return this.traced('send', outgoing, async (span) =>
      this.reply(outgoing, await this.deliver(span, outgoing, asking)),
    );
  }

  private async reply(outgoing: OutgoingMessage, outcome: SendResponse): Promise<AgentReply> {
    return toReply(outcome, await this.peer.fileReader(), async (value, how) =>
      this.sendParts(await answering(outgoing, outcome, value, how), outcome.task),
    );
  }

  private async deliver(span: Span, outgoing: OutgoingMessage, asking?: Task): Promise<SendResponse> {
    const { parent } = outgoing;
    const outcome = await (parent ? new ChildCall(outgoing, parent).complete() : sendAlone(outgoing, asking));
    const { task, message } = outcome;
    span.setAttributes({
      'a2a.task.id': task?.id,
      'a2a.task.state': task?.status.state,
      'gen_ai.conversation.id': (task ?? message).contextId,
    });
    return outcome;
  }

  private async request<T>(
    method: string,
    taskId: string | undefined,
    options: RequestOptions,
    work: () => Promise<T>,
  ): Promise<T> {
    checkKnown(options, { parent: true, signal: true, headers: true }, method);
    const { signal } = options;
    return this.traced(method, { taskId }, () =>
      unlessAborted(work(), signal, (aborted) => abortedCall(this.peer, aborted, taskId)),
    );
  }

  private traced<T>(method: string, about: SendOptions, work: (span: Span) => Promise<T>): Promise<T> {
    const { name } = this.peer;
    const attributes = { 'peer.service': name, 'a2a.skill.id': about.skillId, 'a2a.task.id': about.taskId };
    return traced(`a2a client ${method}`, { kind: SpanKind.CLIENT, attributes }, work);
  }
}

/** The message that answers the question in `outcome`. */
async function answering(
  outgoing: OutgoingMessage,
  { task }: SendResponse,
  value: unknown,
  options: AnswerOptions = {},
): Promise<OutgoingMessage> {
  checkKnown(options, { fromPerson: true, signal: true }, 'answer');
  const { fromPerson, signal = outgoing.signal } = options;
  const form = task && readInputRequest(statusParts(task));
  const next = { ...outgoing, signal, taskId: task?.id, questionId: readMarker(task?.status.message).id };
  if (isContent(value) || (!form && typeof value === 'string')) {
    return { ...next, parts: await inlineParts(value) };
  }
  const data = exactCopy(value, 'The answer') as JsonValue | undefined;
  if (data === undefined) throw new TypeError('An answer must be text, a JSON value or content().');
  const part = answerPart({ data, id: form?.id, fromPerson });
  return { ...next, parts: [part] };
}
