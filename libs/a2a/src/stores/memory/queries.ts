import type { HeadChange, SkillRef, TaskFilter, TaskHead } from '../../tasks/store.js';
import { searchable } from '../search.js';

/** All that a task is found by. */
export interface Findable extends Pick<HeadChange, 'assignees' | 'summary'> {
  head: TaskHead;
}

export function matches(filter: TaskFilter): (task: Findable) => boolean {
  const { agentId, contextId, callerId, tenant, states, skills, answeredBy, attention } = filter;
  const { updatedFrom = -Infinity, updatedBefore = Infinity } = filter;
  const text = filter.text && searchable(filter.text);
  return ({ head, head: { skill }, assignees, summary }) =>
    (agentId === undefined || head.agentId === agentId) &&
    (contextId === undefined || head.contextId === contextId) &&
    (callerId === undefined || head.callerId === callerId) &&
    (tenant === undefined || head.tenant === tenant) &&
    (!states || states.includes(head.state)) &&
    (!skills ||
      skills.some((one) => one?.id === skill?.id && (one?.version ?? skill?.version) === skill?.version)) &&
    (!answeredBy || head.answeredBy === answeredBy) &&
    (!attention || attention.some((one) => one === head.attention)) &&
    (!filter.assignees || filter.assignees.some((one) => assignees.includes(one))) &&
    head.updatedAt >= updatedFrom &&
    head.updatedAt < updatedBefore &&
    (!text || searchable(summary).includes(text));
}

export function countBySkill(heads: TaskHead[]): { skill: SkillRef | null; count: number }[] {
  const counts = new Map<string, { skill: SkillRef | null; count: number }>();
  for (const { skill } of heads) {
    const key = skill ? `${skill.version} ${skill.id}` : '';
    counts.set(key, { skill, count: (counts.get(key)?.count ?? 0) + 1 });
  }
  return [...counts.values()];
}

export function due<T extends { dueAt: number | null }>(all: T[], now: number, limit: number): T[] {
  return all
    .filter(({ dueAt }) => dueAt !== null && dueAt <= now)
    .sort((a, b) => (a.dueAt ?? 0) - (b.dueAt ?? 0))
    .slice(0, limit);
}
