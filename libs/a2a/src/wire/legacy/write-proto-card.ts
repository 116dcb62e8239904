type Requirements = Record<string, string[]>[] | undefined;

/** The fields of a 0.3 card that its protobuf spells differently or lacks. */
interface LegacyCard {
  securitySchemes?: Record<string, { type: string; in?: string }>;
  security?: Requirements;
  capabilities: object;
  skills: { security?: Requirements }[];
}

const SCHEME_FIELDS: Record<string, string> = {
  apiKey: 'apiKeySecurityScheme',
  http: 'httpAuthSecurityScheme',
  oauth2: 'oauth2SecurityScheme',
  openIdConnect: 'openIdConnectSecurityScheme',
  mutualTLS: 'mtlsSecurityScheme',
};

/** A 0.3 card as that version's protobuf JSON, less the fields that a strict parser would refuse. */
export function protoCard(legacy: object): object {
  const card = legacy as LegacyCard;
  const schemes = Object.entries(card.securitySchemes ?? {}).map(
    ([name, { type, in: location, ...rest }]) => [
      name,
      { [SCHEME_FIELDS[type] ?? type]: { location, ...rest } },
    ],
  );
  return {
    ...card,
    supportedInterfaces: undefined,
    iconUrl: undefined,
    capabilities: { ...card.capabilities, extendedAgentCard: undefined },
    securitySchemes: Object.fromEntries(schemes),
    security: protoRequirements(card.security),
    skills: card.skills.map((skill) => ({
      ...skill,
      security: protoRequirements(skill.security),
      inputSchema: undefined,
      outputSchema: undefined,
    })),
  };
}

function protoRequirements(requirements: Requirements): object[] | undefined {
  return requirements?.map((scopes) => ({
    schemes: Object.fromEntries(Object.entries(scopes).map(([name, list]) => [name, { list }])),
  }));
}
