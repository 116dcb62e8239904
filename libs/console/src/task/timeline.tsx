import { memo, type ReactNode } from 'react';
import { readProblems } from '../../../a2a/src/wire/extensions/structured-input.js';
import { problemsInWords } from '../../../a2a/src/wire/problem.js';
import { stateInWords } from '../../../a2a/src/wire/states.js';
import type { Turn } from '../agent/exchange.js';
import { Parts } from './parts.js';
import { spokenParts } from './spoken-parts.js';

const MAX_TURNS = 100;

export function Timeline({ turns }: { turns: Turn[] }): ReactNode {
  const skipped = Math.max(0, turns.length - MAX_TURNS);
  return (
    <ol className="timeline" aria-label="Timeline">
      {skipped > 0 && <li className="hint">{skipped} earlier steps</li>}
      {turns.slice(skipped).map((turn, index) => (
        <Step key={skipped + index} turn={turn} />
      ))}
    </ol>
  );
}

const Step = memo(function Step({ turn: { status, message } }: { turn: Turn }): ReactNode {
  if (message?.role === 'ROLE_USER') {
    return (
      <li>
        <details>
          <summary>you sent</summary>
          <Parts parts={message.parts} />
        </details>
      </li>
    );
  }
  const parts = (message ?? status?.message)?.parts ?? [];
  const problems = readProblems(parts);
  const state = status ? stateInWords(status.state) : 'replied';
  return (
    <li data-state={state}>
      <div className="step">
        <span>{state}</span>
        {status?.timestamp && <time className="hint">{new Date(status.timestamp).toLocaleTimeString()}</time>}
      </div>
      {problems.length > 0 ? (
        <p className="text">{problemsInWords(problems)}</p>
      ) : (
        <Parts parts={spokenParts(parts)} />
      )}
    </li>
  );
});
