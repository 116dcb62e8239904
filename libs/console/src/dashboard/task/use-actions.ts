import { useState } from 'react';
import type {
  Action,
  AnswerBody,
  TimelineItem,
  TaskDetail,
} from '../../../../a2a/src/server/dashboard/views.js';
import { useDashboard } from '../context.js';
import { call, type CallError } from '../server/call.js';

const NOT_DONE: Record<Action | 'answer', string> = {
  answer: 'Your answer was not used.',
  cancel: 'The task was not canceled.',
  retry: 'The task was not retried.',
  resume: 'The task was not resumed.',
  undo: 'Nothing was undone.',
  dismiss: 'The task was not marked as handled.',
};

export interface Actions {
  isBusy: boolean;
  /** Why the last action failed, unless the fault was in its data. */
  failure?: string;
  /** Which of the task's answers was last sent from this page, counted from 1. A name does not say, as people share keys. */
  ownAnswer?: number;
  /** Gives the id of the task that it led to. It rejects only where the data has `problems`. */
  perform(
    action: keyof typeof NOT_DONE,
    body: AnswerBody | { shown: string; force?: boolean },
  ): Promise<string | undefined>;
}

export function answersOf({ timeline }: TaskDetail): Extract<TimelineItem, { kind: 'action' }>[] {
  return timeline.flatMap((one) => (one.kind === 'action' && one.action === 'answered' ? one : []));
}

export function useActions(task: TaskDetail): Actions {
  const { refresh } = useDashboard();
  const [state, setState] = useState<Omit<Actions, 'perform'>>({ isBusy: false });
  const perform: Actions['perform'] = async (action, body) => {
    if (state.isBusy) return undefined;
    let { ownAnswer } = state;
    let failure: string | undefined;
    setState({ isBusy: true, ownAnswer });
    try {
      const done = await call<{ id: string }>(`tasks/${task.id}/${action}`, { body });
      if (action === 'answer') ownAnswer = answersOf(task).length + 1;
      return done?.id;
    } catch (thrown) {
      const { message, status, problems } = thrown as CallError;
      if (action === 'answer' && problems.length > 0) throw thrown;
      const isUnknown = status === 0 || status >= 500;
      failure = isUnknown
        ? `${message} If that went through all the same, the history will show it.`
        : `${NOT_DONE[action]} ${message}`;
      return undefined;
    } finally {
      setState({ isBusy: false, failure, ownAnswer });
      refresh();
    }
  };
  return { ...state, perform };
}
