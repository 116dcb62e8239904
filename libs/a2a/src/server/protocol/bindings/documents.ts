import { A2aError } from '../../../wire/errors.js';
import { cardVersion } from '../../../wire/negotiate.js';
import type { Endpoint } from '../endpoint.js';
import { conditionalResponse, jsonDocument } from './caching.js';
import { pageRoutes } from './pages.js';
import {
  agentUrlOf,
  callOf,
  readRoutes,
  serviceParameters,
  type HttpRequest,
  type HttpResponse,
  type HttpRoute,
} from './exchange.js';
import { callerError } from './failures.js';
import { errorResponse } from './respond.js';
import { restFraming } from './rest.js';

const PUBLIC = 'public, max-age=300';

/** Gives `undefined` where there is no such document. */
type Finder = (endpoint: Endpoint, request: HttpRequest) => Promise<HttpResponse | undefined>;

/** The card's routes, which the primary agent also has at the origin. */
export function cardRoutes(endpoint: Endpoint): HttpRoute[] {
  return [
    ...routes(endpoint, '/.well-known/agent-card.json', card),
    ...routes(endpoint, '/.well-known/agent.json', card),
  ];
}

/** All that an agent serves besides its operations. */
export function documentRoutes(endpoint: Endpoint): HttpRoute[] {
  return [
    ...cardRoutes(endpoint),
    ...routes(endpoint, '/schemas/{skill}/{version}/{file}', schema),
    ...(endpoint.keys ? routes(endpoint, '/jwks.json', publicKeys) : []),
    ...(endpoint.storage ? routes(endpoint, '/files/{id}', storedFile) : []),
    ...(endpoint.console ? pageRoutes('console', '/console', 'console') : []),
  ];
}

function routes(endpoint: Endpoint, template: string, find: Finder): HttpRoute[] {
  return readRoutes(template, async (request) => {
    try {
      const found = await find(endpoint, request);
      if (!found) throw new A2aError('MethodNotFound', 'There is nothing at this URL.');
      return found;
    } catch (thrown) {
      return errorResponse(endpoint, callerError(thrown), '1.0', restFraming(request));
    }
  });
}

async function card(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse> {
  const version = cardVersion(serviceParameters(request)['a2a-version']);
  const value = await endpoint.cards.card(agentUrlOf(endpoint, request), version);
  // Without publicUrl the card's URLs come from the request, and a shared cache must not pass one caller's on.
  const vary = endpoint.publicUrl ? 'A2A-Version' : 'A2A-Version, X-Forwarded-Host, X-Forwarded-Proto';
  return conditionalResponse(request, jsonDocument(value), { 'cache-control': PUBLIC, vary });
}

async function schema(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse | undefined> {
  const { skill: id, version, file } = request.params;
  const skill = endpoint.agent.skills.find((skill) => skill.id === id && `v${skill.version}` === version);
  const typed = file === 'input.json' ? skill?.input : file === 'output.json' ? skill?.output : undefined;
  if (!skill || !typed) return undefined;
  const open = skill.visibility === 'public';
  if (
    !open &&
    !(await endpoint.operations.maySee(callOf(endpoint, request, '1.0'), skill.id, skill.version))
  ) {
    return undefined;
  }
  return conditionalResponse(request, jsonDocument(typed.schema, 'application/schema+json'), {
    'cache-control': open ? PUBLIC : 'private, no-cache',
  });
}

async function publicKeys({ keys }: Endpoint, request: HttpRequest): Promise<HttpResponse | undefined> {
  return keys && conditionalResponse(request, jsonDocument(keys.jwks), { 'cache-control': PUBLIC });
}

async function storedFile(endpoint: Endpoint, { params }: HttpRequest): Promise<HttpResponse | undefined> {
  const file = await endpoint.operations.openFile(params.id ?? '');
  return file && { status: 200, headers: file.headers, body: file.stream };
}
