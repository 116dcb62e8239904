import { createContext, use } from 'react';
import type { Overview, TaskRow } from '../../../a2a/src/dashboard/views.js';

interface Dashboard {
  overview: Overview;
  /** For `useLive`. */
  revision: number;
  /** Has every part of the page ask the server now. */
  refresh: () => void;
}

export const DashboardContext = createContext<Dashboard | undefined>(undefined);

/** What all views share. They are drawn only once the guards have let the operator in. */
export function useDashboard(): Dashboard {
  return use(DashboardContext)!;
}

/** A skill that is no longer served has only its id. */
export function namesOf(
  { agents }: Overview,
  { agentId, skillId, callerId }: TaskRow,
): Record<'agent' | 'skill' | 'caller', string> {
  const agent = agents.find(({ id }) => id === agentId);
  return {
    agent: agent?.name ?? agentId,
    skill: agent?.skills.find(({ id }) => id === skillId)?.name ?? skillId ?? 'No skill chosen',
    caller: callerId ?? 'an anonymous caller',
  };
}
