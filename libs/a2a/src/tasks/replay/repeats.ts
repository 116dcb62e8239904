import { keyOf } from '../format/index.js';
import type { Tick } from './order.js';

export interface Repeat {
  key: string;
  /** It overlaps another of its name, and which came first was a matter of timing. */
  isRace: boolean;
  /** To be called once the handler has its result. */
  end(): void;
}

/** Gives the repeats of a label their own keys, in the order in which they are reached. */
export class Repeats {
  private readonly labels = new Map<string, { count: number; open: number; tick: Tick }>();

  /** The key that `next` would give. */
  peek(label: string): string {
    return keyOf(label, this.labels.get(label)?.count ?? 0);
  }

  next(label: string, tick: Tick): Repeat {
    const known = this.labels.get(label) ?? { count: 0, open: 0, tick };
    const isRace = known.open > 0 && known.tick !== tick && !tick.isOrdered;
    this.labels.set(label, known);
    known.tick = tick;
    known.open += 1;
    return { key: keyOf(label, known.count++), isRace, end: () => void (known.open -= 1) };
  }
}
