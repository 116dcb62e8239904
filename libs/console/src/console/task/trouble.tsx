import type { ReactNode } from 'react';
import type { TaskSession } from '../session/task-session.js';

/** What stands between the page and the task, and what the reader can do about it. */
export function Trouble({ session }: { session: TaskSession }): ReactNode {
  const { delivery, outage } = session;
  if (delivery?.phase === 'refused') {
    return (
      <p role="alert" className="notice error">
        {delivery.reason}
      </p>
    );
  }
  if (delivery?.phase === 'unconfirmed') {
    return (
      <p role="alert" className="notice">
        <strong>Your {delivery.message ? 'message' : 'cancel'} may not have arrived.</strong>{' '}
        {delivery.reason}{' '}
        {delivery.message && outage?.kind !== 'refuses'
          ? 'It will show here if the agent has it. You can send it again: the console checks for it first.'
          : `${outage?.reason ?? ''} You can try again.`}
      </p>
    );
  }
  if (!outage) return null;
  return (
    <p role="alert" className={outage.kind === 'away' ? 'notice' : 'notice error'}>
      {outage.kind === 'away' ? <strong>Reconnecting…</strong> : 'The task cannot be read.'} {outage.reason}{' '}
      <button type="button" className="small" onClick={() => session.resume()}>
        Try now
      </button>
    </p>
  );
}
