import { useEffect, useRef, useState, type ReactNode } from 'react';
import { isWaiting, stateInWords } from '../../../../a2a/src/wire/states.js';
import { Artifacts } from '../../content/artifacts.js';
import { DataView } from '../../content/data-view.js';
import { Waits, type Wait } from '../../content/waits.js';
import { Segments } from '../../page/segments.js';
import type { TaskSession } from '../session/task-session.js';
import { Frames } from './frames.js';
import { Timeline } from './timeline.js';
import { Trouble } from './trouble.js';

interface Props {
  session: TaskSession | undefined;
  /** Given while the task's question is open but not on show. */
  onAnswer?: () => void;
}

export function TaskPanel({ session, onAnswer }: Props): ReactNode {
  const [view, setView] = useState<'result' | 'events'>('result');
  const head = useRef<HTMLElement>(null);
  const task = session?.task;
  const sending = session?.delivery?.phase === 'sending';
  const state = task?.status && stateInWords(task.status.state);
  const waiting = task?.status !== undefined && isWaiting(task.status.state);
  const needsLook =
    session !== undefined && (session.delivery ? !sending : !waiting && task?.status !== undefined);
  const { understood, waitingFor = [] } = task?.metadata ?? {};

  // On a narrow screen this panel is below the form, out of sight.
  useEffect(() => {
    const top = head.current?.getBoundingClientRect().top ?? 0;
    if (needsLook && top > innerHeight / 2) head.current?.scrollIntoView();
  }, [session, needsLook]);

  return (
    <section className="panel task" aria-label="Task">
      <header ref={head} className="panel-head">
        <h2>Task</h2>
        <span role="status" aria-label="State" className="badge" data-state={state}>
          {sending ? 'sending' : state}
        </span>
        {sending && (
          <button type="button" className="small" onClick={() => session.giveUp()}>
            Stop waiting
          </button>
        )}
        {!sending && task?.status && !task.hasEnded && (
          <button type="button" className="small danger" onClick={() => session?.cancel()}>
            Cancel
          </button>
        )}
        {onAnswer && (
          <button type="button" className="small" onClick={onAnswer}>
            Show question
          </button>
        )}
        {session && (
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
      {!session && (
        <div className="empty">
          <strong>Nothing sent yet</strong>
          <p>The task shows here as it runs: its states, results, files and raw events.</p>
          <p>
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> sends from any field.
          </p>
        </div>
      )}
      {task?.id && <p className="hint ids">{task.id}</p>}
      {session && <Trouble session={session} />}
      {session && view === 'events' && <Frames frames={session.log.frames} total={session.log.total} />}
      {task && view === 'result' && (
        <>
          <Waits waits={waitingFor as unknown as Wait[]} />
          <Artifacts artifacts={task.artifacts} />
          {understood !== undefined && (
            <section className="card" aria-label="Understood">
              <h3>Understood from your words</h3>
              <DataView value={understood} />
            </section>
          )}
          <Timeline task={task} />
        </>
      )}
    </section>
  );
}
