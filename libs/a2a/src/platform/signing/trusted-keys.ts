import type { createLocalJWKSet, createRemoteJWKSet, JWK } from 'jose';

/** The public keys whose signatures count: a JWKS, or the URL of one. */
export type TrustedKeys = { keys: JWK[] } | string | URL;

type KeyResolver = ReturnType<typeof createLocalJWKSet> | ReturnType<typeof createRemoteJWKSet>;

const MAX_REMOTE_SETS = 100;
const remoteSets = new Map<string, KeyResolver>();

/**
 * Finds a signature's key among the trusted ones, never through the signature's own `jku` or `jwk`.
 * A URL's keys are kept for ten minutes, and fetched again, at most once a second, for an unknown `kid`.
 */
export async function keyResolver(trustedKeys: TrustedKeys): Promise<KeyResolver> {
  const jose = await import('jose');
  if (typeof trustedKeys === 'object' && 'keys' in trustedKeys) return jose.createLocalJWKSet(trustedKeys);
  const url = String(trustedKeys);
  if (!URL.canParse(url))
    throw new TypeError('trustedKeys must be a JWKS, as in { keys: [...] }, or the URL of one.');
  let resolver = remoteSets.get(url);
  if (!resolver) {
    if (remoteSets.size >= MAX_REMOTE_SETS) remoteSets.clear();
    resolver = jose.createRemoteJWKSet(new URL(url), { cooldownDuration: 1000 });
    remoteSets.set(url, resolver);
  }
  return resolver;
}
