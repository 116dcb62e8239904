// The console bundles this file, so it imports nothing of Node's.
import type { AgentCard, CardSkill } from './card.js';
import {
  parseContractMediaType,
  readMediaTypeSchemas,
  type SchemaLink,
  type TypedSchema,
} from './extensions/media-type-schemas.js';
import { isJsonObject, type JsonObject, type JsonValue } from './json.js';

export const SIDES = ['input', 'output'] as const;
export type Side = (typeof SIDES)[number];

export interface PublishedSchema {
  schema: JsonObject;
  mediaType?: string;
  /** Where the schema is, when the card only refers to it. */
  link?: SchemaLink;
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
  tags: string[];
  examples: string[];
  inputModes: string[];
  outputModes: string[];
  /** At least one, lowest first. */
  versions: [PublishedVersion, ...PublishedVersion[]];
}

type ListedSkill = CardSkill & { inputSchema?: JsonValue; outputSchema?: JsonValue };

/** The skills of a 1.0 or 0.3 card, each with the contracts of its versions. */
export function publishedSkills(card: AgentCard): PublishedSkill[] {
  const typedSchemas = readMediaTypeSchemas(card);
  const skills = new Map<string, PublishedSkill>();
  for (const skill of card.skills as ListedSkill[]) {
    if (skills.has(skill.id)) continue;
    const modes = {
      input: strings(skill.inputModes ?? card.defaultInputModes),
      output: strings(skill.outputModes ?? card.defaultOutputModes),
    };
    const [first = unversioned(skill, modes, typedSchemas), ...later] = versioned(skill.id, typedSchemas);
    skills.set(skill.id, {
      id: skill.id,
      name: typeof skill.name === 'string' ? skill.name : skill.id,
      description: typeof skill.description === 'string' ? skill.description : '',
      tags: strings(skill.tags),
      examples: strings(skill.examples),
      inputModes: modes.input,
      outputModes: modes.output,
      versions: [first, ...later],
    });
  }
  return [...skills.values()];
}

function versioned(skillId: string, typedSchemas: TypedSchema[]): PublishedVersion[] {
  const versions = new Map<number, PublishedVersion>();
  for (const typed of typedSchemas) {
    const name = parseContractMediaType(typed.mediaType);
    if (name?.skillId !== skillId) continue;
    versions.set(name.version, {
      ...versions.get(name.version),
      version: name.version,
      [name.side]: linked(typed),
    });
  }
  return [...versions].sort(([a], [b]) => a - b).map(([, version]) => version);
}

/** Other agents name their media types as they like, or put the schemas on the skill. */
function unversioned(
  skill: ListedSkill,
  modes: Record<Side, string[]>,
  typedSchemas: TypedSchema[],
): PublishedVersion {
  const version: PublishedVersion = {};
  for (const side of SIDES) {
    const own = skill[`${side}Schema`];
    const listed = modes[side].map((mode) => mode.toLowerCase());
    const found =
      typedSchemas.find(({ mediaType }) => listed.includes(mediaType.toLowerCase())) ??
      (isJsonObject(own) ? { schema: own } : undefined);
    version[side] = found && linked(found);
  }
  return version;
}

/** A schema that is a `$ref` to another document is a link too. */
function linked(published: PublishedSchema): PublishedSchema {
  const { $ref } = published.schema;
  return typeof $ref === 'string' && !$ref.startsWith('#')
    ? { link: { url: $ref }, ...published }
    : published;
}

function strings(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}
