import 'reflect-metadata';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { ScoringService } from '../../src/sales/scoring.service.js';
import { announce } from './host.js';

// `score-lead` as the MCP SDK would have it written: with Zod, on Node's own server, and with no task.

const inputSchema = z.object({
  leadId: z.string().min(1),
  company: z.string().min(1),
  industry: z.string().min(1),
  estimatedValue: z.number().min(0),
  contact: z.object({ email: z.email().optional(), phone: z.string().optional() }).optional(),
  source: z.string().optional(),
});
const outputSchema = z.object({
  leadId: z.string(),
  score: z.int().min(0).max(100),
  recommendation: z.enum(['contact-now', 'nurture', 'deprioritize']),
});
const scoring = new ScoringService();

const handle = toNodeHandler(
  createMcpHandler(() => {
    const mcp = new McpServer({ name: 'bench', version: '1.0.0' });
    mcp.registerTool('score-lead', { inputSchema, outputSchema }, async (lead) => {
      const score = await scoring.score(lead);
      return { content: [{ type: 'text', text: JSON.stringify(score) }], structuredContent: score };
    });
    return mcp;
  }),
);

const server = createServer((request, response) => void handle(request, response));
await once(server.listen(0, '127.0.0.1'), 'listening');
announce(server);
