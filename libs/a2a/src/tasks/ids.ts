import { createHash, randomUUID } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** A version 7 UUID with all of its 74 free bits random: ids sort by age, which keeps index writes local. */
export function timeOrderedId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

export function isTaskId(id: string): boolean {
  return /^[\da-f-]{36}$/.test(id);
}

/** The same for equal JSON values, whatever the order of their keys. Digests are stored, so this never changes. */
export function digest(value: unknown): string {
  return createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('base64url');
}
