// The console bundles this file, so it imports nothing of Node's.
import type { AgentCard, CardSkill } from './card.js';
import {
  parseContractMediaType,
  readMediaTypeSchemas,
  type TypedSchema,
} from './extensions/media-type-schemas.js';
import { isJsonObject, type JsonObject, type JsonValue } from './json.js';

export const SIDES = ['input', 'output'] as const;
export type Side = (typeof SIDES)[number];

export interface PublishedSchema {
  schema: JsonObject;
  mediaType?: string;
  /** Where the schema was fetched from, when the card only refers to it. */
  url?: string;
}

export interface PublishedVersion {
  /** A card shows versions only in its schemas' media types, so it may not say. */
  version?: number;
  input?: PublishedSchema;
  output?: PublishedSchema;
}

export interface PublishedSkill {
  id: string;
  name: string;
  description: string;
  examples: string[];
  inputModes: string[];
  outputModes: string[];
  /** At least one, lowest first. */
  versions: [PublishedVersion, ...PublishedVersion[]];
}

type ListedSkill = CardSkill & { inputSchema?: JsonValue; outputSchema?: JsonValue };

/** The skills of a 1.0 or 0.3 card, each with the contracts of its versions. */
export function publishedSkills(card: AgentCard): PublishedSkill[] {
  const inline = readMediaTypeSchemas(card);
  const skills = new Map<string, PublishedSkill>();
  for (const skill of card.skills as ListedSkill[]) {
    if (skills.has(skill.id)) continue;
    const modes = {
      input: strings(skill.inputModes ?? card.defaultInputModes),
      output: strings(skill.outputModes ?? card.defaultOutputModes),
    };
    const [first = unversioned(skill, modes, inline), ...later] = versioned(skill.id, inline);
    skills.set(skill.id, {
      id: skill.id,
      name: typeof skill.name === 'string' ? skill.name : skill.id,
      description: typeof skill.description === 'string' ? skill.description : '',
      examples: strings(skill.examples),
      inputModes: modes.input,
      outputModes: modes.output,
      versions: [first, ...later],
    });
  }
  return [...skills.values()];
}

function versioned(skillId: string, inline: TypedSchema[]): PublishedVersion[] {
  const versions = new Map<number, PublishedVersion>();
  for (const typed of inline) {
    const name = parseContractMediaType(typed.mediaType);
    if (name?.skillId !== skillId) continue;
    versions.set(name.version, { ...versions.get(name.version), version: name.version, [name.side]: typed });
  }
  return [...versions].sort(([a], [b]) => a - b).map(([, version]) => version);
}

/** Other agents name their media types as they like, or put the schemas on the skill. */
function unversioned(
  skill: ListedSkill,
  modes: Record<Side, string[]>,
  inline: TypedSchema[],
): PublishedVersion {
  const version: PublishedVersion = {};
  for (const side of SIDES) {
    const own = skill[`${side}Schema`];
    version[side] =
      inline.find(({ mediaType }) => modes[side].includes(mediaType)) ??
      (isJsonObject(own) ? { schema: own } : undefined);
  }
  return version;
}

function strings(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}
