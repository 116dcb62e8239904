import { createHash } from 'node:crypto';
import stringify from 'safe-stable-stringify';
import { internalsOf, type RunInternals } from '../tasks/run/index.js';
import type { TaskContext } from '../tasks/task-context.js';
import { answerPart, readAnswers, readInputRequest } from '../wire/extensions/structured-input.js';
import { isFinal, isWaiting } from '../wire/states.js';
import type { Part, SendResponse, Task, TaskEvent } from '../wire/types.js';
import { AgentCallError, detailsOf, type FailureDetails } from './errors.js';
import { abortedCall, cancelQuietly, type Exchange, requestFor, stopSignal } from './exchange.js';
import { statusParts } from './reply.js';
import { untilReached } from './retries.js';
import { sameStatus, Turn } from './turn.js';

const INTERNAL_ERROR = -32603;

/** What the step that sends a message stores. Tasks outlive deploys, so this is a stored format. */
type Sent =
  | { messageId: string; response: TaskEvent; failure?: undefined }
  | { failure: FailureDetails; summary: string };

/** What the step that waits for the child stores. */
interface Settled {
  outcome: SendResponse;
  /** The name on the child's card. */
  agentName: string;
}

/**
 * A call made for a running task. Each message is sent in one step and its outcome awaited in the next,
 * so a rerun picks the child up where it is. The steps after the first are named by the first message's
 * id, which tells identical calls apart.
 */
export class ChildCall {
  private readonly run: RunInternals;

  constructor(
    private readonly exchange: Exchange,
    private readonly parent: TaskContext,
  ) {
    this.run = internalsOf(parent);
  }

  /** Waits until the child is over, passing its questions up and their answers down. */
  async complete(): Promise<SendResponse> {
    const { peer, parts, skillId, skillVersion, contextId, taskId, key } = this.exchange;
    const identity = key ?? digest([parts, skillVersion, contextId, taskId]);
    let sent = await this.send(`a2a:call ${JSON.stringify([peer.name, skillId ?? '', identity])}`, parts);
    const callId = sent.messageId;
    let asking: Task | undefined;

    for (let turn = 0; ; turn++) {
      const { outcome, agentName } = await this.settle(
        `a2a:outcome ${callId} ${turn}`,
        sent.response,
        asking,
      );
      if (!outcome.task || !isWaiting(outcome.task.status.state)) return outcome;
      this.exchange.detach?.throwIfAborted();
      asking = outcome.task;
      const answer = await this.passUp(`a2a:question ${callId} ${turn}`, asking, agentName);
      sent = await this.send(`a2a:answer ${callId} ${turn}`, answer, asking);
    }
  }

  private async send(
    name: string,
    parts: Part[],
    asking?: Task,
  ): Promise<Exclude<Sent, { summary: string }>> {
    const { peer, signal } = this.exchange;
    const sent = await this.parent.step(name, async ({ idempotencyKey }): Promise<Sent> => {
      try {
        signal?.throwIfAborted();
        const deliver = (): Promise<Sent> => this.deliver(digest(idempotencyKey), parts, asking);
        return await untilReached(peer.retryMs, stopSignal(this.exchange), deliver);
      } catch (error) {
        throw await this.giveUp(error, asking?.id);
      }
    });
    if (sent.failure) throw new AgentCallError(peer.name, sent.summary, sent.failure);
    return sent;
  }

