import { randomUUID } from 'node:crypto';
import { textOf } from '../../content/parts.js';
import { Cursor, eventStream, openingOf, taskNotFound, untilSettled } from '../../tasks/reading/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { Run, RunResult } from '../../tasks/workflow/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { A2aError } from '../../wire/errors.js';
import { isActive } from '../../wire/states.js';
import type { SendRequest, SendResponse, Task, TaskEvent, TaskState } from '../../wire/types.js';
import type { Accepted } from './intake.js';
import type { Call, EventStream } from './operations.js';

export function isSettled(state: TaskState): boolean {
  return !isActive(state);
}

/** What `read` takes from the task at this version. Those who read it at once share one load. */
export async function viewTask<T>(
  log: TaskLog,
  head: Pick<TaskHead, 'id' | 'version'>,
  read: (fold: TaskFold) => T,
): Promise<T> {
  return (await log.view(head, read)) ?? Promise.reject(taskNotFound());
}

/** The answer to a plain send: the task as it stands, or once it has ended or asked. */
export async function reply(
  log: TaskLog,
  call: Call,
  accepted: Accepted,
  request: SendRequest,
): Promise<SendResponse> {
  if (accepted.kind === 'unstored') return bareReply(accepted.run);
  const { returnImmediately, historyLength, taskPushNotificationConfig } = request.configuration ?? {};
  const shown = (fold: TaskFold): Task => fold.toTask(historyLength);
  if (accepted.kind === 'repeated') {
    const { head } = accepted;
    const at =
      returnImmediately || isSettled(head.state) || head.attention === 'stuck'
        ? head
        : await settle(log, call, head.id, head.version);
    return { task: await viewTask(log, at, shown) };
  }
  const { task, version, run } = accepted.committed;
  if (returnImmediately || isSettled(task.status.state)) return { task: withHistory(task, historyLength) };

  const { stored, refusal } = run ? await resultOf(run) : { stored: false, refusal: undefined };
  if (
    run &&
    refusal &&
    run.fold.turns === 1 &&
    !taskPushNotificationConfig &&
    !run.fold.hasOperations &&
    !run.fold.usesAlarm
  ) {
    // Nobody has heard of this task, so it can be refused as if it had never been made.
    await run.services.storage?.remove(task.id);
    await log.index.remove([task.id]);
    throw refusal;
  }
  // A task that has gone to sleep is still working.
  if (run && stored && isSettled(run.fold.status.state)) return { task: shown(run.fold) };
  return { task: await viewTask(log, await settle(log, call, task.id, version), shown) };
}

function withHistory({ history, ...task }: Task, length: number | undefined): Task {
  return length === 0 ? task : { ...task, history: history?.slice(length ? -length : 0) };
}

/** The answer to a streaming send. */
export async function replyStream(
  log: TaskLog,
  accepted: Accepted,
  request: SendRequest,
): Promise<EventStream> {
  if (accepted.kind === 'unstored') return single(await bareReply(accepted.run));
  if (accepted.kind === 'repeated')
    return follow(log, accepted.head, isSettled, request.configuration?.historyLength);

  const { draft, committed } = accepted;
  const { entries, bytes } = committed.append;
  const { fold, opening = openingOf(fold) } = draft;
  const ahead = { entries: entries.slice(entries.length - (committed.version - opening.version)), bytes };
  const cursor = new Cursor(log, fold.id, committed.version);
  // A queued task may have been claimed already.
  if (!committed.run) cursor.catchUp();
  return eventStream(log, { ...opening, ahead }, cursor, isSettled);
}

/** A snapshot of a stored task, and what follows it. */
export async function follow(
  log: TaskLog,
  head: TaskHead,
  closes: (state: TaskState) => boolean,
  historyLength?: number,
): Promise<EventStream> {
  const opening = await viewTask(log, head, (fold) => openingOf(fold, historyLength));
  return eventStream(log, opening, new Cursor(log, head.id, head.version).catchUp(), closes);
}

/** A caller is not kept waiting for a store that is away. */
function resultOf(run: Run): Promise<RunResult> {
  return new Promise((resolve, reject) => {
    const text = `The task store is unavailable. Task ${run.fold.id} goes on when it returns.`;
    run.on('stall', () => reject(new A2aError('Unavailable', text)));
    void run.done.then(resolve);
  });
}

/** Waits until the task, after `version`, ends or asks, whichever process runs it. */
async function settle(
  log: TaskLog,
  call: Call,
  id: string,
  version: number,
): Promise<Pick<TaskHead, 'id' | 'version'>> {
  const cursor = new Cursor(log, id, version, false).catchUp();
  call.onClose(() => cursor.close());
  try {
    return { id, version: await untilSettled(cursor, version) };
  } finally {
    cursor.close();
  }
}

/** A message has no state, so a failure is told as a task, which is not stored either. */
async function bareReply(run: Run): Promise<SendResponse> {
  const { refusal } = await run.done;
  const { fold } = run;
  const { state, message } = fold.status;
  if (refusal) throw refusal;
  if (state === 'TASK_STATE_AUTH_REQUIRED')
    throw new A2aError('Unauthenticated', textOf(message?.parts ?? []));
  if (state !== 'TASK_STATE_COMPLETED') return { task: fold.toTask(0) };
  const parts = [...fold.artifacts.values()].flatMap((artifact) => artifact.parts);
  const { contextId } = fold;
  return {
    message: {
      messageId: randomUUID(),
      role: 'ROLE_AGENT',
      contextId,
      parts: parts.length > 0 ? parts : [{ text: '' }],
    },
  };
}

async function* single(event: TaskEvent): EventStream {
  yield [event];
}
