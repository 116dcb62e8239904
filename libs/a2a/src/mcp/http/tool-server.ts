import { McpServer } from '@modelcontextprotocol/server';
import { callTool } from '../calls/call-tool.js';
import type { Exchange } from '../calls/exchange.js';
import { listTools } from '../calls/list-tools.js';

/**
 * The SDK's server for one request. Tools are not registered with it, since it would then validate their arguments
 * itself: before the guards, and in other words than the skill's contract.
 */
export class ToolServer extends McpServer {
  constructor(private readonly exchange: Exchange) {
    const { id, name, version, description } = exchange.served.endpoint.agent;
    super({ name: id, title: name, version }, { instructions: description });
    this.server.registerCapabilities({ tools: {} });
    this.server.setRequestHandler('tools/list', () => exchange.settle(listTools(exchange)));
    this.server.setRequestHandler('tools/call', ({ params }, context) =>
      exchange.settle(callTool(exchange, params, context)),
    );
  }

  /** By this the SDK holds `Mcp-Param-*` headers to the arguments that a schema's `x-mcp-header` names. */
  override toolInputSchemaJson(name: string): Record<string, unknown> | undefined {
    return this.exchange.toolbox.named(name)?.input.schema;
  }
}
