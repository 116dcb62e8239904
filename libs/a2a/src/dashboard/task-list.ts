import { textOf } from '../content/parts.js';
import type { TaskLog } from '../tasks/log/index.js';
import { lastStatus, readCursor } from '../tasks/reading/index.js';
import { isAsleep } from '../tasks/state/index.js';
import type { TaskFilter, TaskHead, TaskPage } from '../tasks/store.js';
import { invalidParam } from '../wire/errors.js';
import { ACTIVE_STATES, FINAL_STATES, isWaiting, stateInWords, WAITING_STATES } from '../wire/states.js';
import type { Overview, TaskRow, TaskRows } from './views.js';

const PAGE_SIZE = 25;
const NOTE_LENGTH = 200;
const STATES = [...ACTIVE_STATES, ...WAITING_STATES, ...FINAL_STATES];
const INBOX: TaskFilter = { states: WAITING_STATES, answeredBy: 'app' };

/** Pages of tasks, from the store's heads. Of a log it reads at most the end. */
export class TaskList {
  constructor(
    private readonly log: TaskLog,
    private readonly agentIds: string[],
  ) {}

  async page(query: URLSearchParams): Promise<TaskRows> {
    const filter = query.has('inbox') ? INBOX : filterOf(query);
    const { heads, next } = await this.find(filter, readCursor(query.get('cursor') ?? undefined, 'cursor'));
    const rows = await Promise.all(heads.map((head) => this.rowOf(head)));
    return { rows, cursor: next && Buffer.from(`${next.updatedAt} ${next.id}`).toString('base64url') };
  }

  async inboxSize(): Promise<Overview['inbox']> {
    const { heads, next } = await this.find(INBOX, undefined);
    return { count: heads.length, hasMore: next !== undefined };
  }

  private async find(
    filter: TaskFilter,
    after: TaskPage['after'],
  ): Promise<{ heads: TaskHead[]; next: TaskPage['after'] }> {
    const found = await this.heads(filter, { after, limit: PAGE_SIZE + 1 });
    const heads = found.slice(0, PAGE_SIZE);
    return { heads, next: found.length > PAGE_SIZE ? heads.at(-1) : undefined };
  }

  /** Agent by agent, since the store may also hold those of other apps. */
  private async heads(filter: TaskFilter, page: TaskPage): Promise<TaskHead[]> {
    const agentIds = this.agentIds.filter((id) => id === (filter.agentId ?? id));
    const pages = await Promise.all(
      agentIds.map((agentId) => this.log.index.list({ ...filter, agentId }, page)),
    );
    return pages
      .flat()
      .sort((a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : -1))
      .slice(0, page.limit);
  }

  private async rowOf(head: TaskHead): Promise<TaskRow> {
    const row = rowOf(head);
    if (!isWaiting(head.state) && head.state !== 'TASK_STATE_FAILED') return row;
    const { question, error, status } = (await lastStatus(this.log, head)) ?? {};
    const words = error?.message ?? textOf(question?.prompt ?? status?.message?.parts ?? []);
    const note = words.length > NOTE_LENGTH ? `${words.slice(0, NOTE_LENGTH)}…` : words;
    return { ...row, answeredBy: question && (question.answeredBy ?? 'caller'), note };
  }
}

export function rowOf({ id, agentId, skill, callerId, state, updatedAt, lease }: TaskHead): TaskRow {
  return {
    id,
    agentId,
    skillId: skill?.id,
    callerId: callerId ?? undefined,
    state,
    isAsleep: isAsleep({ lease }),
    updatedAt: new Date(updatedAt).toISOString(),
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
    states,
    updatedFrom: ago('newer'),
    updatedBefore: ago('older'),
  };
}
