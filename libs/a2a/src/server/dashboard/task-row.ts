import { questionOf, type TaskRecord } from '../../tasks/app/index.js';
import type { Audience } from '../../tasks/assignees.js';
import type { TaskLog } from '../../tasks/log/index.js';
import { audienceOf, isAsleep, isRunning, type TaskFold } from '../../tasks/state/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { summaryOf } from '../../tasks/summary.js';
import { isJsonObject } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { clip } from '../../contracts/index.js';
import { notUndone } from './offers.js';
import type { TaskRow } from './views.js';

const LENGTH = { note: 200, text: 160, value: 50 };
const MOST_FIELDS = 6;
const MOST_KEPT = 2000;

/** What a list needs from a task's log, to show it and to decide who may see it. */
export interface RowData extends Pick<TaskRecord, 'caller' | 'question'> {
  shown: Pick<TaskRow, 'summary' | 'note' | 'until'>;
  /** Of every question that it has assigned, open or not. */
  audiences: Audience[];
}

/** Open pages ask for the same rows again and again, so a task's log is read only once it has changed. */
export class RowCache {
  private readonly kept = new Map<string, { stamp: string | number; data: RowData }>();

  constructor(private readonly log: TaskLog) {}

  /** Gives nothing for a task that has been deleted meanwhile. */
  async of(head: TaskHead): Promise<RowData | undefined> {
    // A run may write many times a second, and changes nothing that a row shows until it ends.
    const stamp = isRunning(head) ? `${head.lease} ${head.attention}` : head.version;
    const known = this.kept.get(head.id);
    const data = known?.stamp === stamp ? known.data : await this.log.view(head, rowDataOf);
    this.kept.delete(head.id);
    if (data) this.kept.set(head.id, { stamp, data });
    if (this.kept.size > MOST_KEPT) this.kept.delete(this.kept.keys().next().value ?? '');
    return data;
  }
}

export function rowOf(head: TaskHead, { shown }: Pick<RowData, 'shown'>): TaskRow {
  return {
    id: head.id,
    agentId: head.agentId,
    skillId: head.skill?.id,
    callerId: head.callerId ?? undefined,
    tenant: head.tenant ?? undefined,
    state: head.state,
    answeredBy: head.answeredBy ?? undefined,
    attention: head.attention ?? undefined,
    isAsleep: isAsleep(head),
    updatedAt: new Date(head.updatedAt).toISOString(),
    ...shown,
  };
}

export function rowDataOf(fold: TaskFold): RowData {
  const question = questionOf(fold);
  const [left] = notUndone(fold);
  const undoError = left && `“${left.name}” was not undone: ${left.reason}`;
  const note = fold.stuck?.message ?? undoError ?? fold.error?.message ?? question?.text;
  // A copy, since a slice of a long text would keep all of it in memory.
  return structuredClone({
    caller: fold.caller,
    question: question && { ...question, text: '', parts: [], schema: undefined, about: undefined },
    audiences: fold.journal.all.flatMap((one) =>
      one.question?.assignment ? audienceOf(one.question.assignment) : [],
    ),
    shown: {
      summary: requestOf(fold).slice(0, MOST_FIELDS).flatMap(fieldsOf).slice(0, MOST_FIELDS),
      note: note && clip(note, LENGTH.note),
      until: question?.until?.toISOString(),
    },
  });
}

/** A message may hold several pieces of data, and an approver must see the one that the skill was given. */
export function requestOf({ input, data }: TaskFold): Part[] {
  return data === undefined
    ? input.parts
    : [{ data }, ...input.parts.filter((part) => part.data === undefined)];
}

/** Each field is cut by itself, so that a long one does not push out the order number behind it. */
function fieldsOf(part: Part): TaskRow['summary'] {
  const fields = isJsonObject(part.data)
    ? Object.entries(part.data)
        .slice(0, 4 * MOST_FIELDS)
        .map(([name, data]) => ({
          name: clip(name, LENGTH.value),
          value: clip(summaryOf([{ data }]), LENGTH.value),
        }))
    : [{ value: clip(summaryOf([part]), LENGTH.text) }];
  return fields.filter(({ value }) => value !== '');
}
