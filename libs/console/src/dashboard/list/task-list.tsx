import { use, type ReactNode } from 'react';
import type { TaskRows } from '../../../../a2a/src/server/dashboard/views.js';
import { RelativeTime } from '../../content/time.js';
import { Wording } from '../../content/wording.js';
import { addressOf } from '../../page/address.js';
import { namesOf, useDashboard } from '../context.js';
import { useLive } from '../server/use-live.js';
import { StateBadge } from '../state-badge.js';
import { keepPlace, returnToPlace } from './place.js';
import { useSteadyRows, type SteadyRow } from './steady-rows.js';

interface Props {
  view: 'inbox' | 'attention' | 'tasks';
  address: URLSearchParams;
  filters: ReactNode;
  /** Shown where there is no task, and no filter is the reason. */
  children: ReactNode;
}

/** One page of tasks, with links to the others. */
export function TaskList(props: Props): ReactNode {
  const path = `tasks?${new URLSearchParams({ ...Object.fromEntries(props.address), view: props.view })}`;
  const { data, error } = useLive<TaskRows>(path, useDashboard().revision);
  return (
    <>
      <search className="filters">{props.filters}</search>
      {data ? <Page key={path} {...props} latest={data} /> : !error && <p className="empty">Loading…</p>}
      {!!error?.status && (
        <p role="alert" className="notice error">
          {error.message}
        </p>
      )}
    </>
  );
}

function Page({ view, address, latest, children }: Props & { latest: TaskRows }): ReactNode {
  const { rows, next, previous, isBehind, catchUp } = useSteadyRows(latest, view !== 'tasks');
  const pageLink = (label: string, cursor: { after?: string; before?: string }): ReactNode => (
    <a
      className="button"
      href={addressOf({ ...Object.fromEntries(address), after: undefined, before: undefined, ...cursor })}
      onClick={() => scrollTo(0, 0)}
    >
      {label}
    </a>
  );
  const isFiltered = [...address.keys()].some((name) => name !== 'view');
  return (
    <div className="list">
      {isBehind && (
        <button type="button" className="primary small catch-up" onClick={catchUp}>
          Show changes
        </button>
      )}
      {rows.length === 0 ? (
        <div className="card">
          <div className="empty">
            {(next ?? previous) ? 'Nothing on this page.' : isFiltered ? 'No task matches.' : children}
          </div>
        </div>
      ) : (
        <ul ref={returnToPlace} className="rows" aria-label="Tasks">
          {rows.map((row) => (
            <Row key={row.id} row={row} hasBadge={view !== 'inbox'} />
          ))}
        </ul>
      )}
      {(next ?? previous) && (
        <nav className="actions pages" aria-label="Pages">
          {previous && pageLink('Previous', { before: previous })}
          {next && pageLink('Next', { after: next })}
        </nav>
      )}
    </div>
  );
}

/** All rows of an inbox are in one state, so they show their deadlines in its place. */
function Row({ row, hasBadge }: { row: SteadyRow; hasBadge: boolean }): ReactNode {
  const { overview } = useDashboard();
  const { agent, skill, caller } = namesOf(overview, row);
  const terms = use(Wording);
  const request = row.summary.map(({ name, value }) =>
    name === undefined ? value : `${terms.name(name)}: ${value}`,
  );
  const deadline = row.until && (
    <span className="badge" data-state="asked">
      Due <RelativeTime at={row.until} />
    </span>
  );
  return (
    <li data-gone={row.isGone || undefined}>
      <a href={addressOf({ task: row.id })} onClick={() => keepPlace(row.id)}>
        <span className="what">
          <span>
            <strong>{skill}</strong> {request.join(' · ')}
          </span>
          {row.note && <span className={row.isNoteOld ? 'note old' : 'note'}>{row.note}</span>}
          <span className="hint">
            From {caller}
            {overview.agents.length > 1 && ` · ${agent}`}
          </span>
        </span>
        <span className="stand">
          {row.isGone ? (
            <span className="badge">No longer here</span>
          ) : hasBadge ? (
            <StateBadge task={row} />
          ) : (
            deadline
          )}
        </span>
        <RelativeTime at={row.updatedAt} />
      </a>
    </li>
  );
}
