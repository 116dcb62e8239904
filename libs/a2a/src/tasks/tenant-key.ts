import { digest } from './format/index.js';

/** A key that was made from a caller's id, kept apart from that of the same id in other tenants. It is stored. */
export function keyInTenant(key: string, tenant: string | null): string {
  return tenant === null ? key : digest([key, tenant]);
}
