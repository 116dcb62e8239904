import { setImmediate as nextTurn } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { statusEntry } from '../format/index.js';
import { TaskWriter } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { LEASE_MS, RENEW_MS, REQUEUE_MS, SWEEP_MS } from '../timing.js';
import { restartsOf } from '../workflow/index.js';
import { Backlog, fewAtATime } from './backlog.js';
import { failedEntry, notServed, strandedEntries } from './unrunnable.js';
import type { Engine } from './engine.js';

const FRESH_MS = 1000;
const PAGE = 200;
const PAGES_PER_SWEEP = 25;
/** How long a task whose version has been removed here is left for a process that still serves it. */
const REMOVED_MS = 8000;

/** Keeps this process's leases, and picks up the work that has lost its process or its job. */
export class Recovery {
  private lastSweep = Date.now();
  private renewedAt = 0;
  private quietUntil = 0;
  private readonly backlog = new Backlog('have lost their process');

  constructor(private readonly engine: Engine) {}

  async renewLeases(): Promise<void> {
    const { runs, log } = this.engine;
    const { leases } = runs;
    const began = Date.now();
    for (let start = 0; start < leases.length; start += 500) {
      if (start > 0) await nextTurn();
      await log.leases.renew(leases.slice(start, start + 500), Date.now() + LEASE_MS);
    }
    this.renewedAt = began;
  }

  /** For before work that may hold the event loop for most of a lease. */
  renewUnlessFresh(): Promise<void> | undefined {
    return Date.now() - this.renewedAt > FRESH_MS ? this.renewLeases() : undefined;
  }

  async sweep(): Promise<void> {
    const { log, catalog, runs } = this.engine;
    // After the store was away, or this process was, leases have run out whose holders are alive. They get time to renew.
    const now = Date.now();
    if (now - this.lastSweep > LEASE_MS - RENEW_MS) this.quietUntil = now + RENEW_MS + SWEEP_MS / 2;
    const seen = new Set<string>();
    for (let page = 0; page < PAGES_PER_SWEEP && !this.engine.closing; page++) {
      const found = await log.leases.overdue(catalog.agentIds, now, PAGE);
      this.lastSweep = Date.now();
      const heads = found.filter(({ id }) => !seen.has(id));
      for (const { id } of heads) seen.add(id);
      const own = new Set(runs.leases.map(({ lease }) => lease));
      if (now >= this.quietUntil)
        await this.takeOver(heads.filter(({ lease }) => lease !== null && !own.has(lease)));
      await this.requeue(heads.filter(({ lease }) => lease === null));
      this.lastSweep = Date.now();
      if (found.length < PAGE || heads.length === 0) break;
    }
    this.backlog.report();
  }

  private async requeue(heads: TaskHead[]): Promise<void> {
    const { engine } = this;
    if (heads.length === 0) return;
    await engine.log.leases.renew(heads, Date.now() + REQUEUE_MS);
    // No worker takes the jobs of a skill from which a deploy has removed `queue`.
    const isForHere = ({ agentId, skill: ref }: TaskHead): boolean => {
      const skill = engine.catalog.find(agentId, ref);
      return skill !== undefined && engine.runsHere(skill);
    };
    await Promise.all(heads.filter((head) => !isForHere(head)).map((head) => engine.enqueue(head)));
    await fewAtATime(heads.filter(isForHere), ({ id }) =>
      engine.claim(id).catch((error: Error) => this.backlog.add(id, error.message)),
    );
  }

  private async takeOver(heads: TaskHead[]): Promise<void> {
    const left: TaskHead[] = [];
    await fewAtATime(heads, (head) =>
      this.restartOrFail(head).catch((error: Error) => {
        this.backlog.add(head.id, error.message);
        left.push(head);
      }),
    );
    // They stay overdue, for any process that can take them, but behind those that this one has yet to see.
    if (left.length > 0) await this.engine.log.leases.renew(left, Date.now() + 1);
  }

  /** The write moves the version on, which is what shuts the old run out. Throws if the task has to wait. */
  private async restartOrFail(head: TaskHead): Promise<void> {
    const { engine } = this;
    const { catalog, services } = engine;
    const skill = catalog.find(head.agentId, head.skill);
    if (catalog.isRemoved(head.agentId, head.skill)) {
      if (Date.now() - (head.dueAt ?? 0) < REMOVED_MS) return;
    } else if (!skill && Date.now() - head.updatedAt < services.alarms.waitingMs) throw notServed(head);
    // Reading its log would be of no use yet.
    if (skill?.restarts && engine.runsHere(skill))
      engine.runs.assertRoom(head, engine.log.knownWeight(head.id));
    const fold = await engine.log.load(head);
    if (!fold) return;

    const writer = new TaskWriter(fold);
    if (!skill && fold.hasWork) {
      for (const entry of strandedEntries(fold)) writer.add(entry);
      await engine.commit(writer);
      return;
    }
    const { handedOver } = fold;
    const restarts = skill ? restartsOf(skill, fold) : 0;
    const again = handedOver || fold.stuck || fold.restarts < restarts ? skill : undefined;
    if (again) {
      writer.add({ type: 'restart' });
      writer.add(statusEntry(fold, 'TASK_STATE_WORKING', fold.stuck && fold.status.message?.parts));
    } else {
      const why = skill
        ? `its skill has no restarts left (restarts: ${restarts})`
        : 'its skill is no longer served';
      writer.add(failedEntry(fold, `The process that ran this task stopped, and ${why}.`, true));
    }
    if ((await engine.commit(writer, { skill: again })).outcome !== 'written') return;
    if (handedOver && again) return;
    const fate = again ? 'runs again' : 'has failed. A skill with `restarts` would run again';
    new Logger('A2A').warn(`Task ${fold.id} of the skill "${head.skill?.id}" lost its process, and ${fate}.`);
  }
}
