import type { AgentOptions } from 'nest-a2a';
import { crmAgent } from './crm/crm.agent.js';
import { modelRouter } from './model.js';
import { ordersAgent } from './orders/orders.agent.js';
import { salesAgent } from './sales/sales.agent.js';
import { supportAgent } from './support/support.agent.js';
import { travelAgent } from './travel/travel.agent.js';

export const agents: AgentOptions[] = [
  { ...salesAgent, router: modelRouter() },
  crmAgent,
  travelAgent,
  { ...ordersAgent, router: modelRouter() },
  ...(process.env.MODEL ? [supportAgent] : []),
];
