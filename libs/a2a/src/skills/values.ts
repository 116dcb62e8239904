import { AsyncResource } from 'node:async_hooks';
import { catchError, EMPTY, isObservable, Observable, takeWhile, throwError } from 'rxjs';
import { RunOver } from '../tasks/exceptions.js';
import type { Run } from '../tasks/run.js';

/** A handler's result as an Observable, if it is a stream of any kind. The end of the run is no error in it. */
export function asStream(result: unknown, run: Run): Observable<unknown> | undefined {
  const stream = isObservable(result) ? result : isAsyncIterable(result) ? pull(result, run) : undefined;
  return stream?.pipe(
    // A source that emits without a pause can be stopped only from within.
    takeWhile(() => run.phase === 'open'),
    catchError((error: unknown) => (isEndOfRun(error, run) ? EMPTY : throwError(() => error))),
  );
}

/** Whether this is the throw behind `ask`, or anything else that comes after the run has ended. */
export function isEndOfRun(error: unknown, run: Run): boolean {
  return (
    run.phase !== 'open' &&
    (error instanceof RunOver || (error instanceof Error && error.name === 'AbortError'))
  );
}

/** Unlike RxJS's `from`, this asks for the next value only when the store is keeping up. */
function pull(iterable: AsyncIterable<unknown>, run: Run): Observable<unknown> {
  const resource = new AsyncResource('a2a-stream');
  return new Observable((subscriber) => {
    const drain = async (): Promise<void> => {
      for await (const value of iterable) {
        subscriber.next(value);
        const wait = run.backPressure();
        if (wait) await wait;
        if (subscriber.closed || run.phase !== 'open') break;
      }
      subscriber.complete();
    };
    resource.runInAsyncScope(drain).catch((error: unknown) => subscriber.error(error));
  });
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && Symbol.asyncIterator in value;
}
