import { logError } from '../../telemetry/log-error.js';
import { isRunOver } from '../exceptions.js';
import type { Run } from '../workflow/index.js';

/** A promise that knows whether anyone has asked for its outcome. */
class Watched<T> extends Promise<T> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.isAwaited = true;
    return super.then(onValue, onError);
  }
}

/** A run can end under any call, and a handler that did not await one must not bring the process down. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

/** As `handled`, but a real error that the handler has not looked at by the end of the run is logged. */
export function loggedUnlessAwaited<T>(run: Run, what: string, promise: Promise<T>): Promise<T> {
  const watched = new Watched<T>((resolve, reject) => void promise.then(resolve, reject));
  void watched.catch(async (error: unknown) => {
    await run.done;
    if (!watched.isAwaited && !isRunOver(error) && run.kind !== 'recall')
      logError(
        error,
        `${what} of task ${run.fold.id}, which the skill "${run.fold.skill?.id}" did not await`,
      );
  });
  watched.isAwaited = false;
  return watched;
}
