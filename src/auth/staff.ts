import type { Caller } from 'nest-a2a';

export const STORE_MANAGER = 'store-manager';
export const FINANCE = 'finance';
export const OPERATORS = 'operators';

/** Stands where a staff directory would. Each person signs in to the dashboard with the key in their variable. */
export const STAFF: Record<string, Caller> = {
  MANAGER_KEY: { id: STORE_MANAGER },
  FINANCE_KEY: { id: 'accountant', groups: [FINANCE] },
  OPS_KEY: { id: 'operator', groups: [OPERATORS] },
};
