/** What the environment says about who may call. With neither `apiKey` nor `jwksUrl`, anyone may. */
export interface AuthSettings {
  apiKey?: string;
  jwksUrl?: URL;
  issuer?: string;
  audience?: string;
}

export const API_KEY_HEADER = 'X-API-Key';

export function readAuthSettings(): AuthSettings {
  const [apiKey, jwksUrl, issuer, audience] = ['API_KEY', 'JWKS_URL', 'JWT_ISSUER', 'JWT_AUDIENCE'].map(
    (name) => process.env[name]?.trim() || undefined,
  );

  if (jwksUrl && !(/^https?:\/\//i.test(jwksUrl) && URL.canParse(jwksUrl))) {
    throw new Error("JWKS_URL must be the http(s) URL of the identity provider's keys.");
  }
  if (!jwksUrl && (issuer || audience)) {
    throw new Error('JWT_ISSUER and JWT_AUDIENCE check nothing without JWKS_URL. Set it too, or unset them.');
  }
  return { apiKey, jwksUrl: jwksUrl ? new URL(jwksUrl) : undefined, issuer, audience };
}
