import type { ServedAgent } from './site-binding.js';

/** For each app, what is served at which path. */
const claimed = new WeakMap<ServedAgent['engine'], Map<string, string>>();

/** A path with one slash before each segment and none at its end. `option` names it in the error for any other kind. */
export function plainPath(given: unknown, option: string, example: string): string {
  const segments = typeof given === 'string' ? given.split('/').filter(Boolean) : [];
  if (segments.length > 0 && segments.every((segment) => /^(?!\.\.?$)[\w.~-]+$/.test(segment)))
    return `/${segments.join('/')}`;
  throw new Error(
    `${option} is ${JSON.stringify(given)}. Give a plain path below the root, such as ${example}.`,
  );
}

/** The router would give a shared path to the first that has it, and say nothing. */
export function claimPath(
  { engine, endpoint: { agent } }: ServedAgent,
  path: string,
  what: 'MCP' | 'chat',
): void {
  const names = claimed.get(engine) ?? new Map<string, string>();
  const first = path === agent.path ? `the A2A endpoint of "${agent.name}"` : names.get(path);
  if (first)
    throw new Error(
      `"${agent.name}" cannot serve ${what} at ${path}: that is ${first}. ` +
        `As the path is taken, give ${what.toLowerCase()}Binding another.`,
    );
  claimed.set(engine, names.set(path, `the ${what} endpoint of "${agent.name}"`));
}
