import type { Owner } from '../../tasks/caller.js';
import type { TaskLog } from '../../tasks/log/index.js';
import { A2aError } from '../../wire/errors.js';
import { ACTIVE_STATES, WAITING_STATES } from '../../wire/states.js';

const OPEN_STATES = [...ACTIVE_STATES, ...WAITING_STATES];
/** How long a count is trusted. Other processes' tasks show only after it. */
const FRESH_MS = 1000;

interface Tally {
  /** The stored count, plus every task begun here since. It can only be too high, so it is taken again at the limit. */
  open: number;
  countedAt: number;
  /** Tasks that have been let in, but may not be stored yet. */
  starting: number;
  counting?: Promise<void>;
}

/** Holds each identified caller to `limits.openTasks`, without a query for every task. */
export class OpenTasks {
  private readonly tallies = new Map<string, Tally>();
  private prunedAt = 0;

  constructor(
    private readonly log: TaskLog,
    private readonly agentId: string,
    private readonly limit: number,
  ) {}

  /** Runs `create`, which stores one new task, if the caller has room for it. */
  async admit<T>(owner: Owner, create: () => Promise<T>): Promise<T> {
    const tally = this.tallyOf(JSON.stringify([owner.callerId, owner.tenant]));
    if (tally.open >= this.limit || Date.now() - tally.countedAt > FRESH_MS) {
      await (tally.counting ??= this.count(owner, tally).finally(() => (tally.counting = undefined)));
    }
    if (tally.open >= this.limit) {
      throw new A2aError(
        'TooManyRequests',
        `You are at limits.openTasks (${this.limit}). Finish or cancel some tasks first.`,
      );
    }
    tally.open += 1;
    tally.starting += 1;
    try {
      return await create();
    } finally {
      tally.starting -= 1;
    }
  }

  private async count(owner: Owner, tally: Tally): Promise<void> {
    const { starting } = tally;
    const counts = await this.log.index.count({ agentId: this.agentId, ...owner, states: OPEN_STATES });
    tally.open = counts.reduce((sum, { count }) => sum + count, starting);
    tally.countedAt = Date.now();
  }

  private tallyOf(key: string): Tally {
    const now = Date.now();
    if (now - this.prunedAt > FRESH_MS) {
      this.prunedAt = now;
      for (const [id, { countedAt, starting, counting }] of this.tallies) {
        if (now - countedAt > FRESH_MS && starting === 0 && !counting) this.tallies.delete(id);
      }
    }
    const tally = this.tallies.get(key) ?? { open: 0, countedAt: 0, starting: 0 };
    this.tallies.set(key, tally);
    return tally;
  }
}
