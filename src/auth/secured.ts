import type { AgentOptions, SecurityScheme } from 'nest-a2a';
import { API_KEY_HEADER, readAuthSettings } from './auth-settings.js';
import { CredentialsGuard } from './credentials.guard.js';

/** The agent behind the credentials that `API_KEY` and `JWKS_URL` ask for, if any. The app imports `AuthModule`. */
export function secured(agent: AgentOptions): AgentOptions {
  const { apiKey, jwksUrl } = readAuthSettings();
  if (!apiKey && !jwksUrl) return agent;

  const securitySchemes: Record<string, SecurityScheme> = {};
  if (apiKey) securitySchemes.apiKey = { apiKeySecurityScheme: { location: 'header', name: API_KEY_HEADER } };
  if (jwksUrl) {
    const description = 'An OAuth 2 access token.';
    securitySchemes.bearer = {
      httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT', description },
    };
  }
  // One requirement for each scheme means that either will do.
  const securityRequirements = Object.keys(securitySchemes).map((name) => ({ schemes: { [name]: {} } }));
  return {
    ...agent,
    guards: [CredentialsGuard, ...(agent.guards ?? [])],
    card: { ...agent.card, securitySchemes, securityRequirements },
  };
}
