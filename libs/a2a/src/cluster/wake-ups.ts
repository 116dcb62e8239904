import { setTimeout as sleep } from 'node:timers/promises';
import type { Relay } from 'bullmq';
import { DEADLINE_MS, within } from './health.js';

/** Well under the relay's 512 KiB for a message. */
const IDS_PER_MESSAGE = 5000;
/** The first wake-up goes at once, and later ones in batches: on Postgres a message costs each listener four queries. */
const PAUSE_MS = 50;

interface WakeUp {
  from: string;
  taskIds: string[];
}

/** Tells the other processes of tasks, on one topic. A wake-up that is lost is made up for by their polling. */
export class WakeUps {
  private readonly pending = new Set<string>();
  private sending: Promise<void> | undefined;
  private listening = false;

  constructor(
    private readonly relay: Relay,
    private readonly topic: string,
    private readonly wake: (taskIds: string[]) => void,
  ) {}

  /** Resolves to whether this call began the listening. After a failure it can be called again. */
  async listen(): Promise<boolean> {
    if (this.listening) return false;
    this.listening = true;
    try {
      await this.relay.subscribe<WakeUp>(this.topic, ({ data }) => {
        if (data.from !== this.relay.nodeId) this.wake(data.taskIds);
      });
      return true;
    } catch (error) {
      this.listening = false;
      throw error;
    }
  }

  send(taskIds: string[]): void {
    for (const id of taskIds) this.pending.add(id);
    if (this.pending.size > 0) this.sending ??= this.sendPending();
  }

  async flush(): Promise<void> {
    await this.sending;
  }

  private async sendPending(): Promise<void> {
    while (this.pending.size > 0) {
      const taskIds = [...this.pending].slice(0, IDS_PER_MESSAGE);
      for (const id of taskIds) this.pending.delete(id);
      const message: WakeUp = { from: this.relay.nodeId, taskIds };
      await within(DEADLINE_MS, this.relay.publish(this.topic, message)).catch(() => this.pending.clear());
      await sleep(PAUSE_MS);
    }
    this.sending = undefined;
  }
}
