import { ForbiddenException } from '@nestjs/common';
import { mayAnswer, type TaskRecord } from '../../tasks/app/index.js';
import { tenantOf, type Caller } from '../../tasks/caller.js';
import type { DashboardOptions } from './options.js';

const NAMELESS =
  "The app does not know who you are. The dashboard's guard has to set request.user, or the identify option has to name you.";

/** Someone whom the guards have let in. */
export interface Viewer {
  caller: Caller | undefined;
  /** With one, no task of another tenant exists for them. */
  tenant: string | undefined;
  /** Anyone else sees only what is or was assigned to them. */
  isOperator: boolean;
}

export async function viewerOf(
  caller: Caller | undefined,
  isOperator: DashboardOptions['isOperator'],
): Promise<Viewer> {
  const tenant = tenantOf(caller) ?? undefined;
  return { caller, tenant, isOperator: !isOperator || Boolean(await isOperator(named({ caller }))) };
}

/** All that is done is recorded under a name. */
export function named({ caller }: Pick<Viewer, 'caller'>): Caller {
  if (!caller) throw new ForbiddenException(NAMELESS);
  return caller;
}

export function assertOperator({ isOperator }: Viewer): void {
  if (!isOperator) throw new ForbiddenException('Only an operator may do this.');
}

/** Why the viewer cannot answer the task's open question, if they cannot. */
export function whyNotAnswer(
  task: Pick<TaskRecord, 'caller' | 'question'>,
  viewer: Viewer,
): string | undefined {
  const { caller, isOperator } = viewer;
  if (mayAnswer(task, caller) && (isOperator || task.question?.assignment)) return undefined;
  if (task.question?.answeredBy !== 'app') return 'Only the caller can answer this.';
  if (!caller) return NAMELESS;
  return caller.id === task.caller?.id
    ? 'This is your own request, so someone else has to answer it.'
    : 'This question is for someone else to answer.';
}
