import type { ReactNode } from 'react';
import { Time } from './time.js';

/** One thing that a task waits for. */
export interface Wait {
  kind: string;
  name?: string;
  until?: string;
}

const WORDS: Record<string, [what: string, until: string]> = {
  sleep: ['Sleeping', 'until'],
  event: ['Waiting for an event', 'deadline'],
  retry: ['Trying a step again', 'at'],
  child: ['Waiting for another agent', 'deadline'],
  answer: ['Waiting for an answer', 'deadline'],
};

/** Why nothing happens. A question with no deadline is left out, as it shows by itself. */
export function Waits({ waits }: { waits: readonly Wait[] }): ReactNode {
  const shown = waits.filter(({ kind, until }) => kind !== 'answer' || until);
  if (shown.length === 0) return null;
  return (
    <ul className="notice waits" aria-label="Waiting for">
      {shown.map((wait, index) => (
        <li key={index}>
          <WaitInWords wait={wait} />
        </li>
      ))}
    </ul>
  );
}

function WaitInWords({ wait: { kind, name, until } }: { wait: Wait }): ReactNode {
  const [what, when] = WORDS[kind] ?? ['Waiting', 'until'];
  return (
    <>
      {what}
      {name && kind !== 'answer' && (
        <>
          : <strong>{name}</strong>
        </>
      )}
      {until && (
        <>
          , {when} <Time at={until} />
        </>
      )}
    </>
  );
}
