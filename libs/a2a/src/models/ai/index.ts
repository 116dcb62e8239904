export { agentTools, type AgentToolsOptions } from './agent-tools.js';
export { chatBinding, type ChatBindingOptions } from './chat/chat-binding.js';
export { emitDataPartTool, emitFilePartTool } from './emit-tools.js';
export { ModelRouter, type ModelRouterOptions } from './model-router.js';
export { runAgent, type RunAgentSettings, type RunAgentOptions } from './run-agent.js';
