import { AsyncResource } from 'node:async_hooks';
import { isGeneratorObject } from 'node:util/types';
import { catchError, EMPTY, isObservable, Observable, takeWhile, throwError } from 'rxjs';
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
      for (let textLength = 0; !subscriber.closed && run.isOpen;) {
        const { done, value }: IteratorResult<unknown, unknown> = await opened.next();
        if (done) {
          iterator = undefined;
          // What a generator returns is its last chunk, unless that is the text that it has yielded.
          const isRepeat = typeof value === 'string' && value.length === textLength;
          if (value !== undefined && value !== null && !isRepeat) subscriber.next(value);
          break;
        }
        subscriber.next(value);
        if (typeof value === 'string') textLength += value.length;
        const wait = run.backPressure();
        if (wait) await run.inOrder(wait);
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
