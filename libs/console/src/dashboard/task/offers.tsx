import type { ReactNode } from 'react';
import type { Action, Offers, TaskDetail } from '../../../../a2a/src/server/dashboard/views.js';
import { goTo } from '../../page/address.js';
import { ConfirmButton } from './confirm-button.js';
import type { Actions } from './use-actions.js';

const MOST_NAMES = 12;

/** A button for each thing that can be done to the task. Each says first what would come of it. */
export function OfferedActions({
  task,
  offers,
  actions,
}: {
  task: TaskDetail;
  offers: Offers;
  actions: Actions;
}): ReactNode {
  const { shown, cancel, retry, resume } = offers;
  const { refusal } = retry ?? {};
  const perform = (action: Action) => (): void =>
    void actions
      .perform(action, { shown, force: (resume ?? refusal)?.force })
      .then((id) => id && id !== task.id && goTo({ task: id }));
  return (
    <div className="actions offers">
      {resume && (
        <ConfirmButton
          action={resume.force ? 'Resume anyway' : 'Resume task'}
          tone={resume.force ? 'danger' : 'primary'}
          onConfirm={perform('resume')}
        >
          {resume.force && (
            <p className="notice">
              This could pay twice, or overrule a “no”. Read why the task is stuck, and check first.
            </p>
          )}
          <p>
            {offers.isRemoved
              ? 'Its version of the skill is no longer served, so the task will fail.'
              : 'The task goes on as the code now is. A step that has been renamed does its work again.'}
          </p>
          <Steps title="Done so far" names={[...(cancel?.undone ?? []), ...(cancel?.kept ?? [])]} />
        </ConfirmButton>
      )}
      {offers.undo && (
        <ConfirmButton action="Undo again" tone="primary" onConfirm={perform('undo')}>
          <p>If this has been taken back by hand, mark the task as handled instead.</p>
          <Steps
            title="Will be undone"
            names={task.notUndone.flatMap(({ name, canRepeat }) => (canRepeat ? name : []))}
          />
        </ConfirmButton>
      )}
      {retry && (!refusal || refusal.force) && (
        <ConfirmButton
          action={refusal ? 'Retry anyway' : 'Retry task'}
          tone={refusal ? 'danger' : 'primary'}
          onConfirm={perform('retry')}
        >
          {refusal && <p className="notice">{refusalInWords(refusal)}</p>}
          <p>A new task goes on from where this one failed, with the same request and answers.</p>
          <Steps title="Runs again" names={retry.again} />
          <Steps title="Kept, and not repeated" names={retry.kept} />
        </ConfirmButton>
      )}
      {offers.dismiss && (
        <ConfirmButton action="Mark as handled" onConfirm={perform('dismiss')}>
          <p>
            The task no longer needs attention, and its history names you. Nothing runs, and nothing is
            undone.
          </p>
        </ConfirmButton>
      )}
      {cancel && (
        <ConfirmButton action="Cancel task" tone="danger" onConfirm={perform('cancel')}>
          {cancel.isCommitted && (
            <p className="notice error">
              This task is past its point of no return. Canceling stops what is left, and takes nothing before
              that back.
            </p>
          )}
          <p>
            The task ends for good, and its caller sees it as canceled.
            {cancel.hasChildren && ' So do the tasks that it has open at other agents.'}
            {cancel.isRunning && ' It is running now, and may get further before it stops.'}
          </p>
          <Steps title="Done, and not taken back" names={cancel.kept} />
          <Steps title="Will be undone" names={cancel.undone} />
        </ConfirmButton>
      )}
    </div>
  );
}

/** The message is written for code, whose `force` is a button here. */
export function refusalInWords({ message }: { message: string }): string {
  return message.replace('force: true', '“Retry anyway”');
}

function Steps({ title, names }: { title: string; names: string[] }): ReactNode {
  if (names.length === 0) return null;
  return (
    <section className="steps">
      <h3>{title}</h3>
      <ul>
        {names.length > MOST_NAMES && <li>{names.length - MOST_NAMES} steps, and</li>}
        {names.slice(-MOST_NAMES).map((name) => (
          <li key={name}>{name}</li>
        ))}
      </ul>
    </section>
  );
}
