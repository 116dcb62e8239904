// The attributes of OpenTelemetry's A2A conventions that take more than a line to find.
import { trace, type Attributes, type Span } from '@opentelemetry/api';
import type { Message } from '../../wire/types.js';

/** What a card says of its agent. */
interface AgentIdentity {
  name: string;
  description: string;
  version: string;
}

export function agentAttributes(
  { name, description, version }: AgentIdentity,
  protocolVersion: string,
): Attributes {
  return {
    'gen_ai.agent.name': name,
    'gen_ai.agent.description': description,
    'gen_ai.agent.version': version,
    'a2a.protocol.version': protocolVersion,
  };
}

export function messageAttributes({ messageId, referenceTaskIds }: Message): Attributes {
  return { 'a2a.message.id': messageId, 'a2a.message.reference_task_ids': referenceTaskIds };
}

/** One request of the client. `endpoint` is the card's interface that it goes to. */
export interface ClientRequest {
  method: string;
  message?: Message;
  card: AgentIdentity;
  endpoint: { url: string; protocolVersion: string; tenant?: string };
}

const described = new WeakSet<Span>();

/** Describes the active span by its first request: a call that sends and then follows its task is a send. */
export function describeClientRequest({ method, message, card, endpoint }: ClientRequest): void {
  const span = trace.getActiveSpan();
  if (!span?.isRecording() || described.has(span)) return;
  described.add(span);
  const url = URL.canParse(endpoint.url) ? new URL(endpoint.url) : undefined;
  span.setAttributes({
    'a2a.method.name': method,
    'a2a.tenant': endpoint.tenant || undefined,
    'server.address': url?.hostname.replace(/^\[|]$/g, ''),
    'server.port': url && (Number(url.port) || (url.protocol === 'https:' ? 443 : 80)),
    ...agentAttributes(card, endpoint.protocolVersion),
    ...(message && messageAttributes(message)),
  });
}
