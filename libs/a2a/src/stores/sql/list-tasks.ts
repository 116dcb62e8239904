import { sql, type Expression, type SqlBool } from 'kysely';
import type { SkillRef, TaskFilter, TaskHead, TaskPage } from '../../tasks/store.js';
import { isFinal } from '../../wire/states.js';
import type { TaskState } from '../../wire/types.js';
import { listingOrder, searchable } from '../search.js';
import { table, type Database, type TaskIndex } from './database.js';
import { toHead, toSkill, toTime } from './rows.js';
import { ownerSql, STORED_STATES, type CountRow, type TaskRow } from './tables.js';
import { escapeText, keyOf, toKeyed, unescapeText } from './text.js';

const ALL_STATES = Object.keys(STORED_STATES) as TaskState[];
/** SQLite takes at most 500 in one union. */
const RANGES_AT_ONCE = 100;

/**
 * An index is in listing order only within a range: one state of one agent, say. Taking a page from each range
 * and merging them lets a few indexes serve every filter, at a cost that does not grow with the table.
 */
export async function listTasks(db: Database, filter: TaskFilter, asked: TaskPage): Promise<TaskHead[]> {
  // The limit may be the app's, and neither database takes `Infinity` or a fraction.
  const page = { ...asked, limit: Math.min(Math.ceil(asked.limit), Number.MAX_SAFE_INTEGER) };
  const pages = (await rangesOf(db, filter)).map((range) => pageOf(db, range, page));
  const heads = new Map<string, TaskHead>();
  while (pages.length > 0) {
    // A task may be in the ranges of several assignees.
    const union = filter.assignees ? sql` union ` : sql` union all `;
    const merged = sql<TaskRow>`${sql.join(pages.splice(0, RANGES_AT_ONCE), union)}
      order by ${orderOf('updated_at', 'id', page)} limit ${page.limit}`;
    for (const row of await db.run(merged.compile(db.build))) heads.set(row.id, toHead(row));
  }
  return [...heads.values()].sort(listingOrder(page.oldestFirst)).slice(0, page.limit);
}

export async function countTasks(
  db: Database,
  filter: TaskFilter,
): Promise<{ skill: SkillRef | null; count: number }[]> {
  const { agentId, callerId, tenant, skills, states = ALL_STATES, ...others } = filter;
  // A caller's finished tasks can be any number, so the tables keep their count.
  const isKept =
    typeof callerId === 'string' &&
    tenant !== undefined &&
    Object.values(others).every((one) => one === undefined);
  const conditions = conditionsOf(db, {
    ...filter,
    states: isKept ? states.filter((state) => !isFinal(state)) : states,
  });
  const index = filter.assignees ? undefined : indexFor(filter);
  if (filter.assignees) {
    const keys = filter.assignees.map((one) => toKeyed(one).key);
    const assignees = sql.table(table(db, 'assignees'));
    conditions.push(
      sql`id in (select task_id from ${assignees} where ${db.oneOf(sql.ref('assignee_key'), keys)})`,
    );
  } else if (index === 'by_agent' && agentId === undefined) {
    conditions.push(db.oneOf(sql.ref('agent_id'), (await storedAgents(db)).map(escapeText)));
  }
  let counts = sql`select skill_id, skill_version, count(*) as count from ${db.tasksBy(index)}
    where ${all(conditions)} group by skill_id, skill_version`;
  if (isKept) {
    const asked = sql`(select cast(${toKeyed(callerId).key} as text) as caller_key,
      cast(${keyOf(tenant)} as text) as tenant_key) as asked`;
    const kept = conditionsOf(db, { agentId, skills, states });
    counts = sql`${counts} union all select skill_id, skill_version, count from ${sql.table(table(db, 'counts'))}
      where owner = (select ${sql.raw(ownerSql('asked'))} from ${asked}) and ${all(kept)}`;
  }
  const query = sql<CountRow>`select skill_id, skill_version, sum(count) as count from (${counts}) as counts
    group by skill_id, skill_version having sum(count) > 0`;
  const rows = await db.run(query.compile(db.build));
  return rows.map((row) => ({ skill: toSkill(row), count: Number(row.count) }));
}

async function rangesOf(db: Database, filter: TaskFilter): Promise<TaskFilter[]> {
  if (filter.assignees) return [...new Set(filter.assignees)].map((one) => ({ ...filter, assignees: [one] }));
  const index = indexFor(filter);
  let ranges = [...new Set(filter.states ?? ALL_STATES)].map((state) => ({ ...filter, states: [state] }));
  if (index === 'by_attention' || index === 'by_tenant_needs') {
    const kinds = [...new Set(filter.attention)];
    ranges = ranges.flatMap((range) => kinds.map((kind) => ({ ...range, attention: [kind] })));
  }
  if (index === 'by_context' || filter.agentId !== undefined) return ranges;
  return (await storedAgents(db)).flatMap((agentId) => ranges.map((range) => ({ ...range, agentId })));
}

