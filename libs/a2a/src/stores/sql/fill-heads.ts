import { tenantOf, type Caller } from '../../tasks/caller.js';
import { summaryOf } from '../../tasks/summary.js';
import type { AnsweredBy, HeadChange } from '../../tasks/store.js';
import type { Part } from '../../wire/types.js';
import type { Session } from './migrations.js';
import { changedColumns } from './rows.js';
import { UNFINISHED_SQL } from './tables.js';

const TASKS_AT_ONCE = 2000;
const BYTES_AT_ONCE = 8 * 1024 * 1024;

/** What this needs of format 1's entries. */
type OldEntry =
  | { type: 'assigned'; caller?: Caller }
  | { type: 'message'; message: { parts: Part[] }; input?: boolean }
  | { type: 'status'; question?: { answeredBy?: AnsweredBy } }
  | { type: 'action'; action: string }
  | { type: 'undo'; state: string };

/** The two statements that the databases spell differently. Each takes a JSON list as `$1`. */
export interface FillSql {
  /** A query for the texts in the list. */
  ids: string;
  /** Sets the `FILLED` columns from a list of objects that have them and an `id`. */
  update: string;
}

export const FILLED = ['answered_by', 'tenant_key', 'long_tenant', 'attention', 'summary'];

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
    for (let start = 0, end = 0; start < wanted.length; start = end) {
      let bytes = Number(wanted[end++]!.bytes);
      while (end < wanted.length && (bytes += Number(wanted[end]!.bytes)) <= BYTES_AT_ONCE) end++;
      await fill(session, sql, wanted.slice(start, end));
    }
  }
}

async function fill(session: Session, sql: FillSql, tasks: { id: string; state: string }[]): Promise<void> {
  const logs = new Map(tasks.map(({ id }) => [id, [] as string[]]));
  const runs = await session.rows<{ task_id: string; entries: string }>(
    `SELECT task_id, entries FROM ${session.prefix}log WHERE task_id IN (${sql.ids}) ORDER BY task_id, version`,
    JSON.stringify([...logs.keys()]),
  );
  for (const { task_id: id, entries } of runs) logs.get(id)!.push(entries);
  const rows = tasks.map(({ id, state }) => {
    const entries = logs
      .get(id)!
      .flatMap((run) => run.split('\n').map((text) => JSON.parse(text) as OldEntry));
    return { id, ...changedColumns({ after: 'unfinished', head: headOf(state, entries) }) };
  });
  await session.rows(sql.update, JSON.stringify(rows));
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
  return {
    tenant: tenantOf(caller),
    answeredBy: state === 'input-required' || state === 'auth-required' ? answeredBy : null,
    attention: isLeftDone ? 'undo' : state === 'failed' && !isRetried ? 'failed' : null,
    summary: summaryOf(input ?? []),
  };
}
