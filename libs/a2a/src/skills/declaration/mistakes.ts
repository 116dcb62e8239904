/** Gathers what is wrong at start-up, so that one attempt shows all of it. */
export class Mistakes {
  private readonly errors = new Map<string, Error>();

  add(message: string, cause?: unknown): void {
    this.errors.set(message, new Error(message, cause === undefined ? undefined : { cause }));
  }

  /** What `read` gives, or `undefined` if it throws. `where` goes before its message. */
  attempt<T>(where: string, read: () => T): T | undefined {
    try {
      return read();
    } catch (cause) {
      this.add(`${where}: ${(cause as Error).message}`, cause);
      return undefined;
    }
  }

  throwIfAny(): void {
    const errors = [...this.errors.values()];
    if (errors.length > 1) {
      const lines = errors.map(({ message }) => `- ${message.replaceAll('\n', '\n  ')}`);
      throw new Error(`The skills have ${errors.length} mistakes:\n${lines.join('\n')}`);
    }
    if (errors[0]) throw errors[0];
  }
}
