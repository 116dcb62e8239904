import { useState } from 'react';
import type { AnswerBody } from '../../../../a2a/src/dashboard/views.js';
import { useDashboard } from '../context.js';
import { call, type CallError } from '../server/call.js';

const UNDONE = {
  answer: 'Your answer was not used.',
  cancel: 'The task was not canceled.',
  retry: 'The task was not retried.',
};

export interface Actions {
  isBusy: boolean;
  /** Why the last action failed, unless the fault was in its data. */
  failure: string | undefined;
  /** Gives the id of the task that it led to. It rejects only where the data has `problems`. */
  perform(action: keyof typeof UNDONE, body?: AnswerBody): Promise<string | undefined>;
}

export function useActions(taskId: string): Actions {
  const { refresh } = useDashboard();
  const [state, setState] = useState<{ isBusy: boolean; failure?: string }>({ isBusy: false });
  const perform: Actions['perform'] = async (action, body) => {
    if (state.isBusy) return undefined;
    setState({ isBusy: true });
    let failure: string | undefined;
    try {
      return (await call<{ id: string }>(`tasks/${taskId}/${action}`, { body: body ?? {} }))?.id;
    } catch (thrown) {
      const { message, status, problems } = thrown as CallError;
      if (body && problems.length > 0) throw thrown;
      const isUnknown = status === 0 || status >= 500;
      failure = isUnknown
        ? `${message} If that went through all the same, the history will show it.`
        : `${UNDONE[action]} ${message}`;
      scrollTo(0, 0);
      return undefined;
    } finally {
      setState({ isBusy: false, failure });
      refresh();
    }
  };
  return { isBusy: state.isBusy, failure: state.failure, perform };
}
