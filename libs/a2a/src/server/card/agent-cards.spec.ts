import { AgentCard } from '@a2a-js/sdk';
import { ClientFactory } from '@a2a-js/sdk/client';
import { parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import { ClientFactory as LegacyClientFactory } from 'a2a-sdk-v03/client';
import type { AgentDescription, SkillDescription } from '../../skills/declaration/index.js';
import type { CardFields } from '../../wire/card.js';
import { readMediaTypeSchemas } from '../../wire/extensions/media-type-schemas.js';
import { STRUCTURED_INPUT } from '../../wire/extensions/structured-input.js';
import { AgentCards } from './agent-cards.js';

const url = 'https://agent.test/a2a';

function skill(id: string, version: number, more: Partial<SkillDescription> = {}): SkillDescription {
  const mediaType = `application/vnd.sales.${id}.input.v${version}+json`;
  const modes = { inputModes: ['application/json', mediaType], outputModes: ['text/plain'] };
  const input = { mediaType, schema: { type: 'object', title: `${id} ${version}` } };
  return {
    id,
    name: id,
    description: `v${version}`,
    tags: [id],
    version,
    visibility: 'public',
    input,
    ...modes,
    ...more,
  };
}

const security: CardFields = {
  securitySchemes: {
    key: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } },
    jwt: { httpAuthSecurityScheme: { scheme: 'bearer', bearerFormat: 'JWT' } },
    oauth: {
      oauth2SecurityScheme: {
        flows: { clientCredentials: { tokenUrl: 'https://id.test', scopes: { a: 'A' } } },
      },
    },
    oidc: { openIdConnectSecurityScheme: { openIdConnectUrl: 'https://id.test' } },
    mtls: { mtlsSecurityScheme: {} },
  },
  securityRequirements: [{ schemes: { key: {} } }, { schemes: { oauth: { list: ['a'] } } }],
};

function cards(card: CardFields = security): AgentCards {
  const skills = [
    skill('score', 1, { securityRequirements: card.securityRequirements?.slice(1) }),
    skill('score', 2),
    skill('score', 3, { visibility: 'extended', description: 'secret' }),
    skill('secret', 1, { visibility: 'extended', outputModes: ['image/secret'] }),
  ];
  const names = { id: 'sales', name: 'Sales', description: 'Sells.', version: '1.0.0' };
  const agent: AgentDescription = { ...names, path: '/a2a', primary: true, card, skills };
  return new AgentCards(agent, { push: true, grpc: { address: 'agent.test:50051' } });
}

describe("an agent's card", () => {
  it('in 1.0 holds nothing that the protobuf codec would drop', async () => {
    const card = await cards().card(url, '1.0', true);
    expect(AgentCard.toJSON(AgentCard.fromJSON(card))).toEqual(card);
  });

  it('in 0.3 says the same about security and skills, as the SDK reads it', async () => {
    const modern = AgentCard.fromJSON(await cards().card(url, '1.0'));
    const legacy = parseLegacyAgentCard(await cards().card(url, '0.3'));
    const { securitySchemes, securityRequirements, skills, capabilities } = modern;
    expect(legacy).toMatchObject({ securitySchemes, securityRequirements, skills, capabilities });
  });

  it('leads both official clients to JSON-RPC', async () => {
    for (const version of ['1.0', '0.3'] as const) {
      const client = await new ClientFactory().createFromAgentCard((await cards().card(url, version)) as any);
      expect([client.transport.protocolName, client.protocolVersion]).toEqual(['JSONRPC', '1.0']);
    }
    const old = await new LegacyClientFactory().createFromAgentCard((await cards().card(url, '0.3')) as any);
    expect(old.transport.constructor.name).toMatch(/JsonRpcTransport/);
  });

  it('lists a skill once, as its lowest version, with the modes and schemas of all', async () => {
    const card: any = await cards().card(url, '0.3');
    const types = [1, 2].map((version) => `application/vnd.sales.score.input.v${version}+json`);
    expect(card.skills).toEqual([
      expect.objectContaining({
        description: 'v1',
        inputModes: ['application/json', ...types],
        inputSchema: { $ref: `${url}/schemas/score/v1/input.json` },
      }),
    ]);
    expect(readMediaTypeSchemas(card).map(({ mediaType }) => mediaType)).toEqual(types);
  });

  it.each(['1.0', '0.3'] as const)('in %s shows extended skills only when extended', async (version) => {
    const agent = cards();
    expect(JSON.stringify(await agent.card(url, version, true))).toMatch(/secret/);
    expect(JSON.stringify([await agent.card(url, version), agent.extensions])).not.toMatch(/secret|v3/);
  });

  it("lets the app require one of the library's extensions", () => {
    const { extensions } = cards({ extensions: [{ uri: STRUCTURED_INPUT, required: true }] });
    expect(extensions.filter(({ uri }) => uri === STRUCTURED_INPUT)).toEqual([
      expect.objectContaining({ required: true, params: expect.anything() }),
    ]);
  });

  it('forgets the cards of old Host headers', async () => {
    const agent = cards();
    const first = await agent.card(url, '1.0');
    expect(await agent.card(url, '1.0')).toBe(first);
    for (let host = 0; host < 100; host++) await agent.card(`https://${host}.test`, '1.0');
    expect(await agent.card(url, '1.0')).not.toBe(first);
  });
});

describe("an agent's security schemes", () => {
  it('give the challenge of a 401', () => {
    expect(cards().challenge).toBe(
      'ApiKey realm="sales", in="header", name="X-API-Key", Bearer realm="sales"',
    );
    expect(cards({})).toMatchObject({ challenge: undefined, hasExtended: false });
  });

  it.each<[object, RegExp]>([
    [
      { securitySchemes: { jwt: { type: 'http', scheme: 'bearer' } } },
      /securitySchemes\.jwt.*httpAuthSecurityScheme/,
    ],
    [{ ...security, securityRequirements: [{ jwt: [] }] }, /not in A2A 1.0 form/],
    [{ securityRequirements: [{ schemes: { jwt: {} } }] }, /names the scheme "jwt"/],
  ])('stop the app when declared as %j', (card, message) => {
    expect(() => cards(card)).toThrow(message);
  });
});
