/** The messages that a router is reading in this process. A copy that comes meanwhile waits, and so costs no second call. */
export class FirstCopies {
  private readonly reading = new Map<string, Promise<void>>();

  /** Resolves once no other message with this key is on its way in. Call the result when this one is in, or refused. */
  async turnOf(key: string): Promise<() => void> {
    for (let other; (other = this.reading.get(key));) await other;
    let wake: () => void;
    this.reading.set(key, new Promise((resolve) => (wake = resolve)));
    return () => {
      this.reading.delete(key);
      wake();
    };
  }
}
