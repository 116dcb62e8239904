import { useReducer, type ReactNode } from 'react';
import type { Count, Overview } from '../../../a2a/src/server/dashboard/views.js';
import { addressOf, useAddress } from '../page/address.js';
import { AllTasks } from './list/all-tasks.js';
import { Attention, Inbox } from './list/queues.js';
import { enteredHeader, enterHeader } from './server/entered-header.js';
import { useLive } from './server/use-live.js';
import { useMayAct } from './server/use-may-act.js';
import { SignIn } from './sign-in.js';
import { TaskView } from './task/task-view.js';
import { DashboardContext } from './context.js';

export function App(): ReactNode {
  const [revision, refresh] = useReducer((count: number) => count + 1, 0);
  const { data: overview, error } = useLive<Overview>('overview', revision);
  const { id, tenant, isOperator } = overview?.viewer ?? {};
  const mayAct = useMayAct(id);
  const address = useAddress();
  const taskId = address.get('task');
  const asked = ['tasks', 'attention'].find((one) => isOperator && one === address.get('view'));
  const view = taskId ? 'task' : (asked ?? 'inbox');
  const tab = (name: string, label: string, { count = 0, hasMore }: Partial<Count> = {}): ReactNode => (
    <a href={addressOf({ view: name })} aria-current={view === name && 'page'}>
      {label} {count > 0 && <span className={`count ${name}`}>{hasMore ? `${count}+` : count}</span>}
    </a>
  );

  return (
    <>
      <header className="top">
        <span className="logo">A2A</span>
        {overview && (
          <>
            <nav aria-label="Views">
              {tab('inbox', 'Inbox', overview.inbox)}
              {isOperator && tab('attention', 'Attention', overview.attention)}
              {isOperator && tab('tasks', 'All tasks')}
            </nav>
            <span className="viewer hint">
              {[id, tenant, mayAct === false && 'Read only'].filter(Boolean).join(' · ')}
            </span>
            {enteredHeader() && (
              <button
                type="button"
                className="small"
                onClick={() => {
                  enterHeader(undefined);
                  location.reload();
                }}
              >
                Sign out
              </button>
            )}
          </>
        )}
      </header>
      <main>
        {error?.isDenial && <SignIn refusal={error} hasTried={revision > 0} onEntered={refresh} />}
        {error && !error.isDenial && (
          <p role="alert" className="notice">
            <strong>Reconnecting…</strong> {error.message} What you see may be out of date.
          </p>
        )}
        {overview?.health.ready === false && (
          <p role="alert" className="notice error">
            <strong>The app is not ready for work.</strong> {overview.health.reason}
          </p>
        )}
        {overview && (
          <DashboardContext value={{ overview, mayAct, revision, refresh }}>
            {taskId && <TaskView key={taskId} id={taskId} />}
            {view === 'tasks' && <AllTasks address={address} />}
            {view === 'attention' && <Attention address={address} />}
            {view === 'inbox' && <Inbox address={address} />}
          </DashboardContext>
        )}
      </main>
    </>
  );
}
