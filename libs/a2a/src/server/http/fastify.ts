import type { IncomingMessage, OutgoingHttpHeader, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import type { RequestBody } from '../protocol/bindings/exchange.js';
import { hiddenField, Visit } from '../../skills/nest/index.js';
import { notJson, receiveBody } from './body.js';
import type { Router } from './router.js';
import { addChallenge, serve } from './serve.js';

const BODY = Symbol('nest-a2a:body');
const RESPONSE = Symbol('nest-a2a:response');

// The parts of Fastify that are used, since its types are not a dependency.
interface Request {
  raw: IncomingMessage;
  protocol?: string;
  host?: string;
  rawBody?: Buffer;
  [BODY]?: RequestBody;
  [RESPONSE]: ServerResponse;
}

interface Reply {
  raw: ServerResponse;
  getHeader(name: string): OutgoingHttpHeader | undefined;
  code(status: number): Reply;
  headers(values: Record<string, string>): Reply;
  send(body?: unknown): unknown;
  hijack(): unknown;
  callNotFound(): unknown;
}

export interface FastifyApp {
  register(plugin: (scope: FastifyApp) => Promise<void>): unknown;
  removeAllContentTypeParsers(): void;
  addContentTypeParser(type: string, parse: (request: Request, payload: Readable) => Promise<unknown>): void;
  route(options: {
    method: string;
    url: string;
    exposeHeadRoute: boolean;
    onRequest(request: Request, reply: Reply, done: () => void): void;
    handler(request: Request, reply: Reply): void;
    errorHandler(error: { code?: string }, request: Request, reply: Reply): void;
  }): unknown;
}

/** Registers a plugin, whose scope gives our routes a body parser of their own and keeps the app's hooks. */
export function mountOnFastify(app: FastifyApp, router: Router, doors: string[]): void {
  async function parse(request: Request, payload: Readable): Promise<unknown> {
    const route = router.match(request.raw.method, request.raw.url)?.route;
    if (route?.verb !== 'POST') return undefined;
    const arriving = { request, rawRequest: request.raw, rawResponse: request[RESPONSE] };
    const body = await receiveBody(payload, arriving, route.endpoint.limits);
    request[BODY] = body;
    request.rawBody ??= body.bytes;
    return body.error ? undefined : body.value;
  }

  function answer(request: Request, reply: Reply, body: RequestBody): void {
    if (Visit.endsAt(request, reply)) return;
    const match = router.match(request.raw.method, request.raw.url);
    if (!match) return void reply.callNotFound();
    serve(match, { request, reply, rawRequest: request.raw, rawResponse: reply.raw, body })
      .then((answered) => {
        if (answered) reply.code(answered.status).headers(answered.headers).send(answered.body);
        else reply.hijack();
      })
      .catch((error: unknown) => void reply.send(error));
  }

  function beforeMiddleware(request: Request, reply: Reply, done: () => void): void {
    const match = router.match(request.raw.method, request.raw.url);
    if (match?.route.endpoint.isPublic) return answer(request, reply, {});
    if (match) addChallenge(match, { request, rawRequest: request.raw, rawResponse: reply.raw });
    done();
  }

  app.register(async (scope) => {
    // `addHook` can only append, and by now the app's hooks and middleware are in this scope's own copy of the list.
    if (router.hasEarlyRoutes)
      hiddenField<{ onRequest: unknown[] }>(scope, 'fastify.hooks')!.onRequest.unshift(beforeMiddleware);
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', parse);
    // A door needs a route of its own for the app's hooks to run. Any other request finds nothing there.
    for (const { verb, template } of [
      ...router.routes,
      ...doors.map((template) => ({ verb: 'POST', template })),
    ]) {
      try {
        scope.route({
          method: verb,
          url: urlOf(template),
          exposeHeadRoute: false,
          onRequest(request, reply, done) {
            // A body parser is not given the reply.
            request[RESPONSE] = reply.raw;
            done();
          },
          handler: (request, reply) => answer(request, reply, request[BODY] ?? {}),
          errorHandler(error, request, reply) {
            if (error.code !== 'FST_ERR_CTP_INVALID_MEDIA_TYPE') throw error;
            answer(request, reply, { error: notJson(request.raw.headers) });
          },
        });
      } catch (error) {
        // Several templates share one URL; and where the app has the same route, its own stands, as on Express.
        if ((error as { code?: string }).code !== 'FST_ERR_DUPLICATED_ROUTE') throw error;
      }
    }
  });
}

/** A wildcard stands for the variables, because Fastify limits a parameter's length and cannot end one at a colon. */
function urlOf(template: string): string {
  return template.replaceAll(':', '::').replace('{tenant}', ':tenant').replace(/\{.*/, '*');
}
