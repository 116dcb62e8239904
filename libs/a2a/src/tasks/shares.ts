import type { Owner } from './caller.js';

const ANONYMOUS = '';

/** The unit of fair sharing: the tenant, or else the caller. All anonymous callers are one. */
export function shareOf({ tenant, callerId }: Owner): string {
  return tenant !== null ? `t${tenant}` : callerId !== null ? `c${callerId}` : ANONYMOUS;
}

/** Places for work. The last tenth of them is kept for those who hold only a few. */
export class Places {
  used = 0;
  private readonly held = new Map<string, number>();
  private readonly few: number;
  /** An app that identifies nobody has nobody to keep places for. */
  private hasOwners = false;

  constructor(readonly capacity: number) {
    this.few = Math.max(5, capacity / 200);
  }

  /** How many are free for anyone. */
  get unreserved(): number {
    return this.capacity - this.used - (this.hasOwners ? Math.floor(this.capacity / 10) : 0);
  }

  get isFull(): boolean {
    return this.used >= this.capacity;
  }

  /** Whether what is left is kept for others. */
  isOverShare(owner: Owner): boolean {
    return this.hasOwners && this.unreserved <= 0 && (this.held.get(shareOf(owner)) ?? 0) >= this.few;
  }

  hasRoom(owner: Owner): boolean {
    return !this.isFull && !this.isOverShare(owner);
  }

  /** Takes a place, whether or not there is room, until the returned function is called. */
  take(owner: Owner): () => void {
    const share = shareOf(owner);
    this.hasOwners ||= share !== ANONYMOUS;
    this.change(share, 1);
    return () => this.change(share, -1);
  }

  private change(share: string, by: number): void {
    const count = (this.held.get(share) ?? 0) + by;
    this.used += by;
    if (count > 0) this.held.set(share, count);
    else this.held.delete(share);
  }
}
