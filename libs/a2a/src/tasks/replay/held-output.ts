import type { ArtifactEntry } from '../format/index.js';
import type { ReplayRecord } from './record.js';

/** More than this cannot be the replay of anything, and would be held for ever. */
const SPARE = 100_000;

/** What a run publishes while it repeats an earlier one, and how it goes on from that run's artifacts. */
export class HeldOutput<Item> {
  private items: Item[] | undefined;
  /** The artifacts that this run has begun. `undefined` once it has caught up, and goes on from the last run's. */
  private begun: Set<string> | undefined = new Set();
  /** The artifacts that recorded steps will publish again. */
  private readonly reserved: Set<string> | undefined;

  constructor(
    private readonly record: ReplayRecord,
    private readonly version: number,
  ) {
    if (record.resumePoint) this.items = [];
    if (record.stepOutput.size === 0) return;
    const entries = [...record.stepOutput.values()].flat();
    this.reserved = new Set(entries.map(({ artifact }) => artifact.artifactId));
  }

  get count(): number {
    return this.items?.length ?? 0;
  }

  get isHolding(): boolean {
    return this.items !== undefined;
  }

  get isOverfull(): boolean {
    return this.count > 2 * this.version + SPARE;
  }

  /** The entries that put each artifact back as it was at the resume point, since this run makes the rest again. */
  resets(): ArtifactEntry[] {
    return Array.from(this.record.beforeChange, ([artifactId, before]) => {
      const artifact = before ?? { artifactId, parts: [{ text: '' }] };
      return { type: 'artifact', artifact, append: false, lastChunk: false, reset: true };
    });
  }

  hold(item: Item): void {
    this.items?.push(item);
  }

  /** Holds no more, and gives what was held. With `caughtUp`, the caller has all of that. */
  end(caughtUp: boolean): Item[] {
    const { items } = this;
    this.items = undefined;
    if (items && caughtUp) this.begun = undefined;
    return items ?? [];
  }

  /** Notes that the run publishes into this artifact, and tells whether it may add to what is there. */
  continues(artifactId: string): boolean {
    const isBegun = this.begun?.has(artifactId) ?? true;
    this.begun?.add(artifactId);
    return isBegun;
  }

  isReserved(artifactId: string): boolean {
    return this.reserved?.has(artifactId) ?? false;
  }
}
