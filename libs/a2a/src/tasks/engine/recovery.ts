import { Logger } from '@nestjs/common';
import { statusEntry } from '../format/index.js';
import type { Engine } from './engine.js';
import type { TaskHead } from '../store.js';
import { LEASE_MS, RENEW_MS, REQUEUE_MS, SWEEP_MS } from '../timing.js';
import { TaskWriter } from '../state/index.js';

const PAGE = 200;
const PAGES_PER_SWEEP = 25;
/** How long a task whose skill is not served here is left for a process that does serve it. */
const STRANGER_MS = 8000;

/** Keeps this process's leases, and picks up the work that has lost its process or its job. */
export class Recovery {
  private lastSweep = Date.now();
  private quietUntil = 0;

  constructor(private readonly engine: Engine) {}

  async renewLeases(): Promise<void> {
    const leases = [...this.engine.runs.keys()]
      .filter((run) => run.isStored)
      .map(({ fold, writer }) => ({ id: fold.id, lease: writer.lease }));
    for (let start = 0; start < leases.length; start += 500) {
      await this.engine.log.leases.renew(leases.slice(start, start + 500), Date.now() + LEASE_MS);
    }
  }

  async sweep(): Promise<void> {
    const { log, catalog } = this.engine;
    // After the store was away, or this process was, leases have run out whose holders are alive. They get time to renew.
    const now = Date.now();
    if (now - this.lastSweep > LEASE_MS - RENEW_MS) this.quietUntil = now + RENEW_MS + SWEEP_MS / 2;
    for (let page = 0; page < PAGES_PER_SWEEP && !this.engine.closing; page++) {
      const heads = await log.leases.overdue(catalog.agentIds, Date.now(), PAGE);
      this.lastSweep = Date.now();
      const own = new Set(Array.from(this.engine.runs.keys(), ({ writer }) => writer.lease));
      const queued = heads.filter(({ lease }) => lease === null);
      const abandoned =
        now < this.quietUntil ? [] : heads.filter(({ lease }) => lease !== null && !own.has(lease));
      const results = await Promise.allSettled(abandoned.map((head) => this.takeOver(head)));
      await this.requeue(queued);
      const moved =
        queued.length > 0 || results.some((result) => result.status === 'fulfilled' && result.value);
      if (heads.length < PAGE || !moved) return;
    }
  }

  private async requeue(heads: TaskHead[]): Promise<void> {
    const { engine } = this;
    if (heads.length === 0) return;
    await engine.log.leases.renew(heads, Date.now() + REQUEUE_MS);
    if (engine.cluster) await Promise.all(heads.map((head) => engine.enqueue(head)));
    else for (const { id } of heads) engine.claim(id).catch(() => undefined);
  }

  /** The write moves the version on, which is what shuts the old run out. */
  private async takeOver(head: TaskHead): Promise<boolean> {
    const { engine } = this;
    const skill = engine.catalog.find(head.agentId, head.skill);
    if (!skill && Date.now() - (head.dueAt ?? 0) < STRANGER_MS) return false;
    const fold = await engine.log.load(head);
    if (!fold) return false;

    const writer = new TaskWriter(fold);
    const again = skill && fold.restarts < skill.restarts ? skill : undefined;
    if (again) {
      writer.add({ type: 'restart' });
      writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    } else {
      const why = skill
        ? `its skill has no restarts left (restarts: ${skill.restarts})`
        : 'its skill is no longer served';
      writer.add(
        statusEntry(fold, 'TASK_STATE_FAILED', `The process that ran this task stopped, and ${why}.`),
      );
    }
    const { outcome, start } = await engine.commit(writer, again);
    start?.({});
    if (outcome !== 'written') return false;
    const fate = again ? 'runs again' : 'has failed. A skill with `restarts` would run again';
    new Logger('A2A').warn(`Task ${fold.id} of the skill "${head.skill?.id}" lost its process, and ${fate}.`);
    return true;
  }
}
