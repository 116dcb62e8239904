import type { ReactNode } from 'react';
import type { TaskRow } from '../../../a2a/src/server/dashboard/views.js';
import { stateInWords } from '../../../a2a/src/wire/states.js';
import type { TaskState } from '../../../a2a/src/wire/types.js';

type Stand = Pick<TaskRow, 'state' | 'answeredBy' | 'isAsleep' | 'attention'>;

const WORDS: Record<TaskState, string> = {
  TASK_STATE_SUBMITTED: 'Queued',
  TASK_STATE_WORKING: 'In progress',
  TASK_STATE_INPUT_REQUIRED: 'Waiting for caller',
  TASK_STATE_AUTH_REQUIRED: 'Waiting for sign-in',
  TASK_STATE_COMPLETED: 'Completed',
  TASK_STATE_FAILED: 'Failed',
  TASK_STATE_CANCELED: 'Canceled',
  TASK_STATE_REJECTED: 'Rejected',
};

/** For a reader who does not know the protocol's names. */
export function plainState({ state, answeredBy, isAsleep, attention }: Stand): string {
  if (attention === 'stuck') return 'Stuck';
  if (attention === 'undo') return `${WORDS[state]}, not undone`;
  if (isAsleep && state === 'TASK_STATE_WORKING') return 'On hold';
  return answeredBy === 'app' ? 'Needs an answer' : WORDS[state];
}

export function StateBadge({ task }: { task: Stand }): ReactNode {
  return (
    <span className="badge" data-state={task.attention ? 'failed' : stateInWords(task.state)}>
      {plainState(task)}
    </span>
  );
}
