import { setImmediate as nextTurn } from 'node:timers/promises';
import { MIB } from '../../wire/limits.js';
import { readEntry, type Entry } from '../format/index.js';
import {
  heavyTurn,
  Lane,
  memory,
  SMALL_BYTES,
  weightOf,
  type Hold,
} from '../../platform/back-pressure/index.js';
import { TaskFold } from '../state/index.js';
import type { TaskHead, TaskStore } from '../store.js';
import type { LargeLogs } from './large-logs.js';

export interface Page {
  entries: Entry[];
  bytes: number;
}

export type TaskVersion = Pick<TaskHead, 'id' | 'version'>;

interface Fetched {
  texts: string[];
  hold: Hold;
}

const FIRST_PAGE_BYTES = SMALL_BYTES / 2;
const PAGE_BYTES = 4 * MIB;
/** What a large log counts for until it has been read, so that only a few are read at once. */
const UNKNOWN_WEIGHT = Math.max(32 * MIB, memory.reads.capacity / 4);

/** Reads of unknown size that are under way. Any of them may bring an entry as large as a request. */
const probes = new Lane(Math.max(4, Math.min(Math.floor(memory.reads.capacity / (16 * MIB)), 32)));

/** Reads logs within `memory.reads`. A read is tried at once, and waits its turn only if it proves to be large. */
export class LogReader {
  constructor(
    private readonly store: Pick<TaskStore, 'read'>,
    private readonly large: LargeLogs,
  ) {}

  async page(id: string, after: number, maxBytes: number): Promise<Page> {
    const { texts, hold } = await this.fetch(id, after, maxBytes, 0);
    try {
      if (lengthOf(texts) > SMALL_BYTES) await heavyTurn();
      const entries = texts.map(readEntry);
      hold.resize(weightOf(entries));
      return { entries, bytes: texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) };
    } finally {
      hold.releaseSoon();
    }
  }

  /** Lends the task at exactly this version, or `undefined` if it has been removed. It counts until `use` is done. */
  async lend<T>(
    { id, version }: TaskVersion,
    use: (fold: TaskFold | undefined) => T | Promise<T>,
  ): Promise<T> {
    let { texts, hold } = await this.fetch(id, 0, FIRST_PAGE_BYTES, version);
    try {
      const fold = new TaskFold();
      let weight = 0;
      while (fold.version < version) {
        if (fold.version > 0) texts = await this.read(id, fold.version, PAGE_BYTES);
        if (texts.length === 0) return await use(undefined);
        if (lengthOf(texts) > SMALL_BYTES) await heavyTurn();
        for (const text of texts.slice(0, version - fold.version)) {
          const entry = readEntry(text);
          fold.apply(entry, Buffer.byteLength(text));
          weight += text.length < 1024 ? 2 * text.length : weightOf(entry);
        }
        if (weight > UNKNOWN_WEIGHT) hold.resize(weight);
      }
      texts = [];
      hold.resize(weight);
      return await use(fold);
    } finally {
      hold.releaseSoon();
    }
  }

  /** The first of the entries that a reader wants, with room for them all. It wants at least those up to `through`. */
  private async fetch(id: string, after: number, maxBytes: number, through: number): Promise<Fetched> {
    const tried = this.large.follows(id, after)
      ? UNKNOWN_WEIGHT
      : await this.probe(id, after, maxBytes, through);
    if (typeof tried !== 'number') return tried;
    const hold = await memory.reads.take(tried);
    try {
      return { texts: await this.read(id, after, maxBytes), hold };
    } catch (error) {
      hold.release();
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
      const hold = memory.reads.tryTake(weight);
      return hold ? { texts, hold } : weight;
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
