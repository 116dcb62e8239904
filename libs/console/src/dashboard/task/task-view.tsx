import { useState, type ReactNode } from 'react';
import type { TaskDetail } from '../../../../a2a/src/dashboard/views.js';
import { isFinal } from '../../../../a2a/src/wire/states.js';
import { Artifacts } from '../../content/artifacts.js';
import { Parts } from '../../content/parts.js';
import { Waits } from '../../content/waits.js';
import { addressOf, goTo } from '../../page/address.js';
import { namesOf, useDashboard } from '../context.js';
import { Heading } from '../heading.js';
import { useLive } from '../server/use-live.js';
import { StateBadge } from '../state-badge.js';
import { ConfirmButton } from './confirm-button.js';
import { OpenQuestion } from './open-question.js';
import { Timeline } from './timeline.js';
import { useActions } from './use-actions.js';

export function TaskView({ id }: { id: string }): ReactNode {
  const { data, error } = useLive<TaskDetail>(`tasks/${encodeURIComponent(id)}`, useDashboard().revision);
  return (
    <>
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
  const { overview } = useDashboard();
  const { agent, skill, caller } = namesOf(overview, task);
  const actions = useActions(task.id);
  const mayAct = overview.operatorId !== undefined;

  return (
    <>
      <header>
        <div className="actions">
          <Heading>{skill}</Heading>
          <span role="status" aria-label="State">
            <StateBadge task={task} />
          </span>
          {mayAct && !isFinal(task.state) && (
            <ConfirmButton
              action="Cancel task"
              tone="danger"
              onConfirm={() => void actions.perform('cancel')}
            >
              The task ends for good, and its caller sees it as canceled.
            </ConfirmButton>
          )}
          {mayAct && task.state === 'TASK_STATE_FAILED' && !task.retriedAs && (
            <ConfirmButton
              action="Retry task"
              tone="primary"
              onConfirm={() => void actions.perform('retry').then((id) => id && goTo({ task: id }))}
            >
              A new task goes on from where this one failed. Steps that finished are not done again.
            </ConfirmButton>
          )}
        </div>
        <p className="lead">
          From {caller}, to {agent}
        </p>
        <p className="hint ids">{task.id}</p>
      </header>
      {actions.failure && (
        <p role="alert" className="notice error">
          {actions.failure}
        </p>
      )}
      <LatestAnswer task={task} />
      <div className="columns">
        <div>
          {task.retriedAs && (
            <p className="notice waits">
              This task was retried. <a href={addressOf({ task: task.retriedAs })}>Open the new task</a>
            </p>
          )}
          {task.retryOf && (
            <p className="notice waits">
              This is a retry. <a href={addressOf({ task: task.retryOf })}>Open the task that failed</a>
            </p>
          )}
          {task.error && <Cause error={task.error} />}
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

function Cause({
  error: { id, name, message, step },
}: {
  error: NonNullable<TaskDetail['error']>;
}): ReactNode {
  return (
    <section className="card marked" data-state="failed" aria-label="Why it failed">
      <h2>Why it failed</h2>
      <p className="text question">{message}</p>
      <p className="hint">
        {name}
        {step && `, in the step “${step}”`}
        {id && `. The app's log has it as error ${id}`}.
      </p>
    </section>
  );
}

/** Says who answered while the page was open, since that takes the form away. */
function LatestAnswer({ task }: { task: TaskDetail }): ReactNode {
  const { operatorId } = useDashboard().overview;
  const answers = task.timeline.flatMap((one) =>
    one.kind === 'action' && one.action === 'answered' ? [one] : [],
  );
  const [before] = useState(answers.length);
  const latest = answers.slice(before).at(-1);
  if (!latest) return null;
  return (
    <p role="status" aria-label="Answered" className="notice done">
      {latest.by && latest.by === operatorId ? 'You have' : `${latest.by ?? 'The app'} has`} answered.{' '}
      <a href={addressOf({ view: 'inbox' })}>Back to the inbox</a>
    </p>
  );
}
