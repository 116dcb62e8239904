import { keysOfUnassigned } from '../../tasks/assignees.js';
import { tenantOf, type Caller } from '../../tasks/caller.js';
import { digest } from '../../tasks/format/index.js';
import { summaryOf } from '../../tasks/summary.js';
import { keyInTenant } from '../../tasks/tenant-key.js';
import type { AnsweredBy, HeadChange } from '../../tasks/store.js';
import type { Part } from '../../wire/types.js';
import type { Session } from './migrations.js';
import { changedColumns, inBatches } from './rows.js';
import { UNFINISHED_SQL, type LogRow } from './tables.js';

const TASKS_AT_ONCE = 2000;
const BYTES_AT_ONCE = 8 * 1024 * 1024;

/** What this needs of format 1's entries. */
type OldEntry =
  | { type: 'assigned'; caller?: Caller }
  | { type: 'message'; message: { parts: Part[] }; input?: boolean }
  | { type: 'status'; question?: { answeredBy?: AnsweredBy } }
  | { type: 'action'; action: string }
  | { type: 'undo'; state: string }
  | { type: 'retry'; of: string }
  | { type: 'event' };

type Run = Omit<LogRow, 'entries'> & { entries: OldEntry[] };

/** The statements that the databases spell differently. Each takes a JSON list as `$1`. */
export interface FillSql {
  /** A query for the texts in the list. */
  ids: string;
  /** Sets the `FILLED` columns from a list of objects that have them and an `id`. */
  update: string;
  /** Sets `message_key` from a list of log rows. */
  rekey: string;
}

export const FILLED = ['answered_by', 'tenant_key', 'long_tenant', 'attention', 'assignees', 'summary'];

/**
 * Gives the tasks of format 1 the columns that format 2 adds, from their logs. The logs are read here and not in SQL,
 * whose JSON functions refuse NUL and lone surrogates. A finished task with nothing to add is left as it is.
 */
export async function fillHeads(session: Session, sql: FillSql): Promise<void> {
  const p = session.prefix;
  for (let after = ''; ;) {
    const page = await session.rows<{ id: string; state: string; bytes: number | string | null }>(
      `SELECT id, state, (
        SELECT CASE WHEN state IN ${UNFINISHED_SQL} OR state = 'failed'
          OR count(CASE WHEN entries LIKE '%"tenant":%' OR entries LIKE '%"type":"undo"%' THEN 1 END) > 0
          THEN sum(octet_length(entries)) END
        FROM ${p}log WHERE task_id = id
      ) AS bytes FROM ${p}heads WHERE id > $1 ORDER BY id LIMIT ${TASKS_AT_ONCE}`,
      after,
    );
    if (page.length === 0) return;
    after = page.at(-1)!.id;
    const wanted = page.filter(({ bytes }) => bytes !== null);
    for (const batch of inBatches(wanted, ({ bytes }) => Number(bytes), BYTES_AT_ONCE))
      await fill(session, sql, batch);
  }
}

async function fill(session: Session, sql: FillSql, tasks: { id: string; state: string }[]): Promise<void> {
  const logs = new Map(tasks.map(({ id }) => [id, [] as Run[]]));
  const rows = await session.rows<LogRow>(
    `SELECT * FROM ${session.prefix}log WHERE task_id IN (${sql.ids}) ORDER BY task_id, version`,
    JSON.stringify([...logs.keys()]),
  );
  for (const row of rows) {
    const entries = row.entries.split('\n').map((text) => JSON.parse(text) as OldEntry);
    logs.get(row.task_id)!.push({ ...row, entries });
  }
  const [heads, keys]: [object[], object[]] = [[], []];
  for (const { id, state } of tasks) {
    const runs = logs.get(id)!;
    const head = headOf(
      state,
      runs.flatMap(({ entries }) => entries),
    );
    heads.push({ id, ...changedColumns({ after: 'unfinished', head }) });
    if (typeof head.tenant === 'string') keys.push(...keysInTenant(runs, head.tenant));
  }
  await session.rows(sql.update, JSON.stringify(heads));
  if (keys.length > 0) await session.rows(sql.rekey, JSON.stringify(keys));
}

/** The keys of messages and of `start` now hold the tenant. Those of events and retries are made from a task's id. */
function keysInTenant(runs: Run[], tenant: string): Omit<LogRow, 'entries'>[] {
  const retries = runs.flatMap(({ entries }) =>
    entries.flatMap((entry) => (entry.type === 'retry' ? digest(['retry', entry.of]) : [])),
  );
  return runs.flatMap(({ task_id, version, message_key: key, entries }) =>
    key === null || entries[0]?.type === 'event' || retries.includes(key)
      ? []
      : { task_id, version, message_key: keyInTenant(key, tenant) },
  );
}

function headOf(state: string, entries: OldEntry[]): Partial<HeadChange> {
  let [caller, answeredBy]: [Caller | undefined, AnsweredBy] = [undefined, 'caller'];
  let input: Part[] | undefined;
  let [isRetried, isLeftDone] = [false, false];
  for (const entry of entries) {
    if (entry.type === 'assigned') caller = entry.caller;
    else if (entry.type === 'status' && entry.question) answeredBy = entry.question.answeredBy ?? 'caller';
    else if (entry.type === 'action') isRetried ||= entry.action === 'retried';
    else if (entry.type === 'undo') isLeftDone ||= entry.state === 'failed' || entry.state === 'unknown';
    else if (entry.type === 'message' && (!input || entry.input))
      input = [...entry.message.parts, ...(input ?? [])];
  }
  const isWaiting = state === 'input-required' || state === 'auth-required';
  return {
    tenant: tenantOf(caller),
    answeredBy: isWaiting ? answeredBy : null,
    assignees: isWaiting && answeredBy === 'app' ? keysOfUnassigned(caller) : [],
    attention: isLeftDone ? 'undo' : state === 'failed' && !isRetried ? 'failed' : null,
    summary: summaryOf(input ?? []),
  };
}