function pageOf(db: Database, range: TaskFilter, page: TaskPage): Expression<unknown> {
  const [assignee] = range.assignees ?? [];
  const [time, id] = assignee === undefined ? ['updated_at', 'id'] : ['assigned_at', 'task_id'];
  const order = orderOf(time, id, page);
  const place: Expression<SqlBool>[] = [];
  if (assignee !== undefined) place.push(sql`assignee_key = ${toKeyed(assignee).key}`);
  if (page.after) {
    const beyond = sql.raw(`(${time}, ${id}) ${page.oldestFirst ? '>' : '<'}`);
    place.push(sql`${beyond} (${toTime(page.after.updatedAt)}, ${escapeText(page.after.id)})`);
  }
  const source =
    assignee === undefined
      ? sql`${db.tasksBy(indexFor(range))} where`
      : sql`${db.assignedTasks(all(place), order)} where id = task_id and`;
  return sql`select * from (select t.* from ${source} ${all([...conditionsOf(db, range), ...place])}
    order by ${order} limit ${page.limit}) as page`;
}

function orderOf(time: string, id: string, { oldestFirst }: TaskPage): Expression<unknown> {
  const direction = oldestFirst ? 'asc' : 'desc';
  return sql.raw(`${time} ${direction}, ${id} ${direction}`);
}

/** The index that is likely to hold the fewest tasks beside those that match. */
function indexFor({ contextId, callerId, tenant, answeredBy, attention }: TaskFilter): TaskIndex {
  if (contextId !== undefined) return 'by_context';
  if (attention?.length) return typeof tenant === 'string' ? 'by_tenant_needs' : 'by_attention';
  if (typeof callerId === 'string') return 'by_caller';
  if (typeof tenant === 'string') return answeredBy ? 'by_tenant_inbox' : 'by_tenant';
  return answeredBy ? 'by_answerer' : 'by_agent';
}

/** All of the filter but its assignees. */
function conditionsOf(db: Database, filter: TaskFilter): Expression<SqlBool>[] {
  const { agentId, contextId, callerId, tenant, states, skills, answeredBy, attention, text } = filter;
  const { updatedFrom, updatedBefore } = filter;
  const isNarrower = ['by_caller', 'by_context'].includes(indexFor(filter));
  // Shown that a caller has most of the tasks, Postgres would pass over its index even for a state that it has none in.
  const keyed = (column: string, value: string | null): Expression<SqlBool> =>
    value === null
      ? sql`${sql.raw(column)} is null`
      : sql`${sql.raw(column)} = (select ${toKeyed(value).key})`;
  // SQLite refuses to read through an index for a condition that it sees to be false.
  const among = (column: string, values: readonly string[]): Expression<SqlBool> =>
    sql`${sql.raw(column)} in (${sql.join(values.length > 0 ? values : [''])})`;
  return [
    agentId !== undefined && sql<SqlBool>`agent_id = ${escapeText(agentId)}`,
    contextId !== undefined && keyed('context_key', contextId),
    callerId !== undefined && keyed('caller_key', callerId),
    // As an expression it fits no index, or Postgres might read a whole tenant for one caller's or context's tasks.
    tenant !== undefined && keyed(isNarrower ? "tenant_key || ''" : 'tenant_key', tenant),
    states &&
      among(
        'state',
        states.map((state) => STORED_STATES[state]),
      ),
    attention && among('attention', attention),
    answeredBy && sql<SqlBool>`answered_by = ${answeredBy}`,
    updatedFrom !== undefined && sql<SqlBool>`updated_at >= ${toTime(updatedFrom)}`,
    updatedBefore !== undefined && sql<SqlBool>`updated_at < ${toTime(updatedBefore)}`,
    !!text && db.contains(sql.ref('summary'), searchable(text)),
    skills && sql<SqlBool>`(${sql.join([sql`1 = ${0}`, ...skills.map(isOfSkill)], sql` or `)})`,
  ].filter((condition) => !!condition);
}

function isOfSkill(skill: { id: string; version?: number } | null): Expression<SqlBool> {
  if (skill === null) return sql`skill_id is null`;
  const sameId = sql<SqlBool>`skill_id = ${escapeText(skill.id)}`;
  return skill.version === undefined ? sameId : sql`${sameId} and skill_version = ${skill.version}`;
}

function all(conditions: Expression<SqlBool>[]): Expression<SqlBool> {
  return sql`${sql.join(conditions, sql` and `)}`;
}

/** Hops through the index from one agent to the next, where `DISTINCT` would read all of it. */
async function storedAgents(db: Database): Promise<string[]> {
  const tasks = sql.table(table(db, 'heads'));
  const query = sql<{ id: string }>`
    with recursive agents(id) as (
      select min(agent_id) from ${tasks}
      union all
      select (select min(agent_id) from ${tasks} where agent_id > agents.id) from agents where id is not null
    )
    select id from agents where id is not null`;
  return (await db.run(query.compile(db.build))).map((row) => unescapeText(row.id));
}
