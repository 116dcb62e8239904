import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { errorTypeOf, instruments } from '../../platform/telemetry/metrics.js';
import { A2aError } from '../../wire/errors.js';
import { isActive, isFinal } from '../../wire/states.js';
import type { Task } from '../../wire/types.js';
import { ownerOf } from '../caller.js';
import type { Cluster } from '../cluster.js';
import { statusEntry, type ActionEntry, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { weightOfRun } from '../../platform/back-pressure/index.js';
import {
  endEntry,
  replayForHooks,
  Run,
  type Catalog,
  type Hooks,
  type Runnable,
  type RunServices,
  type RunStart,
} from '../workflow/index.js';
import {
  commitKeyOf,
  isDoubtfulCommit,
  isRunning,
  needsCleanUp,
  TaskWriter,
  type Append,
  type TaskFold,
} from '../state/index.js';
import { shareOf } from '../shares.js';
import type { TaskFilter, TaskHead, TaskWrite, WriteResult } from '../store.js';
import { LEASE_MS } from '../timing.js';
import { notServed } from './unrunnable.js';
import { CleanUp } from './clean-up.js';
import { EndedTask } from './ended-task.js';
import { leftByCancel } from './left-by-cancel.js';
import { LiveRuns } from './live-runs.js';
import { Notices } from './notices.js';

const PAGE = 200;

export interface CommitOptions extends Pick<TaskWrite, 'messageKey' | 'webhook'> {
  /** The skill to run once the entries are stored: here, or through its queue. */
  skill?: Runnable;
  start?: RunStart;
  /** The task comes from its queue, and so runs here. */
  claimed?: boolean;
}

export interface Committed {
  outcome: WriteResult['outcome'];
  append: Append;
  /** The task as it was stored, and its version. The fold itself goes on with the run. */
  task: Task;
  version: number;
  /** Where the run is in this process. It writes nothing before the next turn of the event loop. */
  run?: Run;
}

export interface CancelOptions {
  /** The status message. */
  text?: string;
  /** Cancels only if the task has not moved on from its head. */
  ifUnchanged?: boolean;
  /** The app's own cancel, which no `commit` step holds back. */
  action?: ActionEntry;
}

/** Starts and ends runs. Whoever changes a task from outside its run does it through here. */
export class Engine {
  readonly log: TaskLog;
  readonly runs: LiveRuns;
  readonly cleanUp: CleanUp;
  readonly notices: Notices = new Notices(this);

  constructor(
    readonly services: RunServices,
    readonly catalog: Catalog,
    readonly cluster: Cluster | undefined,
  ) {
    this.log = services.log;
    this.runs = new LiveRuns(services, (run, { stored }) => this.afterRun(run, stored));
    this.cleanUp = new CleanUp({ services, catalog, closing: this.runs.closing });
  }

  get closing(): boolean {
    return this.runs.closing.aborted;
  }

  /**
   * The skill that goes on with this task, or `undefined` if its version has been removed. Where this process
   * cannot tell "not yet" from "no longer", or the task has work that only its own code could finish or undo, this throws a 503.
   */
  skillOf(fold: TaskFold): Runnable | undefined {
    const { agentId, skill: ref } = fold;
    const skill = this.catalog.find(agentId, ref);
    if (skill || (this.catalog.isRemoved(agentId, ref) && !fold.hasWork)) return skill;
    throw notServed(fold);
  }

  /** What the handler gave these open operations. Unless its last run was in this process, it is replayed for that. */
  async hooksOf(
    task: Pick<TaskHead, 'id' | 'agentId' | 'skill'> & Partial<Pick<TaskFold, 'question'>>,
    keys: string[],
  ): Promise<Map<string, Hooks> | undefined> {
    const { runs, catalog, log, services } = this;
    const kept = runs.hooks.get(task.id);
    // A run in another process may since have put a changed question under the same key.
    const isStale = task.question && task.question.id !== kept?.questionId;
    const known = [runs.of(task.id)?.hooks, isStale ? undefined : kept?.hooks].find((hooks) =>
      keys.every((key) => hooks?.has(key)),
    );
    const skill = catalog.find(task.agentId, task.skill);
    if (known || !skill) return known;
    const fold = await log.latest(task.id);
    return fold && !fold.stuck ? (await replayForHooks(skill, fold, services)).hooks : undefined;
  }

  /** Whether a run of this skill would take a place in this process. */
  runsHere(skill: Runnable): boolean {
    return !(skill.queue && this.cluster);
  }

  /** Stores what the writer holds and, with a `skill`, starts the task's run or queues it. */
  async commit(writer: TaskWriter, options: CommitOptions = {}): Promise<Committed> {
    const { fold } = writer;
    const { skill, start = {}, claimed, messageKey, webhook } = options;
    // A secret is not stored, so it could not reach a worker.
    const hasSecret = start.answers ?? (start.input && skill?.input.lacksSecret(fold.data));
    const here = skill && (claimed || this.runsHere(skill) || hasSecret) ? skill : undefined;
    if (skill && !here && !this.cluster?.available) {
      throw new A2aError('Unavailable', 'The job queue is unavailable. Try again shortly.');
    }
    const leavePlace = here && this.runs.reserve(ownerOf(fold.caller), weightOfRun(fold, start.admission));
    if (here) {
      writer.lease = randomUUID();
      if (fold.status.state !== 'TASK_STATE_WORKING') writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    }
    const append = writer.take({ messageKey, webhook });
    this.services.alarms.addTo(append, fold);
    let result: WriteResult;
    try {
      result = await this.log.append(() => append);
    } catch (error) {
      // Stored or not, any other write leaves the task in good order. This one would leave it working, with no run.
      if (!here) throw error;
      result = await this.log.salvage(append, error, ({ lease }) => lease === writer.lease);
    } finally {
      leavePlace?.();
    }
    const committed: Committed = {
      outcome: result.outcome,
      append,
      task: fold.toTask(),
      version: fold.version,
    };
    if (result.outcome !== 'written') return committed;
    writer.dueAt = append.write.head?.dueAt ?? Infinity;
    if (here) committed.run = this.runs.start(new Run(writer, this.services), here, start);
    else if (skill) void this.enqueue(fold, shareOf(ownerOf(fold.caller)));
    else if (isFinal(fold.status.state)) {
      reportEnd(fold);
      if (needsCleanUp(fold)) void this.cleanUp.all(fold.id);
    }
    return committed;
  }

  /** Runs a skill that answers with a bare message. Nothing is stored. */
  runUnstored(writer: TaskWriter, skill: Runnable, start: RunStart): Run {
    this.runs.assertRoom(ownerOf(writer.fold.caller), weightOfRun(writer.fold, start.admission));
    return this.runs.start(new Run(writer, this.services, 'bare'), skill, start);
  }

  /** A failure here loses nothing: the sweep finds stored work that has no job. */
  async enqueue(
    { id, agentId, skill, version }: Pick<TaskHead, 'id' | 'agentId' | 'skill' | 'version'>,
    share?: string,
  ): Promise<void> {
    if (skill)
      await this.cluster?.queueRun({ agentId, skill }, { id, version, share }).catch(() => undefined);
  }

  /** Runs a queued task here, unless another process holds it or it sleeps. Gives the run. */
  async claim(taskId: string): Promise<Run | undefined> {
    const head = await this.log.head(taskId);
    const skill = head && this.catalog.find(head.agentId, head.skill);
    if (!skill || !isActive(head.state) || head.lease !== null) return undefined;
    this.runs.assertRoom(head, this.log.knownWeight(taskId));
    const fold = await this.log.load(head);
    if (!fold) return undefined;
    const writer = new TaskWriter(fold);
    writer.add(statusEntry(fold, 'TASK_STATE_WORKING', fold.stuck && fold.status.message?.parts));
    return (await this.commit(writer, { skill, claimed: true })).run;
  }

  /** Cancels the task, unless it has ended. Gives the canceled task. Throws for a caller who is too late for a `commit` step. */
  async cancel(head: TaskHead, options: CancelOptions = {}): Promise<TaskFold | undefined> {
    const { text, ifUnchanged, action } = options;
    const before = isFinal(head.state) ? undefined : await this.log.load(head);
    if (!before) return undefined;
    const isCallers = !action && !ifUnchanged;
    const skill = this.catalog.find(head.agentId, head.skill);
    const doubt = await leftByCancel(this, head, before);
    if (isCallers && doubt === 'committed')
      throw new A2aError(
        'TaskNotCancelable',
        'The task has begun work that cannot be taken back, so it goes on.',
      );
    const entry = endEntry(before, 'TASK_STATE_CANCELED', text ? [{ text }] : [], undefined, doubt);
    const entries: Entry[] = action ? [action, entry] : [entry];
    const texts = entries.map((one) => JSON.stringify(one));
    const { state, timestamp = '' } = entry.status;
    const change = {
      state,
      updatedAt: Date.parse(timestamp),
      lease: null,
      dueAt: null,
      answeredBy: null,
      assignees: [],
      attention: before.journal.all.some(isDoubtfulCommit) ? ('undo' as const) : null,
    };
    const after = ifUnchanged || (isCallers && skill?.isAtomic) ? head.version : 'unfinished';
    const write: TaskWrite = { taskId: head.id, after, entries: texts, head: change };
    if (isCallers) write.messageKey = commitKeyOf(before);
    // A run may be adding a child or a step with an undo just now.
    const mayLeaveWork = before.usesAlarm || !ifUnchanged;
    if (mayLeaveWork) write.alarmAt = this.services.clock.later(LEASE_MS);
    const append: Append = { task: head, write, entries, bytes: texts.join('').length };
    const shows = (now: TaskHead): boolean => now.state === state && now.updatedAt === change.updatedAt;
    const result = await this.log
      .append(() => append)
      .catch((error: unknown) => this.log.salvage(append, error, shows));
    const now = result.outcome !== 'written' && isCallers ? await this.log.head(head.id) : undefined;
    if (now && now.version > head.version) return this.cancel(now, options);
    if (result.outcome !== 'written') return undefined;

    for (const [index, one] of entries.entries()) before.apply(one, texts[index]?.length ?? 0);
    const fold = result.version === before.version ? before : await this.log.load({ ...head, ...result });
    if (!fold) return undefined;
    await this.afterCancel(fold, isRunning(head), write);
    return isCallers && fold.journal.children.size > 0 ? this.withChildrenStopped(fold) : fold;
  }

  /** The matching tasks, a page at a time: those of the filter's agent, or else of all that are served here. */
  async *tasks(filter: TaskFilter): AsyncGenerator<TaskHead[]> {
    for (const agentId of filter.agentId === undefined ? this.catalog.agentIds : [filter.agentId]) {
      for (let after: TaskHead | undefined; ;) {
        const heads = await this.log.index.list({ ...filter, agentId }, { limit: PAGE, after });
        if (heads.length > 0) yield heads;
        if (heads.length < PAGE) break;
        after = heads.at(-1);
        // A synchronous store would keep the process to itself.
        await nextTurn();
      }
    }
  }

  /** Takes no new runs, gives those under way `graceMs` to finish, and then fails them or hands them over. */
  async drain(graceMs: number): Promise<void> {
    await this.runs.drain(
      graceMs,
      this.cluster?.pause.bind(this.cluster),
      () => this.cleanUp.busy + this.notices.busy > 0,
    );
  }

  /** A child of this app may have begun a commit just as its parent was canceled. Only its own cancel settles that. */
  private async withChildrenStopped(fold: TaskFold): Promise<TaskFold> {
    const task = new EndedTask(fold, this.services);
    for (const child of Array.from(fold.journal.children.values())) {
      const head = await this.log.head(child.taskId);
      if (!head || !this.catalog.find(head.agentId, head.skill)) continue;
      await this.cancel(head).catch(() => undefined);
      await task.inherit(child);
    }
    return (await this.log.latest(fold.id)) ?? task.fold;
  }

  private async afterCancel(fold: TaskFold, wasLive: boolean, write: TaskWrite): Promise<void> {
    reportEnd(fold);
    if (!needsCleanUp(fold)) {
      if (write.alarmAt) await this.log.alarms.setAlarm(fold, null).catch(() => undefined);
    } else if (!wasLive) void this.cleanUp.all(fold.id);
    else if (fold.journal.children.size > 0) this.cleanUp.children(fold.id);
  }

  private afterRun(run: Run, stored: boolean): void {
    const wroteEnd = stored && isFinal(run.fold.status.state);
    if (wroteEnd) reportEnd(run.fold);
    if (run.kind === 'stored' && (wroteEnd || !stored)) this.cleanUp.after(run, wroteEnd);
  }
}

/** Called by the one process that wrote the task's final state. */
function reportEnd(fold: TaskFold): void {
  const { agentId, skill, status } = fold;
  const unread = fold.usesAlarm ? fold.journal.unreadEvents : [];
  if (unread.length > 0)
    new Logger('A2aTask').warn(
      `Task ${fold.id} has ended without taking the events ${JSON.stringify([...new Set(unread.map(({ name }) => name))])}. They are in its record's skippedEvents.`,
    );
  const errorType = errorTypeOf(fold);
  const labels = { 'a2a.agent.id': agentId, 'a2a.skill.id': skill?.id, 'a2a.task.state': status.state };
  instruments().tasks.add(1, errorType ? { ...labels, 'error.type': errorType } : labels);
}
