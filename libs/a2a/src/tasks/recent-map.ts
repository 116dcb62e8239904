/** A cache that keeps only the entries that were set last. */
export class RecentMap<Key, Value> extends Map<Key, Value> {
  constructor(private readonly capacity: number) {
    super();
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    if (this.size >= this.capacity) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }
}
