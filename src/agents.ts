import type { AgentOptions } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { crmAgent } from './crm/crm.agent.js';
import { modelRouter } from './model.js';
import { ordersAgent } from './orders/orders.agent.js';
import { salesAgent } from './sales/sales.agent.js';
import { supportAgent } from './support/support.agent.js';
import { travelAgent } from './travel/travel.agent.js';

export const agents: AgentOptions[] = [
  { ...salesAgent, router: modelRouter(), mcp: mcpBinding() },
  crmAgent,
  travelAgent,
  { ...ordersAgent, router: modelRouter(), mcp: mcpBinding() },
  ...(process.env.MODEL ? [supportAgent] : []),
];
