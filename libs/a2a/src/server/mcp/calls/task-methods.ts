import { INTERNAL_ERROR, INVALID_PARAMS, ProtocolError, type Result } from '@modelcontextprotocol/server';
import { textOf } from '../../../content/parts.js';
import { rejection } from '../../../tasks/intake/index.js';
import { A2aError } from '../../../wire/errors.js';
import { isFinal } from '../../../wire/states.js';
import { formsInTask, inputRequestsOf, userResponseTo } from '../results/forms.js';
import { hasInvalidInput, problemsOf, type Snapshot } from '../results/snapshot.js';
import { errorResult, howToContinue, toolResult } from '../results/tool-result.js';
import { DECLINED } from './continuing.js';
import { extensionNeeded, type Exchange } from './exchange.js';
import { cancel, peek, read, send, unlessTooLate } from './task-actions.js';

// The tasks extension. Its task is the A2A task under the same id, so any process can serve these from the store.

type Responses = Record<string, unknown> | undefined;

const SHORTEST_POLL_MS = 500;
const LONGEST_POLL_MS = 30_000;

const METHODS = {
  'tasks/get': async (exchange, id) => detailsOf(exchange, await read(exchange, id, { waits: false })),
  'tasks/update': (exchange, id, responses) => update(exchange, id, responses).then(() => ({})),
  'tasks/cancel': (exchange, id) =>
    cancel(exchange, id)
      .catch(unlessTooLate)
      .then(() => ({})),
} satisfies Record<string, (exchange: Exchange, taskId: string, responses: Responses) => Promise<Result>>;

export const TASK_METHODS = Object.keys(METHODS) as (keyof typeof METHODS)[];

export async function callTaskMethod(
  exchange: Exchange,
  method: keyof typeof METHODS,
  taskId: string,
  responses: Responses,
): Promise<Result> {
  if (!exchange.takesHandles) {
    await exchange.served.operations.admit(exchange.call, 'GetTask');
    throw extensionNeeded();
  }
  return METHODS[method](exchange, taskId, responses).catch((error: unknown) => {
    const isUnknown = error instanceof A2aError && error.kind === 'TaskNotFound';
    throw isUnknown ? new ProtocolError(INVALID_PARAMS, error.message) : error;
  });
}

/** What a call gives for a task that has not ended. */
export function handleOf({ task: { id, status }, question }: Snapshot) {
  // A task's id begins with the time of its creation.
  const createdAt = new Date(parseInt(id.replace('-', '').slice(0, 12), 16)).toISOString();
  const lastUpdatedAt = status.timestamp ?? createdAt;
  // The longer a task has been quiet, the less often it is worth asking.
  const tenthOfQuiet = Math.round((Date.now() - Date.parse(lastUpdatedAt)) / 10);
  return {
    taskId: id,
    status: question && question.answeredBy !== 'app' ? 'input_required' : 'working',
    statusMessage: textOf(status.message?.parts ?? []) || undefined,
    createdAt,
    lastUpdatedAt,
    // Retention counts from a task's last change, and this from its creation, so no figure would be true.
    ttlMs: null,
    pollIntervalMs: Math.min(Math.max(tenthOfQuiet, SHORTEST_POLL_MS), LONGEST_POLL_MS),
  };
}

/** In this extension `failed` is for a fault. A refusal that the model can act on is a result, with `isError`. */
function detailsOf({ toolbox, takesForms }: Exchange, snapshot: Snapshot): Result {
  const handle = handleOf(snapshot);
  const { state } = snapshot.task.status;
  if (state === 'TASK_STATE_CANCELED') return { ...handle, status: 'cancelled' };
  if (snapshot.isFault)
    return { ...handle, status: 'failed', error: { code: INTERNAL_ERROR, message: handle.statusMessage } };
  const completed = (result: object) => ({
    ...handle,
    status: 'completed',
    result: { ...result, resultType: 'complete' },
  });
  if (hasInvalidInput(snapshot)) return completed(errorResult(rejection(problemsOf(snapshot)).message));
  if (isFinal(state)) {
    const { output } = toolbox.of(snapshot.skill) ?? {};
    return completed(toolResult(snapshot, { output, isTyped: output?.schema !== undefined }));
  }
  if (handle.status === 'working') return handle;
  const forms = formsInTask(snapshot);
  if (forms.length === 0 || !takesForms)
    handle.statusMessage = `${handle.statusMessage ?? ''}\n${howToContinue(snapshot)}`;
  return { ...handle, inputRequests: inputRequestsOf(forms) };
}

/** A response to a form that is not open is ignored, as the extension asks. So is a form that was closed. */
async function update(
  exchange: Exchange,
  taskId: string,
  responses: Responses,
  isRetry = false,
): Promise<unknown> {
  const snapshot = await peek(exchange, taskId);
  const reaction = snapshot?.question && userResponseTo(snapshot.question, formsInTask(snapshot), responses);
  if (!reaction || reaction === 'closed') return read(exchange, taskId, { waits: false });
  if (reaction === 'declined') return cancel(exchange, taskId, DECLINED);
  return send(exchange, taskId, reaction).catch((error: unknown) => {
    const isOvertaken = error instanceof A2aError && error.kind === 'UnsupportedOperation';
    if (isOvertaken && !isRetry) return update(exchange, taskId, responses, true);
    throw error;
  });
}