  /** No signal stops a message on its way, or there would be a child whose id nobody knows. */
  private async deliver(messageId: string, parts: Part[], asking: Task | undefined): Promise<Sent> {
    const { peer } = this.exchange;
    const scope = { parent: this.parent };
    await peer.card(scope);
    const taskId = asking?.id ?? this.exchange.taskId;
    const current = taskId === undefined ? undefined : await peer.getTask(taskId, scope);
    // Someone else has answered, or a run that crashed did. This answer must not land on the next question.
    if (asking && current && !sameStatus(asking.status, current.status)) {
      return { messageId, response: brief({ task: current }) };
    }

    let response: TaskEvent;
    try {
      response = await peer.send(requestFor({ ...this.exchange, parts }, messageId, current), scope);
    } catch (error) {
      // Storing the failure keeps a rerun from sending it again. For an answer, the check above does.
      if (asking || !mayHaveRun(error)) throw error;
      return { failure: detailsOf(error), summary: error.summary };
    }
    if (!asking && response.task && !isFinal(response.task.status.state)) await this.adopt(response.task.id);
    return { messageId, response: brief(response) };
  }

  private async adopt(taskId: string): Promise<void> {
    const { peer } = this.exchange;
    try {
      await this.run.trackChild({ peer: peer.name, taskId }, true);
    } catch (error) {
      await cancelQuietly(peer, taskId, { parent: this.parent });
      throw error;
    }
  }

  private async settle(name: string, response: TaskEvent, asking: Task | undefined): Promise<Settled> {
    const { peer, listener = (): void => {} } = this.exchange;
    const { parent } = this;
    const taskId = response.task?.id ?? asking?.id;
    let replayed = true;

    const settled = await parent.step(name, async (): Promise<Settled> => {
      replayed = false;
      const scope = { parent, signal: stopSignal(this.exchange) };
      try {
        const outcome = await new Turn(peer, scope, listener, asking).resume(response);
        const tracked = asking ?? (response.task && !isFinal(response.task.status.state) && response.task);
        if (tracked && outcome.task && isFinal(outcome.task.status.state)) {
          await this.run.trackChild({ peer: peer.name, taskId: tracked.id }, false);
        }
        return { outcome: brief(outcome), agentName: (await peer.card(scope)).name };
      } catch (error) {
        throw await this.giveUp(error, taskId);
      }
    });
    if (replayed) listener(settled.outcome);
    return settled;
  }

  /** Gives what to throw for `error`. The call's own signal also cancels the child. */
  private async giveUp(error: unknown, taskId: string | undefined): Promise<unknown> {
    const { parent } = this;
    const { peer, signal } = this.exchange;
    // A run also ends for a question or a shutdown, and the next one needs the child. So that cancels nothing.
    if (parent.signal.aborted) return parent.signal.reason;
    if (!signal?.aborted) return error;
    if (taskId !== undefined) await cancelQuietly(peer, taskId, { parent });
    return abortedCall(peer, signal, taskId);
  }

  /** Asks the parent's caller the child's question, and gives the answer as the child wants it. */
  private async passUp(key: string, asking: Task, agentName: string): Promise<Part[]> {
    const asked = statusParts(asking);
    const form = readInputRequest(asked);
    const words = asked.filter((part) => !readInputRequest([part]));
    const question = { parts: words.length > 0 ? words : [{ text: `${agentName} needs more input.` }] };
    if (!form) return (await this.run.relay(key, question)).parts;

    const { schema, id, fromPerson, askedBy = agentName } = form;
    const { parts, data = null } = await this.run.relay(key, question, { schema, fromPerson, askedBy });
    const byPerson = fromPerson || readAnswers(parts).some((answer) => answer.fromPerson);
    const files = parts.filter(({ raw, url }) => (raw ?? url) !== undefined);
    return [answerPart({ data, id, fromPerson: byPerson }), ...files];
  }
}

function mayHaveRun(error: unknown): error is AgentCallError {
  if (!(error instanceof AgentCallError) || error.reason === 'unreachable') return false;
  return error.reason !== 'refused' || (error.httpStatus ?? 0) >= 500 || error.code === INTERNAL_ERROR;
}

/** The child's history repeats what the parent sent, and would count against `limits.taskBytes`. */
function brief<T extends TaskEvent>(event: T): T {
  return event.task ? { ...event, task: { ...event.task, history: undefined } } : event;
}

function digest(value: unknown): string {
  return createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('hex')
    .slice(0, 32);
}
