/** What the runs of one program have done outside their task, and what of that no run should have. */
export class World {
  readonly faults = new Set<string>();
  /** The places of the steps that have an undo. */
  readonly holds = new Set<string>();
  /** For each place, the idempotency keys of its work that has not been undone. */
  readonly effects = new Map<string, Set<string>>();
  /** How often any work or undo has begun. */
  activity = 0;
  isRetried = false;
  private readonly counts = new Map<string, number>();
  private readonly owners = new Map<string, string>();
  /** What the handler has been given, in order. */
  private readonly seen = new Map<string, string>();
  private readonly committed = new Set<string>();
  private readonly undone = new Set<string>();

  tries(place: string): number {
    return this.counts.get(place) ?? 0;
  }

  work(place: string, key: string): void {
    if (this.seen.has(place) || this.seen.has(`${place} failure`)) this.faults.add(`${place} ran again`);
    if ((this.owners.get(key) ?? place) !== place) this.faults.add(`${place} got another step's key`);
    if (this.undone.has(key)) this.faults.add(`${place} ran under a key that was undone`);
    this.owners.set(key, place);
    this.counts.set(place, this.tries(place) + 1);
    this.effects.set(place, (this.effects.get(place) ?? new Set()).add(key));
    this.activity += 1;
  }

  saw(what: string, value: string): void {
    // A run that looks for undos is given what has been undone already.
    if (this.undone.has(value)) return;
    if ((this.seen.get(what) ?? value) !== value) this.faults.add(`${what} differs between runs`);
    this.seen.set(what, value);
  }

  /** The holds that the handler had before it came to this commit can no longer be undone. */
  commit(place: string): void {
    for (const hold of this.holds) if (this.seen.has(hold) && precedes(hold, place)) this.committed.add(hold);
  }

  undo(place: string, key: string): void {
    if (this.committed.has(place)) this.faults.add(`${place} was undone after a commit`);
    const later = [...this.holds].find((hold) => this.seen.has(hold) && precedes(place, hold));
    if (later && !this.undone.has(key)) this.faults.add(`${place} was undone before ${later}`);
    this.undone.add(key);
    this.effects.get(place)?.delete(key);
    this.seen.delete(place);
    this.activity += 1;
  }

  /** A failure that nothing has followed is tried again by a retry. */
  retry(): void {
    this.isRetried = true;
    for (const what of this.seen.keys()) if (what.endsWith('failure')) this.seen.delete(what);
  }
}

/** Whether one place is in an earlier op of the program's top level than the other. */
export function precedes(one: string, other: string): boolean {
  const top = (place: string) => (place === 'last' ? Infinity : Number.parseInt(place.slice(2)));
  return top(one) < top(other);
}
