import { HttpException } from '@nestjs/common';
import type { Site } from '../http/router.js';
import { pageRoutes } from '../protocol/bindings/pages.js';
import type { HttpRequest, HttpResponse, HttpRoute } from '../protocol/bindings/exchange.js';
import type { AgentDescription } from '../../skills/declaration/index.js';
import { messageOf, type PipelineSettings } from '../../skills/pipeline/index.js';
import type { A2aTasks } from '../../tasks/app/index.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import type { Engine } from '../../tasks/scheduler/index.js';
import { logError } from '../../platform/telemetry/log-error.js';
import { A2aError, ERROR_CODES } from '../../wire/errors.js';
import type { Limits } from '../../wire/limits.js';
import { dashboardAccess, named, type Viewer } from './access.js';
import { Dashboard } from './dashboard.js';
import type { DashboardOptions } from './options.js';
import { ACTIONS, type ErrorBody } from './views.js';

interface DashboardServices {
  tasks: A2aTasks;
  engine: Engine;
  agents: AgentDescription[];
  pipeline: Omit<PipelineSettings, 'agentGuards'>;
  limits: Limits;
  publicUrl: string | undefined;
}

/** Gives the response's JSON, or nothing where there is no news. */
type Handler = (request: HttpRequest, viewer: Viewer) => Promise<object | undefined>;

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
};

/** The dashboard's routes: a page that is open and holds no data, and calls that pass the guards. */
export async function dashboardSite(options: DashboardOptions, services: DashboardServices): Promise<Site> {
  const { path } = options;
  const admit = await dashboardAccess(options, services.pipeline, services.publicUrl);
  const dashboard = new Dashboard(services.tasks, services.engine, services.agents);
  const call = (verb: HttpRoute['verb'], template: string, work: Handler): HttpRoute => ({
    verb,
    template: `/api${template}`,
    async answer(request) {
      try {
        const viewer = await admit(request);
        if (request.body.error) throw request.body.error;
        const result = await work(request, viewer);
        return result ? jsonResponse(200, result) : { status: 204, headers: { ...HEADERS } };
      } catch (error) {
        return jsonResponse(...failureOf(error));
      }
    },
  });
  const idOf = ({ params }: HttpRequest): string => params.id ?? '';
  const routes = [
    ...pageRoutes('dashboard', '', path.slice(path.lastIndexOf('/') + 1)),
    call('GET', '/overview', (_, viewer) => dashboard.overview(viewer)),
    // Changes nothing. A guard may let someone read and not write, and the page then shows no forms.
    call('POST', '/may-act', async (_, viewer) => void named(viewer)),
    call('GET', '/tasks', ({ query }, viewer) =>
      dashboard.taskList.page(query ?? new URLSearchParams(), viewer),
    ),
    call('GET', '/tasks/{id}', (request, viewer) =>
      dashboard.detail(idOf(request), Number(request.query?.get('known')), viewer),
    ),
    call('POST', '/tasks/{id}/answer', (request, viewer) =>
      dashboard.answer(idOf(request), request.body.value, viewer),
    ),
    ...ACTIONS.map((action) =>
      call('POST', `/tasks/{id}/${action}`, (request, viewer) =>
        dashboard.act(action, idOf(request), request.body.value, viewer),
      ),
    ),
  ];
  return { name: 'Dashboard', path, limits: services.limits, routes };
}

function jsonResponse(status: number, value: object): HttpResponse {
  const headers = { ...HEADERS, 'content-type': 'application/json; charset=utf-8' };
  return { status, headers, body: JSON.stringify(value) };
}

function failureOf(error: unknown): [status: number, failure: ErrorBody] {
  if (error instanceof A2aError) return [ERROR_CODES[error.kind].http, { message: error.message }];
  if (error instanceof InvalidInputException)
    return [400, { message: error.message, problems: error.errors }];
  if (error instanceof HttpException) return [error.getStatus(), { message: messageOf(error) }];
  return [
    500,
    { message: `Something went wrong. The log has it as error ${logError(error, 'the dashboard')}.` },
  ];
}
