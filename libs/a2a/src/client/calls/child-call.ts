import {
  addBuiltInClass,
  ChildBusy,
  ChildOperations,
  inOrder,
  isCommitted,
  isStill,
  markOf,
} from '../../tasks/workflow/index.js';
import type { StepRun, TaskContext } from '../../tasks/task-context.js';
import { dataOf, textOf } from '../../content/parts.js';
import { readMarker } from '../../wire/question-marker.js';
import { isFinal, isWaiting } from '../../wire/states.js';
import type { Part, SendResponse, Task, TaskEvent } from '../../wire/types.js';
import { AgentCallError, detailsOf, mayHaveRun, withTask, type FailureDetails } from '../errors.js';
import { answerInHistory, statusParts } from '../replies/layout.js';
import { untilReached } from '../connection/retries.js';
import { LocalPeer } from '../local-peer.js';
import type { Scope } from '../peer.js';
import {
  abortedCall,
  cancelQuietly,
  type OutgoingMessage,
  refusesData,
  refusesDataInWords,
  requestFor,
  stillWorking,
  stopSignal,
} from './outgoing-message.js';
import { callName, childDigest, turnName } from './call-names.js';
import { catchUp } from './catch-up.js';
import { childAccess } from './child-access.js';
import { isMasked, QuestionRelay } from './question-relay.js';
import { TaskFollower } from './task-follower.js';

addBuiltInClass(AgentCallError);

type Delivered = { messageId: string; response: TaskEvent; failure?: undefined };

/** What is recorded of a message. `failure` says why one that may have arrived brought no response. */
type SentMessage = Delivered | { failure: FailureDetails; summary: string; stands?: boolean };

/** What is recorded of the wait for a child. */
interface ChildOutcome {
  outcome: SendResponse;
  /** The name on the child's card. */
  agentName: string;
}

/**
 * A call made for a running task. Each message is sent in one operation and its outcome awaited in the next,
 * so a rerun picks the child up where it is.
 */
export class ChildCall {
  private readonly operations: ChildOperations;
  /** For requests about the child. */
  private readonly scope: Scope;

  constructor(
    private readonly outgoing: OutgoingMessage,
    private readonly parent: TaskContext,
  ) {
    this.scope = { parent, headers: outgoing.headers, isChild: true };
    this.operations = new ChildOperations(
      parent,
      outgoing.peer.name,
      childAccess(outgoing.peer),
      outgoing.isAbandoned,
    );
  }

  /** Waits until the child is over, passing its questions up and their answers down. */
  async complete(): Promise<SendResponse> {
    const { peer, parts, skillId, skillVersion, contextId, taskId, key } = this.outgoing;
    if (this.outgoing.suspend) this.operations.assertCanSuspend();
    const identity =
      key ??
      this.operations.identityOf(parts, (some) => childDigest([some, skillVersion, contextId, taskId]));
    let sent = await this.send(callName(peer.name, skillId, identity), parts);
    const callId = sent.messageId;
    const questions = new QuestionRelay(this.parent, peer.name, callId, parts);
    let asking: Task | undefined;

    for (let turn = 0; ; turn++) {
      const { outcome, agentName } = await this.settle(
        turnName('outcome', callId, turn),
        sent.response,
        asking,
      );
      if (
        !outcome.task ||
        !isWaiting(outcome.task.status.state) ||
        this.staysHere(outcome.task, turnName('question', callId, turn))
      ) {
        // The reply needs this, and a new process may have to look the agent's address up for it.
        await inOrder(this.parent, peer.fileReader());
        return outcome;
      }
      this.outgoing.detach?.throwIfAborted();
      asking = outcome.task;
      const answer = await questions.passUp(turn, asking, agentName);
      sent = await this.send(turnName('answer', callId, turn), answer, asking);
    }
  }

  /** Whether the child's question is for the parent's code, and not for its caller. */
  private staysHere(task: Task, key: string): boolean {
    const { kind, forSecrets } = readMarker(task.status.message);
    if ((kind !== 'input' && kind !== 'confirm') || forSecrets || this.operations.hasAsked(key))
      return this.isLeft(task);
    // A correction would get round all that the parent's code has checked, and any approval.
    return dataOf(this.outgoing.parts).length > 0 || this.operations.hasApproval;
  }

