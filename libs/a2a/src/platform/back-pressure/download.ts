import { FREE_BYTES, memory, SMALL_BYTES } from './budget.js';
import type { Hold } from './lane.js';

/** As bytes and as text. */
const COPIES = 2;

/** The share of `memory.reads` of a file that is read whole. Its size is not known, so it asks for more as it grows. */
export class Download {
  private room = FREE_BYTES;
  private hold: Hold | undefined;

  constructor(private readonly maxBytes: number) {}

  /** Resolves once there is room for this many bytes. */
  readonly reach = async (bytes: number): Promise<void> => {
    if (COPIES * bytes <= this.room) return;
    this.room = COPIES * bytes <= SMALL_BYTES ? SMALL_BYTES : COPIES * this.maxBytes;
    // Or large files that wait their turn would fill the lane of the small ones.
    this.hold?.release();
    this.hold = await memory.reads.take(this.room);
  };

  release(): void {
    this.hold?.releaseSoon();
  }
}
