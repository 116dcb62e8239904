import { useEffect, useState, type ReactNode } from 'react';

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;
const RELATIVE = new Intl.RelativeTimeFormat('en');
const TICK_MS = 10_000;

type When = string | number;

/** The time of day, with the date unless it is today. */
export function Time({ at }: { at: When }): ReactNode {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time dateTime={date.toJSON()}>
      {date.toLocaleString(
        [],
        isToday ? { timeStyle: 'medium' } : { dateStyle: 'medium', timeStyle: 'short' },
      )}
    </time>
  );
}

/** "5 minutes ago" or "in 3 days", kept up to date. */
export function RelativeTime({ at }: { at: When }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(at);
  const ms = date.getTime() - now;
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  return (
    <time dateTime={date.toJSON()} title={date.toLocaleString()}>
      {unit ? RELATIVE.format(Math.round(ms / unit[1]), unit[0]) : 'now'}
    </time>
  );
}
