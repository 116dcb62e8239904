import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorTypeOf, instruments } from '../../platform/telemetry/metrics.js';
import { markFailed, traced } from '../../platform/telemetry/spans.js';
import { A2aError } from '../../wire/errors.js';
import { ownerOf, type Owner } from '../caller.js';
import { inEmptyContext } from '../empty-context.js';
import { memory, weightOfRun, type Permit } from '../../platform/back-pressure/index.js';
import { shuttingDown } from '../reading/index.js';
import {
  restartsOf,
  type Hooks,
  type Run,
  type Runnable,
  type RunResult,
  type RunServices,
  type RunStart,
} from '../workflow/index.js';
import { isWaiting } from '../../wire/states.js';
import { RecentMap } from '../recent-map.js';
import { Places } from '../shares.js';
import type { TaskHead } from '../store.js';

/** How long a closing app waits for a store that does not take the last writes. */
const LAST_WRITES_MS = 3000;
/** How long a run that is about to wait gets to store that, however short the grace is. */
const SUSPEND_MS = 1000;

type Lease = Pick<TaskHead, 'id' | 'lease'>;

/**
 * Emptied when the run is over. The tables that a busy `Map` has outgrown keep their entries until a full garbage
 * collection, and would keep every run that long, with its request.
 */
interface Slot {
  run: Run | undefined;
  skill: Runnable;
}

/** The runs in this process. */
export class LiveRuns {
  private readonly closer = new AbortController();
  /** Aborts when the app begins to close. */
  readonly closing: AbortSignal = this.closer.signal;
  private readonly slots = new Set<Slot>();
  /** The hooks of what suspended tasks wait for, so that an event, an answer or a notice need not run the handler again. */
  readonly hooks = new RecentMap<string, { hooks: Map<string, Hooks>; questionId?: string }>(1000);
  private readonly byTask = new Map<string, Slot>();
  /** Held by each run, from before its first write. */
  readonly places: Places;

  constructor(
    private readonly services: RunServices,
    private readonly onDone: (run: Run, result: RunResult) => void,
  ) {
    setMaxListeners(0, this.closing);
    // The size of a page of alarms is reckoned from this, and has to be a whole number.
    this.places = new Places(Math.min(Math.ceil(services.limits.runningTasks), Number.MAX_SAFE_INTEGER));
  }

  get size(): number {
    return this.places.used;
  }

  get leases(): Lease[] {
    return this.runs.flatMap(([run]) => (run.kind === 'stored' ? leaseOf(run) : []));
  }

  private get runs(): [Run, Runnable][] {
    return [...this.slots].flatMap(({ run, skill }): [Run, Runnable][] => (run ? [[run, skill]] : []));
  }

  of(taskId: string): Run | undefined {
    return this.byTask.get(taskId)?.run;
  }

  /** Keeps a place, and this much memory, for a run until the returned function is called, or throws a 503. */
  reserve(owner: Owner, weight: number): () => void {
    if (this.closing.aborted) throw shuttingDown();
    if (!this.places.hasRoom(owner)) {
      const { capacity, isFull } = this.places;
      const who = isFull ? 'The agent is at' : 'This tenant or caller has its share of';
      throw new A2aError('Unavailable', `${who} limits.runningTasks (${capacity}). Try again shortly.`);
    }
    const permit = memory.runs.takeOrThrow(weight);
    return this.occupy(owner, permit);
  }

  /** Throws the 503 that `reserve` would. */
  assertRoom(owner: Owner, weight: number): void {
    this.reserve(owner, weight)();
  }

  start(run: Run, skill: Runnable, start: RunStart): Run {
    const slot: Slot = { run, skill };
    this.slots.add(slot);
    this.byTask.set(run.fold.id, slot);
    run.mayStay = skill.timeoutMs === undefined && skill.restarts !== 0;
    if (run.kind === 'stored') this.services.log.watchers.add(run.fold.id, run);
    const permit = memory.runs.charge(weightOfRun(run.fold, start.admission));
    const vacate = this.occupy(ownerOf(run.fold.caller), permit);
    const leave = (): void => {
      vacate();
      slot.run = undefined;
      this.slots.delete(slot);
      if (this.byTask.get(run.fold.id) === slot) this.byTask.delete(run.fold.id);
    };
    const follow = (): void => void this.follow(run, skill, start, leave);
    // Whoever woke the task, an approver or a timer, is not its caller.
    if (start.admission) follow();
    else inEmptyContext(follow);
    return run;
  }