  /** Whether the child goes on alone, so that the parent's end does not cancel it. */
  private isLeft({ status }: Task): boolean {
    const isAsking = isWaiting(status.state) && readMarker(status.message).answeredBy !== 'app';
    return this.outgoing.waitMs !== undefined && !isAsking;
  }

  private async send(name: string, parts: Part[] | undefined, asking?: Task): Promise<Delivered> {
    const { peer, signal } = this.outgoing;
    const work = async ({ idempotencyKey }: StepRun): Promise<SentMessage> => {
      try {
        signal?.throwIfAborted();
        const deliver = (): Promise<SentMessage> => this.deliver(childDigest(idempotencyKey), parts, asking);
        return await untilReached(peer.retryMs, stopSignal(this.outgoing), deliver);
      } catch (error) {
        throw await this.giveUp(withTask(error, asking), asking?.id);
      }
    };
    const sent = await this.operations.send(name, asking?.id, work, (value) =>
      value.failure
        ? { failed: true, stands: value.stands }
        : {
            call: {
              role: asking ? 'answer' : 'call',
              peer: peer.name,
              taskId: value.response.task?.id ?? asking?.id,
            },
          },
    );
    if (sent.failure) throw new AgentCallError(peer.name, sent.summary, sent.failure);
    return sent;
  }

  /** No signal stops a message on its way, or there would be a child whose id nobody knows. */
  private async deliver(
    messageId: string,
    parts: Part[] | undefined,
    asking: Task | undefined,
  ): Promise<SentMessage> {
    const { peer } = this.outgoing;
    const scope = { ...this.scope, isChild: asking !== undefined };
    const { supportedInterfaces } = await peer.card(scope);
    const taskId = asking?.id ?? this.outgoing.taskId;
    const current = taskId === undefined ? undefined : await peer.getTask(taskId, scope);
    // Someone else has answered, or a run that crashed did. This answer must not land on the next question.
    if (!parts || (asking && current && !isStill(current.status, markOf(asking.status)))) {
      return { messageId, response: brief({ task: current as Task }) };
    }

    if (asking && isMasked(asking, parts))
      throw new AgentCallError(peer.name, 'did not get its answer, whose secret was lost with its process.', {
        reason: 'not-completed',
        taskId,
      });

    const request = requestFor(
      { ...this.outgoing, parts, questionId: readMarker(asking?.status.message).id },
      messageId,
      current,
    );
    // For the dashboard's link, and to wake this task. No other app is told, since an anonymous task's id opens it.
    const urls = supportedInterfaces.flatMap(({ url, protocolBinding }) =>
      protocolBinding === 'GRPC' ? [] : url,
    );
    if (!current && (peer instanceof LocalPeer || this.operations.isThisApp(urls)))
      request.metadata = { parentTaskId: this.parent.id };
    else if (!current && peer.isOfThisLibrary) request.metadata = { hasParent: true };

    if (!asking && this.mayPayUnseen) this.operations.assertFirstTry();
    let response: TaskEvent;
    try {
      response = await peer.send(request, scope);
    } catch (error) {
      if (!(error instanceof AgentCallError)) throw error;
      // Following the child shows whether it has had the answer.
      if (asking && mayHaveRun(error)) return { messageId, response: brief({ task: asking }) };
      const isRefused = refusesData(error, this.outgoing);
      if (asking || !(mayHaveRun(error) || isRefused)) throw error;
      // As a result it is kept for good, where an error is forgotten in auth-required.
      const stands = (!isRefused && error.httpStatus !== 503 && this.mayPayUnseen) || undefined;
      return { failure: detailsOf(error), summary: error.summary, stands };
    }
    if (!asking && response.task && !isFinal(response.task.status.state)) await this.adopt(response.task.id);
    return { messageId, response: brief(response) };
  }

