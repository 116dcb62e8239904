export type { AgentSettings, ResolvedAgent } from './agent-settings.js';
export { checkClosed } from './closed.js';
export { buildAgent, findSkill, type Agent } from './agent.js';
