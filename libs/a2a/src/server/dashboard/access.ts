import type { HttpRequest } from '../protocol/bindings/exchange.js';
import { Pipeline, type PipelineSettings } from '../../skills/pipeline/index.js';
import type { Caller } from '../../tasks/caller.js';
import { A2aError } from '../../wire/errors.js';
import type { DashboardOptions } from './options.js';
import { DASHBOARD_HEADER } from './views.js';

/** Refuses a call, or gives the operator who made it, if `identify` knows one. */
export type Access = (request: HttpRequest) => Promise<Caller | undefined>;

/** What guards see as the controller and its method. */
class A2aDashboard {
  handle(): void {}
}

export async function dashboardAccess(
  guards: DashboardOptions['guards'],
  settings: Omit<PipelineSettings, 'agentGuards'>,
  publicUrl: string | undefined,
): Promise<Access> {
  const agentGuards = await Promise.all(
    guards.map(async (guard) => (typeof guard === 'function' ? settings.nest.provide(guard) : () => guard)),
  );
  const target = { prototype: A2aDashboard.prototype, method: 'handle' };
  const pipeline = new Pipeline(target, [], { ...settings, agentGuards });
  return async (http) => {
    if (!isFromOwnOrigin(http, publicUrl)) {
      throw new A2aError(
        'PermissionDenied',
        'The dashboard takes calls only from its own page. If a proxy changes the Host header, set publicUrl.',
      );
    }
    return (await pipeline.admit(http.request, http.reply, undefined)).caller;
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
