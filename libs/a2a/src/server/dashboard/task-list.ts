import { listingOrder } from '../../stores/search.js';
import { keyOfOperator, keysOfPerson } from '../../tasks/assignees.js';
import type { TaskLog } from '../../tasks/log/index.js';
import { cursorAt, readCursor } from '../../tasks/reading/index.js';
import type { Attention, TaskFilter, TaskHead, TaskPage } from '../../tasks/store.js';
import { invalidParam } from '../../wire/errors.js';
import { stateInWords, STATES, WAITING_STATES } from '../../wire/states.js';
import { rowOf, type RowData, type RowCache } from './task-row.js';
import { assertOperator, whyNotAnswer, type Viewer } from './access.js';
import type { Count, TaskRow, TaskRows } from './views.js';

const PAGE_SIZE = 25;
/** An inbox's index also holds the viewer's own requests. A page ends early once it has looked at this many. */
const MOST_READ = 500;
const ATTENTION: Attention[] = ['stuck', 'undo', 'failed'];

interface View {
  filter: TaskFilter;
  oldestFirst: boolean;
  shows?: (task: RowData) => boolean;
}

/** Pages of the tasks that a viewer may see, from the store's indexes. */
export class TaskList {
  constructor(
    private readonly log: TaskLog,
    private readonly rowCache: RowCache,
    private readonly agentIds: string[],
  ) {}

  /** The page `after` or `before` a cursor, or else the first. */
  async page(query: URLSearchParams, viewer: Viewer): Promise<TaskRows> {
    const view = viewOf(query, viewer);
    const [after, before] = ['after', 'before'].map((name) => readCursor(query.get(name) ?? undefined, name));
    if (before) {
      const { rows, next } = await this.find({ ...view, oldestFirst: !view.oldestFirst }, before);
      if (next) return { rows: rows.reverse(), previous: next, next: cursorOf(rows.at(-1)) ?? next };
    }
    const { rows, next } = await this.find(view, after);
    return { rows, next, previous: after && (cursorOf(rows[0]) ?? cursorAt(after)) };
  }

  /** Both are counted no further than a page, so that they cost the same however many tasks there are. */
  async counts(viewer: Viewer): Promise<{ inbox: Count; attention: Count }> {
    const { rows, next } = await this.find(inboxOf(viewer), undefined);
    const filter = { attention: ATTENTION, tenant: viewer.tenant };
    const { length } = viewer.isOperator ? await this.heads(filter, { limit: PAGE_SIZE + 1 }) : [];
    return {
      inbox: { count: rows.length, hasMore: next !== undefined, firstId: rows[0]?.id },
      attention: { count: Math.min(length, PAGE_SIZE), hasMore: length > PAGE_SIZE },
    };
  }

  private async find({ filter, oldestFirst, shows }: View, after: TaskPage['after']): Promise<TaskRows> {
    const rows: TaskRow[] = [];
    for (let read = 0; ;) {
      const heads = await this.heads(filter, { after, oldestFirst, limit: PAGE_SIZE + 1 });
      const loaded = await Promise.all(heads.map((head) => this.rowCache.of(head)));
      for (const [index, head] of heads.entries()) {
        const data = loaded[index];
        const isShown = data && (shows?.(data) ?? true);
        if ((isShown && rows.length === PAGE_SIZE) || ++read > MOST_READ)
          return { rows, next: after && cursorAt(after) };
        if (isShown) rows.push(rowOf(head, data));
        after = head;
      }
      if (heads.length <= PAGE_SIZE) return { rows };
    }
  }

  /** Agent by agent, since the store may also hold those of other apps. */
  private async heads(filter: TaskFilter, page: TaskPage): Promise<TaskHead[]> {
    const agentIds = this.agentIds.filter((id) => id === (filter.agentId ?? id));
    const pages = await Promise.all(
      agentIds.map((agentId) => this.log.index.list({ ...filter, agentId }, page)),
    );
    return pages.flat().sort(listingOrder(page.oldestFirst)).slice(0, page.limit);
  }
}

function cursorOf(row: TaskRow | undefined): string | undefined {
  return row && cursorAt({ id: row.id, updatedAt: Date.parse(row.updatedAt) });
}

function viewOf(query: URLSearchParams, viewer: Viewer): View {
  const filter = { ...filterOf(query), tenant: viewer.tenant };
  if (query.get('view') === 'inbox') return inboxOf(viewer, filter);
  assertOperator(viewer);
  if (query.get('view') !== 'attention') return { filter, oldestFirst: false };
  const attention = ATTENTION.filter((one) => one === (query.get('cause') || one));
  if (attention.length === 0) throw invalidParam('cause', `must be one of ${ATTENTION.join(', ')}`);
  return { filter: { ...filter, attention }, oldestFirst: true };
}

/** What the viewer can answer. One who has no name can answer nothing, and is shown what any operator could. */
function inboxOf(viewer: Viewer, filter: TaskFilter = { tenant: viewer.tenant }): View {
  const { caller, isOperator } = viewer;
  const assignees = [...(caller ? keysOfPerson(caller) : []), ...(isOperator ? [keyOfOperator(caller)] : [])];
  return {
    filter: { ...filter, states: WAITING_STATES, assignees },
    oldestFirst: true,
    shows: caller && ((task) => whyNotAnswer(task, viewer) === undefined),
  };
}

/** Ages are in seconds before now, so that a link means the same tomorrow and no browser's clock counts. */
function filterOf(query: URLSearchParams): TaskFilter {
  const given = (name: string): string | undefined => query.get(name) || undefined;
  const ago = (name: string): number | undefined => {
    const seconds = given(name);
    if (seconds === undefined) return undefined;
    if (!/^\d{1,9}$/.test(seconds)) throw invalidParam(name, 'must be a number of seconds');
    return Date.now() - Number(seconds) * 1000;
  };
  const states = given('state')
    ?.split(',')
    .map((words) => {
      const state = STATES.find((one) => stateInWords(one) === words);
      if (!state) throw invalidParam('state', `must be some of ${STATES.map(stateInWords).join(', ')}`);
      return state;
    });
  const skillId = given('skill');
  return {
    agentId: given('agent'),
    skills: skillId === undefined ? undefined : [{ id: skillId }],
    callerId: given('caller'),
    text: given('text'),
    states,
    updatedFrom: ago('newer'),
    updatedBefore: ago('older'),
  };
}
