import type { Artifact, Message, Part, PushConfig, Task, TaskEvent, TaskStatus } from '../types.js';
import { legacyData, legacyWebhook } from './write-json.js';

// In 0.3, HTTP+JSON carries the JSON form of that version's protobuf, which differs from what its JSON-RPC carries.

export function protoTask(task: Task): object {
  return {
    ...task,
    status: protoStatus(task.status),
    artifacts: task.artifacts?.map(protoArtifact),
    history: task.history?.map(protoMessage),
  };
}

export function protoEvent(
  { task, message, statusUpdate, artifactUpdate }: TaskEvent,
  final: boolean,
): object {
  return {
    task: task && protoTask(task),
    message: message && protoMessage(message),
    statusUpdate: statusUpdate && { ...statusUpdate, status: protoStatus(statusUpdate.status), final },
    artifactUpdate: artifactUpdate && { ...artifactUpdate, artifact: protoArtifact(artifactUpdate.artifact) },
  };
}

export function protoPushConfig(config: PushConfig): object {
  return {
    name: `tasks/${config.taskId}/pushNotificationConfigs/${config.id}`,
    pushNotificationConfig: legacyWebhook(config),
  };
}

function protoMessage({ messageId, contextId, taskId, role, parts, metadata, extensions }: Message): object {
  return { messageId, contextId, taskId, role, content: parts.map(protoPart), metadata, extensions };
}

function protoStatus({ state, message, timestamp }: TaskStatus): object {
  return {
    state: state === 'TASK_STATE_CANCELED' ? 'TASK_STATE_CANCELLED' : state,
    message: message && protoMessage(message),
    timestamp,
  };
}

function protoArtifact(artifact: Artifact): object {
  return { ...artifact, parts: artifact.parts.map(protoPart) };
}

function protoPart(part: Part): object {
  const { text, raw, url, filename, mediaType, metadata } = part;
  if (text !== undefined) return { text, metadata };
  if (part.data !== undefined) {
    const wrapped = legacyData(part);
    return { data: { data: wrapped.data }, metadata: wrapped.metadata };
  }
  return { file: { fileWithBytes: raw, fileWithUri: url, mimeType: mediaType, name: filename }, metadata };
}

type Requirements = Record<string, string[]>[] | undefined;

/** The fields of a 0.3 card that its protobuf spells differently or lacks. */
interface LegacyCard {
  securitySchemes?: Record<string, { type: string; in?: string }>;
  security?: Requirements;
  capabilities: object;
  skills: { security?: Requirements }[];
}

const SCHEME_FIELDS: Record<string, string> = {
  apiKey: 'apiKeySecurityScheme',
  http: 'httpAuthSecurityScheme',
  oauth2: 'oauth2SecurityScheme',
  openIdConnect: 'openIdConnectSecurityScheme',
  mutualTLS: 'mtlsSecurityScheme',
};

/** A 0.3 card as that version's protobuf JSON, less the fields that a strict parser would refuse. */
export function protoCard(legacy: object): object {
  const card = legacy as LegacyCard;
  const schemes = Object.entries(card.securitySchemes ?? {}).map(
    ([name, { type, in: location, ...rest }]) => [
      name,
      { [SCHEME_FIELDS[type] ?? type]: { location, ...rest } },
    ],
  );
  return {
    ...card,
    supportedInterfaces: undefined,
    iconUrl: undefined,
    capabilities: { ...card.capabilities, extendedAgentCard: undefined },
    securitySchemes: Object.fromEntries(schemes),
    security: protoRequirements(card.security),
    skills: card.skills.map((skill) => ({
      ...skill,
      security: protoRequirements(skill.security),
      inputSchema: undefined,
      outputSchema: undefined,
    })),
  };
}

function protoRequirements(requirements: Requirements): object[] | undefined {
  return requirements?.map((scopes) => ({
    schemes: Object.fromEntries(Object.entries(scopes).map(([name, list]) => [name, { list }])),
  }));
}
