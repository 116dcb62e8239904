import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { isFinal } from '../../wire/states.js';
import { inEmptyContext } from '../empty-context.js';
import type { ChildTask } from '../format/index.js';
import { memory, weightOfFold } from '../../platform/back-pressure/index.js';
import { needsCleanUp, pendingUndos } from '../state/index.js';
import type { Hooks, Run } from '../workflow/index.js';
import { RecentMap } from '../recent-map.js';
import { LEASE_MS, RENEW_MS } from '../timing.js';
import { EndedTask } from './ended-task.js';
import { undoSteps, type UndoSetup } from './undo.js';

/** How long older steps wait to be undone for a newer one that is still under way. */
const LAST_STEPS_MS = 2 * RENEW_MS;
/** How long after a task's end its children are still tried. */
const CHILDREN_MS = 24 * 60 * 60 * 1000;
/** How long its undos wait for a child that cannot be reached, which may have paid, and for their own step's end. */
const UNDO_DELAY_MS = 10 * 60 * 1000;
const CHILD_PAUSE_MS = { least: 1000, most: 5 * 60 * 1000 };

type Job = (task: EndedTask) => Promise<unknown>;

/**
 * What follows a task's end: its children are canceled, steps that finish late are recorded and, unless it
 * completed, its steps are undone. The task's alarm is set meanwhile, so another process goes on if this one dies.
 */
export class CleanUp {
  /** The last job for each task. A task's jobs take turns. */
  private readonly jobs = new Map<string, Promise<boolean>>();
  /** The undos that wait for their next attempt, so that it need not run the handler again. */
  private readonly hooks = new RecentMap<string, Map<string, Hooks>>(1000);
  private readonly logger = new Logger('A2aTask');

  constructor(private readonly setup: UndoSetup) {}

  get busy(): number {
    return this.jobs.size;
  }

  /** For a task that no run held as it ended, or whose clean-up was cut short. It never rejects. */
  async all(taskId: string, onLoaded?: () => void): Promise<void> {
    if (this.jobs.has(taskId)) return;
    await this.job(taskId, false, (task) => {
      onLoaded?.();
      return this.undo(task, this.hooks.get(taskId) ?? new Map<string, Hooks>());
    });
  }

  /** For a task that was canceled under a live run, which knows its steps best. */
  children(taskId: string): void {
    void this.job(taskId, false, (task) => this.cancelChildren(task));
  }

  /** For a run that is over. It may have ended its task, or lost it to a cancel or to another run. */
  after(run: Run, wroteEnd: boolean): void {
    const { fold, underWay, unrecorded } = run;
    const hasUndo = fold.hasOperations && fold.journal.hasUndo;
    const isCompleted = wroteEnd && fold.status.state === 'TASK_STATE_COMPLETED';
    if (wroteEnd ? needsCleanUp(fold) : hasUndo) {
      void this.job(fold.id, true, (task) => this.steps(task, run, true));
    }
    if (isCompleted || underWay.size + unrecorded.size === 0) return;
    const goOn = (): Promise<boolean> => this.job(fold.id, true, (task) => this.steps(task, run, false));
    // Each job puts the alarm off, at which any process would give a step that is still under way up for lost.
    const until = Date.now() + UNDO_DELAY_MS;
    const holdOn = (): void => {
      if (this.setup.closing.aborted || Date.now() > until) clearInterval(holding);
      else if (!this.jobs.has(fold.id)) void goOn();
    };
    const holding = hasUndo ? setInterval(holdOn, RENEW_MS).unref() : undefined;
    // No job waits for these, or a step that hangs would keep the app from closing.
    void Promise.all(underWay.values()).then(async () => {
      clearInterval(holding);
      // Only this process knows how they ended, so an outage of the store cannot be left to the alarm.
      while (unrecorded.size > 0 && !(await goOn()) && !this.setup.closing.aborted)
        await sleep(RENEW_MS, undefined, { ref: false });
    });
  }

