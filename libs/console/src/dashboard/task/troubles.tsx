import type { ReactNode } from 'react';
import type { TaskDetail } from '../../../../a2a/src/server/dashboard/views.js';
import { Time } from '../../content/time.js';
import { refusalInWords } from './offers.js';

/** What has gone wrong with a task, with its cause. */
export function Troubles({ task: { stuck, notUndone, error, offers } }: { task: TaskDetail }): ReactNode {
  const refusal = offers?.retry?.refusal;
  return (
    <>
      {stuck && (
        <Trouble title="Why it is stuck">
          <p className="text">{stuck.message}</p>
          <p className="hint">
            Since <Time at={stuck.since} />. It is tried again from time to time, so a fix or a rollback heals
            it.
          </p>
        </Trouble>
      )}
      {notUndone.length > 0 && (
        <Trouble title="Not undone">
          {notUndone.map(({ name, reason }, index) => (
            <p key={index} className="text">
              <strong>{name}</strong>: {reason}
            </p>
          ))}
        </Trouble>
      )}
      {error && (
        <Trouble title="Why it failed">
          <p className="text question">{error.message}</p>
          <p className="hint">
            {error.name}
            {error.step && `, in the step “${error.step}”`}
            {error.id && `. The app's log has it as error ${error.id}`}.
          </p>
          {refusal && <p>It cannot be retried as it is. {refusalInWords(refusal)}</p>}
        </Trouble>
      )}
    </>
  );
}

function Trouble({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="card marked" data-state="failed" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}
