import { isDeepStrictEqual } from 'node:util';
import type { TaskRecord } from '../tasks/app/index.js';
import type { TaskLog } from '../tasks/log/index.js';
import type { TaskFold } from '../tasks/state/index.js';
import type { TaskHead } from '../tasks/store.js';
import { rowOf } from './task-list.js';
import { readTimeline } from './timeline.js';
import type { TaskDetail } from './views.js';

/**
 * `head` must be from before `record`, and the log is read after both. So the request on show is never
 * older than the question, and a page that has missed a change is given it at its next look.
 */
export async function taskDetail(log: TaskLog, head: TaskHead, record: TaskRecord): Promise<TaskDetail> {
  const { task, question, error, retryOf, retriedAs, waitingFor = [], steps = [] } = record;
  const latest = (await log.head(head.id)) ?? head;
  return {
    ...rowOf(head),
    version: head.version,
    state: task.status.state,
    answeredBy: question?.answeredBy,
    ...((await log.view(latest, requestOf)) ?? { request: [], understood: false }),
    question: question && { id: question.id, prompt: question.parts, schema: question.schema },
    waitingFor: waitingFor.map(({ kind, name, until }) => ({ kind, name, until: until?.toISOString() })),
    artifacts: task.artifacts ?? [],
    error,
    retryOf,
    retriedAs,
    ...(await readTimeline(log, latest, steps)),
  };
}

/** A message may hold several pieces of data, and an approver must see the one that the skill was given. */
function requestOf({ input, data, understood }: TaskFold): Pick<TaskDetail, 'request' | 'understood'> {
  if (data === undefined) return { request: input.parts, understood: false };
  const others = input.parts.filter((part) => part.data === undefined);
  // What a router last read may be an answer instead.
  return { request: [{ data }, ...others], understood: isDeepStrictEqual(data, understood) };
}
