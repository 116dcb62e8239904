import { useEffect, useRef, useState, type ReactNode } from 'react';
import { isWaiting, stateInWords } from '../../../a2a/src/wire/states.js';
import type { Exchange } from '../agent/exchange.js';
import type { Connection } from '../agent/rpc.js';
import { Segments } from '../segments.js';
import { Frames } from './frames.js';
import { Parts } from './parts.js';
import { Timeline } from './timeline.js';

interface Props {
  exchange: Exchange | undefined;
  connection: Connection;
  /** Given while the task's question is open but not on show. */
  onAnswer?: () => void;
}

export function TaskPanel({ exchange, connection, onAnswer }: Props): ReactNode {
  const [view, setView] = useState<'result' | 'events'>('result');
  const head = useRef<HTMLElement>(null);
  const state = exchange?.status && stateInWords(exchange.status.state);
  const waiting = exchange?.status !== undefined && isWaiting(exchange.status.state);

  // On a narrow screen this panel is below the form, out of sight.
  useEffect(() => {
    const top = head.current?.getBoundingClientRect().top ?? 0;
    if (exchange && !waiting && top > innerHeight / 2) head.current?.scrollIntoView();
  }, [exchange, waiting]);

  return (
    <section className="panel task" aria-label="Task">
      <header ref={head} className="panel-head">
        <h2>Task</h2>
        <span role="status" aria-label="State" className="badge" data-state={state}>
          {state ?? (exchange?.sending && 'sending')}
        </span>
        {exchange?.isOpen && (
          <button type="button" className="small danger" onClick={() => void exchange.cancel(connection)}>
            Cancel
          </button>
        )}
        {onAnswer && (
          <button type="button" className="small" onClick={onAnswer}>
            Show question
          </button>
        )}
        {exchange && (
          <Segments
            label="Show"
            options={[
              ['result', 'Result'],
              ['events', 'Events'],
            ]}
            value={view}
            onChange={setView}
          />
        )}
      </header>
      {!exchange && (
        <div className="empty">
          <strong>Nothing sent yet</strong>
          <p>The task shows here as it runs: its states, results, files and raw events.</p>
          <p>
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> sends from any field.
          </p>
        </div>
      )}
      {exchange?.taskId && <p className="hint ids">{exchange.taskId}</p>}
      {exchange?.error && (
        <p role="alert" className="notice error">
          {exchange.error}
        </p>
      )}
      {exchange?.detached && (
        <p className="notice">
          The stream broke, but the task may go on.{' '}
          <button type="button" className="small" onClick={() => void exchange.reconnect(connection)}>
            Reconnect
          </button>
        </p>
      )}
      {exchange && view === 'events' && <Frames frames={exchange.frames} total={exchange.frameCount} />}
      {exchange && view === 'result' && (
        <>
          {exchange.artifacts.map(({ artifactId, name, parts }) => (
            <article key={artifactId} className="artifact" aria-label={name ?? artifactId}>
              <h3>{name ?? artifactId}</h3>
              <Parts parts={parts} />
            </article>
          ))}
          <Timeline turns={exchange.turns} />
        </>
      )}
    </section>
  );
}
