import type { QueueName } from '../tasks/cluster.js';

// Processes of different releases meet in these queues during a deploy, so the names never change.

export function runQueue(namespace: string, { agentId, skill }: QueueName): string {
  return `${namespace}/${encodeURIComponent(agentId)}/${encodeURIComponent(skill.id)}/v${skill.version}`;
}

export function deliveryQueue(namespace: string, agentId: string): string {
  return `${namespace}/${encodeURIComponent(agentId)}/webhooks`;
}
