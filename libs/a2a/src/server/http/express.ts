import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished, Readable } from 'node:stream';
import { Visit } from '../../skills/nest/index.js';
import { adoptBody, receiveBody, type ReceivedBody } from './body.js';
import type { Match, Router } from './router.js';
import { addChallenge, serve } from './serve.js';

// The parts of Express that are used, since its types are not a dependency.
type Request = IncomingMessage & {
  protocol?: string;
  host?: string;
  body?: unknown;
  rawBody?: Buffer;
  _body?: boolean;
};
type Next = (error?: unknown) => void;

export interface ExpressApp {
  use(handler: (request: Request, response: ServerResponse, next: Next) => void): unknown;
  router: { stack: unknown[] };
}

/** Adds two layers: the first of all reads our bodies, and the last answers, after the app's middleware. */
export function mountOnExpress(app: ExpressApp, router: Router): void {
  const { hasEarlyRoutes } = router;
  const bodies = new WeakMap<Request, ReceivedBody>();

  async function bodyOf(request: Request, response: ServerResponse, { route }: Match): Promise<ReceivedBody> {
    if (route.verb !== 'POST') return {};
    const known = bodies.get(request);
    if (known) return known;
    const { limits } = route.endpoint;
    const body = request.readableEnded
      ? adoptBody(request.body, request.headers, limits)
      : await receiveBody(request, { request, rawRequest: request, rawResponse: response }, limits);
    bodies.set(request, body);
    request.body = body.error ? undefined : body.value;
    request.rawBody ??= body.bytes;
    // body-parser 1 skips a request with this mark; version 2 skips one that has been read to its end.
    request._body = true;
    return body;
  }

  async function answer(request: Request, response: ServerResponse, match: Match): Promise<void> {
    const body = await bodyOf(request, response, match);
    const answered = await serve(match, {
      request,
      reply: response,
      rawRequest: request,
      rawResponse: response,
      body,
    });
    if (!answered) return;
    response.statusCode = answered.status;
    for (const [name, value] of Object.entries(answered.headers)) response.setHeader(name, value);
    if (answered.body instanceof Readable) {
      // `pipeline` takes so many of the response's ten listeners that Node would warn of a leak beside a logger's.
      answered.body.pipe(response).on('error', () => response.destroy());
      // To hang up is all that can be said of a failure once the headers are out.
      finished(answered.body, (error) => error && response.destroy());
    } else {
      if (answered.body) response.setHeader('content-length', Buffer.byteLength(answered.body));
      response.end(answered.body);
    }
  }

  app.use((request, response, next) => {
    const match = (request.method === 'POST' || hasEarlyRoutes) && router.match(request.method, request.url);
    if (!match) return next();
    if (match.route.endpoint.isPublic) return void answer(request, response, match).catch(next);
    addChallenge(match, { request, rawRequest: request, rawResponse: response });
    bodyOf(request, response, match).then(({ isUnread }) => {
      // A body that is refused may still be arriving, and the app's parser must not start on it.
      if (isUnread) hideBody(request);
      next();
    }, next);
  });
  // Express can only append, and by now the app's parser, with its own limit and errors, is in place.
  app.router.stack.unshift(app.router.stack.pop());

  app.use((request, response, next) => {
    if (Visit.endsAt(request, response)) return;
    const match = router.match(request.method, request.url);
    if (match) answer(request, response, match).catch(next);
    else next();
  });
}

function hideBody({ headers }: Request): void {
  delete headers['content-length'];
  delete headers['transfer-encoding'];
}
