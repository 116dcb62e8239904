import { INVALID_PARAMS, ProtocolError } from '@modelcontextprotocol/server';
import { simplified } from '../../../contracts/index.js';
import { digest } from '../../../tasks/format/index.js';
import { A2aError } from '../../../wire/errors.js';
import { parsedIfJson, type JsonObject, type JsonValue } from '../../../wire/json.js';
import { readMarker } from '../../../wire/question-marker.js';
import type { Part } from '../../../wire/types.js';
import { formsInCall, userResponseTo } from '../results/forms.js';
import type { Snapshot } from '../results/snapshot.js';
import { CONTINUE_TASK, readContinueArguments } from '../tools/continue-task.js';
import type { Exchange } from './exchange.js';
import { cancel, peek, read, send } from './task-actions.js';

export const DECLINED = 'The user declined to answer.';
const TOO_LATE = 'The question was no longer open, so this answer was not used.';

/** Where a call has left its task. */
export interface CallEnd {
  snapshot: Snapshot;
  /** What the caller has to know about its own request. */
  note?: string;
  /** The user has just closed the form, so it is not to be shown again at once. */
  isClosed?: boolean;
}

/** The tool `continue-task`. What it sends is never marked as a person's. */
export async function continueByTool(exchange: Exchange, args: JsonObject): Promise<CallEnd> {
  const given = await readContinueArguments(args).catch(async (error: unknown) => {
    await exchange.served.operations.admit(exchange.call, 'GetTask');
    throw error;
  });
  const { taskId, questionId, answer } = given;
  if (given.cancel) return { snapshot: await cancel(exchange, taskId) };
  if (answer === undefined) return { snapshot: await read(exchange, taskId) };
  const snapshot = await peek(exchange, taskId);
  const question = snapshot?.question;
  if (questionId && questionId !== question?.id)
    return { snapshot: await read(exchange, taskId), note: TOO_LATE };
  if (question?.answeredBy || question?.answerFrom) {
    const note = "The answer was not used: the question is not the caller's to answer.";
    return { snapshot: await read(exchange, taskId), note };
  }
  if (!questionId && question && repeatsLastAnswer(snapshot, answer)) {
    const note =
      'The answer was not used: the last question had the same one. If it is meant for this one, add its questionId.';
    return { snapshot: await read(exchange, taskId), note };
  }
  return {
    snapshot: await send(exchange, taskId, [partOf(answer, question?.schema)], {
      questionId: questionId || undefined,
    }),
  };
}

/** A yes to "Pay 10?" that is sent twice must not approve "Also pay 9000?". */
function repeatsLastAnswer({ history, question }: Snapshot, answer: JsonValue): boolean {
  const { id } = readMarker(history.at(-3));
  if (id === undefined || id === question?.id || question?.kind === 'auth') return false;
  const given = digest(parsedIfJson(answer));
  return history.at(-2)!.parts.some(({ text, data }) => digest(parsedIfJson(text ?? data ?? null)) === given);
}

/** `answer` is listed as text, so it is read as JSON unless the schema wants text. Words that are no JSON stay words. */
function partOf(answer: JsonValue, schema: JsonObject | undefined): Part {
  if (!schema) return { text: typeof answer === 'string' ? answer : JSON.stringify(answer) };
  const { type } = simplified(schema, schema).schema;
  if (type === 'string' || typeof answer !== 'string') return { data: answer };
  const value = parsedIfJson(answer);
  // The task itself finds an object in words, and knows which of them mean yes or no.
  return type === 'object' || (type && value === answer) ? { text: answer } : { data: value };
}

/**
 * A `requestState` names a task and one of its questions. It grants nothing: the guards and the task's owner decide who
 * may answer. Its seal shows that it is unaltered. That needs no key for processes to share, since it is made with the
 * id of the task's first message, which only those who can read the task know.
 */
export function requestStateOf({ task, history }: Snapshot, questionId: string, toolName: string): string {
  return [task.id, digest([task.id, questionId, toolName, history[0]?.messageId]), questionId].join('.');
}

/** A call that is sent again with a form's answer, which counts only for the question of its state, while that is open. */
export async function continueByForm(
  exchange: Exchange,
  toolName: string,
  state: string,
  responses: Record<string, unknown> | undefined,
): Promise<CallEnd> {
  const [taskId = '', , ...rest] = state.split('.');
  const questionId = rest.join('.');
  const snapshot = await peek(exchange, taskId);
  if (!snapshot || requestStateOf(snapshot, questionId, toolName) !== state) {
    await exchange.served.operations.admit(exchange.call, 'SendMessage');
    throw invalidState();
  }
  const { question } = snapshot;
  try {
    if (question?.id !== questionId) return { snapshot: await read(exchange, taskId), note: TOO_LATE };
    const reaction = userResponseTo(question, formsInCall(snapshot), responses);
    if (!reaction) return { snapshot: await read(exchange, taskId) };
    if (reaction === 'declined') return { snapshot: await cancel(exchange, taskId, DECLINED) };
    if (reaction === 'closed') {
      const note = 'The user closed the question without answering.';
      return { snapshot: await read(exchange, taskId), note, isClosed: true };
    }
    // A state is opaque, so only a caller of `continue-task` knows the task's id.
    return {
      snapshot: await send(exchange, taskId, reaction, { closeCancels: toolName !== CONTINUE_TASK.name }),
    };
  } catch (error) {
    throw error instanceof A2aError && error.kind === 'TaskNotFound' ? invalidState() : error;
  }
}

function invalidState(): ProtocolError {
  return new ProtocolError(INVALID_PARAMS, 'Invalid or expired requestState', {
    reason: 'invalid_request_state',
  });
}
