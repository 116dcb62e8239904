import { openDownload } from '../../../content/download.js';
import { A2aError } from '../../../wire/errors.js';
import { cardVersion } from '../../../wire/negotiate.js';
import type { Endpoint } from '../endpoint.js';
import { conditionalResponse, jsonDocument } from './caching.js';
import { consolePage, consoleAsset } from './console.js';
import {
  agentUrlOf,
  callOf,
  type HttpRequest,
  type HttpResponse,
  type HttpRoute,
  serviceParameters,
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
    ...(endpoint.console
      ? [
          ...routes(endpoint, '/console', (_, request) => consolePage(request)),
          // The page's links are relative to the address without the slash.
          ...routes(endpoint, '/console/', async () => ({
            status: 308,
            headers: { location: '../console' },
          })),
          ...routes(endpoint, '/console/{file}', (_, request) => consoleAsset(request)),
        ]
      : []),
  ];
}

function routes(endpoint: Endpoint, template: string, find: Finder): HttpRoute[] {
  const answer = async (request: HttpRequest): Promise<HttpResponse> => {
    const failure = (error: A2aError): HttpResponse =>
      errorResponse(endpoint, error, '1.0', restFraming(request));
    try {
      return (
        (await find(endpoint, request)) ??
        failure(new A2aError('MethodNotFound', 'There is nothing at this URL.'))
      );
    } catch (thrown) {
      return failure(callerError(thrown));
    }
  };
  return [
    { verb: 'GET', template, answer },
    { verb: 'HEAD', template, answer },
  ];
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

async function storedFile(
  { storage, operations }: Endpoint,
  { params }: HttpRequest,
): Promise<HttpResponse | undefined> {
  const file =
    storage && (await openDownload(storage, params.id ?? '', (taskId) => operations.hasTask(taskId)));
  if (!file) return undefined;
  const headers = Object.entries(file.headers).map(([name, value]) => [name.toLowerCase(), value] as const);
  return { status: 200, headers: Object.fromEntries(headers), body: file.stream };
}
