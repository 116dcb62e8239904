import { randomUUID } from 'node:crypto';
import { isActive, isFinal, isWaiting } from '../../wire/states.js';
import { inEmptyContext } from '../empty-context.js';
import { statusEntry } from '../format/index.js';
import { memory, weightOfFold } from '../../platform/back-pressure/index.js';
import { isAsleep, TaskWriter, type TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { LEASE_MS } from '../timing.js';
import { Backlog } from './backlog.js';
import { removedEntry } from './cannot-go-on.js';
import type { Engine } from './engine.js';

const PAGE = 100;
/** The most tasks that are attended to at once. Only those that ask a slow agent for news stay that long. */
const AT_ONCE = 500;
/** How soon a task that cannot go on in this process is offered again. */
const AGAIN_MS = 500;

export const EXPIRED = 'Nobody answered within retention.waitingMs, so the task was canceled.';

/** Attends to the tasks whose alarm rings: it starts their next run, their notices or their clean-up, or sets the alarm again. */
export class Waking {
  private readonly attending = new Set<string>();
  private readonly backlog = new Backlog('are due to go on');
  private taking = 0;
  private isSoon = false;

  constructor(private readonly engine: Engine) {}

  get busy(): number {
    return this.attending.size + this.taking + this.engine.notices.busy;
  }

  /** For an alarm that this process has just set to now. What fails is left to the next regular ring. */
  ringSoon(): void {
    if (this.isSoon) return;
    this.isSoon = true;
    inEmptyContext(() => {
      this.isSoon = false;
      this.ring().catch(() => undefined);
    });
  }

  /** New code may get further with the stuck tasks, so their alarms ring now. */
  async retryStuck(): Promise<void> {
    const { log, catalog, services } = this.engine;
    for (const agentId of catalog.agentIds) {
      for (let heads: TaskHead[] | undefined; heads?.length !== 0 && !this.engine.closing;) {
        heads = await log.index.list(
          { agentId, attention: ['stuck'] },
          { limit: PAGE, after: heads?.at(-1) },
        );
        await Promise.all(
          heads.filter(isAsleep).map((head) => log.alarms.setAlarm(head, services.clock.now())),
        );
      }
    }
  }

  /** Takes the alarms that are due. Any process may, and each alarm goes to one. */
  async ring(): Promise<void> {
    const { engine } = this;
    const { clock } = engine.services;
    while (!engine.closing && this.busy + engine.cleanUp.busy < AT_ONCE) {
      // Not all that rings needs a place for a run.
      const limit = Math.max(10, Math.min(PAGE, engine.runs.room));
      this.taking += 1;
      const heads = await engine.log.alarms
        .takeAlarms(engine.catalog.agentIds, clock.now(), clock.later(LEASE_MS), limit)
        .finally(() => (this.taking -= 1));
      await Promise.all(heads.map((head) => this.attend(head)));
      this.backlog.report();
      if (heads.length < limit || engine.runs.room <= 0) return;
    }
  }

  /** Resolves once the task is seen to, or only waits for news of its children. */
  private async attend(head: TaskHead): Promise<void> {
    if (this.attending.has(head.id)) return this.putBack(head);
    this.attending.add(head.id);
    await new Promise<void>((resolve) => {
      void this.see(head, resolve)
        .catch((error: Error) => {
          this.backlog.add(head.id, error.message);
          return this.putBack(head);
        })
        .finally(() => {
          this.attending.delete(head.id);
          resolve();
        });
    });
  }

  private async see(head: TaskHead, onSlow: () => void): Promise<unknown> {
    const { engine } = this;
    const { log, alarms, clock } = engine.services;
    if (isFinal(head.state)) return engine.cleanUp.all(head.id);
    // An event for a task that runs, or is about to, reaches that run.
    if (isActive(head.state) && !isAsleep(head)) return log.alarms.setAlarm(head, null);
    const fold = await log.load(head);
    if (!fold) return undefined;

    const isAsking = isWaiting(fold.status.state);
    if (alarms.dueAt(fold) <= clock.now())
      return this.resume(fold, isAsking && (fold.question?.until ?? Infinity) <= alarms.dueAt(fold));
    if (alarms.expiresAt(fold) > clock.now() && (await engine.notices.begin(fold))) return undefined;
    onSlow();
    if (await this.childHasNews(fold)) return this.resume(fold, isAsking);
    // Neither is awaited here, so that this fold is let go of while they wait their turn.
    if (alarms.expiresAt(fold) <= clock.now())
      return engine.cancel(head, { text: EXPIRED, ifUnchanged: true });
    return log.alarms.setAlarm(head, alarms.timeFor(fold));
  }

  private async childHasNews(fold: TaskFold): Promise<boolean> {
    const watched = isWaiting(fold.status.state)
      ? [fold.question?.child]
      : fold.waits.map(({ watch }) => watch);
    const children = watched.filter((child) => child !== undefined);
    if (children.length === 0) return false;
    const hold = memory.runs.claim(weightOfFold(fold));
    const news = Promise.all(children.map((child) => this.engine.services.peers.hasNews(fold, child)));
    return (await news.finally(() => hold.release())).includes(true);
  }

  /** The write names the version that it follows, so a deadline and an answer cannot both win. */
  private async resume(fold: TaskFold, isUnanswered: boolean): Promise<void> {
    const skill = this.engine.skillOf(fold);
    const writer = new TaskWriter(fold);
    if (!skill) writer.add(removedEntry(fold));
    else
      writer.add(
        isUnanswered ? { type: 'unanswered' } : { type: 'resumed', id: randomUUID(), at: Date.now() },
      );
    if (isWaiting(fold.status.state)) writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    await this.engine.commit(writer, { skill });
  }

  /** At a random time, or this process might always be the first to take it. */
  private async putBack(head: TaskHead): Promise<void> {
    const { log, clock } = this.engine.services;
    await log.alarms.setAlarm(head, clock.later(Math.ceil(Math.random() * AGAIN_MS))).catch(() => undefined);
  }
}
