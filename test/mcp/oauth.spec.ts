import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from '@modelcontextprotocol/client';
import {
  Controller,
  Module,
  UnauthorizedException,
  type INestApplication,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { AgentSkill, type AgentOptions } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { ADAPTERS, startApp, type AppSetup } from '../support/app.js';
import { mcpRpc, textOf } from '../support/mcp.js';

const ISSUER = 'https://login.example.com';
const needs = (...list: string[]) => [{ schemes: { oauth: { list } } }];
const scopes = { 'orders:read': 'Read.', 'orders:write': 'Write.', admin: 'All.' };
const flows = { authorizationCode: { authorizationUrl: ISSUER, tokenUrl: ISSUER, scopes } };
const securitySchemes = { oauth: { oauth2SecurityScheme: { flows } } };

@Controller()
class Skills {
  @AgentSkill({ description: 'Refunds.', securityRequirements: needs('orders:write') })
  refund() {
    return 'Refunded.';
  }

  @AgentSkill({ description: 'Is hidden.', visibility: 'extended', securityRequirements: needs('admin') })
  audit() {}
}

type Refuse = (response: ServerResponse) => void;

const middleware =
  (refuse: Refuse) => (request: IncomingMessage, response: ServerResponse, next: () => void) =>
    request.headers.authorization ? next() : refuse(response);

function inModule(path: string, refuse: Refuse): AppSetup {
  @Module({})
  class Auth {
    configure(consumer: MiddlewareConsumer) {
      consumer.apply(middleware(refuse)).forRoutes(path);
    }
  }
  return { imports: [Auth] };
}

const inMain = (refuse: Refuse): AppSetup => ({ configure: (app) => app.use(middleware(refuse)) });
const EXPIRED = 'Bearer error="invalid_token"';
const throwing = () => {
  throw new UnauthorizedException();
};

function inHook(app: INestApplication) {
  app
    .getHttpAdapter()
    .getInstance()
    .addHook('onRequest', async (request: any, reply: any) => {
      if (!request.headers.authorization) await reply.code(401).header('www-authenticate', EXPIRED).send();
    });
}

const guard = {
  canActivate(context: any) {
    if (context.switchToHttp().getRequest().headers.authorization) return true;
    context.switchToHttp().getResponse().header('WWW-Authenticate', EXPIRED);
    return throwing();
  },
};

const start = ({ agent, ...setup }: AppSetup, card: AgentOptions['card'], skills: object = Skills) =>
  startApp({
    ...setup,
    controllers: [skills as never],
    agent: { ...agent, card, mcp: mcpBinding({ authorizationServers: [ISSUER] }) },
  });

describe.each(ADAPTERS)('on %s, a client finds where to log in, and for which scopes', (adapter) => {
  const cases: [string, AppSetup, string?][] = [
    ['middleware that throws on every path', inModule('{*path}', throwing)],
    ["middleware that throws on the agent's paths", inModule('a2a/{*path}', throwing)],
    ['app.use() with a bare 401', inMain((response) => Object.assign(response, { statusCode: 401 }).end())],
    [
      'app.use() with a challenge of its own',
      inMain((response) => response.writeHead(401, { 'WWW-Authenticate': EXPIRED }).end()),
      'invalid_token',
    ],
    ['a guard with a challenge of its own', { agent: { guards: [guard] } }, 'invalid_token'],
  ];
  if (adapter === 'fastify') cases.push(['a hook', { configure: inHook }, 'invalid_token']);

  it.each(cases.map(([name, setup, error]) => ({ name, setup, error })))(
    'behind $name',
    async ({ setup, error }) => {
      const app = await start(
        { ...setup, adapter },
        { securitySchemes, securityRequirements: needs('orders:read') },
      );
      const url = `${app.url}/mcp`;
      try {
        const { status, headers } = await mcpRpc(url, 'tools/list');
        const { resourceMetadataUrl, ...said } = extractWWWAuthenticateParams(
          new Response(null, { headers }),
        );
        expect([status, said.scope, said.error]).toEqual([401, 'orders:read orders:write', error]);
        expect(await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl })).toMatchObject({
          resource: url,
          authorization_servers: [ISSUER],
          scopes_supported: ['orders:read', 'orders:write'],
        });

        const call = await mcpRpc(
          url,
          'tools/call',
          { name: 'refund' },
          { headers: { authorization: 'Bearer a' } },
        );
        expect([textOf(call.result), call.headers.get('www-authenticate')]).toEqual(['Refunded.', null]);
      } finally {
        await app.close();
      }
    },
  );
});

it('names the scopes that the card offers, where it requires none', async () => {
  @Controller()
  class Plain {
    @AgentSkill({ description: 'Needs no scope.' }) ping() {}
  }
  const app = await start({ agent: { guards: [guard] } }, { securitySchemes }, Plain);
  const metadata = await discoverOAuthProtectedResourceMetadata(`${app.url}/mcp`).finally(() => app.close());
  expect(metadata.scopes_supported).toEqual(Object.keys(scopes));
});

it('stops at start-up for a scope that no challenge can hold', async () => {
  const card = { securitySchemes, securityRequirements: needs('read "all"') };
  await expect(start({ agent: { guards: [guard] } }, card)).rejects.toThrow(/An OAuth scope is one word/);
});
