import { AsyncResource } from 'node:async_hooks';
import { Readable } from 'node:stream';
import { isGeneratorObject } from 'node:util/types';
import { StreamableFile } from '@nestjs/common';
import { catchError, EMPTY, isObservable, Observable, takeWhile, throwError } from 'rxjs';
import { isContent, type ContentFields } from '../../content/content.js';
import { RunOver } from '../../tasks/exceptions.js';
import type { Run } from '../../tasks/workflow/index.js';

/** A handler's result as an Observable, if it is a stream of any kind. The end of the run is no error in it. */
export function asStream(result: unknown, run: Run): Observable<unknown> | undefined {
  const iterable = asyncIterable(result);
  const stream = isObservable(result) ? result : iterable && pull(iterable, run);
  return stream?.pipe(
    // A source that emits without a pause can be stopped only from within.
    takeWhile(() => run.isOpen),
    catchError((error: unknown) => (isEndOfRun(error, run) ? EMPTY : throwError(() => error))),
  );
}

/** A stream of bytes, which is one file, since its chunks are cut anywhere. With an encoding, they are text. */
export function asByteStream(result: unknown): Readable | undefined {
  if (result instanceof Readable)
    return result.readableObjectMode || result.readableEncoding ? undefined : result;
  if (!(result instanceof ReadableStream)) return undefined;
  try {
    // Only a stream of bytes, such as the body of a `fetch`, has this kind of reader.
    result.getReader({ mode: 'byob' }).releaseLock();
  } catch {
    return undefined;
  }
  return Readable.from(result, { objectMode: false });
}

/** The files of a handler's value, if it has any. */
export function filesOfValue(value: unknown): ContentFields | undefined {
  if (isContent(value)) return value.files && { files: value.files };
  if (value instanceof StreamableFile) return { files: [value] };
  return value instanceof Readable ? { files: [{ name: '', stream: value }] } : undefined;
}

/** Whether this is the throw behind `ask`, or anything else that comes after the run has ended. */
export function isEndOfRun(error: unknown, run: Run): boolean {
  return !run.isOpen && (error instanceof RunOver || (error instanceof Error && error.name === 'AbortError'));
}

/** Unlike RxJS's `from`, this asks for the next value only when the store is keeping up. */
function pull(iterable: AsyncIterable<unknown>, run: Run): Observable<unknown> {
  const resource = new AsyncResource('a2a-stream');
  return new Observable((subscriber) => {
    let iterator: AsyncIterator<unknown> | undefined;
    const drain = async (): Promise<void> => {
      const opened = (iterator = iterable[Symbol.asyncIterator]());
      for (let isFirst = true; !subscriber.closed && run.isOpen; isFirst = false) {
        const { done, value }: IteratorResult<unknown, unknown> = await opened.next();
        if (done) {
          iterator = undefined;
          // Any other value that a generator returns tends to repeat what it has yielded.
          if (isContent(value) || value instanceof StreamableFile || (isFirst && value != null))
            subscriber.next(value);
          break;
        }
        subscriber.next(value);
        const wait = run.backPressure();
        if (wait) await run.replays.inOrder(wait);
      }
      await iterator?.return?.();
      iterator = undefined;
      subscriber.complete();
    };
    resource.runInAsyncScope(drain).catch((error: unknown) => subscriber.error(error));
    // A source that is silent when the run ends, such as a subscription, would otherwise never be closed.
    const close = async (): Promise<unknown> => iterator?.return?.();
    return () => void close().catch(() => undefined);
  });
}

/** Arrays and other collections are data, but a generator is a stream whether or not it is async. */
function asyncIterable(value: unknown): AsyncIterable<unknown> | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Symbol.asyncIterator in value) return value as AsyncIterable<unknown>;
  return isGeneratorObject(value) ? awaited(value) : undefined;
}

async function* awaited(values: Iterable<unknown>): AsyncGenerator {
  return yield* values;
}
