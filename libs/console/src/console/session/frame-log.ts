const MAX_FRAMES = 1000;

export interface Frame {
  number: number;
  direction: 'sent' | 'received';
  /** Milliseconds since the first request. */
  elapsed: number;
  body: unknown;
}

/** The latest JSON-RPC requests and responses. */
export class FrameLog {
  readonly frames: Frame[] = [];
  total = 0;
  private readonly start = performance.now();

  add(direction: Frame['direction'], body: unknown): void {
    this.frames.push({ number: ++this.total, direction, elapsed: performance.now() - this.start, body });
    if (this.frames.length > MAX_FRAMES) this.frames.shift();
  }
}
