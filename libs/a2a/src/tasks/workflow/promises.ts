import { runInThisContext } from 'node:vm';
import { isRunOver, StepFailedError } from '../exceptions.js';

const SHIELDED = Symbol.for('nest-a2a:shielded');
const FATAL_EVENTS = new Set(['unhandledRejection', 'uncaughtException', 'uncaughtExceptionMonitor']);
const RESOLVED = Promise.resolve();
let realProcess: NodeJS.EventEmitter | undefined;

/** What a microtask gives to `nextTick` runs when no microtask is left. */
export function afterMicrotasks(work: () => void): void {
  void RESOLVED.then(() => process.nextTick(work));
}

/**
 * The throw that ends a run, or a step's failure, can land in a promise that the handler has yet to await. Node would
 * end the process for it, and each process that replayed the task. A listener could keep it from Node, but not from the
 * app's other listeners, so it is never emitted. Other packages replace `process.emit` too, so this is called for each throw.
 */
export function shieldProcess(): void {
  // Jest gives a test a copy of `process`.
  const real = (realProcess ??= runInThisContext('process') as NodeJS.EventEmitter);
  if (SHIELDED in (Reflect.get(real, 'emit') as object)) return;
  const emit = real.emit.bind(real);
  const shielded = (event: string, ...args: unknown[]): boolean =>
    (FATAL_EVENTS.has(event) && (isRunOver(args[0]) || isFloatingFailure(event, args))) ||
    emit(event, ...args);
  real.emit = Object.assign(shielded, { [SHIELDED]: true });
}

/** The task's record shows such a failure. One that a callback has thrown on is the app's own uncaught exception. */
function isFloatingFailure(event: string, [error, origin]: unknown[]): boolean {
  return error instanceof StepFailedError && [event, origin].includes('unhandledRejection');
}

/**
 * `Promise.race` and its kin give all their promises the same callback for whatever ends the wait for all of them.
 * For each such callback, these are the functions that tell its promises so.
 */
const releases = new WeakMap<object, (() => void)[]>();

function releasing<A, R>(callback: (value: A) => R, release: () => void): (value: A) => R {
  const all = releases.get(callback) ?? [];
  releases.set(callback, all);
  all.push(release);
  return (value) => {
    for (const one of all.splice(0)) one();
    return callback(value);
  };
}

/** A promise that knows whether anyone waits for it, so that a wait which has lost a race takes no event from a later one. */
export class Watched<T> extends Promise<T> {
  /** Whether the handler has ever asked for its outcome. */
  isSeen = false;
  /** Whether to keep track of `racers`, which takes a look at the stack. */
  notesRaces = false;
  /** Called when someone begins to wait for it. */
  onAwaited: (() => void) | undefined;
  private awaiters = 0;
  private race: object | undefined;
  private hasLost = false;
  private isJustAwaited = false;
  private readonly derived: Watched<unknown>[] = [];

  static {
    // `await`, `Promise.race` and their kin read this first, and use a promise as it is if it says `Promise`.
    void Object.defineProperty(this.prototype, 'constructor', {
      get(this: Watched<unknown>) {
        if (!Object.hasOwn(this, 'derived')) return Promise;
        this.awaiters += 1;
        this.isSeen = this.isJustAwaited = true;
        this.onAwaited?.();
        return Promise;
      },
    });
  }

  static of<T>(promise: Promise<T>): Watched<T> {
    return new Watched<T>((resolve, reject) => void promise.then(resolve, reject));
  }

  /** Whether all who waited for it have gone on without it. */
  get isAbandoned(): boolean {
    const { awaiters, hasLost, derived } = this;
    return (
      awaiters === 0 && (hasLost || derived.length > 0) && derived.every(({ isAbandoned }) => isAbandoned)
    );
  }

  /** How many of the task's promises are in the open `Promise.race` or `Promise.any` that it is in. A loss to any other would not show. */
  get racers(): number {
    return (this.race && releases.get(this.race)?.length) ?? 0;
  }

  /** Hears of its outcome, without counting as one who waits. */
  observe<A, B>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const { awaiters, isSeen } = this;
    const next = super.then(onValue, onError);
    [this.awaiters, this.isSeen, this.isJustAwaited] = [awaiters, isSeen, false];
    return next;
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.isSeen = true;
    if (this.isJustAwaited && onValue && onError) {
      // Only the stack tells a race from `Promise.all`.
      if (this.notesRaces && /^.*\n.*\n.*\.(race|any) /.test(new Error().stack ?? '')) this.race = onValue;
      let isWaiting = true;
      const release = (): void => {
        if (isWaiting) [this.awaiters, this.hasLost, isWaiting] = [this.awaiters - 1, true, false];
      };
      return this.observe(releasing(onValue, release), releasing(onError, release));
    }
    const next = Watched.of(this.observe(onValue, onError));
    next.onAwaited = this.onAwaited;
    this.derived.push(next as Watched<unknown>);
    return next;
  }
}
