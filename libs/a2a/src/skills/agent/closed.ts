import type { Skill } from '../execution/index.js';
import type { NestInternals } from '../nest/index.js';
import type { AgentSettings } from './agent-settings.js';
import type { Agent } from './agent.js';

/** Well-known guards that let anyone in. */
const NO_CHECK = /^(Throttler\w*|Cls)Guard$/;

/** Throws if the agent would be more open than its app, or than its card says. The app has to be initialised. */
export async function checkClosed(
  agent: Agent,
  settings: AgentSettings & { grpc?: unknown },
  nest: NestInternals,
): Promise<void> {
  const { name, open, grpc, guards = [], card } = settings;
  const { all } = agent.skills;
  if (!nest.server.exists) {
    // With no gRPC either it is a worker, which nobody calls.
    if (!grpc) return;
    const remedy = 'Make the app with NestFactory.create and call app.init(): it need not listen.';
    const route = all.find(({ definition }) => definition.route)?.definition.where;
    if (route)
      throw new Error(
        `${route} is a route, so "${name}" needs an HTTP server to serve it over gRPC. ${remedy}`,
      );
    if (nest.middleware.exists && !open)
      throw new Error(
        `The app has no HTTP server, so its modules' middleware cannot protect "${name}" over gRPC. ${remedy} ` +
          'Or give the agent `open: true`.',
      );
  }
  if (open || guards.length > 0) return;
  for (const skill of all) {
    const { where, options } = skill.definition;
    const required = options.securityRequirements ?? card?.securityRequirements ?? [];
    // A requirement with no scheme says that credentials are optional.
    const demands =
      required.length > 0 && required.every(({ schemes }) => Object.keys(schemes ?? {}).length > 0);
    if (demands && !(await isChecked(agent, skill, nest)))
      throw new Error(
        `The card says that ${where} needs credentials, but nothing checks them. Add \`guards\` to the agent "${name}". ` +
          'If a gateway or the skill itself does the checking, give the agent `open: true`.',
      );
  }
}

async function isChecked(
  { entrance }: Agent,
  { target, pipeline }: Skill,
  nest: NestInternals,
): Promise<boolean> {
  const guards: string[] = Object.values(nest.namesOf('guards', target)).flat();
  if (guards.some((guard) => !NO_CHECK.test(guard))) return true;
  if (!nest.server.exists) return false;
  const { door, route } = pipeline;
  for (const url of [...entrance.doors, ...(door ? [door] : [])])
    if (await entrance.refusesStrangers(url)) return true;
  const path = route?.input.requestFor({}).path.replaceAll(/:\w+/g, '1');
  return path !== undefined && entrance.refusesStrangers(path, route?.method);
}
