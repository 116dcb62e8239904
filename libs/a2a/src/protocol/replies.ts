import { randomUUID } from 'node:crypto';
import { textOf } from '../content/parts.js';
import { Cursor, eventStream, openingOf, taskNotFound } from '../tasks/reading/index.js';
import type { TaskFold } from '../tasks/state/index.js';
import type { TaskLog } from '../tasks/log/index.js';
import type { Run } from '../tasks/run/index.js';
import type { TaskHead } from '../tasks/store.js';
import { A2aError } from '../wire/errors.js';
import { isActive } from '../wire/states.js';
import type { SendRequest, SendResponse, TaskEvent, TaskState } from '../wire/types.js';
import type { Taken } from './intake.js';
import type { Call, EventStream } from './operations.js';

export function isSettled(state: TaskState): boolean {
  return !isActive(state);
}

export async function loadTask(log: TaskLog, head: Pick<TaskHead, 'id' | 'version'>): Promise<TaskFold> {
  const fold = await log.load(head);
  if (!fold) throw taskNotFound();
  return fold;
}

/** The answer to a plain send: the task as it stands, or once it has ended or asked. */
export async function reply(
  log: TaskLog,
  call: Call,
  taken: Taken,
  request: SendRequest,
): Promise<SendResponse> {
  if (taken.kind === 'unstored') return bareReply(taken.run);
  const { returnImmediately, historyLength, taskPushNotificationConfig } = request.configuration ?? {};
  let fold = taken.kind === 'stored' ? taken.turn.fold : await loadTask(log, taken.head);
  if (returnImmediately || isSettled(fold.status.state)) {
    const task = fold.toTask(historyLength);
    if (taken.kind === 'stored') taken.start();
    return { task };
  }

  const { id, version, turns } = fold;
  const run = taken.kind === 'stored' ? taken.start() : undefined;
  if (!run || !(await outcomeOf(run))) fold = await settle(log, call, id, version);
  if (run?.rejection && turns === 1 && !taskPushNotificationConfig) {
    // Nobody has heard of this task, so it can be refused as if it had never been made.
    await run.services.storage?.remove(id);
    await log.index.remove([id]);
    throw run.rejection;
  }
  return { task: fold.toTask(historyLength) };
}

/** The answer to a streaming send. */
export async function replyStream(log: TaskLog, taken: Taken, request: SendRequest): Promise<EventStream> {
  if (taken.kind === 'unstored') return single(await bareReply(taken.run));
  if (taken.kind === 'repeated')
    return follow(log, taken.head, isSettled, request.configuration?.historyLength);

  const { turn, committed } = taken;
  const { entries, bytes } = committed.append;
  const { fold, opening = openingOf(fold) } = turn;
  const ahead = { entries: entries.slice(entries.length - (fold.version - opening.version)), bytes };
  const cursor = new Cursor(log, fold.id, fold.version);
  // A queued task may have been claimed already.
  if (!taken.start()) cursor.catchUp();
  return eventStream(log, { ...opening, ahead }, cursor, isSettled);
}

/** A snapshot of a stored task, and what follows it. */
export async function follow(
  log: TaskLog,
  head: TaskHead,
  closes: (state: TaskState) => boolean,
  historyLength?: number,
): Promise<EventStream> {
  const opening = openingOf(await loadTask(log, head), historyLength);
  return eventStream(log, opening, new Cursor(log, head.id, head.version).catchUp(), closes);
}

/** Whether the run stored its own last status. A caller is not kept waiting for a store that is away. */
function outcomeOf(run: Run): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const text = `The task store is unavailable. Task ${run.fold.id} goes on when it returns.`;
    run.onStall = () => reject(new A2aError('Unavailable', text));
    void run.done.then(resolve);
  });
}

/** Waits until the task, after `version`, ends or asks, whichever process runs it. */
async function settle(log: TaskLog, call: Call, id: string, version: number): Promise<TaskFold> {
  const cursor = new Cursor(log, id, version, false).catchUp();
  call.onClose(() => cursor.close());
  try {
    for (let page = await cursor.next(); page; page = await cursor.next()) {
      const index = page.entries.findIndex(
        (entry) => entry.type === 'status' && isSettled(entry.status.state),
      );
      version += index < 0 ? page.entries.length : index + 1;
      if (index >= 0) break;
    }
    return await loadTask(log, { id, version });
  } finally {
    cursor.close();
  }
}

/** A message has no state, so a failure is told as a task, which is not stored either. */
async function bareReply(run: Run): Promise<SendResponse> {
  await run.done;
  const { fold } = run;
  const { state, message } = fold.status;
  if (run.rejection) throw run.rejection;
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
