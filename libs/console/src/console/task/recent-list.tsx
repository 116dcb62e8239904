import type { ReactNode } from 'react';
import type { PublishedSkill } from '../../../../a2a/src/wire/published-skills.js';
import { stateInWords } from '../../../../a2a/src/wire/states.js';
import { RelativeTime } from '../../content/time.js';
import type { ConsoleState } from '../session/console-state.js';
import type { RecentTask } from '../session/recent-tasks.js';

interface Props {
  state: ConsoleState;
  skills: PublishedSkill[];
  onOpen: (task: RecentTask) => void;
}

export function RecentList({ state, skills, onOpen }: Props): ReactNode {
  const tasks = state.recent.list();
  if (tasks.length === 0) return null;
  return (
    <section className="recent" aria-label="Recent tasks">
      <div className="section-head">
        <h2>Recent tasks</h2>
        <button type="button" className="link" onClick={() => state.forgetRecent()}>
          Forget
        </button>
      </div>
      <ul>
        {tasks.map((task) => (
          <li key={task.id}>
            <button
              type="button"
              className="choice"
              aria-current={task.id === state.session?.id}
              onClick={() => onOpen(task)}
            >
              <strong>{skills.find(({ id }) => id === task.skillId)?.name ?? 'Any skill'}</strong>
              <span className="said">{state.recent.summaries.get(task.id) || `…${task.id.slice(-6)}`}</span>
              <span>
                <span className="tone" data-state={task.state && stateInWords(task.state)}>
                  {task.state ? stateInWords(task.state) : 'unconfirmed'}
                </span>{' '}
                · <RelativeTime at={task.timestamp} />
              </span>
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}
