import { isSameOwner, ownerOf, reachesContext, type Owner } from '../../tasks/caller.js';
import { listTasks, readCursor } from '../../tasks/reading/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { SkillRef, TaskFilter, TaskHead } from '../../tasks/store.js';
import { MIB } from '../../wire/limits.js';
import type { ListTasksRequest, ListTasksResponse, Task } from '../../wire/types.js';
import type { Gate } from './gate.js';
import { CallerSearch } from './lister.js';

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
  const search = new CallerSearch(gate, log, contextId, await gate.admit());
  const callers = await search.callers();
  const pageSize = request.pageSize || DEFAULT_PAGE_SIZE;
  const page = { limit: pageSize, after: readCursor(request.pageToken, 'pageToken') };
  const none = { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };
  if (!reachesContext(callers[0], contextId ?? '')) return none;

  const filter: TaskFilter = {
    agentId: gate.agent.description.id,
    contextId,
    states: status && [status],
    updatedFrom: since === undefined ? undefined : Date.parse(since),
  };
  const listed: (Owner & { skill: SkillRef | null })[] = [];
  let totalSize = 0;
  for (const caller of callers) {
    const owner = ownerOf(caller);
    for (const { skill, count } of await log.index.count({ ...filter, ...owner })) {
      if (!(await search.mayList(caller, skill))) continue;
      listed.push({ ...owner, skill });
      totalSize += count;
    }
  }
  const [first] = listed;
  if (!first) return none;
  filter.callerId = first.callerId;
  filter.skills = listed.map(({ skill }) => skill);
  if (listed.every((one) => isSameOwner(one, first))) filter.tenant = first.tenant;

  const shown = async (head: TaskHead): Promise<Task | undefined> => {
    const isListed = listed.some(
      ({ skill, ...owner }) =>
        isSameOwner(owner, head) && skill?.id === head.skill?.id && skill?.version === head.skill?.version,
    );
    const fold = isListed && (await log.load(head));
    if (!fold) return undefined;
    const { artifacts = [], ...task } = fold.toTask(historyLength);
    return includeArtifacts ? { ...task, artifacts } : task;
  };
  const { items, cursor = '' } = await listTasks(log, filter, page, shown, PAGE_BYTES);
  return { tasks: items, nextPageToken: cursor, pageSize, totalSize };
}
