import { checkKnown } from '../platform/settings/known-options.js';
import { verifyPushSignature } from '../platform/signing/push-signature.js';
import type { TrustedKeys } from '../platform/signing/trusted-keys.js';
import type { TaskEvent } from '../wire/types.js';
import { readEvent } from './connection/read-event.js';

/** A webhook request as it arrived. */
export interface PushDelivery {
  headers: Record<string, string | string[] | undefined> | Headers;
  /** The raw body. Parsed JSON cannot be checked. */
  body: string | Uint8Array;
}

/** Options of `verifyPush`. */
export interface VerifyPushOptions {
  /** The sending agent's JWKS, or its URL. */
  trustedKeys: TrustedKeys;
  /** The URL that was registered. With it, a delivery meant for another receiver is refused. */
  url?: string;
  /** How old a delivery may be. Default: 5 minutes. */
  maxAgeMs?: number;
}

/** Gives a webhook's event as 1.0 JSON. Rejects a delivery that is unsigned, altered or stale. */
export async function verifyPush(delivery: PushDelivery, options: VerifyPushOptions): Promise<TaskEvent> {
  checkKnown(options, { trustedKeys: true, url: true, maxAgeMs: true }, 'verifyPush');
  await verifyPushSignature(delivery, options);
  return readEvent(JSON.parse(Buffer.from(delivery.body).toString()));
}
