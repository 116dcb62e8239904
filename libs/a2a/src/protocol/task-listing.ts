import { reachesContext } from '../tasks/caller.js';
import { listTasks, readCursor } from '../tasks/listing.js';
import type { TaskLog } from '../tasks/log.js';
import type { SkillRef, TaskFilter } from '../tasks/store.js';
import type { ListTasksRequest, ListTasksResponse, Task } from '../wire/types.js';
import type { Gate } from './gate.js';

const DEFAULT_PAGE_SIZE = 50;

/** The caller's own tasks, leaving out those whose skill's guards refuse it. */
export async function listOwnTasks(
  gate: Gate,
  log: TaskLog,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const { caller } = await gate.admit();
  const { contextId, status, historyLength, includeArtifacts, statusTimestampAfter: since } = request;
  const pageSize = request.pageSize || DEFAULT_PAGE_SIZE;
  const page = { limit: pageSize, after: readCursor(request.pageToken, 'pageToken') };
  const none = { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };
  if (!reachesContext(caller, contextId ?? '')) return none;

  const filter: TaskFilter = {
    agentId: gate.agent.description.id,
    callerId: caller?.id ?? null,
    contextId,
    states: status && [status],
    updatedFrom: since === undefined ? undefined : Date.parse(since),
  };
  const counts = await log.use((store) => store.count(filter));
  const skills: (SkillRef | null)[] = [];
  let totalSize = 0;
  for (const { skill, count } of counts) {
    if (!(await gate.tryAdmit(gate.guardianOf(skill)))) continue;
    skills.push(skill);
    totalSize += count;
  }
  if (totalSize === 0) return none;

  const { items, cursor = '' } = await listTasks(log, { ...filter, skills }, page, (fold): Task => {
    const { artifacts = [], ...task } = fold.toTask(historyLength);
    return includeArtifacts ? { ...task, artifacts } : task;
  });
  return { tasks: items, nextPageToken: cursor, pageSize, totalSize };
}
