import type { JsonObject } from './json.js';

/** One way to satisfy an agent's security: every scheme named here, each with its scopes. */
export interface SecurityRequirement {
  schemes: Record<string, { list?: string[] }>;
}

/** How callers authenticate, as A2A 1.0 JSON. Exactly one field is set. */
export interface SecurityScheme {
  apiKeySecurityScheme?: { location: 'header' | 'query' | 'cookie'; name: string; description?: string };
  httpAuthSecurityScheme?: { scheme: string; bearerFormat?: string; description?: string };
  oauth2SecurityScheme?: { flows: JsonObject; oauth2MetadataUrl?: string; description?: string };
  openIdConnectSecurityScheme?: { openIdConnectUrl: string; description?: string };
  mtlsSecurityScheme?: { description?: string };
}

/** A protocol extension that an agent declares. A `required` one must be named in each request. */
export interface AgentExtension {
  uri: string;
  description?: string;
  required?: boolean;
  params?: JsonObject;
}

/** The card fields that an app supplies, as A2A 1.0 JSON. */
export interface CardFields {
  provider?: { organization: string; url: string };
  securitySchemes?: Record<string, SecurityScheme>;
  securityRequirements?: SecurityRequirement[];
  documentationUrl?: string;
  iconUrl?: string;
  extensions?: AgentExtension[];
}

/** A skill as a card lists it. */
export interface CardSkill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
  securityRequirements?: SecurityRequirement[];
}

/** What an agent says about itself, as A2A 1.0 JSON. */
export interface AgentCard extends Omit<CardFields, 'extensions'> {
  name: string;
  description: string;
  version: string;
  supportedInterfaces: { url: string; protocolBinding: string; protocolVersion: string; tenant?: string }[];
  capabilities: {
    streaming?: boolean;
    pushNotifications?: boolean;
    extendedAgentCard?: boolean;
    extensions?: AgentExtension[];
  };
  defaultInputModes: string[];
  defaultOutputModes: string[];
  skills: CardSkill[];
  signatures?: { protected: string; signature: string; header?: JsonObject }[];
}
