import { setImmediate as nextTurn } from 'node:timers/promises';
import { MIB } from '../../wire/limits.js';
import { isFinal } from '../../wire/states.js';
import { readEntry, type Entry } from '../format/index.js';
import {
  yieldBeforeBlocking,
  Permit,
  Semaphore,
  memory,
  MemoryCache,
  SMALL_BYTES,
  weightOf,
} from '../../platform/back-pressure/index.js';
import { RecentMap } from '../recent-map.js';
import { TaskFold } from '../state/index.js';
import type { TaskHead, TaskStore } from '../store.js';

export interface Page {
  entries: Entry[];
  bytes: number;
}

export type TaskVersion = Pick<TaskHead, 'id' | 'version'>;

type Borrower<T> = (fold: TaskFold | undefined, isKept: boolean) => T | Promise<T>;

interface Fetched {
  texts: string[];
  permit: Permit;
}

const FIRST_PAGE_BYTES = SMALL_BYTES / 2;
const PAGE_BYTES = 4 * MIB;
/** What a large log counts for until it has been read, so that only a few are read at once. */
const UNKNOWN_WEIGHT = Math.max(32 * MIB, memory.reads.capacity / 4);
/** A shorter log is read again in less time than its fold takes to copy. */
const LEAST_KEPT_ENTRIES = 100;

/** Reads of unknown size that are under way. Any of them may bring an entry as large as a request. */
const probes = new Semaphore(Math.max(4, Math.min(Math.floor(memory.reads.capacity / (16 * MIB)), 32)));

/** A fold of what the store has given, and of nothing else: no run and no app has had it. */
class Reading {
  readonly fold = new TaskFold();
  weight = 0;
  /** The text of its latest entry, which shows whether the store still has the same log. */
  last: string | undefined;
  /** One reader has it at a time. */
  readonly turns = new Semaphore(1);
}

/** Reads logs within `memory.reads`. A read is tried at once, and waits its turn only if it proves to be large. */
export class LogReader {
  /** The folds of long tasks that wait, so that an event or a wake reads only what is new in the log. */
  private readonly kept = new MemoryCache<Reading>();
  /** Which logs have large entries, as far as this process has seen. A store cannot tell without reading them. */
  private readonly large = new RecentMap<string, { until: number; length: number }>(10_000);

  constructor(private readonly store: Pick<TaskStore, 'read'>) {}

  /** `texts` are the entries that follow version `after`. */
  noteLarge(id: string, after: number, texts: string[]): void {
    const index = texts.findLastIndex(({ length }) => length > SMALL_BYTES);
    if (index < 0 || this.hasLargeAfter(id, after + index)) return;
    this.large.set(id, { until: after + index + 1, length: texts[index]?.length ?? 0 });
  }

  knownWeight(id: string): number {
    return this.large.get(id)?.length ?? 0;
  }

  async page(id: string, after: number, maxBytes: number): Promise<Page> {
    const { texts, permit } = await this.fetch(id, after, maxBytes, 0);
    try {
      if (lengthOf(texts) > SMALL_BYTES) await yieldBeforeBlocking();
      const entries = texts.map(readEntry);
      permit.resize(weightOf(entries));
      return { entries, bytes: texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) };
    } finally {
      permit.releaseSoon();
    }
  }

  /**
   * Lends the task at exactly this version, or `undefined` if it has been removed. It counts until `use` is done.
   * A fold that `isKept` will be lent again, so it must stay as it is.
   */
  async lend<T>(task: TaskVersion, use: Borrower<T>): Promise<T> {
    const kept = this.kept.get(task.id);
    const turn = kept && (await kept.turns.take(1));
    try {
      const isOfUse = kept && kept === this.kept.get(task.id) && kept.fold.version <= task.version;
      return await this.readOn(isOfUse ? kept : new Reading(), task, use);
    } finally {
      turn?.release();
    }
  }

  private async readOn<T>(reading: Reading, task: TaskVersion, use: Borrower<T>): Promise<T> {
    const { id, version } = task;
    const { fold, last } = reading;
    let { texts, permit } = await this.fetch(id, Math.max(0, fold.version - 1), FIRST_PAGE_BYTES, version);
    let turn: Permit | undefined;
    try {
      // The task has been removed, or a database that failed over has lost its latest writes.
      if (last !== undefined && texts.shift() !== last) {
        this.kept.delete(id);
        permit.release();
        return await this.readOn(new Reading(), task, use);
      }
      for (let isFirst = true; fold.version < version; isFirst = false) {
        if (!isFirst || (last && texts.length === 0)) texts = await this.read(id, fold.version, PAGE_BYTES);
        if (texts.length === 0) return await use(undefined, false);
        if (lengthOf(texts) > SMALL_BYTES) await yieldBeforeBlocking();
        for (const text of texts.slice(0, version - fold.version)) {
          const entry = readEntry(text);
          fold.apply(entry, Buffer.byteLength(text));
          reading.weight += text.length < 1024 ? 2 * text.length : weightOf(entry);
          reading.last = text;
        }
        if (reading.weight > UNKNOWN_WEIGHT) permit.resize(reading.weight);
      }
      texts = [];
      permit.resize(reading.weight);
      const isKept = this.keep(id, reading);
      if (isKept && last === undefined) turn = new Permit(reading.turns, 1);
      return await use(fold, isKept);
    } finally {
      turn?.release();
      permit.releaseSoon();
    }
  }

  /** Keeps it if it is worth that, and there is room. Tells whether it did. */
  private keep(id: string, reading: Reading): boolean {
    const { fold, weight } = reading;
    if ((this.kept.get(id)?.fold.version ?? 0) > fold.version) return false;
    this.kept.delete(id);
    const waits = (fold.usesAlarm || fold.hasOperations) && !isFinal(fold.status.state);
    return waits && fold.version >= LEAST_KEPT_ENTRIES && this.kept.set(id, reading, weight);
  }

  private hasLargeAfter(id: string, version: number): boolean {
    return (this.large.get(id)?.until ?? 0) > version;
  }

  /** The first of the entries that a reader wants, with room for them all. It wants at least those up to `through`. */
  private async fetch(id: string, after: number, maxBytes: number, through: number): Promise<Fetched> {
    const tried = this.hasLargeAfter(id, after)
      ? UNKNOWN_WEIGHT
      : await this.probe(id, after, maxBytes, through);
    if (typeof tried !== 'number') return tried;
    const permit = await memory.reads.take(tried);
    try {
      return { texts: await this.read(id, after, maxBytes), permit };
    } catch (error) {
      permit.release();
      throw error;
    }
  }

  /** Where there is no room for what it finds, it keeps only the weight. */
  private async probe(
    id: string,
    after: number,
    maxBytes: number,
    through: number,
  ): Promise<Fetched | number> {
    const slot = await probes.take(1);
    try {
      const texts = await this.read(id, after, maxBytes);
      const length = lengthOf(texts);
      const isWhole = length === 0 || after + texts.length >= through;
      const weight = isWhole && length <= SMALL_BYTES ? 2 * length : UNKNOWN_WEIGHT;
      // A store that answers at once would otherwise be read again and again within one turn.
      if (length > SMALL_BYTES) await nextTurn();
      const permit = memory.reads.tryTake(weight);
      return permit ? { texts, permit } : weight;
    } finally {
      slot.release();
    }
  }

  private async read(id: string, after: number, maxBytes: number): Promise<string[]> {
    const texts = await this.store.read(id, after, maxBytes);
    this.noteLarge(id, after, texts);
    return texts;
  }
}

function lengthOf(texts: string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}
