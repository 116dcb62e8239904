/**
 * How long a run or a delivery holds its task without renewing. With the sweep, recovery takes under 30 s. It is no
 * option, because all processes on a store have to agree on it. Only the library's own tests shorten it.
 */
export const LEASE_MS = Number(process.env.NEST_A2A_TEST_LEASE_MS ?? 15_000);
export const RENEW_MS = Math.round(LEASE_MS / 3);
export const SWEEP_MS = Math.round(LEASE_MS / 7.5);
/** How long a queued task waits before someone makes sure that its job exists. */
export const REQUEUE_MS = 2 * RENEW_MS;
/** How often each process looks for alarms, which bounds how late a task wakes. */
export const ALARM_MS = 250;
/** How often watched tasks are looked up: the only way to hear of other processes, or a net under the cluster's relay. */
export const POLL_MS = { alone: 200, clustered: 1000 };

/** Calls `work` now and then again `ms` after each time, until the returned function is called and awaited. */
export function repeat(ms: number, work: () => Promise<unknown>): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  let current: Promise<void>;
  const once = async (): Promise<void> => {
    // A failure has been logged where it happened. It is tried again soon, since a lease does not wait.
    const pause = await work().then(
      () => ms,
      () => Math.min(ms, 1000),
    );
    if (!stopped) timer = setTimeout(() => void (current = once()), pause).unref();
  };
  current = once();
  return async () => {
    stopped = true;
    clearTimeout(timer);
    await current;
  };
}
