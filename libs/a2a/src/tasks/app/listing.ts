import { checkKnown, type KnownOptions } from '../../settings/known-options.js';
import { ACTIVE_STATES, FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import type { TaskLog } from '../log/index.js';
import { memory } from '../../back-pressure/index.js';
import { listTasks, readCursor } from '../reading/index.js';
import type { TaskFilter, TaskHead } from '../store.js';
import type { TaskQuery } from './a2a-tasks.js';
import { recordOf, type TaskRecord } from './records.js';

/** One listing leaves room for the requests beside it. */
const PAGE_BYTES = memory.requests.capacity / 2;

const STATES = [...ACTIVE_STATES, ...WAITING_STATES, ...FINAL_STATES];

const FILTERS: KnownOptions<TaskQuery> = {
  agentId: true,
  skillId: true,
  state: STATES,
  callerId: true,
  contextId: true,
  answeredBy: ['caller', 'person', 'app'],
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
): Promise<{ records: TaskRecord[]; cursor: string | undefined }> {
  checkKnown({ ...query }, FILTERS, 'A2aTasks.list');
  const { limit = 50 } = query;
  const recordAt = async (head: TaskHead): Promise<TaskRecord | undefined> => {
    // A fold of its own, since the app may change what it is given.
    const fold = await log.load(head);
    return fold && recordOf(fold);
  };
  const page = { limit, after: readCursor(query.cursor, 'cursor') };
  const { items, cursor } = await listTasks(log, filterOf(query), page, recordAt, PAGE_BYTES);
  return { records: items, cursor };
}

function timeOf(query: TaskQuery, field: 'updatedBefore' | 'updatedAfter'): number | undefined {
  const time = query[field] === undefined ? undefined : new Date(query[field]).getTime();
  if (Number.isNaN(time)) throw new TypeError(`The ${field} of A2aTasks.list must be a valid Date.`);
  return time;
}
