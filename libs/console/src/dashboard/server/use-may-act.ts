import { useEffect, useState } from 'react';
import { call, type CallError } from './call.js';

/** Only the app's guards know who may write, so the page tries a write that changes nothing, once for each viewer. */
export function useMayAct(viewerId: string | undefined): boolean | undefined {
  const [known, setKnown] = useState<{ viewerId: string; mayAct: boolean }>();
  useEffect(() => {
    if (viewerId === undefined) return;
    void call('may-act', { body: {} }).then(
      () => setKnown({ viewerId, mayAct: true }),
      (error: CallError) => setKnown({ viewerId, mayAct: !error.isDenial }),
    );
  }, [viewerId]);
  if (viewerId === undefined) return false;
  return known?.viewerId === viewerId ? known.mayAct : undefined;
}
