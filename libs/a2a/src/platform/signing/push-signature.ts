import { hash } from 'node:crypto';
import type { SigningKeys } from './signing-keys.js';
import { keyResolver, type TrustedKeys } from './trusted-keys.js';

/** Keeps anything else that the same key signed from passing as a webhook. */
const TYPE = 'a2a-push+jwt';
const DEFAULT_MAX_AGE_MS = 5 * 60_000;
const CLOCK_SKEW_MS = 60_000;

type HeaderSource = { get(name: string): string | null } | Record<string, string | string[] | undefined>;

/** The JWT of the `A2A-Signature` header. Sign each attempt afresh, since receivers refuse an old one. */
export function signPush(
  keys: SigningKeys,
  { body, taskId, url, sequence }: { body: string; taskId: string; url: string; sequence: number },
): Promise<string> {
  const claims = {
    iat: Math.floor(Date.now() / 1000),
    aud: url,
    task_id: taskId,
    sequence,
    request_body_sha256: hash('sha256', body),
  };
  return keys.sign(JSON.stringify(claims), { typ: TYPE });
}

/** Rejects, saying why, unless a trusted key signed this very delivery a short while ago. */
export async function verifyPushSignature(
  { headers, body }: { headers: HeaderSource; body: string | Uint8Array },
  {
    trustedKeys,
    url,
    maxAgeMs = DEFAULT_MAX_AGE_MS,
  }: { trustedKeys: TrustedKeys; url?: string; maxAgeMs?: number },
): Promise<void> {
  if (typeof body !== 'string' && !ArrayBuffer.isView(body)) {
    throw new TypeError(
      'A webhook is verified by its raw body, as a string or bytes, not by the parsed JSON.',
    );
  }
  const token = header(headers, 'a2a-signature');
  if (!token) throw refusal('it has no A2A-Signature header');
  const { jwtVerify } = await import('jose');
  const { payload } = await jwtVerify(token, await keyResolver(trustedKeys), {
    typ: TYPE,
    requiredClaims: ['iat'],
  }).catch((cause: Error) => {
    throw refusal(`its signature could not be verified with a trusted key (${cause.message})`, cause);
  });

  if (payload.request_body_sha256 !== hash('sha256', body))
    throw refusal('its body is not the one that was signed');
  if (header(headers, 'a2a-sequence') !== String(payload.sequence)) {
    throw refusal('its A2A-Sequence header is not the one that was signed');
  }
  if (url !== undefined && new URL(url).href !== new URL(String(payload.aud)).href) {
    throw refusal('it was signed for another URL');
  }
  const age = Date.now() - Number(payload.iat) * 1000;
  if (age > maxAgeMs) throw refusal(`it is stale: signed ${age} ms ago, and maxAgeMs is ${maxAgeMs}`);
  if (age < -CLOCK_SKEW_MS) throw refusal('it was signed in the future, so one of the two clocks is wrong');
}

function header(headers: HeaderSource, name: string): string | undefined {
  if (typeof headers.get === 'function') return headers.get(name) ?? undefined;
  const value: unknown = Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return Array.isArray(value) ? value.join(', ') : typeof value === 'string' ? value : undefined;
}

function refusal(reason: string, cause?: unknown): Error {
  return new Error(`The webhook is refused: ${reason}.`, { cause });
}
