import { randomUUID } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { hasFile } from '../../content/parts.js';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { ERROR_CODES } from '../../wire/errors.js';
import { isFormPart } from '../../wire/extensions/structured-input.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { answerMetadata } from '../../wire/question-marker.js';
import type { Part, SendRequest, SendResponse, Task } from '../../wire/types.js';
import { AgentCallError, hasCode } from '../errors.js';
import type { SendOptions } from '../options.js';
import type { Peer, Scope } from '../peer.js';
import { untilReached } from '../connection/retries.js';
import { asAnswer } from '../replies/adk-confirmation.js';
import { type Listener, TaskFollower } from './task-follower.js';

/** Mastra fails the task with these words, before it calls its model. */
const MASTRA_REFUSAL = /^(Handler failed: )?Data parts are not supported in core messages$/;
const logger = new Logger('AgentClient');

/** A message to another agent, and who wants to know what comes of it. */
export interface OutgoingMessage extends SendOptions {
  peer: Peer;
  parts: Part[];
  skillVersion?: number;
  /** Of the question that was shown, where the agent gives its questions ids. */
  questionId?: string;
  listener?: Listener;
  /** Stops following the task, and leaves it running. */
  detach?: AbortSignal;
  /** Whether the parent's handler has gone on without this call, as in a race. */
  isAbandoned?: () => boolean;
}

export function requestFor(outgoing: OutgoingMessage, messageId: string, asking?: Task): SendRequest {
  const { skillId, skillVersion } = outgoing;
  const message = { messageId, role: 'ROLE_USER', parts: partsFor(outgoing, asking) } as const;
  if (asking)
    return {
      message: {
        ...message,
        taskId: asking.id,
        contextId: asking.contextId,
        ...answerMetadata(outgoing.questionId),
      },
    };
  const metadata: JsonObject = {};
  if (skillId !== undefined) metadata.skillId = skillId;
  if (skillVersion !== undefined) metadata.skillVersion = skillVersion;
  const routed = Object.keys(metadata).length > 0;
  return { message: { ...message, contextId: outgoing.contextId, ...(routed && { metadata }) } };
}

function partsFor({ peer, parts, skillId, skillVersion }: OutgoingMessage, asking?: Task): Part[] {
  const status = asking?.status.message?.parts ?? [];
  const answer = asAnswer(status, parts);
  // Only `call` names a version. What is given to `send` goes as it is.
  if (answer !== parts || skillVersion === undefined || status.some(isFormPart)) return answer;
  if (peer.textOnlySkills.has(skillId ?? '')) return parts.map(asText);
  if (!peer.listsOnlyText(skillId)) return parts;
  // Of the agents that list only text, some pass over a data part and some read nothing else. So they get both.
  const copies = parts.filter(({ data, mediaType }) => data !== undefined && mediaType).map(asText);
  return [...parts, ...copies.filter((copy) => !parts.some(({ text }) => text === copy.text))];
}

/** Whether the agent has said that it started nothing on this message because it takes no data part. */
export function refusesData(error: unknown, { parts, skillVersion }: OutgoingMessage): boolean {
  if (!(error instanceof AgentCallError) || skillVersion === undefined) return false;
  if (!parts.some(({ data }) => data !== undefined)) return false;
  if (refusesDataInWords(error.text)) return true;
  // With a file beside the data, or for an answer, the refusal may be of that.
  if (error.taskId !== undefined || hasFile(parts)) return false;
  const { reason } = ERROR_CODES.ContentTypeNotSupported;
  const hasReason = [error.data].flat().some((detail) => isJsonObject(detail) && detail.reason === reason);
  return hasReason || hasCode(error, 'ContentTypeNotSupported');
}

export function refusesDataInWords(text: string): boolean {
  return MASTRA_REFUSAL.test(text);
}

function asText(part: Part): Part {
  return part.data === undefined ? part : { text: JSON.stringify(part.data) };
}

