import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import type { JWK } from 'jose';

const ALGORITHMS: Record<string, string> = {
  'P-256': 'ES256',
  'P-384': 'ES384',
  'P-521': 'ES512',
  Ed25519: 'EdDSA',
  RSA: 'RS256',
};

type PublicKey = JWK & { kid: string; alg: string };

/** The `signingKeys` option: the first key signs, and the public halves of all are published. */
export class SigningKeys {
  readonly #privateKey: KeyObject;
  readonly #header: { alg: string; kid: string };

  private constructor(
    privateKey: KeyObject,
    { alg, kid }: PublicKey,
    /** Public halves only. */
    readonly jwks: { keys: JWK[] },
  ) {
    this.#privateKey = privateKey;
    this.#header = { alg, kid };
  }

  static async from(jwks: readonly JWK[]): Promise<SigningKeys> {
    const keys = await Promise.all(jwks.map((jwk, index) => explained(index, () => publicHalf(jwk))));
    const [signer] = jwks;
    const [published] = keys;
    if (!signer || !published)
      throw new Error('signingKeys is empty. Give it a private JWK, or leave it out.');
    const repeated = keys.find(({ kid }, index) => keys.findIndex((key) => key.kid === kid) < index);
    if (repeated)
      throw new Error(`signingKeys has two keys with the kid "${repeated.kid}". Give each its own.`);

    return explained(0, async () => {
      if (!signer.d) throw new Error('the first key signs, but this one has no private part ("d")');
      const result = new SigningKeys(createPrivateKey({ key: { ...signer }, format: 'jwk' }), published, {
        keys,
      });
      const { compactVerify, importJWK } = await import('jose');
      // Halves that do not match, or too short a key, should stop the app now rather than fail each webhook.
      await compactVerify(await result.sign('', { typ: 'JOSE' }), await importJWK(published));
      return result;
    });
  }

  /** A compact JWS by the first key. */
  async sign(payload: string, header: { typ: string; [name: string]: string }): Promise<string> {
    const { CompactSign } = await import('jose');
    return new CompactSign(Buffer.from(payload))
      .setProtectedHeader({ ...this.#header, ...header })
      .sign(this.#privateKey);
  }
}

async function publicHalf(jwk: JWK): Promise<PublicKey> {
  if (jwk.kty === 'oct') throw new Error('a shared secret has no public half to publish');
  // Exporting from a public key object leaves no private member behind, whatever the key's type.
  const half = createPublicKey({ key: { ...jwk }, format: 'jwk' }).export({ format: 'jwk' }) as JWK;
  const usual = ALGORITHMS[half.crv ?? half.kty ?? ''];
  if (!usual) throw new Error(`a key on the curve ${half.crv} cannot be used here`);
  const { calculateJwkThumbprint, importJWK } = await import('jose');
  const key = {
    ...half,
    kid: jwk.kid ?? (await calculateJwkThumbprint(half)),
    alg: jwk.alg ?? usual,
    use: 'sig',
  };
  await importJWK(key);
  return key;
}

async function explained<T>(index: number, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new Error(
      `signingKeys[${index}] is not usable: ${(cause as Error).message}. Give a private EC, Ed25519 or RSA key as a JWK ` +
        `object, such as generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' }).`,
      { cause },
    );
  }
}
