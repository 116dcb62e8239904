import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import stringify from 'safe-stable-stringify';
import type { HeadChange, StoredWebhook, TaskHead, TaskStore, TaskWrite } from '../../tasks/store.js';
import { jsonCopy } from '../../wire/json.js';

/** Tests by name. */
export type StoreTests = Record<string, (store: TaskStore) => Promise<void>>;

/** A time too large for 32 bits, as real ones are. */
export const T0 = 1_800_000_000_000;

/** Too long for an index, even compressed. */
const LONG = Array.from({ length: 400 }, (_, n) => hash('sha256', `${n}`)).join('');

/** Texts that a database or its driver is apt to refuse, change or take for one another. */
export const ODD_TEXTS = [
  ['', ' ', 'a', 'A', 'a ', 'a\0', 'a\0b', 'a\\u0000b', '\ud800', '\udc00', '\ufffd', '\\ud800'],
  ['😀', '😁', 'é', 'e\u0301', '1', '01', '1.0', 'null', 'NULL', '%', '_', '\\', '"', '{a,b}'],
  ['a\nb', '__proto__', "'; DROP TABLE tasks; --"],
  ['漢'.repeat(200), '漢'.repeat(201), `${LONG}a`, `${LONG}b`, `${LONG}\ud800`],
].flat();

export function taskId(n: number): string {
  return `01900000-0000-7000-8000-${String(n).padStart(12, '0')}`;
}

export function entry(value: unknown): string {
  return JSON.stringify({ value });
}

/** The head that `creating` gives a task. */
export function headOf(n: number, fields: Partial<TaskHead> = {}): TaskHead {
  return {
    id: taskId(n),
    agentId: 'sales',
    contextId: 'context',
    skill: { id: 'score', version: 1 },
    callerId: 'ada',
    tenant: null,
    answeredBy: null,
    attention: null,
    state: 'TASK_STATE_WORKING',
    updatedAt: T0,
    version: 1,
    lease: null,
    dueAt: null,
    ...fields,
  };
}

export function creating(
  n: number,
  fields: Partial<TaskHead & HeadChange> = {},
  rest: Partial<TaskWrite> = {},
): TaskWrite {
  const { id, agentId, contextId, version: _, ...head } = headOf(n, fields);
  return { taskId: id, after: 0, entries: [entry('first')], create: { agentId, contextId }, head, ...rest };
}

export function adding(
  n: number,
  after: TaskWrite['after'],
  value: unknown,
  head?: Partial<HeadChange>,
): TaskWrite {
  return { taskId: taskId(n), after, entries: [entry(value)], ...(head && { head }) };
}

export function webhookOf(n: number, id: string, fields: Partial<StoredWebhook> = {}): StoredWebhook {
  const config = JSON.stringify({ url: 'https://example.com/😀\0' });
  return { taskId: taskId(n), id, config, cursor: 0, notes: '{}', dueAt: T0, lease: 'first', ...fields };
}

/** Appends, and gives each write's new version or the reason it was refused. */
export async function append(store: TaskStore, ...writes: TaskWrite[]): Promise<(number | string)[]> {
  const results = await store.append(writes);
  return Array.from(results, (result) => (result.outcome === 'written' ? result.version : result.outcome));
}

export function wholeLog(store: TaskStore, n: number): Promise<string[]> {
  return store.read(taskId(n), 0, 2 ** 30);
}

/** Compares by content alone: under Jest, a driver's arrays and objects come from another realm. */
export function assertSame(actual: unknown, expected: unknown, message?: string): void {
  assert.deepEqual(jsonCopy({ value: actual }), jsonCopy({ value: expected }), message);
}

/** Compares lists in which order does not matter. */
export function assertSameSet(actual: unknown[], expected: unknown[], message?: string): void {
  const sorted = (items: unknown[]) => items.map((item) => String(stringify(item))).sort();
  assertSame(sorted(actual), sorted(expected), message);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, n) => n);
}
