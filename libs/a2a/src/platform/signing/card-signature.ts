import { hash } from 'node:crypto';
import { isJsonObject, listOf, type JsonObject } from '../../wire/json.js';
import { canonicalCard } from './canonical-card.js';
import type { SigningKeys } from './signing-keys.js';
import { keyResolver, type TrustedKeys } from './trusted-keys.js';

/**
 * A protected header parameter with the digest of the whole card. It covers the empty values that the signed
 * forms leave out, such as a security requirement with no scopes. Other verifiers ignore it.
 */
const CARD_DIGEST = 'card_sha256';
const MAX_SIGNATURES = 16;

/** The card with its signatures (spec 8.4): two, where the SDK's canonical form differs from the spec's. */
export async function signCard(card: JsonObject, keys: SigningKeys, jwksUrl: string): Promise<JsonObject> {
  const { exact, spec, sdk } = canonicalCard(card);
  const signatures: JsonObject[] = [];
  for (const payload of new Set([sdk, spec])) {
    const jws = await keys.sign(payload, { typ: 'JOSE', jku: jwksUrl, [CARD_DIGEST]: hash('sha256', exact) });
    const [header = '', , signature = ''] = jws.split('.');
    signatures.push({ protected: header, signature });
  }
  return { ...card, signatures };
}

/** Rejects, saying why, unless a trusted key signed the card as it was received. */
export async function verifyCardSignature(rawCard: JsonObject, trustedKeys: TrustedKeys): Promise<void> {
  const signatures = listOf(rawCard.signatures).filter(isJsonObject);
  if (signatures.length === 0)
    throw new Error('The agent card is not signed, and trustedKeys asks for a signature.');
  const { flattenedVerify } = await import('jose');
  const keys = await keyResolver(trustedKeys);
  const { exact, spec, sdk } = canonicalCard(rawCard);
  const payloads = [...new Set([sdk, spec, exact])].map((form) => Buffer.from(form).toString('base64url'));
  const reasons = new Set<string>();

  for (const { protected: header, signature } of signatures.slice(0, MAX_SIGNATURES)) {
    if (typeof header !== 'string' || typeof signature !== 'string') {
      reasons.add('a signature is malformed');
      continue;
    }
    for (const payload of payloads) {
      try {
        const { protectedHeader } = await flattenedVerify({ protected: header, payload, signature }, keys);
        const digest = protectedHeader?.[CARD_DIGEST];
        if (digest === undefined || digest === hash('sha256', exact)) return;
        reasons.add(ALTERED);
      } catch (error) {
        const { code, message } = error as Error & { code?: string };
        const mismatch = code === 'ERR_JWS_SIGNATURE_VERIFICATION_FAILED';
        reasons.add(mismatch ? ALTERED : message);
        if (!mismatch) break;
      }
    }
  }
  throw new Error(`The agent card has no valid signature by a trusted key: ${[...reasons].join('; ')}.`);
}

const ALTERED = 'the card was changed after signing, or has fields that its signature does not cover';
