import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { instruments } from '../../telemetry/metrics.js';
import { markFailed, traced } from '../../telemetry/spans.js';
import { A2aError } from '../../wire/errors.js';
import { isActive, isFinal, stateInWords } from '../../wire/states.js';
import { TaskWriter, type Append, type TaskFold } from '../state/index.js';
import type { Cluster } from '../cluster.js';
import { shuttingDown } from '../reading/index.js';
import { statusEntry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { findPeer, Run, type Catalog, type Handover, type RunServices, type Runnable } from '../run/index.js';
import type { TaskHead, TaskWrite, WriteResult } from '../store.js';

export interface Committed {
  outcome: WriteResult['outcome'];
  append: Append;
  /** Starts the run, where it is one for this process. The caller may set up its readers first, in the same tick. */
  start?: (handover: Handover) => Run;
}

/** How long a closing app waits for a store that does not take the last writes. */
const LAST_WRITES_MS = 3000;

/** Starts and ends runs. Whoever changes a task from outside its run does it through here. */
export class Engine {
  readonly log: TaskLog;
  readonly runs = new Map<Run, Runnable>();
  closing = false;
  /** Runs whose first write is under way. */
  private starting = 0;
  private readonly logger = new Logger('A2aTask');

  constructor(
    readonly services: RunServices,
    readonly catalog: Catalog,
    readonly cluster: Cluster | undefined,
  ) {
    this.log = services.log;
  }

  /** Stores what the writer holds. With a `skill`, the task is then queued, or ready to start here. */
  async commit(
    writer: TaskWriter,
    skill?: Runnable,
    extras?: Pick<TaskWrite, 'messageKey' | 'webhook'>,
    queued = Boolean(skill?.queue && this.cluster),
  ): Promise<Committed> {
    const { fold } = writer;
    const here = queued ? undefined : skill;
    if (queued && !this.cluster?.available) {
      throw new A2aError('Unavailable', 'The job queue is unavailable. Try again shortly.');
    }
    if (here) {
      this.assertRoom();
      writer.lease = randomUUID();
      if (fold.status.state !== 'TASK_STATE_WORKING') writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
      this.starting += 1;
    }
    const append = writer.take(extras);
    let result: WriteResult;
    try {
      result = await this.log.append(() => append);
    } catch (error) {
      // Stored or not, any other write leaves the task in good order. This one would leave it working, with no run.
      if (!here) throw error;
      result = await this.log.salvage(append, error, ({ lease }) => lease === writer.lease);
    } finally {
      if (here) this.starting -= 1;
    }
    const { outcome } = result;
    if (outcome !== 'written') return { outcome, append };
    writer.dueAt = append.write.head?.dueAt ?? Infinity;
    if (here)
      return {
        outcome,
        append,
        start: (handover) => this.start(new Run(writer, this.services), here, handover),
      };
    if (queued) void this.enqueue(fold);
    else if (isFinal(fold.status.state)) this.ended(fold);
    return { outcome, append };
  }

  /** Runs a skill that answers with a bare message. Nothing is stored. */
  runUnstored(writer: TaskWriter, skill: Runnable, handover: Handover): Run {
    this.assertRoom();
    return this.start(new Run(writer, this.services, false), skill, handover);
  }

  /** A failure here loses nothing: the sweep finds stored work that has no job. */
  async enqueue({
    id,
    agentId,
    skill,
    version,
  }: Pick<TaskHead, 'id' | 'agentId' | 'skill' | 'version'>): Promise<void> {
    if (skill) await this.cluster?.queueRun({ agentId, skill }, { id, version }).catch(() => undefined);
  }

  /** Runs a queued task here, unless another process holds it. Resolves when the run is over. */
  async claim(taskId: string): Promise<void> {
    const head = await this.log.head(taskId);
    const skill = head && this.catalog.find(head.agentId, head.skill);
    const fold = skill && isActive(head.state) && head.lease === null && (await this.log.load(head));
    if (!fold) return;
    const writer = new TaskWriter(fold);
    writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    const { start } = await this.commit(writer, skill, undefined, false);
    await start?.({}).done;
  }

  /** Cancels the task, unless it has ended or, with `after`, moved on. Gives the canceled task. */
  async cancel(
    head: TaskHead,
    text?: string,
    after: TaskWrite['after'] = 'unfinished',
  ): Promise<TaskFold | undefined> {
    const entry = statusEntry(head, 'TASK_STATE_CANCELED', text);
    const stored = JSON.stringify(entry);
    const { state, timestamp = '' } = entry.status;
    const change = { state, updatedAt: Date.parse(timestamp), lease: null, dueAt: null };
    const write: TaskWrite = { taskId: head.id, after, entries: [stored], head: change };
    const append: Append = { task: head, write, entries: [entry], bytes: stored.length };
    const shows = (now: TaskHead): boolean => now.state === state && now.updatedAt === change.updatedAt;
    const result = await this.log
      .append(() => append)
      .catch((error: unknown) => this.log.salvage(append, error, shows));
    if (result.outcome !== 'written') return undefined;
    const fold = await this.log.load({ id: head.id, version: result.version });
    if (fold) this.ended(fold);
    return fold;
  }

  /** Takes no new runs, gives those under way `graceMs` to finish, and then fails them or leaves them to be restarted. */
  async drain(graceMs: number): Promise<void> {
    this.closing = true;
    await this.cluster?.pause().catch(() => undefined);
    await this.idle(graceMs);
    const leases: Pick<TaskHead, 'id' | 'lease'>[] = [];
    // This is repeated, since a run whose first write is under way has yet to appear.
    await this.idle(LAST_WRITES_MS, () => {
      for (const [run, skill] of this.runs) {
        if (run.isStored && run.phase !== 'over' && run.fold.restarts < skill.restarts) {
          run.suspend('The process is shutting down. The task will be started again.');
          leases.push({ id: run.fold.id, lease: run.writer.lease });
        } else {
          run.stop('TASK_STATE_FAILED', 'The agent shut down before this task finished.');
        }
      }
    });
    for (const run of this.runs.keys()) run.abandon('The process is shutting down.');
    // Giving the leases up lets another process restart the tasks now, and not when they run out.
    if (leases.length > 0)
      await this.log.leases.renew(leases, Date.now()).catch(() => undefined);
  }

  private async idle(ms: number, meanwhile?: () => void): Promise<void> {
    const deadline = Date.now() + ms;
    while (this.runs.size + this.starting > 0 && Date.now() < deadline) {
      meanwhile?.();
      await sleep(10);
    }
  }

  private assertRoom(): void {
    if (this.closing) throw shuttingDown();
    const { runningTasks } = this.services.limits;
    if (this.runs.size + this.starting >= runningTasks) {
      throw new A2aError(
        'Unavailable',
        `The agent is at limits.runningTasks (${runningTasks}). Try again shortly.`,
      );
    }
  }

  private start(run: Run, skill: Runnable, handover: Handover): Run {
    const { fold } = run;
    const { timeoutMs } = skill;
    const timeOut = (): void => run.stop('TASK_STATE_FAILED', `The skill timed out after ${timeoutMs} ms.`);
    const timer = timeoutMs === undefined ? undefined : setTimeout(timeOut, timeoutMs);
    const began = performance.now();
    const labels = { 'a2a.agent.id': fold.agentId, 'a2a.skill.id': skill.id };
    this.runs.set(run, skill);
    if (run.isStored) this.log.watchers.add(fold.id, run);

    void traced(`a2a run ${skill.id}`, { attributes: labels, carrier: fold.request.trace }, async (span) => {
      run.output.reset();
      skill.execute(run, handover);
      const stored = await run.done;
      clearTimeout(timer);
      this.runs.delete(run);
      this.log.watchers.delete(fold.id, run);
      instruments().runTime.record((performance.now() - began) / 1000, labels);
      span.setAttribute('a2a.task.id', fold.id).setAttribute('gen_ai.conversation.id', fold.contextId);
      if (!stored) return;
      const { state } = fold.status;
      span.setAttribute('a2a.task.state', state);
      if (state === 'TASK_STATE_FAILED') markFailed(span, stateInWords(state));
      if (isFinal(state)) this.ended(fold);
    });
    return run;
  }

  /** Called by the one process that wrote the task's final state. */
  private ended(fold: TaskFold): void {
    const { id, contextId, agentId, skill, caller, status, request } = fold;
    instruments().tasks.add(1, {
      'a2a.agent.id': agentId,
      'a2a.skill.id': skill?.id,
      'a2a.task.state': status.state,
    });
    for (const { peer, taskId } of fold.children.values()) {
      const parent = { id, contextId, caller, metadata: request.metadata ?? {} };
      const canceling =
        findPeer(peer)?.(taskId, parent) ?? Promise.reject(new Error('this process has no client for it'));
      canceling.catch((error: unknown) => {
        this.logger.warn(
          `Task ${id} has ended, but its task at another agent was not canceled: ${JSON.stringify(String(error))}`,
        );
      });
    }
  }
}
