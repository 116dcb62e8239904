import type { ReactNode } from 'react';
import type { TaskRows } from '../../../../a2a/src/dashboard/views.js';
import { RelativeTime } from '../../content/time.js';
import { addressOf } from '../../page/address.js';
import { namesOf, useDashboard } from '../context.js';
import { useLive } from '../server/use-live.js';
import { StateBadge } from '../state-badge.js';

interface Props {
  address: URLSearchParams;
  /** What to ask the server for. */
  query: Record<string, string>;
  /** Shown where there is no task. */
  children: ReactNode;
}

/** One page of tasks, with links to the others. */
export function TaskList({ address, query, children }: Props): ReactNode {
  const { overview, revision } = useDashboard();
  const { data, error } = useLive<TaskRows>(`tasks?${new URLSearchParams(query)}`, revision);
  const pageAt = (cursor: string | undefined): string =>
    addressOf({ ...Object.fromEntries(address), cursor });
  const toTop = (): void => scrollTo(0, 0);

  return (
    <>
      {!!error?.status && (
        <p role="alert" className="notice error">
          {error.message}
        </p>
      )}
      {!data && !error && <p className="empty">Loading…</p>}
      {data?.rows.length === 0 && (
        <div className="card">
          <div className="empty">
            {data.cursor ? 'Nothing on this page. There may be older tasks.' : children}
          </div>
        </div>
      )}
      {!!data?.rows.length && (
        <ul className="rows" aria-label="Tasks">
          {data.rows.map((row) => {
            const { agent, skill, caller } = namesOf(overview, row);
            return (
              <li key={row.id}>
                <a href={addressOf({ task: row.id })}>
                  <span className="what">
                    <strong>{skill}</strong>
                    {row.note && <span className="note">{row.note}</span>}
                    <span className="hint">
                      From {caller}
                      {overview.agents.length > 1 && ` · ${agent}`}
                    </span>
                  </span>
                  <StateBadge task={row} />
                  <RelativeTime at={row.updatedAt} />
                </a>
              </li>
            );
          })}
        </ul>
      )}
      {(address.has('cursor') || data?.cursor) && (
        <nav className="actions pages" aria-label="Pages">
          {address.has('cursor') && (
            <a className="button" href={pageAt(undefined)} onClick={toTop}>
              Newest
            </a>
          )}
          {data?.cursor && (
            <a className="button" href={pageAt(data.cursor)} onClick={toTop}>
              Older
            </a>
          )}
        </nav>
      )}
    </>
  );
}
