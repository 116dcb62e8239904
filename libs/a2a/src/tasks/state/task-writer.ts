import { isActive, isFinal, isWaiting } from '../../wire/states.js';
import { keysOfAssignees, keysOfUnassigned } from '../assignees.js';
import { audienceOf } from './assignment.js';
import { digest, entryText, type Entry, type TaskIds } from '../format/index.js';
import type { TaskFold } from './fold.js';
import { isDone, isWork, mayBeCommitted, mayHaveEffect, type Operation } from './journal.js';
import { summaryOf } from '../summary.js';
import { tenantOf } from '../caller.js';
import type { HeadChange, TaskHead, TaskWrite } from '../store.js';
import { LEASE_MS, REQUEUE_MS } from '../timing.js';

/** A write, with what it says in a form that readers in this process need not parse. */
export interface Append {
  task: TaskIds & { agentId: string };
  write: TaskWrite;
  entries: Entry[];
  bytes: number;
}

/** An append that is stored. */
export interface Commit extends Append {
  version: number;
  hasWebhooks: boolean;
}

/** The lease of a task that sleeps, which no process holds. */
const ASLEEP = 'wait:';

export function isAsleep({ lease }: Pick<TaskHead, 'lease'>): boolean {
  return lease?.startsWith(ASLEEP) ?? false;
}

export function isRunning(head: Pick<TaskHead, 'lease'>): boolean {
  return head.lease !== null && !isAsleep(head);
}

const HEAD_CHANGES = new Set<Entry['type']>([
  'assigned',
  'status',
  'suspended',
  'stuck',
  'resumed',
  'escalated',
]);

const isEffect = (one: Operation): boolean => isWork(one) && mayHaveEffect(one);

/** Whether it is a point of no return that may have been passed, though it has no result or the handler no longer comes to it. */
export const isDoubtfulCommit = (one: Operation): boolean =>
  mayBeCommitted(one) && (!isDone(one) || Boolean(one.dropped));

/** Why an operator should look at the task. */
export function attentionOf(fold: TaskFold): TaskHead['attention'] {
  const { state } = fold.status;
  if (fold.stuck) return fold.stuck.asCodeIs ? null : 'stuck';
  if (!isFinal(state) || state === 'TASK_STATE_COMPLETED' || fold.actions.some(({ as }) => as)) return null;
  if (fold.actions.at(-1)?.action === 'dismissed') return null;
  const undos = fold.hasOperations ? fold.journal.undoable() : [];
  if (undos.some(({ undo }) => undo?.state === 'failed' || undo?.state === 'unknown')) return 'undo';
  if (fold.hasOperations && fold.journal.all.some(isDoubtfulCommit)) return 'undo';
  if (state !== 'TASK_STATE_FAILED') return null;
  // A mistyped id is the caller's to mend, unless it has left work half done.
  const isMistake =
    fold.error?.type?.startsWith('4') && !(fold.hasOperations && fold.journal.all.some(isEffect));
  return isMistake ? null : 'failed';
}

/** The write that begins a `commit` step and a caller's cancel both take this key, so only one of them is stored. */
export function commitKeyOf({ id, journal }: TaskFold): string {
  return digest(['commit', id, journal.commitsBegun]);
}

function changesSummary(entry: Entry): boolean {
  if (entry.type === 'status') return entry.question?.about !== undefined;
  return entry.type === 'created' || (entry.type === 'message' && entry.input === true);
}

/** The latest question's `about` comes first, and takes no room from the input. */
function summaryOfTask(fold: TaskFold): string {
  const input = summaryOf(fold.input.parts);
  const abouts = fold.hasOperations
    ? fold.journal.all.map(({ question }) => ({ data: question?.about }))
    : [];
  const about = summaryOf(abouts.filter(({ data }) => data !== undefined).reverse());
  return about ? `${about} ${input}` : input;
}

/** Collects entries for one task. Its fold runs ahead of the store, so nobody may see it before they are stored. */
export class TaskWriter {
  /** Set for a task that runs in this process; an active task without one waits in a queue. */
  lease: string | null = null;
  /** When the lease runs out, as last known to be stored. */
  dueAt = Infinity;
  /** The key that the next write takes. */
  messageKey: string | undefined;
  pendingBytes = 0;
  private entries: Entry[] = [];
  private texts: string[] = [];
  private headChanged = false;

  constructor(readonly fold: TaskFold) {}

  get hasPending(): boolean {
    return this.entries.length > 0;
  }

  /** The version that the pending entries follow. */
  get after(): number {
    return this.fold.version - this.entries.length;
  }

  /** Adds the entry, unless the log would grow past `maxBytes`. */
  add(entry: Entry, maxBytes = Infinity): boolean {
    const text = entryText(entry);
    const bytes = Buffer.byteLength(text);
    if (this.fold.bytes + bytes > maxBytes) return false;
    this.fold.apply(entry, bytes);
    this.entries.push(entry);
    this.texts.push(text);
    this.pendingBytes += bytes;
    this.headChanged ||= HEAD_CHANGES.has(entry.type);
    return true;
  }

  /** Marks the artifact's latest chunk as its last, if that chunk has not gone to the store yet. */
  markLastChunk(artifactId: string): boolean {
    const index = this.entries.findLastIndex(
      (entry) => entry.type === 'artifact' && entry.artifact.artifactId === artifactId,
    );
    const entry = this.entries[index];
    if (entry?.type !== 'artifact' || entry.reset) return false;
    entry.lastChunk = true;
    this.texts[index] = JSON.stringify(entry);
    return true;
  }

  /** Hands over all that is pending, as one write. */
  take(extras?: Pick<TaskWrite, 'messageKey' | 'webhook'>): Append {
    const { fold, entries, texts, pendingBytes: bytes } = this;
    const write: TaskWrite = {
      taskId: fold.id,
      after: this.after,
      entries: texts,
      messageKey: this.messageKey,
      ...extras,
    };
    if (write.after === 0) write.create = { agentId: fold.agentId, contextId: fold.contextId };
    if (this.headChanged) write.head = this.head(entries);
    if (entries.some(changesSummary)) (write.head ??= {}).summary = summaryOfTask(fold);
    this.entries = [];
    this.texts = [];
    this.pendingBytes = 0;
    this.headChanged = false;
    this.messageKey = undefined;
    return { task: fold, write, entries, bytes };
  }

  private head(entries: Entry[]): Partial<HeadChange> {
    const { skill, caller, status, question, isSuspended, version } = this.fold;
    const { state, timestamp = '' } = status;
    const active = isActive(state);
    const asleep = active && isSuspended;
    const head: Partial<HeadChange> = {
      state,
      answeredBy: isWaiting(state) ? (question?.answeredBy ?? 'caller') : null,
      attention: attentionOf(this.fold),
      updatedAt: Date.parse(timestamp),
      lease: asleep ? ASLEEP + version : active ? this.lease : null,
      dueAt: active && !asleep ? Date.now() + (this.lease ? LEASE_MS : REQUEUE_MS) : null,
    };
    if (entries.some(({ type }) => type === 'assigned'))
      [head.skill, head.callerId, head.tenant] = [skill, caller?.id ?? null, tenantOf(caller)];
    if (question?.answeredBy === 'app') {
      const to = question.assignment && audienceOf(question.assignment).to;
      head.assignees = !isWaiting(state) ? [] : to ? keysOfAssignees(to, caller) : keysOfUnassigned(caller);
    }
    return head;
  }
}
