import { createContext, use } from 'react';
import type { Overview, SkillOfTask, TaskRow } from '../../../a2a/src/server/dashboard/views.js';

interface Dashboard {
  overview: Overview;
  /** False for someone who may only look, and `undefined` until the server has said. */
  mayAct: boolean | undefined;
  /** For `useLive`. */
  revision: number;
  /** Has every part of the page ask the server now. */
  refresh: () => void;
}

export const DashboardContext = createContext<Dashboard | undefined>(undefined);

/** What all views share. They are drawn only once the guards have let the viewer in. */
export function useDashboard(): Dashboard {
  return use(DashboardContext)!;
}

/** A skill that is no longer served has only its id. */
export function namesOf(
  { agents, viewer }: Overview,
  { agentId, skillId, callerId, tenant }: SkillOfTask & Pick<TaskRow, 'callerId' | 'tenant'>,
): Record<'agent' | 'skill' | 'caller', string> {
  const agent = agents.find(({ id }) => id === agentId);
  return {
    agent: agent?.name ?? agentId,
    skill: agent?.skills.find(({ id }) => id === skillId)?.name ?? skillId ?? 'No skill chosen',
    caller:
      (callerId ?? 'an anonymous caller') +
      (tenant === undefined || tenant === viewer.tenant ? '' : ` (${tenant})`),
  };
}
