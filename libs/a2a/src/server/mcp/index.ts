export { mcpBinding } from './mcp-binding.js';
export type { McpBindingOptions } from './options.js';
