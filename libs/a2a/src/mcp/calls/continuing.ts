import { randomUUID } from 'node:crypto';
import { INVALID_PARAMS, inputResponse, ProtocolError } from '@modelcontextprotocol/server';
import { viewTask } from '../../protocol/replies.js';
import { isTaskId } from '../../tasks/format/index.js';
import { A2aError } from '../../wire/errors.js';
import { answerPart } from '../../wire/extensions/structured-input.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Part, SendRequest } from '../../wire/types.js';
import { formOf, keyOf } from '../results/elicitation.js';
import { readState, writeState } from '../results/request-state.js';
import { readContinueArguments } from '../tools/continue-task.js';
import type { Exchange } from './exchange.js';
import { standingOf, type Standing } from '../results/standing.js';
import { afterMessage, untilSettled, type Progress } from './waiting.js';

const TOO_LATE = 'The question was no longer open, so this answer was not used.';

/** Where a call has left its task. */
export interface Outcome {
  standing: Standing;
  /** What the caller has to know about its own request. */
  note?: string;
  /** False where the user has just closed the form. */
  mayElicit?: boolean;
}

/** A call that is sent again, with what the user did about its question. */
interface Retry {
  name: string;
  state: string;
  inputResponses: Record<string, unknown> | undefined;
}

/** The tool `continue-task`. What it sends is never marked as a person's. */
export async function continueByTool(
  exchange: Exchange,
  args: JsonObject,
  progress: Progress,
): Promise<Outcome> {
  const { taskId, questionId, answer, cancel } = await readContinueArguments(args).catch(
    async (error: unknown) => {
      await exchange.served.operations.admit(exchange.call, 'GetTask');
      throw error;
    },
  );
  if (cancel) return cancelTask(exchange, taskId);
  if (answer === undefined) return { standing: await watch(exchange, taskId, progress) };
  const { question } = (await peek(exchange, taskId)) ?? {};
  if (questionId && questionId !== question?.id)
    return { standing: await watch(exchange, taskId, progress), note: TOO_LATE };
  if (question?.answeredBy || question?.answerFrom) {
    const note = "The answer was not used: the question is not the caller's to answer.";
    return { standing: await watch(exchange, taskId, progress), note };
  }
  return { standing: await send(exchange, taskId, [partOf(answer, question?.schema)], progress) };
}

/** An answer counts only for the question that its state was made for, and only while that is open. */
export async function continueByForm(exchange: Exchange, retry: Retry, progress: Progress): Promise<Outcome> {
  const { taskId, questionId } = readState(retry.state);
  const standing = await peek(exchange, taskId);
  if (!standing || writeState(standing, questionId, retry.name) !== retry.state) {
    await exchange.served.operations.admit(exchange.call, 'SendMessage');
    throw invalidState();
  }
  return actOn(exchange, standing, questionId, retry, progress).catch((error: unknown) => {
    throw error instanceof A2aError && error.kind === 'TaskNotFound' ? invalidState() : error;
  });
}

async function actOn(
  exchange: Exchange,
  { task, question }: Standing,
  questionId: string,
  { inputResponses }: Retry,
  progress: Progress,
): Promise<Outcome> {
  const form = question?.id === questionId && formOf(question);
  if (!form) return { standing: await watch(exchange, task.id, progress), note: TOO_LATE };
  const response = inputResponse(inputResponses, keyOf(question));
  if (response.kind !== 'elicit') return { standing: await watch(exchange, task.id, progress) };
  if (response.action === 'decline') return cancelTask(exchange, task.id, 'The user declined to answer.');
  if (response.action === 'cancel') {
    const note = 'The user closed the question without answering.';
    return { standing: await watch(exchange, task.id, progress), note, mayElicit: false };
  }
  const data = form.read((response.content ?? {}) as JsonObject);
  const parts = [answerPart({ data, id: questionId, fromPerson: true })];
  if (!question.schema && typeof data === 'string') parts.unshift({ text: data });
  return { standing: await send(exchange, task.id, parts, progress) };
}

function invalidState(): ProtocolError {
  return new ProtocolError(INVALID_PARAMS, 'Invalid or expired requestState', {
    reason: 'invalid_request_state',
  });
}

/** Words stay words, unless the schema wants a string. Models often send JSON as a string, which is read as JSON. */
function partOf(answer: JsonValue, schema: JsonObject | undefined): Part {
  if (!schema) return { text: typeof answer === 'string' ? answer : JSON.stringify(answer) };
  const wantsString = schema.enum !== undefined || [schema.type].flat().includes('string');
  return typeof answer === 'string' && !wantsString ? { text: answer } : { data: answer };
}

/** Read before the guards, which have to see the operation and the data that it decides. None of it is told before them. */
async function peek({ served }: Exchange, taskId: string): Promise<Standing | undefined> {
  const { log } = served.engine;
  const head = isTaskId(taskId) ? await log.head(taskId) : undefined;
  return head?.agentId === served.endpoint.agent.id ? log.view(head, standingOf) : undefined;
}

function watch(exchange: Exchange, taskId: string, progress: Progress): Promise<Standing> {
  const { operations, engine } = exchange.served;
  return operations.perform(exchange.call, 'GetTask', async (gate) => {
    const { head } = await gate.openTask(taskId);
    const standing = await viewTask(engine.log, head, standingOf);
    return untilSettled(exchange, { standing, version: head.version }, progress);
  });
}

function send(exchange: Exchange, taskId: string, parts: Part[], progress: Progress): Promise<Standing> {
  const { operations } = exchange.served;
  const request: SendRequest = { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, taskId } };
  return operations.perform(exchange.call, 'SendMessage', async (gate, span) =>
    afterMessage(exchange, await operations.take(gate, span, request, false), request, progress),
  );
}

function cancelTask({ served, call }: Exchange, taskId: string, text?: string): Promise<Outcome> {
  const { operations, engine } = served;
  return operations.perform(call, 'CancelTask', async (gate) => {
    const fold = await engine.cancel((await gate.openTask(taskId)).head, { text });
    if (!fold) throw new A2aError('TaskNotCancelable', 'The task has ended already, so it was not canceled.');
    return { standing: standingOf(fold) };
  });
}
