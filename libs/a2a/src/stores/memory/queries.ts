import type { SkillRef, TaskFilter, TaskHead } from '../../tasks/store.js';

export function matches(head: TaskHead, filter: TaskFilter): boolean {
  const {
    agentId,
    contextId,
    callerId,
    states,
    skills,
    answeredBy,
    updatedFrom = -Infinity,
    updatedBefore = Infinity,
  } = filter;
  const { skill } = head;
  return (
    (agentId === undefined || head.agentId === agentId) &&
    (contextId === undefined || head.contextId === contextId) &&
    (callerId === undefined || head.callerId === callerId) &&
    (!states || states.includes(head.state)) &&
    (!skills ||
      skills.some((one) => one?.id === skill?.id && (one?.version ?? skill?.version) === skill?.version)) &&
    (!answeredBy || (head.answeredBy ?? answeredBy) === answeredBy) &&
    head.updatedAt >= updatedFrom &&
    head.updatedAt < updatedBefore
  );
}

export function newestFirst(
  a: Pick<TaskHead, 'updatedAt' | 'id'>,
  b: Pick<TaskHead, 'updatedAt' | 'id'>,
): number {
  return b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : a.id > b.id ? -1 : 0);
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
