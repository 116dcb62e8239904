import { hash, randomUUID } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

let last = { now: 0, prefix: '' };

/** A version 7 UUID with all of its 74 free bits random: ids sort by age, which keeps index writes local. */
export function timeOrderedId(): string {
  const now = Date.now();
  if (now !== last.now)
    last = { now, prefix: `${hex(Math.floor(now / 0x10000), 8)}-${hex(now % 0x10000, 4)}-7` };
  return last.prefix + randomUUID().slice(15);
}

export function timeOfId(id: string): number {
  return Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, '0');
}

export function isTaskId(id: string): boolean {
  return /^[\da-f-]{36}$/.test(id);
}

/** The same for equal JSON values, whatever the order of their keys. Digests are stored, so this never changes. */
export function digest(value: unknown): string {
  return hash('sha256', stringify(value) ?? '', 'base64url');
}