/** Aborts when nobody waits for what comes of the message any more. */
export function stopSignal({ parent, signal, detach }: Partial<OutgoingMessage>): AbortSignal {
  return AbortSignal.any([parent?.signal, signal, detach].filter((each) => each !== undefined));
}

/** Sends a message that no task of ours records, and waits until the other task ends or asks. */
export async function sendAlone(outgoing: OutgoingMessage, known?: Task): Promise<SendResponse> {
  const { peer, signal, listener, detach, headers, waitMs } = outgoing;
  const abandon = new AbortController();
  let taskId = known?.id ?? outgoing.taskId;
  if (signal?.aborted) throw abortedCall(peer, signal, taskId);

  // A message that is on its way is left to arrive, since only the response says which task to cancel or to leave.
  let [sent, isLate] = [false, false];
  const stopOnceKnown = (): void => {
    const mayStop = taskId === undefined ? signal?.aborted && !sent : signal?.aborted || isLate;
    if (!mayStop || abandon.signal.aborted) return;
    abandon.abort();
    if (signal?.aborted && taskId !== undefined) void cancelQuietly(peer, taskId, { headers });
  };
  const timer =
    waitMs === undefined ? undefined : setTimeout(() => ((isLate = true), stopOnceKnown()), waitMs);
  const onEvent: Listener = (event) => {
    taskId ??= event.task?.id ?? (event.statusUpdate ?? event.artifactUpdate)?.taskId;
    stopOnceKnown();
    listener?.(event);
  };

  const scope = { headers, signal: detach ? AbortSignal.any([abandon.signal, detach]) : abandon.signal };
  const work = async (): Promise<SendResponse> => {
    await peer.card(scope);
    const asking = known ?? (taskId === undefined ? undefined : await peer.getTask(taskId, scope));
    sent = true;
    // A request that blocks shows no progress, and gives the id to cancel only at its end.
    const mayBlock = !listener && !timer && (!signal || asking !== undefined);
    const request = requestFor(outgoing, randomUUID(), asking);
    return new TaskFollower(peer, scope, onEvent, asking).send(request, mayBlock);
  };
  const outcome = peer.retryMs > 0 ? untilReached(peer.retryMs, stopSignal(outgoing), work) : work();
  const awaited = outcome
    .catch((error: unknown) =>
      isLate && abandon.signal.aborted ? stillWorking(taskId as string) : Promise.reject(error),
    )
    .finally(() => clearTimeout(timer));
  return unlessAborted(awaited, signal, (aborted) => {
    stopOnceKnown();
    return abortedCall(peer, aborted, taskId);
  });
}

/** What is known of a task that is left to go on alone. */
export function stillWorking(id: string): SendResponse {
  return { task: { id, contextId: '', status: { state: 'TASK_STATE_WORKING' } } };
}

/** Settles as `work` does, unless the signal aborts first. */
export function unlessAborted<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  giveUp: (signal: AbortSignal) => Error,
): Promise<T> {
  if (!signal) return work;
  return untilAborted(work, signal).catch((error: unknown) => {
    throw signal.aborted ? giveUp(signal) : error;
  });
}

export function abortedCall(peer: Peer, signal: AbortSignal, taskId?: string): AgentCallError {
  const cause: unknown = signal.reason;
  const timedOut = (cause as Error | null)?.name === 'TimeoutError';
  const summary = `had not finished when the call's signal ${timedOut ? 'timed out' : 'aborted'}.`;
  return new AgentCallError(peer.name, summary, { reason: 'aborted', taskId, cause });
}

/** For a task that nobody waits for any more, so that a failure has only the log to go to. */
export async function cancelQuietly(peer: Peer, taskId: string, scope: Scope): Promise<void> {
  try {
    await peer.cancel(taskId, scope);
  } catch (error) {
    if (hasCode(error, 'TaskNotCancelable')) return;
    logger.warn(`Task ${JSON.stringify(taskId)} was not canceled. ${(error as Error).message}`);
  }
}
