const HIDDEN_MS = 15_000;

/** The wait between two looks at the server. It is long in a hidden tab, and ends when the reader returns. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const over = new AbortController();
    const end = (): void => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = setTimeout(end, document.hidden ? Math.max(ms, HIDDEN_MS) : ms);
    document.addEventListener('visibilitychange', end, { signal: over.signal });
    signal.addEventListener('abort', end, { signal: over.signal });
  });
}