  private async steps(task: EndedTask, { underWay, unrecorded, hooks }: Run, waits: boolean): Promise<void> {
    if (task.fold.status.state === 'TASK_STATE_COMPLETED') return this.cancelChildren(task);
    const newest = [...underWay].flatMap(([key, step]) => (hooks.has(key) ? [step] : []));
    if (waits && newest.length > 0) {
      await this.cancelChildren(task);
      await untilAborted(Promise.all(newest), AbortSignal.timeout(LAST_STEPS_MS)).catch(() => undefined);
    }
    for (const entry of unrecorded) {
      await task.add(entry, ({ journal }) => {
        const step = journal.operations.get(entry.key);
        return step?.outcome !== undefined || (entry.error !== undefined && !step?.running);
      });
      unrecorded.delete(entry);
    }
    await this.undo(task, hooks, underWay);
  }

  private async undo(task: EndedTask, hooks: Map<string, Hooks>, underWay?: Run['underWay']): Promise<void> {
    // Whether a child has committed is settled only by its cancel.
    await this.cancelChildren(task);
    if (task.fold.journal.children.size === 0 || this.ageOf(task) >= UNDO_DELAY_MS)
      await undoSteps(task, this.setup, hooks, underWay);
    if (pendingUndos(task.fold).length > 0) this.hooks.set(task.fold.id, hooks);
    else this.hooks.delete(task.fold.id);
  }

  private async cancelChildren(task: EndedTask): Promise<void> {
    await Promise.all(Array.from(task.fold.journal.children.values(), (one) => this.cancelChild(task, one)));
  }

  private async cancelChild(task: EndedTask, child: ChildTask): Promise<void> {
    const { peers } = this.setup.services;
    let [abandoned, again]: (boolean | undefined)[] = [];
    try {
      const { state } = await peers.cancel(task.fold, child);
      abandoned = state !== undefined && isFinal(state) && state !== 'TASK_STATE_COMPLETED';
    } catch (error) {
      again = this.ageOf(task) < CHILDREN_MS;
      this.logger.warn(
        `Task ${task.fold.id} has ended, but its task at another agent was not canceled: ` +
          `${JSON.stringify(String(error))}${again ? ' It will be tried again.' : ''}`,
      );
    }
    await task.inherit(child);
    if (!again) await task.add({ type: 'child', child, open: false, abandoned });
  }

  /** Tells whether it was done. What fails here has been logged, and is left to the alarm. */
  private job(taskId: string, isFromRun: boolean, work: Job): Promise<boolean> {
    const before = this.jobs.get(taskId);
    const job = new Promise<boolean>((finish) =>
      inEmptyContext(() => {
        const last = (isDone: boolean) => (): void => {
          if (this.jobs.get(taskId) === job) this.jobs.delete(taskId);
          finish(isDone);
        };
        (before ?? Promise.resolve())
          .then(() => this.perform(taskId, isFromRun, work))
          .then(last(true), last(false));
      }),
    );
    this.jobs.set(taskId, job);
    return job;
  }

  private async perform(taskId: string, isFromRun: boolean, work: Job): Promise<void> {
    const { services, closing } = this.setup;
    const { clock, log } = services;
    const fold = await log.latest(taskId);
    if (!fold || !isFinal(fold.status.state)) return;
    // What a run has brought is known only to this process, and cannot be left to the alarm.
    const permit = memory.runs[isFromRun ? 'charge' : 'takeOrThrow'](weightOfFold(fold));
    const task = new EndedTask(fold, services);
    const renew = (): void => void task.setAlarm(clock.later(LEASE_MS)).catch(() => undefined);
    const renewing = setInterval(renew, RENEW_MS).unref();
    await work(task).finally(() => {
      clearInterval(renewing);
      permit.release();
    });

    const { least, most } = CHILD_PAUSE_MS;
    const [next] = pendingUndos(task.fold);
    const pause = Math.ceil(Math.max(least, Math.min(this.ageOf(task) / 2, most)));
    const undoAt = next && (next.undo?.retryAt ?? 0) > clock.now() ? next.undo?.retryAt : undefined;
    const time =
      undoAt ??
      clock.later(closing.aborted ? 0 : next && task.fold.journal.children.size === 0 ? LEASE_MS : pause);
    await task.setAlarm(needsCleanUp(task.fold) ? time : null);
  }

  private ageOf({ fold }: EndedTask): number {
    return this.setup.services.clock.now() - Date.parse(fold.status.timestamp ?? '');
  }
}
