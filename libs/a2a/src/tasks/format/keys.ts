import type { ContentFields } from '../../content/content.js';
import { jsonCopy } from '../../wire/json.js';
import { digest } from './ids.js';

// How a later run knows its steps, waits and questions again. A key is a label from here and the number
// of its repeat, so none of this can ever change.

export function keyOf(label: string, repeat: number, branchId = ''): string {
  return `${label}#${branchId}${repeat}`;
}

export function labelOf(key: string): string {
  return key.slice(0, key.lastIndexOf('#'));
}

/** Fifteen digits, which go before the number of a repeat that is counted within a branch. */
export function branchIdOf(name: unknown): string {
  return String(Buffer.from(digest(name), 'base64url').readUIntBE(0, 6)).padStart(15, '0');
}

export function branchOf(key: string): string | undefined {
  return key.length - key.lastIndexOf('#') > 16 ? /#(\d{15})\d+$/.exec(key)?.[1] : undefined;
}

/** Inner steps are counted within their step, since a run that skips it never meets them. */
export function stepLabel(name: string, outerKey = ''): string {
  return `${outerKey}/${JSON.stringify(name)}`;
}

const SEGMENT = /(?:\/|sleep |event )?("(?:[^"\\]|\\.)*")#\d+/gy;

/** The name of an operation, after those of the steps around it. A question has one only if it was given a `key`. */
export function namesOf(key: string): string[] {
  return Array.from(key.matchAll(SEGMENT), ([, name = '']) => JSON.parse(name) as string);
}

/** The key of the step that this operation is inside of, or `''`. */
export function parentOf(key: string): string {
  return key.includes('/', 1) ? key.slice(0, [...key.matchAll(SEGMENT)].at(-1)?.index ?? 0) : '';
}

/** Whether it is the operation `outer`, or inside that. */
export function isWithin(key: string, outer: string): boolean {
  return key === outer || key.startsWith(`${outer}/`);
}

/** The name of a sleep or an event, which is never inside a step. */
export function nameOfWait(key: string): string {
  const quoted = key.slice(key.indexOf('"'), key.lastIndexOf('#'));
  return quoted.includes('\\') ? (JSON.parse(quoted) as string) : quoted.slice(1, -1);
}

export function waitLabel(kind: 'sleep' | 'event', name: string): string {
  return `${kind} ${JSON.stringify(name)}`;
}

/** A question is known by the `key` that the handler gave, or else by its digest. */
export function questionLabel(given: string | undefined, asked: string): string {
  return given === undefined ? asked : JSON.stringify(given);
}

/** The `key` that the handler gave, out of the stored one. */
export function givenKey(key: string | undefined): string | undefined {
  return namesOf(key ?? '')[0];
}

/**
 * What was asked, and of whom. The schema is left out: an answer that still fits a new one still counts.
 * So is what a streamed file holds, which is not known until it is read.
 */
export function questionDigest(
  { text, data, parts, files = [] }: ContentFields,
  answeredBy: string | undefined,
  structured: boolean,
): string {
  const attached = files.map((file) => {
    if ('bytes' in file) return [file.name, digest(Buffer.from(file.bytes).toString('base64'))];
    return 'url' in file ? [file.name, file.url] : 'name' in file ? file.name : file.options.disposition;
  });
  return digest(jsonCopy({ text, data, parts, attached, answeredBy, structured }));
}

export function idempotencyKeyOf(taskId: string, stepKey: string): string {
  return digest([taskId, stepKey]);
}

/** Not the step's own, which a provider would take for a repeat of the step. */
export function undoKeyOf(taskId: string, stepKey: string): string {
  return digest([taskId, stepKey, 'undo']);
}

/** The name under which a checkpointer keeps a conversation. `scopeId` is its context's id, or its one task's. */
export function threadDigest(agentId: string, callerId: string | null, scopeId: string): string {
  return digest([agentId, callerId, scopeId]);
}
