import { isWaiting } from '../../wire/states.js';
import type { Assignee, Audience } from '../assignees.js';
import { digest, type Assignment } from '../format/index.js';
import type { NoticeReason } from '../task-context.js';
import type { TaskFold } from './fold.js';

/** Each reminder adds to the log, which has to keep room for the answer. */
const MOST_REMINDERS = 1000;

/** One call of `notify` that has yet to succeed. */
export interface PendingNotice {
  id: string;
  to: Assignee;
  reason: NoticeReason;
  attempts: number;
  dueAt: number;
}

/** That of the question which the task waits with. */
export function openAssignment({ status, question }: TaskFold): Assignment | undefined {
  return isWaiting(status.state) ? question?.assignment : undefined;
}

export function audienceOf({ to, except, escalation }: Assignment): Audience {
  return { to: escalation?.done ? [...to, ...escalation.to] : to, except };
}

/** When the open question is to be escalated. */
export function escalatesAt(fold: TaskFold): number {
  const { escalation } = openAssignment(fold) ?? {};
  return escalation && !escalation.done ? escalation.at : Infinity;
}

/** What is owed up to the next reminder. Of reminders that an outage has let pass, only the latest is. */
export function pendingNotices(fold: TaskFold, now: number): PendingNotice[] {
  const assignment = openAssignment(fold);
  if (!assignment?.notifies) return [];
  const { to, except, since, remindEveryMs, escalation } = assignment;
  const added = escalation?.done ? escalation.to : [];
  const rounds: [NoticeReason, number, Assignee[]][] = [['assigned', since, to]];
  if (escalation) rounds.push(['escalated', escalation.at, added]);
  if (remindEveryMs) {
    const latest = Math.floor((now - since) / remindEveryMs);
    for (const round of [latest, latest + 1].filter((one) => one > 0 && one <= MOST_REMINDERS)) {
      const at = since + round * remindEveryMs;
      rounds.push(['reminder', at, escalation && at > escalation.at ? [...to, ...added] : to]);
    }
  }
  const pending = new Map<string, PendingNotice>();
  for (const [reason, at, people] of rounds) {
    for (const one of people) {
      if (typeof one === 'string' && (one === fold.caller?.id || except.includes(one))) continue;
      const id = digest([fold.id, fold.question?.id, reason, reason === 'reminder' && at, one]);
      const { attempts, retryAt } = fold.journal.notices.get(id) ?? { attempts: 0, retryAt: at };
      if (retryAt !== undefined) pending.set(id, { id, to: one, reason, attempts, dueAt: retryAt });
    }
  }
  return [...pending.values()];
}
