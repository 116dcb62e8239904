import { useState, type ReactNode } from 'react';
import type { SkillOfTask, TaskDetail } from '../../../../a2a/src/server/dashboard/views.js';
import { Artifacts } from '../../content/artifacts.js';
import { Parts } from '../../content/parts.js';
import { Waits } from '../../content/waits.js';
import { addressOf } from '../../page/address.js';
import { namesOf, useDashboard } from '../context.js';
import { Heading } from '../heading.js';
import { lastPlace } from '../list/place.js';
import { useLive } from '../server/use-live.js';
import { StateBadge } from '../state-badge.js';
import { OfferedActions } from './offers.js';
import { OpenQuestion } from './open-question.js';
import { Timeline } from './timeline.js';
import { Troubles } from './troubles.js';
import { answersOf, useActions, type Actions } from './use-actions.js';

export function TaskView({ id }: { id: string }): ReactNode {
  const { data, error } = useLive<TaskDetail>(`tasks/${encodeURIComponent(id)}`, useDashboard().revision);
  const place = lastPlace();
  return (
    <>
      {place && (
        <a className="back" href={place.address}>
          Back to the list
        </a>
      )}
      {!!error?.status && (
        <p role="alert" className="notice error">
          {error.message}
        </p>
      )}
      {data ? <Task task={data} /> : !error && <p className="empty">Loading…</p>}
    </>
  );
}

function Task({ task }: { task: TaskDetail }): ReactNode {
  const { overview, mayAct } = useDashboard();
  const { agent, skill, caller } = namesOf(overview, task);
  const actions = useActions(task);

  return (
    <>
      <header className="actions">
        <div>
          <div className="actions">
            <Heading>{skill}</Heading>
            <span role="status" aria-label="State">
              <StateBadge task={task} />
            </span>
          </div>
          <p className="lead">
            From {caller}, to {agent}
          </p>
          <p className="hint ids">{task.id}</p>
        </div>
        {mayAct && task.offers && <OfferedActions task={task} offers={task.offers} actions={actions} />}
      </header>
      <div className="news">
        {actions.failure && (
          <p role="alert" className="notice error">
            {actions.failure}
          </p>
        )}
        <LatestAnswer task={task} actions={actions} />
      </div>
      <div className="columns">
        <div>
          <Relatives task={task} />
          <Troubles task={task} />
          <section className="card" aria-label="Request">
            <h2>Request</h2>
            <Parts parts={task.request} />
            {task.request.every(({ text }) => text === '') && (
              <p className="lead">The caller sent no details.</p>
            )}
            {task.understood && (
              <p className="hint">The data was read out of the caller's words, and may be misread.</p>
            )}
          </section>
          {task.question && (
            <OpenQuestion key={task.question.id} task={task} question={task.question} actions={actions} />
          )}
          <Waits waits={task.waitingFor} />
          <Artifacts artifacts={task.artifacts} />
        </div>
        <section className="card" aria-label="History">
          <h2>History</h2>
          <Timeline task={task} />
        </section>
      </div>
    </>
  );
}

function Relatives({ task: { retriedAs, retryOf, parent, children } }: { task: TaskDetail }): ReactNode {
  const { overview } = useDashboard();
  const link = (id: string, text: string): ReactNode => <a href={addressOf({ task: id })}>{text}</a>;
  const nameOf = (task: SkillOfTask): string => {
    const { skill, agent } = namesOf(overview, task);
    return `${skill}, at ${agent}`;
  };
  if (!retriedAs && !retryOf && !parent && children.length === 0) return null;
  return (
    <ul className="notice waits" aria-label="Related tasks">
      {retriedAs && <li>This task was retried. {link(retriedAs, 'Open the new task')}</li>}
      {retryOf && <li>This is a retry. {link(retryOf, 'Open the task that failed')}</li>}
      {parent && <li>Started by {link(parent.id, nameOf(parent))}</li>}
      {children.map(({ id, peer, here }) => (
        <li key={id}>It started {here ? link(id, nameOf(here)) : `task ${id}, at ${peer}`}</li>
      ))}
    </ul>
  );
}

/** Says who answered while the page was open, since that takes the form away. */
function LatestAnswer({ task, actions }: { task: TaskDetail; actions: Actions }): ReactNode {
  const { viewer, inbox } = useDashboard().overview;
  const answers = answersOf(task);
  const [before] = useState(answers.length);
  // Until its own answer has had its response, the page cannot tell whose this is.
  if (answers.length <= before || actions.isBusy) return null;
  const { by } = answers.at(-1) ?? {};
  const others = by && by === viewer.id ? `Someone signed in as ${by}` : (by ?? 'The app');
  const { firstId = task.id } = inbox;
  return (
    <p role="status" aria-label="Answered" className="notice done">
      {actions.ownAnswer === answers.length ? 'You have' : `${others} has`} answered.{' '}
      {firstId === task.id ? (
        <a href={addressOf({ view: 'inbox' })}>Back to the inbox</a>
      ) : (
        <a href={addressOf({ task: firstId })}>Open the next request</a>
      )}
    </p>
  );
}
