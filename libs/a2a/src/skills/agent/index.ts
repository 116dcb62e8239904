export type { AgentSettings, ResolvedAgent } from './agent-settings.js';
export { buildAgent, discoverSkills, findSkill, type Agent } from './agent.js';
