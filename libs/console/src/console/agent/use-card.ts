import { useEffect, useState } from 'react';
import type { AgentCard } from '../../../../a2a/src/wire/card.js';
import { pause } from '../../page/pause.js';
import { connect, type Secrets } from './credentials.js';
import { errorInWords, RefusalError, resultOf, rpcRequest } from './rpc.js';

const RETRY_MS = 3000;

/** The agent's card: the public one, then the extended one while there are credentials that it accepts. */
export function useCard(endpoint: string, secrets: Secrets): { card?: AgentCard; error?: string } {
  const [open, setOpen] = useState<{ card?: AgentCard; error?: string }>({});
  const [extended, setExtended] = useState<typeof open>({});

  useEffect(() => {
    const stale = new AbortController();
    const load = (): void =>
      void publicCard(endpoint).then(
        (card) => setOpen({ card }),
        async (error: unknown) => {
          setOpen({ error: errorInWords(error) });
          await pause(RETRY_MS, stale.signal);
          if (!stale.signal.aborted) load();
        },
      );
    load();
    return () => stale.abort();
  }, [endpoint]);

  useEffect(() => {
    if (secrets.size === 0 || !open.card?.capabilities.extendedAgentCard) return setExtended({});
    const stale = new AbortController();
    const request = rpcRequest('GetExtendedAgentCard', {});
    resultOf<AgentCard>(connect(endpoint, open.card, secrets), request, stale.signal).then(
      (card) => setExtended({ card }),
      (error: unknown) =>
        stale.signal.aborted || setExtended({ error: `No extended card: ${errorInWords(error)}` }),
    );
    return () => stale.abort();
  }, [endpoint, open, secrets]);

  return { ...open, ...extended };
}

async function publicCard(endpoint: string): Promise<AgentCard> {
  const url = `${endpoint.replace(/\/$/, '')}/.well-known/agent-card.json`;
  // While a skill is being written, a cached card would show yesterday's form.
  const response = await fetch(url, { headers: { 'A2A-Version': '1.0' }, cache: 'no-cache' });
  if (!response.ok) throw new RefusalError(`${url} answered HTTP ${response.status}.`, response.status);
  return (await response.json()) as AgentCard;
}
