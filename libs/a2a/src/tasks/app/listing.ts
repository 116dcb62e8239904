import { inspect } from 'node:util';
import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import { ACTIVE_STATES, FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import { keysOfPerson } from '../assignees.js';
import { checkCaller } from '../caller.js';
import type { TaskLog } from '../log/index.js';
import { memory } from '../../platform/back-pressure/index.js';
import { listTasks, readCursor } from '../reading/index.js';
import type { TaskFilter, TaskHead } from '../store.js';
import type { TaskQuery } from './a2a-tasks.js';
import { mayAnswer, recordOf, type TaskRecord } from './records.js';

/** One listing leaves room for the requests beside it. */
const PAGE_BYTES = memory.requests.capacity / 2;

const STATES = [...ACTIVE_STATES, ...WAITING_STATES, ...FINAL_STATES];

/** The fields that keep a query to someone's own tasks. */
const SCOPES = ['id', 'callerId', 'tenant'];

const FILTERS: KnownOptions<TaskQuery> = {
  agentId: true,
  skillId: true,
  state: STATES,
  callerId: true,
  tenant: true,
  assignedTo: true,
  text: true,
  stuck: true,
  contextId: true,
  answeredBy: ['caller', 'person', 'app'],
  updatedBefore: true,
  updatedAfter: true,
  limit: true,
  cursor: true,
};

function filterOf(query: TaskQuery): TaskFilter {
  const { agentId, skillId, state, callerId, tenant, contextId, answeredBy, text, stuck } = query;
  if (stuck !== undefined && stuck !== true)
    throw new TypeError('The stuck of A2aTasks.list can only be true. Leave it out for all tasks.');
  if (text !== undefined && typeof text !== 'string')
    throw new TypeError('The text of A2aTasks.list must be a string.');
  // A user that is missing must not come to mean everyone.
  const person =
    'assignedTo' in query && checkCaller(query.assignedTo ?? { id: '' }, 'The assignedTo of A2aTasks.list');
  return {
    agentId,
    callerId,
    tenant,
    contextId,
    answeredBy,
    text,
    assignees: person ? keysOfPerson(person) : undefined,
    attention: stuck && ['stuck'],
    skills: skillId === undefined ? undefined : [{ id: skillId }],
    states: state ? [state] : answeredBy && WAITING_STATES,
    updatedBefore: timeOf(query, 'updatedBefore'),
    updatedFrom: timeOf(query, 'updatedAfter'),
  };
}

/** `{ callerId: user.id }` with a user that has no `id` must not come to mean everyone. */
export function checkScope(scope: object, owner: string): void {
  for (const [name, value] of Object.entries(scope)) {
    if (!SCOPES.includes(name) || typeof value === 'string' || (name === 'tenant' && value === null))
      continue;
    throw new TypeError(
      `The ${name} of ${owner} is ${inspect(value)}. Give a string, or leave it out if any ${name} is meant.`,
    );
  }
}

export async function listRecords(
  log: TaskLog,
  query: TaskQuery,
): Promise<{ records: TaskRecord[]; cursor: string | undefined }> {
  checkKnown({ ...query }, FILTERS, 'A2aTasks.list');
  checkScope(query, 'A2aTasks.list');
  const { limit = 50, assignedTo } = query;
  // `Number()` of a missing parameter is NaN, with which no page is ever full or the last.
  if (!(limit >= 0)) throw new TypeError('The limit of A2aTasks.list must be a number, 0 or more.');
  const recordAt = async (head: TaskHead): Promise<TaskRecord | undefined> => {
    // A fold of its own, since the app may change what it is given.
    const fold = await log.load(head);
    const record = fold && recordOf(fold);
    return record && (!assignedTo || mayAnswer(record, assignedTo)) ? record : undefined;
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
