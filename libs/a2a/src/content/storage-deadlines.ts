import { Readable } from 'node:stream';
import { untilAborted } from '../platform/outbound/until-aborted.js';
import type { FileStorage } from './file-storage.js';

const ANSWER_MS = 30_000;
/** A storage may gather several MiB and then send them, with no sign of life meanwhile. */
const UPLOAD_MS = 120_000;
const SHUTDOWN_MS = 2000;

/**
 * Limits every wait on the app's storage and on its `onRemove`. A server that accepts connections and never answers
 * would otherwise hold up a task, retention or the app's shutdown for good.
 */
export class StorageDeadlines {
  private readonly waits = new Set<AbortController>();
  private isClosed = false;

  storage(storage: FileStorage): FileStorage {
    const name = 'files.storage';
    return {
      save: (file, content) =>
        this.wait(name, UPLOAD_MS, (signal, untimed) =>
          storage.save(file, chunksOf(content, untimed), signal),
        ),
      open: (id) =>
        this.wait(name, ANSWER_MS, async (signal) => {
          const file = await storage.open(id, signal);
          if (!file) return undefined;
          const chunks = chunksOf(file.stream, (next) => this.wait(name, ANSWER_MS, () => next));
          const stream = Readable.from(chunks, { objectMode: false }).on('close', () =>
            file.stream.destroy(),
          );
          // An error before the first read is thrown by that read.
          file.stream.on('error', () => undefined);
          if (signal.aborted) stream.destroy();
          return { ...file, stream };
        }),
      remove: this.removal(name, (taskId: string, signal) => storage.remove(taskId, signal)),
    };
  }

  /** After a call that timed out, the next fail at once for a while, so that a sweep does not wait for each batch. */
  removal<T>(name: string, remove: (what: T, signal: AbortSignal) => unknown): (what: T) => Promise<void> {
    let silentUntil = 0;
    return async (what) => {
      if (Date.now() < silentUntil) throw noAnswer(name, ANSWER_MS);
      await this.wait(name, ANSWER_MS, async (signal) => {
        signal.addEventListener('abort', () => (silentUntil = Date.now() + ANSWER_MS));
        await remove(what, signal);
      });
    };
  }

  /** Awaits the last work of an app that closes, and after a moment cuts short whatever that waits for. */
  async closeAfter(lastWork: Promise<unknown>): Promise<void> {
    const timer = setTimeout(() => {
      this.isClosed = true;
      for (const wait of this.waits) wait.abort(closing());
    }, SHUTDOWN_MS);
    await lastWork.finally(() => clearTimeout(timer));
  }

  /** `untimed` stops the clock for a wait that is not the storage's doing, and starts it afresh. */
  private async wait<T>(
    name: string,
    ms: number,
    work: (signal: AbortSignal, untimed: Await) => Promise<T>,
  ): Promise<T> {
    if (this.isClosed) throw closing();
    const wait = new AbortController();
    let isTimed = true;
    const timer = setTimeout(() => isTimed && wait.abort(noAnswer(name, ms)), ms).unref();
    const untimed: Await = (next) => {
      isTimed = false;
      return next.finally(() => {
        isTimed = true;
        if (this.waits.has(wait)) timer.refresh();
      });
    };
    this.waits.add(wait);
    try {
      return await untilAborted(work(wait.signal, untimed), wait.signal);
    } finally {
      clearTimeout(timer);
      this.waits.delete(wait);
    }
  }
}

type Await = <T>(next: Promise<T>) => Promise<T>;

async function* chunksOf(source: AsyncIterable<Uint8Array>, through: Await): AsyncGenerator<Uint8Array> {
  const iterator = source[Symbol.asyncIterator]();
  for (let next; !(next = await through(iterator.next())).done;) yield next.value;
}

function noAnswer(name: string, ms: number): Error {
  return new Error(`${name} gave no answer within ${ms / 1000} s.`);
}

function closing(): Error {
  return new Error('The app closed before the answer came.');
}
