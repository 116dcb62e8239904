import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import type { AgentDescription } from '../../skills/declaration/index.js';
import type { SecurityScheme } from '../../wire/card.js';

const SCHEMES: { [Kind in keyof SecurityScheme]-?: KnownOptions<Required<SecurityScheme>[Kind]> } = {
  apiKeySecurityScheme: { location: ['header', 'query', 'cookie'], name: true, description: true },
  httpAuthSecurityScheme: { scheme: true, bearerFormat: true, description: true },
  oauth2SecurityScheme: { flows: true, oauth2MetadataUrl: true, description: true },
  openIdConnectSecurityScheme: { openIdConnectUrl: true, description: true },
  mtlsSecurityScheme: { description: true },
};

/** Throws for a declaration that would tell callers nothing, such as one in OpenAPI's or 0.3's form. */
export function checkSecurity({ name: agent, card, skills }: AgentDescription): void {
  const schemes = card.securitySchemes ?? {};
  for (const [name, scheme] of Object.entries(schemes)) {
    const where = `card.securitySchemes.${name} of the agent "${agent}"`;
    const [kind, ...others] = Object.keys(scheme) as (keyof SecurityScheme)[];
    if (!kind || !Object.hasOwn(SCHEMES, kind) || others.length > 0) {
      throw new Error(
        `${where} is not in A2A 1.0 form. Give it exactly one of ` +
          `${Object.keys(SCHEMES).join(', ')}, as in { httpAuthSecurityScheme: { scheme: 'Bearer' } }.`,
      );
    }
    checkKnown<object>(scheme[kind], SCHEMES[kind], where);
  }
  const owners = [
    { owner: `the agent "${agent}"`, requirements: card.securityRequirements },
    ...skills.map((skill) => ({
      owner: `the skill "${skill.id}"`,
      requirements: skill.securityRequirements,
    })),
  ];
  for (const { owner, requirements = [] } of owners) {
    for (const requirement of requirements) {
      if (Object.keys(requirement).some((key) => key !== 'schemes')) {
        throw new Error(
          `securityRequirements of ${owner} is not in A2A 1.0 form. Write [{ schemes: { bearer: { list: [] } } }].`,
        );
      }
      for (const scopes of Object.values(requirement.schemes ?? {}))
        checkKnown(scopes, { list: true }, `a scheme in securityRequirements of ${owner}`);
      const unknown = Object.keys(requirement.schemes ?? {}).find((name) => !Object.hasOwn(schemes, name));
      if (unknown === undefined) continue;
      throw new Error(
        `securityRequirements of ${owner} names the scheme "${unknown}". Declare it in the agent's card.securitySchemes.`,
      );
    }
  }
}

/** The `WWW-Authenticate` header of a 401 (RFC 9110, 11.6.1). */
export function challengeOf({ id, card }: AgentDescription): string | undefined {
  const challenges = Object.values(card.securitySchemes ?? {}).flatMap(
    (scheme) => challenge(scheme, id) ?? [],
  );
  return [...new Set(challenges)].join(', ') || undefined;
}

function challenge(scheme: SecurityScheme, agentId: string): string | undefined {
  const realm = `realm=${quoted(agentId)}`;
  const { httpAuthSecurityScheme: http, apiKeySecurityScheme: key } = scheme;
  if (http) return `${http.scheme.replace(/^./, (first) => first.toUpperCase())} ${realm}`;
  if (key) return `ApiKey ${realm}, in=${quoted(key.location)}, name=${quoted(key.name)}`;
  // A client certificate is asked for in the TLS handshake.
  return scheme.mtlsSecurityScheme ? undefined : `Bearer ${realm}`;
}

function quoted(text: string): string {
  return JSON.stringify(text.replace(/[^ -~]/g, '?'));
}
