import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Semaphore, memory, weightOfFold } from '../../platform/back-pressure/index.js';
import { isActive, isFinal, isWaiting } from '../../wire/states.js';
import type { Owner } from '../caller.js';
import { inEmptyContext } from '../empty-context.js';
import { statusEntry, type WatchedChild } from '../format/index.js';
import { Places, shareOf } from '../shares.js';
import { isAsleep, TaskWriter, type TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { LEASE_MS } from '../timing.js';
import { Backlog } from './backlog.js';
import { strandedEntries } from './unrunnable.js';
import type { Engine } from './engine.js';

const PAGE = 100;
/** How many tasks are begun in one turn of the event loop. A call needs several turns, and meets a slice in each. */
const SLICE = 20;
/** An owner who has had this many alarms in a round has had its turn. */
const TURN = 10;
/** The most tasks that wait for a remote service with no run: for an undo, a notice or news of a child. */
const REMOTE_WAITS = 10_000;
/** How many requests for news one agent gets at a time. */
const POLLS_PER_PEER = 100;
/** How soon a task that cannot go on in this process is offered again. */
const AGAIN_MS = 500;
/** How often its alarm is set while other writes keep moving its version on. */
const AGAIN_TRIES = 10;
/** How long the cancel of an expired task may hold up other alarms. */
const EXPIRY_MS = 500;

export const EXPIRED = 'Nobody answered within retention.waitingMs, so the task was canceled.';

/**
 * Handles the tasks whose alarm rings: it starts their next run, their notices or their clean-up, or sets the alarm again.
 *
 * Alarms are taken a page at a time, the earliest first, and in rounds: an owner who has had its turn is passed over
 * until everyone else has been served. The next page waits for this process's own work, and never for a remote service.
 */
export class Waking {
  private readonly backlog = new Backlog('are due to go on');
  private readonly remoteWaits = new Places(REMOTE_WAITS);
  /** The tasks whose children are being asked for news. */
  private readonly polling = new Set<string>();
  private readonly polls = new Map<string, Semaphore>();
  private ringing: Promise<void> | undefined;
  private mayBeMore = false;
  /** Passing over a backlog makes the store read all of it, so that gets at most a fifth of the time. */
  private passOverAt = 0;
  /** Earlier alarms have been taken, but for those of owners who are over their share. By `Date`, not by the clock. */
  private caughtUpTo = Date.now();

  constructor(private readonly engine: Engine) {}

  get busy(): number {
    return this.remoteWaits.used + (this.ringing ? 1 : 0);
  }

  /** How far behind the wake-ups are. */
  get lagMs(): number {
    return Date.now() - this.caughtUpTo;
  }

  /** For an alarm that this process has just set to now. What fails is left to the next regular ring. */
  ringSoon(): void {
    inEmptyContext(() => void this.ring().catch(() => undefined));
  }

  /** New code may get further with the stuck tasks, so their alarms ring now. */
  async retryStuck(): Promise<void> {
    const { log, clock } = this.engine.services;
    for await (const heads of this.engine.tasks({ attention: ['stuck'] })) {
      if (this.engine.closing) return;
      await Promise.all(heads.filter(isAsleep).map((head) => log.alarms.setAlarm(head, clock.now())));
    }
  }

  /** Takes the alarms that are due. Any process may, and each alarm goes to one. */
  ring(): Promise<void> {
    this.mayBeMore = true;
    return (this.ringing ??= this.rounds());
  }

  /** Rings once `work` is done, and takes no alarm meanwhile. One that is taken does not show when it is due. */
  async ringAfter(work: () => Promise<void>): Promise<void> {
    while (this.ringing) await this.ringing;
    return (this.ringing = this.rounds(work));
  }

  private async rounds(first?: () => Promise<void>): Promise<void> {
    try {
      if (first) await first();
      do {
        this.mayBeMore = false;
        if (await this.round()) this.mayBeMore = true;
      } while (this.mayBeMore);
    } finally {
      this.ringing = undefined;
    }
  }

  /** Says whether it passed over an owner who has room for more. */
  private async round(): Promise<boolean> {
    const { engine } = this;
    const { log, clock } = engine.services;
    const { places } = engine.runs;
    const served = new Map<string, Owner & { count: number }>();
    while (!engine.closing) {
      const began = performance.now();
      const except = [...served.values()].filter(
        (owner) => !this.hasRoom(owner) || (owner.count >= TURN && began >= this.passOverAt),
      );
      // Not all that rings needs a place for a run.
      const limit = Math.max(TURN, Math.min(PAGE, places.unreserved));
      const [now, until] = [clock.now(), clock.later(LEASE_MS)];
      const heads = await log.alarms.takeAlarms(engine.catalog.agentIds, now, until, limit, except);
      const isLast = heads.length < limit;
      if (except.length > 0 && isLast) this.passOverAt = began + 5 * (performance.now() - began);
      const [first] = heads;
      if (first && !isLast && except.length === 0 && !places.isOverShare(first))
        this.caughtUpTo = Date.now() - (now - (first.alarmAt ?? now));

      const handled: Promise<void>[] = [];
      for (const head of heads) if (handled.push(this.dispatch(head)) % SLICE === 0) await nextTurn();
      await Promise.all(handled);
      this.backlog.report();
      if (isLast) {
        if (except.some((owner) => this.hasRoom(owner))) return true;
        this.caughtUpTo = Date.now();
      }
      if (isLast || places.isFull) return false;
      for (const { tenant, callerId } of heads) {
        const share = shareOf({ tenant, callerId });
        served.set(share, { tenant, callerId, count: (served.get(share)?.count ?? 0) + 1 });
      }
      await nextTurn();
    }
    return false;
  }

  private hasRoom(owner: Owner): boolean {
    return this.engine.runs.places.hasRoom(owner) && this.remoteWaits.hasRoom(owner);
  }

  /** Resolves once the task is handled, or only waits for a remote service. */
  private dispatch(head: TaskHead): Promise<void> {
    return new Promise((resolve) => {
      void this.handle(head, resolve)
        .catch((error: Error) => (this.backlog.add(head.id, error.message), false))
        .then((isHandled) => (isHandled === false ? this.reschedule(head).catch(() => undefined) : undefined))
        .finally(resolve);
    });
  }

  /** Gives `false` if the task has moved on meanwhile, as by an event, so that its alarm is still as it was taken. */
  private async handle(head: TaskHead, onRemote: () => void): Promise<unknown> {
    const { engine } = this;
    const { log, alarms, clock } = engine.services;
    if (isFinal(head.state)) return this.asRemoteWait(head, () => engine.cleanUp.all(head.id, onRemote));
    // An event for a task that runs, or is about to, reaches that run.
    if (isActive(head.state) && !isAsleep(head)) return log.alarms.setAlarm(head, null).then(() => true);
    const fold = await log.load(head);
    if (!fold) return undefined;

    const isAsking = isWaiting(fold.status.state);
    const dueAt = alarms.dueAt(fold);
    if (dueAt <= clock.now())
      return this.resume(fold, isAsking && (fold.question?.until ?? Infinity) <= dueAt);
    const asker = isAsking ? fold.question?.child : undefined;
    const hasOwnChild = asker !== undefined && (await log.head(asker.taskId)) !== undefined;
    const isExpired = (): boolean => alarms.expiresAt(fold, hasOwnChild) <= clock.now();
    if (!isExpired() && (await this.asRemoteWait(head, () => engine.notices.send(fold, onRemote))))
      return undefined;

    const watched = isAsking ? [asker] : fold.waits.map(({ watch }) => watch);
    const children = watched.filter((child) => child !== undefined);
    if (children.length > 0 && !this.polling.has(head.id)) {
      // The task's own deadline does not wait for a child's agent.
      if (dueAt < clock.later(LEASE_MS)) await log.alarms.setAlarm(head, Math.ceil(dueAt));
      onRemote();
      if (await this.asRemoteWait(head, () => this.poll(fold, children))) return this.resume(fold, isAsking);
    }
    // Neither is awaited here, so that this fold is let go of while they wait their turn.
    if (isExpired()) return this.asRemoteWait(head, () => this.expire(head, onRemote));
    return log.alarms.setAlarm(head, alarms.timeFor(fold, hasOwnChild));
  }

  /** A cancel may replay the handler, or ask a child's agent. Most do neither, and the next page waits for those. */
  private expire(head: TaskHead, onRemote: () => void): Promise<unknown> {
    const timer = setTimeout(onRemote, EXPIRY_MS);
    return this.engine.cancel(head, { text: EXPIRED, ifUnchanged: true }).finally(() => clearTimeout(timer));
  }

  private async asRemoteWait<T>(owner: Owner, work: () => Promise<T>): Promise<T> {
    if (!this.remoteWaits.hasRoom(owner))
      throw new Error('Too many undos, notices and calls to other agents are waiting for an answer.');
    const leave = this.remoteWaits.take(owner);
    return work().finally(leave);
  }

  /** Whether any of the children has news. */
  private async poll(fold: TaskFold, children: WatchedChild[]): Promise<boolean> {
    const ask = async (child: WatchedChild): Promise<boolean> => {
      const semaphore = this.polls.get(child.peer) ?? new Semaphore(POLLS_PER_PEER);
      this.polls.set(child.peer, semaphore);
      const turn = await semaphore.take(1).catch(() => undefined);
      if (!turn) return false;
      return this.engine.services.peers.hasNews(fold, child).finally(() => turn.release());
    };
    const permit = memory.runs.takeOrThrow(weightOfFold(fold));
    this.polling.add(fold.id);
    try {
      return (await Promise.all(children.map(ask))).includes(true);
    } finally {
      this.polling.delete(fold.id);
      permit.release();
    }
  }

  /** The write names the version that it follows, so a deadline and an answer cannot both win. */
  private async resume(fold: TaskFold, isUnanswered: boolean): Promise<boolean> {
    const { engine } = this;
    const skill = engine.catalog.isRemoved(fold.agentId, fold.skill) ? undefined : engine.skillOf(fold);
    const writer = new TaskWriter(fold);
    if (!skill) for (const entry of strandedEntries(fold)) writer.add(entry);
    else
      writer.add(
        isUnanswered ? { type: 'unanswered' } : { type: 'resumed', id: randomUUID(), at: Date.now() },
      );
    if (isWaiting(fold.status.state)) writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    return (await engine.commit(writer, { skill })).outcome === 'written';
  }

  /** At a random time, or this process might always be the first to take it. */
  private async reschedule(head: TaskHead): Promise<void> {
    const { log, clock } = this.engine.services;
    const at = clock.later(Math.ceil(Math.random() * AGAIN_MS));
    for (let now: TaskHead | undefined = head, tries = 0; now && tries < AGAIN_TRIES; tries++)
      now = (await log.alarms.setAlarm(now, at)) ? undefined : await log.head(head.id);
  }
}
