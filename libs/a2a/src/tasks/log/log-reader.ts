import { setImmediate as nextTurn } from 'node:timers/promises';
import { MIB } from '../../wire/limits.js';
import { readEntry, type Entry } from '../format/index.js';
import {
  yieldBeforeBlocking,
  Permit,
  Semaphore,
  memory,
  SMALL_BYTES,
  weightOf,
} from '../../platform/back-pressure/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskHead, TaskStore } from '../store.js';
import { KeptFolds, Reading } from './kept-folds.js';
import type { LargeLogs } from './large-logs.js';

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

/** Reads of unknown size that are under way. Any of them may bring an entry as large as a request. */
const probes = new Semaphore(Math.max(4, Math.min(Math.floor(memory.reads.capacity / (16 * MIB)), 32)));

/** Reads logs within `memory.reads`. A read is tried at once, and waits its turn only if it proves to be large. */
export class LogReader {
  private readonly kept = new KeptFolds();

  constructor(
    private readonly store: Pick<TaskStore, 'read'>,
    private readonly large: LargeLogs,
  ) {}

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
      const isKept = this.kept.keep(id, reading);
      if (isKept && last === undefined) turn = new Permit(reading.turns, 1);
      return await use(fold, isKept);
    } finally {
      turn?.release();
      permit.releaseSoon();
    }
  }

  /** The first of the entries that a reader wants, with room for them all. It wants at least those up to `through`. */
  private async fetch(id: string, after: number, maxBytes: number, through: number): Promise<Fetched> {
    const tried = this.large.follows(id, after)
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
    this.large.note(id, after, texts);
    return texts;
  }
}

function lengthOf(texts: string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}
