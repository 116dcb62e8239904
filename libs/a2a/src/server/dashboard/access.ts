import { ForbiddenException } from '@nestjs/common';
import type { HttpRequest } from '../protocol/bindings/exchange.js';
import { Pipeline, type PipelineSettings } from '../../skills/pipeline/index.js';
import { tenantOf, type Caller } from '../../tasks/caller.js';
import { A2aError } from '../../wire/errors.js';
import { mayAnswer, type TaskRecord } from '../../tasks/app/index.js';
import type { DashboardOptions } from './options.js';
import { DASHBOARD_HEADER } from './views.js';

/** Refuses a call, or says who has made it. */
type Access = (request: HttpRequest) => Promise<Viewer>;

/** What guards see as the controller and its method. */
class A2aDashboard {
  handle(): void {}
}

export async function dashboardAccess(
  { guards, isOperator }: DashboardOptions,
  settings: Omit<PipelineSettings, 'agentGuards'>,
  publicUrl: string | undefined,
): Promise<Access> {
  const agentGuards = await Promise.all(guards.map((guard) => settings.nest.provide(guard)));
  const target = { prototype: A2aDashboard.prototype, method: 'handle' };
  const pipeline = new Pipeline(target, [], { ...settings, agentGuards });
  return async (http) => {
    if (!isFromOwnOrigin(http, publicUrl)) {
      throw new A2aError(
        'PermissionDenied',
        'The dashboard takes calls only from its own page. If a proxy changes the Host header, set publicUrl.',
      );
    }
    const { caller } = await pipeline.admit(http.request, http.reply, undefined);
    const tenant = tenantOf(caller) ?? undefined;
    return { caller, tenant, isOperator: !isOperator || Boolean(await isOperator(named({ caller }))) };
  };
}

/**
 * The browser sends the operator's cookies whichever page calls, and the app's CORS settings may let that page
 * add our header. A browser says outright where a call comes from, but only over HTTPS and on localhost.
 */
function isFromOwnOrigin({ headers, origin }: HttpRequest, publicUrl: string | undefined): boolean {
  if (headers[DASHBOARD_HEADER] === undefined) return false;
  if (headers['sec-fetch-site'] !== undefined) return headers['sec-fetch-site'] === 'same-origin';
  const own = [origin, publicUrl ?? origin].map((url) => new URL(url).origin);
  return headers.origin === undefined || own.includes(String(headers.origin));
}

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
