import { ownerOf, reachesContext } from '../../tasks/caller.js';
import { listTasks, readCursor } from '../../tasks/reading/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { SkillRef, TaskFilter, TaskHead } from '../../tasks/store.js';
import { MIB } from '../../wire/limits.js';
import type { ListTasksRequest, ListTasksResponse, Task } from '../../wire/types.js';
import type { Gate } from './gate.js';
import { listerAt } from './lister.js';

const DEFAULT_PAGE_SIZE = 50;
/** A page ends once it holds this much, since a hundred large tasks would not fit the heap. */
const PAGE_BYTES = 16 * MIB;

/** The caller's own tasks, leaving out those whose skill's guards refuse it. */
export async function listOwnTasks(
  gate: Gate,
  log: TaskLog,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const { contextId, status, historyLength, includeArtifacts, statusTimestampAfter: since } = request;
  const lister = await listerAt(gate, log, contextId);
  const { caller } = lister;
  const pageSize = request.pageSize || DEFAULT_PAGE_SIZE;
  const page = { limit: pageSize, after: readCursor(request.pageToken, 'pageToken') };
  const none = { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };
  if (!reachesContext(caller, contextId ?? '')) return none;

  const filter: TaskFilter = {
    agentId: gate.agent.description.id,
    ...ownerOf(caller),
    contextId,
    states: status && [status],
    updatedFrom: since === undefined ? undefined : Date.parse(since),
  };
  const counts = await log.index.count(filter);
  const skills: (SkillRef | null)[] = [];
  let totalSize = 0;
  for (const { skill, count } of counts) {
    if (!(await lister.mayList(skill))) continue;
    skills.push(skill);
    totalSize += count;
  }
  if (totalSize === 0) return none;

  const shown = async (head: TaskHead): Promise<Task | undefined> => {
    const fold = await log.load(head);
    if (!fold) return undefined;
    const { artifacts = [], ...task } = fold.toTask(historyLength);
    return includeArtifacts ? { ...task, artifacts } : task;
  };
  const { items, cursor = '' } = await listTasks(log, { ...filter, skills }, page, shown, PAGE_BYTES);
  return { tasks: items, nextPageToken: cursor, pageSize, totalSize };
}