  /** Whether the call is meant to pay, at an agent that may neither know a repeated message nor say how far a failed task got. */
  private get mayPayUnseen(): boolean {
    return this.operations.isInCommit && !this.outgoing.peer.isOfThisLibrary;
  }

  private async adopt(taskId: string): Promise<void> {
    const { peer } = this.outgoing;
    try {
      await this.operations.track(taskId, true);
    } catch (error) {
      // A parent that goes on elsewhere sends the same message again, and gets this child.
      if (await this.operations.hasEnded()) await cancelQuietly(peer, taskId, this.scope);
      throw error;
    }
  }

  private async settle(name: string, sent: TaskEvent, asking: Task | undefined): Promise<ChildOutcome> {
    const { peer, listener = (): void => {}, suspend = false, waitMs } = this.outgoing;
    const successor = this.operations.successorOf(sent.task?.id ?? asking?.id);
    const taskId = successor ?? sent.task?.id ?? asking?.id;
    let replayed = true;

    const follow = async (leave: AbortSignal): Promise<ChildOutcome> => {
      replayed = false;
      const stop = stopSignal(this.outgoing);
      const timeUp = waitMs === undefined ? undefined : AbortSignal.timeout(waitMs);
      const scope = { ...this.scope, signal: AbortSignal.any([stop, leave, timeUp ?? []].flat()) };
      try {
        if (successor) await this.adopt(successor);
        const response = successor ? { task: await peer.getTask(successor, scope) } : sent;
        const outcome = await new TaskFollower(peer, scope, listener, asking)
          .resume(response)
          .catch((error: unknown) => {
            if (timeUp?.aborted && taskId !== undefined) return stillWorking(taskId);
            throw error;
          });
        const tracked = (successor ?? asking ?? (sent.task && !isFinal(sent.task.status.state))) && taskId;
        if (tracked && outcome.task && (isFinal(outcome.task.status.state) || this.isLeft(outcome.task))) {
          await this.operations.track(tracked, false);
        }
        // The agent may have gone since it answered, and its result counts all the same.
        const { name: agentName } = await peer.card(this.scope).catch(() => peer);
        return { outcome: brief(outcome), agentName };
      } catch (error) {
        if (taskId === undefined || !leave.aborted || stop.aborted) throw await this.giveUp(error, taskId);
        throw new ChildBusy({ peer: peer.name, taskId, seen: asking && markOf(asking.status) });
      }
    };
    const isLost = ({ outcome: { task } }: ChildOutcome): boolean =>
      task !== undefined && isFinal(task.status.state) && task.status.state !== 'TASK_STATE_COMPLETED';
    const hasPaid = ({ outcome: { task } }: ChildOutcome): boolean =>
      isCommitted(task) ||
      (task?.status.state === 'TASK_STATE_FAILED' &&
        this.mayPayUnseen &&
        !refusesDataInWords(textOf(statusParts(task))));
    const settled = await this.operations.follow(
      name,
      { taskId, suspend, isLost, isCommitted: hasPaid },
      follow,
    );
    const { outcome } = settled;
    if (replayed)
      for (const event of outcome.task ? catchUp(undefined, outcome.task, false) : [outcome]) listener(event);
    return settled;
  }

  /** Gives what to throw for `error`. The call's own signal also cancels the child. */
  private async giveUp(error: unknown, taskId: string | undefined): Promise<unknown> {
    const { parent } = this;
    const { peer, signal } = this.outgoing;
    // A run also ends for a question or a shutdown, and the next one needs the child. So that cancels nothing.
    if (parent.signal.aborted) return parent.signal.reason;
    if (!signal?.aborted) return error;
    if (taskId !== undefined) await cancelQuietly(peer, taskId, this.scope);
    return abortedCall(peer, signal, taskId);
  }
}

/** The child's history repeats what the parent sent, and would count against `limits.taskBytes`. */
function brief<T extends TaskEvent>(event: T): T {
  if (!event.task) return event;
  const answer = answerInHistory(event.task);
  return { ...event, task: { ...event.task, history: answer.length > 0 ? answer : undefined } };
}
