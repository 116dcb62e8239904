import { useMemo, useSyncExternalStore } from 'react';

type Values = Record<string, string | undefined>;

/** What the page shows, as the part of its URL after the `#`. No server sees that part. */
export function useAddress(): URLSearchParams {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => new URLSearchParams(hash.slice(1)), [hash]);
}

export function addressOf(values: Values): string {
  const given = Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `#${new URLSearchParams(given)}`;
}

/** With `'replace'`, the Back button skips the address that is left. */
export function goTo(values: Values, how: 'push' | 'replace' = 'push'): void {
  const address = addressOf(values);
  if (address === location.hash) return;
  history[`${how}State`](null, '', address);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

function subscribe(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}
