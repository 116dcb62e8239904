import { AgentCard as SdkAgentCard } from '@a2a-js/sdk';
import { isLegacyAgentCard, parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import type { AgentCard } from '../../wire/card.js';
import { isJsonObject, type JsonObject, type JsonValue, listOf, objectOf } from '../../wire/json.js';

const LEGACY_SCHEMES = ['apiKey', 'http', 'oauth2', 'openIdConnect', 'mutualTLS'];

export interface ReadCard {
  /** As 1.0 JSON. */
  card: AgentCard;
  /** The same, with the schemas that some agents put on a skill, for which 1.0 has no field. */
  withSchemas: AgentCard;
}

/**
 * Reads a card of any version. A call needs little of a card, so a field that is missing or malformed counts as
 * empty. `base` is where the card came from.
 */
export function readCard(raw: JsonObject, base?: URL): ReadCard {
  const mended = mend(raw);
  const isLegacy =
    isLegacyAgentCard(raw) || (raw.url != null && objects(raw.supportedInterfaces).length === 0);
  const typed = isLegacy ? parseLegacyAgentCard(mendLegacy(mended)) : SdkAgentCard.fromJSON(mended);

  // Protobuf's JSON leaves out what is empty.
  const card = SdkAgentCard.toJSON(typed) as AgentCard;
  card.name ??= '';
  card.description ??= '';
  card.capabilities ??= {};
  card.defaultInputModes ??= [];
  card.defaultOutputModes ??= [];
  card.skills ??= [];
  card.supportedInterfaces ??= [];
  for (const skill of card.skills) skill.tags ??= [];
  for (const entry of card.supportedInterfaces) {
    entry.url ??= '';
    if (base && entry.url.startsWith('/')) entry.url = new URL(entry.url, base).href;
  }
  const skills = card.skills.map((skill, index) => ({ ...objects(mended.skills)[index], ...skill }));
  return { card, withSchemas: { ...card, skills } };
}

function mend(raw: JsonObject): JsonObject {
  const capabilities = withoutNulls(objectOf(raw.capabilities));
  return {
    ...withoutNulls(raw),
    capabilities: { ...capabilities, extensions: objects(capabilities.extensions) },
    supportedInterfaces: objects(raw.supportedInterfaces ?? raw.supported_interfaces).map((entry) => ({
      protocolBinding: entry.protocol_binding ?? entry.transport ?? '',
      ...entry,
    })),
    defaultInputModes: strings(raw.defaultInputModes ?? raw.default_input_modes),
    defaultOutputModes: strings(raw.defaultOutputModes ?? raw.default_output_modes),
    skills: objects(raw.skills).map((skill) => ({
      ...skill,
      id: skill.id ?? skill.name ?? '',
      tags: strings(skill.tags),
      examples: strings(skill.examples),
      inputModes: strings(skill.inputModes ?? skill.input_modes),
      outputModes: strings(skill.outputModes ?? skill.output_modes),
    })),
    signatures: objects(raw.signatures),
  };
}

function mendLegacy(card: JsonObject): JsonObject {
  const schemes = Object.entries(objectOf(card.securitySchemes)).filter(
    ([, scheme]) => isJsonObject(scheme) && isConvertible(scheme),
  );
  return {
    name: '',
    description: '',
    version: '',
    url: '',
    preferredTransport: card.preferred_transport ?? 'JSONRPC',
    ...card,
    additionalInterfaces: objects(card.additionalInterfaces ?? card.additional_interfaces),
    securitySchemes: Object.fromEntries(schemes),
    security: requirements(card.security),
    skills: objects(card.skills).map((skill) => ({
      name: skill.id ?? '',
      description: '',
      ...skill,
      security: requirements(skill.security),
    })),
  };
}

function isConvertible({ type, flows }: JsonObject): boolean {
  if (type === 'oauth2') return isJsonObject(flows) && Object.values(flows).some(isJsonObject);
  return LEGACY_SCHEMES.includes(type as string);
}

function requirements(value: JsonValue | undefined): JsonObject[] {
  return objects(value).filter((each) => Object.values(each).every((scopes) => Array.isArray(scopes)));
}

function withoutNulls(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}

function objects(value: JsonValue | undefined): JsonObject[] {
  return listOf(value).filter(isJsonObject).map(withoutNulls);
}

function strings(value: JsonValue | undefined): string[] {
  return [value].flat().filter((item) => typeof item === 'string');
}
