import { crmAgent } from './crm/crm.agent.js';
import { ordersAgent } from './orders/orders.agent.js';
import { salesAgent } from './sales/sales.agent.js';
import { travelAgent } from './travel/travel.agent.js';

export const agents = [salesAgent, crmAgent, travelAgent, ordersAgent];
