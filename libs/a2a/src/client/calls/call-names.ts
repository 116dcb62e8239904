import { digest } from '../../tasks/format/index.js';

// How a later run knows the parts of a call again, so none of this can ever change.

/** The name of a call's first message. `identity` is the call's `key`, or a `childDigest` of what it sends. */
export function callName(peer: string, skillId: string | undefined, identity: string): string {
  return `a2a:call ${JSON.stringify([peer, skillId ?? '', identity])}`;
}

/** The names of its later parts, by the first message's id, which tells identical calls apart. */
export function turnName(kind: 'outcome' | 'question' | 'answer', callId: string, turn: number): string {
  return `a2a:${kind} ${callId} ${turn}`;
}

export function childDigest(value: unknown): string {
  return Buffer.from(digest(value), 'base64url').toString('hex', 0, 16);
}
