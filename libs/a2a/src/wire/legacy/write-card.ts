import type { AgentCard, SecurityRequirement, SecurityScheme } from '../card.js';
import { isJsonObject, type JsonObject } from '../json.js';

/** The OAuth flows that 0.3 knows. It has no device code flow. */
const LEGACY_FLOWS = ['authorizationCode', 'clientCredentials', 'implicit', 'password'];

/** Where a skill's schemas are published. */
export interface SchemaUrls {
  input?: string;
  output?: string;
}

/**
 * A card in 0.3 form. It keeps `supportedInterfaces` and `capabilities.extendedAgentCard`, for a 1.0 caller
 * whose version header was dropped, and has no signature, since that covers the 1.0 form.
 */
export function toLegacyCard(card: AgentCard, schemaUrls: (skillId: string) => SchemaUrls): object {
  const { capabilities, securitySchemes, securityRequirements, skills, signatures: _, ...shared } = card;
  const interfaces = card.supportedInterfaces
    .filter(({ protocolVersion }) => protocolVersion === '0.3')
    .map(({ url, protocolBinding }) => ({ url, transport: protocolBinding }));
  return {
    protocolVersion: '0.3.0',
    ...shared,
    url: interfaces[0]?.url,
    preferredTransport: interfaces[0]?.transport,
    additionalInterfaces: interfaces,
    capabilities,
    supportsAuthenticatedExtendedCard: capabilities.extendedAgentCard,
    securitySchemes: securitySchemes && mapValues(securitySchemes, toLegacyScheme),
    security: securityRequirements?.map(toLegacyRequirement),
    skills: skills.map(({ securityRequirements: requirements, ...skill }) => {
      const { input, output } = schemaUrls(skill.id);
      return {
        ...skill,
        security: requirements?.map(toLegacyRequirement),
        inputSchema: input && { $ref: input },
        outputSchema: output && { $ref: output },
      };
    }),
  };
}

function toLegacyRequirement({ schemes }: SecurityRequirement): Record<string, string[]> {
  return mapValues(schemes ?? {}, ({ list }) => list ?? []);
}

function toLegacyScheme(scheme: SecurityScheme): object {
  if (scheme.apiKeySecurityScheme) {
    const { location, ...rest } = scheme.apiKeySecurityScheme;
    return { type: 'apiKey', in: location, ...rest };
  }
  if (scheme.httpAuthSecurityScheme) return { type: 'http', ...scheme.httpAuthSecurityScheme };
  if (scheme.oauth2SecurityScheme) {
    const { flows, ...rest } = scheme.oauth2SecurityScheme;
    return { type: 'oauth2', ...rest, flows: toLegacyFlows(flows) };
  }
  if (scheme.openIdConnectSecurityScheme)
    return { type: 'openIdConnect', ...scheme.openIdConnectSecurityScheme };
  return { type: 'mutualTLS', ...scheme.mtlsSecurityScheme };
}

function toLegacyFlows(flows: JsonObject): JsonObject {
  const result: JsonObject = {};
  for (const name of LEGACY_FLOWS) {
    const flow = flows[name];
    if (!isJsonObject(flow)) continue;
    const { pkceRequired: _, ...rest } = flow;
    result[name] = { scopes: {}, ...rest };
  }
  return result;
}

function mapValues<A, B>(record: Record<string, A>, convert: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));
}
