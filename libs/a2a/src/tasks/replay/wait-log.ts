import type { JsonValue } from '../../wire/json.js';
import type { WorkEntry } from '../format/index.js';

/** One event that the app gave the task. */
export interface KeptEvent {
  index: number;
  name: string;
  data: JsonValue | undefined;
  at: number;
}

/** One `sleep` or `waitFor`. Once it is over it has the `position` of its end, and the event if there was one. */
export interface WaitState {
  since?: number;
  until?: number;
  position?: number;
  event?: KeptEvent;
}

type EntryOfWait = Extract<WorkEntry, { type: 'wait' | 'wait-over' | 'event' | 'event-skipped' }>;

/** All that the log says of the task's sleeps, its `waitFor`s and its events. */
export class WaitLog {
  private readonly waits = new Map<string, WaitState>();
  private readonly events: KeptEvent[] = [];
  /** By name, those that no wait has had, oldest first. */
  private readonly unread = new Map<string, Set<KeptEvent>>();

  get(key: string): WaitState | undefined {
    return this.waits.get(key);
  }

  /** The oldest event of this name that is still to be had, unless it came after `until`. */
  nextEvent(name: string, until = Infinity): KeptEvent | undefined {
    const [event] = this.unread.get(name) ?? [];
    return event && event.at <= until ? event : undefined;
  }

  apply(entry: EntryOfWait, position: number): void {
    if (entry.type === 'wait') return void this.waits.set(entry.key, { since: entry.at, until: entry.until });
    if (entry.type === 'event') {
      const { name, data, at } = entry;
      const event = { index: this.events.length, name, data, at };
      this.events.push(event);
      this.unread.set(name, (this.unread.get(name) ?? new Set()).add(event));
      return;
    }
    const event = entry.event === undefined ? undefined : this.events[entry.event];
    if (event) this.unread.get(event.name)?.delete(event);
    if (entry.type === 'wait-over') this.waits.set(entry.key, { position, event });
  }
}
