import { useReducer, type ReactNode } from 'react';
import type { Overview } from '../../../a2a/src/dashboard/views.js';
import { addressOf, useAddress } from '../page/address.js';
import { AllTasks } from './list/all-tasks.js';
import { Inbox } from './list/inbox.js';
import { enteredHeader, enterHeader } from './server/entered-header.js';
import { useLive } from './server/use-live.js';
import { SignIn } from './sign-in.js';
import { TaskView } from './task/task-view.js';
import { DashboardContext } from './context.js';

export function App(): ReactNode {
  const [revision, refresh] = useReducer((count: number) => count + 1, 0);
  const { data: overview, error } = useLive<Overview>('overview', revision);
  const address = useAddress();
  const taskId = address.get('task');
  const view = taskId ? 'task' : address.get('view') === 'tasks' ? 'tasks' : 'inbox';
  const { count = 0, hasMore } = overview?.inbox ?? {};

  return (
    <>
      <header className="top">
        <span className="logo">A2A</span>
        {overview && (
          <>
            <nav aria-label="Views">
              <a href={addressOf({ view: 'inbox' })} aria-current={view === 'inbox' && 'page'}>
                Inbox {count > 0 && <span className="count">{hasMore ? `${count}+` : count}</span>}
              </a>
              <a href={addressOf({ view: 'tasks' })} aria-current={view === 'tasks' && 'page'}>
                All tasks
              </a>
            </nav>
            <span className="operator hint">{overview.operatorId ?? 'Read only'}</span>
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
        {error?.isDenial && <SignIn refusal={error} onEntered={refresh} />}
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
          <DashboardContext value={{ overview, revision, refresh }}>
            {taskId && <TaskView key={taskId} id={taskId} />}
            {view === 'tasks' && <AllTasks address={address} />}
            {view === 'inbox' && <Inbox address={address} />}
          </DashboardContext>
        )}
      </main>
    </>
  );
}
