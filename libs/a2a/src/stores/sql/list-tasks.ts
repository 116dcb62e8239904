import { sql, type SelectQueryBuilder } from 'kysely';
import type { SkillRef, TaskFilter, TaskHead, TaskPage } from '../../tasks/store.js';
import type { TaskState } from '../../wire/types.js';
import { rowsOf, table, type Database } from './database.js';
import { toHead, toSkill, toTime } from './rows.js';
import { STORED_STATES, type Tables, type TaskRow } from './tables.js';
import { escapeText, toKeyed, unescapeText } from './text.js';

const ALL_STATES = Object.keys(STORED_STATES) as TaskState[];

/**
 * Each index is in listing order only within one state and, but for the context's, one agent. Taking
 * a page from each and merging them lets three indexes serve every filter.
 */
export async function listTasks(db: Database, filter: TaskFilter, page: TaskPage): Promise<TaskHead[]> {
  const states = [...new Set(filter.states ?? ALL_STATES)];
  if (states.length === 0) return [];
  const heads: TaskHead[] = [];
  for (const part of filter.contextId === undefined ? await byAgent(db, filter) : [filter]) {
    const pages = states.map((state) => sql`select * from ${pageOf(db, part, state, page).as('page')}`);
    const merged = sql<TaskRow>`${sql.join(pages, sql` union all `)}
      order by updated_at desc, id desc limit ${page.limit}`;
    for (const row of await db.run(merged.compile(db.build))) heads.push(toHead(row));
  }
  return heads.sort((a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : -1)).slice(0, page.limit);
}

export async function countTasks(
  db: Database,
  filter: TaskFilter,
): Promise<{ skill: SkillRef | null; count: number }[]> {
  const states = (filter.states ?? ALL_STATES).map((state) => STORED_STATES[state]);
  if (states.length === 0) return [];
  let query = matching(db, filter).where('state', 'in', states);
  if (indexFor(filter) === 'by_agent' && filter.agentId === undefined) {
    query = query.where(db.oneOf(sql.ref('agent_id'), (await storedAgents(db)).map(escapeText)));
  }
  const rows = await rowsOf(
    db,
    query
      .select(['skill_id', 'skill_version', (eb) => eb.fn.countAll().as('count')])
      .groupBy(['skill_id', 'skill_version']),
  );
  return rows.map((row) => ({ skill: toSkill(row), count: Number(row.count) }));
}

type TaskQuery<Row> = SelectQueryBuilder<Tables & { t: TaskRow }, 't', Row>;

function pageOf(db: Database, filter: TaskFilter, state: TaskState, page: TaskPage): TaskQuery<TaskRow> {
  let query = matching(db, filter).selectAll().where('state', '=', STORED_STATES[state]);
  if (page.after) {
    const { updatedAt, id } = page.after;
    query = query.where(sql<boolean>`(updated_at, id) < (${toTime(updatedAt)}, ${escapeText(id)})`);
  }
  return query.orderBy('updated_at', 'desc').orderBy('id', 'desc').limit(page.limit);
}

function indexFor(filter: TaskFilter): 'by_context' | 'by_caller' | 'by_agent' {
  if (filter.contextId !== undefined) return 'by_context';
  return typeof filter.callerId === 'string' ? 'by_caller' : 'by_agent';
}

/** Applies all of the filter but its states. */
function matching(db: Database, filter: TaskFilter): TaskQuery<object> {
  const { agentId, contextId, callerId, skills, updatedFrom, updatedBefore, answeredBy } = filter;
  let query: TaskQuery<object> = db.build.selectFrom(db.tasksBy(indexFor(filter)));
  if (agentId !== undefined) query = query.where('agent_id', '=', escapeText(agentId));
  if (contextId !== undefined) query = query.where('context_key', '=', toKeyed(contextId).key);
  if (callerId === null) query = query.where('caller_key', 'is', null);
  else if (callerId !== undefined) query = query.where('caller_key', '=', toKeyed(callerId).key);
  if (updatedFrom !== undefined) query = query.where('updated_at', '>=', toTime(updatedFrom));
  if (updatedBefore !== undefined) query = query.where('updated_at', '<', toTime(updatedBefore));
  if (answeredBy !== undefined && !db.additionsRemedy) {
    const known = sql`case when answered_version = version then answered_by end`;
    query = query.where(sql<boolean>`coalesce(${known} = ${answeredBy}, true)`);
  }
  if (skills === undefined) return query;
  return query.where((eb) =>
    eb.or(
      skills.map((skill) => {
        if (skill === null) return eb('skill_id', 'is', null);
        const sameId = eb('skill_id', '=', escapeText(skill.id));
        return skill.version === undefined ? sameId : sameId.and('skill_version', '=', skill.version);
      }),
    ),
  );
}

async function byAgent(db: Database, filter: TaskFilter): Promise<TaskFilter[]> {
  if (filter.agentId !== undefined) return [filter];
  return (await storedAgents(db)).map((agentId) => ({ ...filter, agentId }));
}

/** Hops through the index from one agent to the next, where `DISTINCT` would read all of it. */
async function storedAgents(db: Database): Promise<string[]> {
  const tasks = sql.table(table(db, 'tasks'));
  const query = sql<{ id: string }>`
    with recursive agents(id) as (
      select min(agent_id) from ${tasks}
      union all
      select (select min(agent_id) from ${tasks} where agent_id > agents.id) from agents where id is not null
    )
    select id from agents where id is not null`;
  return (await db.run(query.compile(db.build))).map((row) => unescapeText(row.id));
}
