import { EventEmitter, once } from 'node:events';
import { FREE_BYTES, memory, SMALL_BYTES } from './budget.js';
import type { Permit } from './semaphore.js';

/**
 * The large files that handlers are downloading whole. Each needs more room as it grows, so if all waited for room none
 * would end. Past the capacity the oldest goes on and the others pause, which refuses nothing and exceeds it by one file.
 */
export class WholeFiles {
  /** By the signal that aborts when the download is over, the oldest first. */
  private readonly sizes = new Map<AbortSignal, number>();
  private readonly ends = new EventEmitter().setMaxListeners(0);
  private total = 0;

  constructor(private readonly capacity: number) {}

  /** Resolves once the download may go on from this size. */
  readonly makeRoom = async (bytes: number, over: AbortSignal): Promise<void> => {
    if (bytes <= SMALL_BYTES) return;
    over.throwIfAborted();
    const { sizes } = this;
    if (!sizes.has(over)) over.addEventListener('abort', () => this.forget(over), { once: true });
    this.total += bytes - (sizes.get(over) ?? 0);
    sizes.set(over, bytes);
    while (this.total > this.capacity && sizes.keys().next().value !== over) {
      await once(this.ends, 'end');
      over.throwIfAborted();
    }
  };

  private forget(over: AbortSignal): void {
    this.total -= this.sizes.get(over) ?? 0;
    this.sizes.delete(over);
    this.ends.emit('end');
  }
}

/** As much as request bodies have, which is where the same files would be if they had come inline. */
export const wholeFiles = new WholeFiles(memory.requests.capacity);

/** As bytes and as text. */
const COPIES = 2;

/**
 * A JSON file that is read as a skill's input. It is no larger than a request, so it can take its permit up front. It keeps
 * that while guards and rules look at its data. Its size is not known, so it asks for more as it grows.
 */
export class JsonDownload {
  private room = FREE_BYTES;
  private permit: Permit | undefined;

  /** Resolves once there is room for this many bytes. */
  async reach(bytes: number, maxBytes: number): Promise<void> {
    if (COPIES * bytes <= this.room) return;
    this.room = COPIES * bytes <= SMALL_BYTES ? SMALL_BYTES : COPIES * maxBytes;
    // Or large files that wait their turn would fill the room for small ones.
    this.permit?.release();
    this.permit = await memory.reads.take(this.room);
  }

  release(): void {
    this.permit?.releaseSoon();
  }
}
