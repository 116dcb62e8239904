import { warnOfUnknown, type KnownOptions } from '../../settings/known-options.js';
import { WAITING_STATES } from '../../wire/states.js';
import type { TaskLog } from '../log/index.js';
import { listTasks, readCursor } from '../reading/index.js';
import type { TaskFilter } from '../store.js';
import type { TaskQuery } from './a2a-tasks.js';
import { recordOf, type TaskRecord } from './records.js';

const FILTERS: KnownOptions<TaskQuery> = {
  agentId: true,
  skillId: true,
  state: true,
  callerId: true,
  contextId: true,
  answeredBy: true,
  updatedBefore: true,
  updatedAfter: true,
  limit: true,
  cursor: true,
};

export function filterOf(query: TaskQuery): TaskFilter {
  const { agentId, skillId, state, callerId, contextId, answeredBy } = query;
  return {
    agentId,
    callerId,
    contextId,
    answeredBy,
    skills: skillId === undefined ? undefined : [{ id: skillId }],
    states: state ? [state] : answeredBy && WAITING_STATES,
    updatedBefore: timeOf(query, 'updatedBefore'),
    updatedFrom: timeOf(query, 'updatedAfter'),
  };
}

export async function listRecords(
  log: TaskLog,
  query: TaskQuery,
  warn: (text: string) => void,
): Promise<{ records: TaskRecord[]; cursor: string | undefined }> {
  warnOfUnknown({ ...query }, FILTERS, 'A2aTasks.list', warn);
  const { answeredBy, limit = 50 } = query;
  const filter = filterOf(query);
  const records: TaskRecord[] = [];
  let { cursor } = query;
  // The store may not know who is to answer, so a page may take several of its own.
  do {
    const page = { limit: limit - records.length, after: readCursor(cursor, 'cursor') };
    const found = await listTasks(log, filter, page, recordOf);
    records.push(...found.items.filter(({ question }) => !answeredBy || question?.answeredBy === answeredBy));
    cursor = found.cursor;
  } while (cursor && records.length < limit);
  return { records, cursor };
}

function timeOf(query: TaskQuery, field: 'updatedBefore' | 'updatedAfter'): number | undefined {
  const time = query[field] === undefined ? undefined : new Date(query[field]).getTime();
  if (Number.isNaN(time)) throw new TypeError(`The ${field} of A2aTasks.list must be a valid Date.`);
  return time;
}
