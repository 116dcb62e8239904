import type { CanActivate, Type } from '@nestjs/common';
import { checkKnown } from '../../platform/settings/known-options.js';
import type { Caller } from '../../tasks/caller.js';
import { plainPath } from '../http/site-path.js';

/** The page on which people answer what waits for them, and operators find tasks and see to them. */
export interface DashboardOptions {
  /** Where it is served, such as `/ops`. */
  path: string;
  /** At least one Nest guard. They run after the global ones. Whoever passes with a tenant sees only that tenant. */
  guards: (CanActivate | Type<CanActivate>)[];
  /** Who may see every task, and cancel, retry and resume. The others see only what is assigned to them. Default: everyone. */
  isOperator?: (caller: Caller) => boolean | Promise<boolean>;
}

/** The options with their path in its plain form. A mistake throws, with the remedy. */
export function resolveDashboard(
  options: DashboardOptions | undefined,
  agents: readonly { name: string; path: string }[],
): DashboardOptions | undefined {
  if (!options) return undefined;
  checkKnown(options, { path: true, guards: true, isOperator: true }, 'dashboard');
  const { guards, isOperator } = options;
  const isGuard = (guard: CanActivate | Type<CanActivate>): boolean =>
    typeof guard === 'function' || typeof guard?.canActivate === 'function';
  if (!Array.isArray(guards) || guards.length === 0 || !guards.every(isGuard)) {
    throw new Error(
      "The dashboard shows every caller's tasks, so it needs a guard: dashboard: { path: '/ops', guards: [OperatorGuard] }.",
    );
  }
  if (isOperator !== undefined && typeof isOperator !== 'function')
    throw new Error('dashboard.isOperator must be a function of the caller.');
  const path = plainPath(options.path, 'dashboard.path', '/ops');
  const hidden = agents.find((agent) => `${agent.path}/`.startsWith(`${path}/`));
  if (hidden) {
    throw new Error(
      `The agent "${hidden.name}" is at ${hidden.path}, so dashboard.path cannot be ${path}. Change one of them.`,
    );
  }
  return { path, guards, isOperator };
}