  /** `pause` stops the cluster's jobs, and `isBusy` tells of other work that should get the same time. */
  async drain(
    graceMs: number,
    pause: (() => Promise<void>) | undefined,
    isBusy: () => boolean,
  ): Promise<void> {
    this.closer.abort();
    await pause?.().catch(() => undefined);
    const began = Date.now();
    const suspendEarly = (): boolean => this.runs.filter(([run]) => run.suspendEarly()).length > 0;
    while (
      (this.size > 0 || isBusy()) &&
      Date.now() - began < Math.max(graceMs, suspendEarly() ? SUSPEND_MS : 0)
    )
      await sleep(10);

    const handedOver: Lease[] = [];
    // This is repeated, since a run whose first write is under way has yet to appear.
    for (
      const end = Date.now() + LAST_WRITES_MS;
      (this.size > 0 || isBusy()) && Date.now() < end;
      await sleep(10)
    ) {
      for (const [run, skill] of this.runs) {
        // A step that is under way is a record by the time that the run is over.
        const restarts = skill.restarts ?? (run.underWay.size || restartsOf(skill, run.fold));
        if (run.kind === 'stored' && !run.isOver && (restarts > 0 || run.fold.stuck)) {
          const reason = 'The process is shutting down. The task will be started again.';
          run.interrupt({ kind: 'handed-over', reason });
          handedOver.push(leaseOf(run));
        } else {
          run.interrupt({ kind: 'failed', reason: 'The agent shut down before this task finished.' });
        }
      }
    }
    for (const [run] of this.runs) run.interrupt({ kind: 'lost', reason: 'The process is shutting down.' });
    // Giving the leases up lets another process restart the tasks now, and not when they run out.
    if (handedOver.length > 0)
      await this.services.log.leases.renew(handedOver, Date.now()).catch(() => undefined);
  }

  private occupy(owner: Owner, permit: Permit): () => void {
    const leave = this.places.take(owner);
    return () => {
      leave();
      permit.release();
    };
  }

  private follow(run: Run, skill: Runnable, start: RunStart, leave: () => void): Promise<void> {
    const { fold } = run;
    const { timeoutMs } = skill;
    const timeOut = (): void => run.abort(`The skill timed out after ${timeoutMs} ms.`);
    const timer = timeoutMs === undefined ? undefined : setTimeout(timeOut, timeoutMs);
    const began = performance.now();
    const labels = { 'a2a.agent.id': fold.agentId, 'a2a.skill.id': skill.id };

    return traced(
      `a2a run ${skill.id}`,
      { attributes: labels, carrier: fold.request.trace },
      async (span) => {
        run.output.reset();
        skill.execute(run, start).then(
          (outcome) => outcome && run.conclude(outcome),
          (error: unknown) => run.fail(error),
        );
        const result = await run.done;
        clearTimeout(timer);
        leave();
        this.keepHooks(run);
        this.services.log.watchers.delete(fold.id, run);
        instruments().runTime.record((performance.now() - began) / 1000, labels);
        span.setAttribute('a2a.task.id', fold.id).setAttribute('gen_ai.conversation.id', fold.contextId);
        const { state } = fold.status;
        if (result.stored) span.setAttribute('a2a.task.state', state);
        const errorType = result.stored ? errorTypeOf(fold) : undefined;
        // As for an HTTP server, a 4xx is the caller's error and not the span's.
        if (errorType?.startsWith('4')) span.setAttribute('error.type', errorType);
        else if (errorType) markFailed(span, errorType);
        this.onDone(run, result);
      },
    );
  }

  private keepHooks({ fold, hooks }: Run): void {
    if (hooks.size === 0) return;
    const keys = new Set(fold.waits.flatMap(({ key, checked }) => (checked ? key : [])));
    if (isWaiting(fold.status.state) && fold.question?.schema) keys.add(fold.question.key ?? '');
    const kept = new Map([...hooks].filter(([key]) => keys.has(key)));
    if (keys.size > 0) this.hooks.set(fold.id, { hooks: kept, questionId: fold.question?.id });
    else this.hooks.delete(fold.id);
  }
}

function leaseOf({ fold, lease }: Run): Lease {
  return { id: fold.id, lease: lease.token };
}
