import { isRunOver } from '../../tasks/exceptions.js';
import type { TaskContext } from '../../tasks/task-context.js';

const GATHER_MS = 20;

/** Streams a model's text into the artifact `response`. Each chunk is a write to the store, so quick ones go as one. */
export class ResponseText {
  /** False makes the next text replace what came before. */
  append = false;
  private held = '';
  private timer: NodeJS.Timeout | undefined;
  private sent: Promise<void> = Promise.resolve();

  constructor(private readonly task: TaskContext) {}

  async add(text: string): Promise<void> {
    await this.sent;
    this.held += text;
    if (!this.timer) this.send();
  }

  /** Sends what is held, and leaves no timer. */
  flush(): Promise<void> {
    this.send();
    clearTimeout(this.timer);
    this.timer = undefined;
    return this.sent;
  }

  private send(): void {
    const { held, append } = this;
    clearTimeout(this.timer);
    this.timer = held ? setTimeout(() => this.send(), GATHER_MS) : undefined;
    if (!held) return;
    [this.held, this.append] = ['', true];
    this.sent = this.sent
      .then(() => this.task.emit(held, { id: 'response', append, lastChunk: false }))
      .catch((error: unknown) => {
        // A question beside this loop takes no more output, but waits for the model's answer to be recorded.
        if (!isRunOver(error)) throw error;
      });
    // The next `add` or `flush` throws it.
    this.sent.catch(() => undefined);
  }
}
