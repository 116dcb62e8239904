import { useEffect, useState } from 'react';
import { pause } from '../../page/pause.js';
import { call, type CallError } from './call.js';

const POLL_MS = { least: 2500, most: 10_000 };
/** A filter that the store has no index for is slow to answer, and is asked for less often. */
const REST_PER_WORK = 20;

export interface Live<T> {
  data?: T;
  /** Of the last look. `data` is then that of an earlier one. */
  error?: CallError;
}

/**
 * What the server has at `path`, kept up to date. It asks again and again, since a stream would hold one of
 * the six connections that a browser has for all its tabs. A new `revision` asks at once.
 */
export function useLive<T extends object>(path: string, revision: number): Live<T> {
  const [live, setLive] = useState<Live<T> & { path?: string; revision?: number }>({});

  useEffect(() => {
    const left = new AbortController();
    const { signal } = left;
    const watch = async (): Promise<void> => {
      let data: T | undefined;
      while (!signal.aborted) {
        const began = performance.now();
        try {
          const known = data && 'version' in data ? `?known=${String(data.version)}` : '';
          data = (await call<T>(path + known, { signal })) ?? data;
          if (!signal.aborted) setLive({ path, data });
        } catch (thrown) {
          const error = thrown as CallError;
          if (signal.aborted) return;
          // Asking again would change nothing, and a guard may count wrong keys.
          if (error.isDenial || error.status === 400 || error.status === 404)
            return setLive({ path, revision, error });
          setLive((before) => ({
            path,
            revision,
            data: before.path === path ? before.data : undefined,
            error,
          }));
        }
        const rest = (performance.now() - began) * REST_PER_WORK;
        await pause(Math.min(Math.max(rest, POLL_MS.least), POLL_MS.most), signal);
      }
    };
    void watch();
    return () => left.abort();
  }, [path, revision]);

  return live.path === path
    ? { data: live.data, error: live.revision === revision ? live.error : undefined }
    : {};
}
