import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Injectable, Logger, ServiceUnavailableException, UnauthorizedException } from '@nestjs/common';
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import type { Caller } from 'nest-a2a';
import { API_KEY_HEADER, readAuthSettings } from './auth-settings.js';

/** Everyone who holds the key is this one caller. A token's caller starts with `jwt:`, so none can pose as it. */
const KEY_HOLDER = 'api-key';

/** Turns credentials into a caller. */
@Injectable()
export class CredentialsService {
  private readonly logger = new Logger(CredentialsService.name);
  private readonly settings = readAuthSettings();
  private readonly providerKeys = this.settings.jwksUrl && createRemoteJWKSet(this.settings.jwksUrl);

  constructor() {
    if (this.providerKeys && !this.settings.audience) {
      this.logger.warn(
        'JWT_AUDIENCE is not set, so a token that was issued for any other API works here too.',
      );
    }
  }

  async authenticate(headers: IncomingHttpHeaders): Promise<Caller> {
    const { apiKey } = this.settings;
    const key = headers[API_KEY_HEADER.toLowerCase()];
    if (apiKey && typeof key === 'string') {
      if (!timingSafeEqual(sha256(key), sha256(apiKey)))
        throw new UnauthorizedException('The API key is wrong.');
      return { id: KEY_HOLDER };
    }
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
    if (this.providerKeys && token) return this.tokenHolder(token, this.providerKeys);

    const ways = [apiKey && `the API key in ${API_KEY_HEADER}`, this.providerKeys && 'a bearer token'];
    throw new UnauthorizedException(`Send ${ways.filter(Boolean).join(' or ')}.`);
  }

  private async tokenHolder(token: string, providerKeys: JWTVerifyGetKey): Promise<Caller> {
    const { issuer, audience } = this.settings;
    const requiredClaims = ['sub', 'exp'];
    try {
      const keys: JWTVerifyGetKey = (...args) => this.providerKey(providerKeys, args);
      const { payload } = await jwtVerify(token, keys, { issuer, audience, requiredClaims });
      if (typeof payload.sub !== 'string' || !payload.sub) throw new Error('its "sub" claim names nobody');
      // A subject is unique only within its issuer.
      return { id: `jwt:${encodeURIComponent(payload.iss ?? '')}:${payload.sub}` };
    } catch (error) {
      if (error instanceof ServiceUnavailableException) throw error;
      throw new UnauthorizedException(`The bearer token is not valid: ${(error as Error).message}.`);
    }
  }

  /** A provider that is down is not the caller's fault, and a 401 would make them drop a good token. */
  private async providerKey(
    keys: JWTVerifyGetKey,
    args: Parameters<JWTVerifyGetKey>,
  ): Promise<Awaited<ReturnType<JWTVerifyGetKey>>> {
    try {
      return await keys(...args);
    } catch (error) {
      const tokenFaults = [
        errors.JWKSNoMatchingKey,
        errors.JWKSMultipleMatchingKeys,
        errors.JOSENotSupported,
      ];
      if (tokenFaults.some((fault) => error instanceof fault)) throw error;
      this.logger.error(`The keys at JWKS_URL cannot be fetched: ${(error as Error).message}`);
      throw new ServiceUnavailableException('Tokens cannot be checked at the moment. Try again later.');
    }
  }
}

function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
