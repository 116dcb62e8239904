import type { CardFields, CardSkill } from '../../wire/card.js';
import { contractMediaType, type TypedSchema } from '../../wire/extensions/media-type-schemas.js';
import type { JsonObject } from '../../wire/json.js';
import type { SkillDefinition } from './definition.js';

/** One version of a skill, as callers may know it. */
export interface SkillDescription extends CardSkill {
  version: number;
  inputModes: string[];
  outputModes: string[];
  visibility: 'public' | 'extended';
  input?: TypedSchema;
  output?: TypedSchema;
}

/** An agent, as callers may know it. */
export interface AgentDescription {
  id: string;
  name: string;
  description: string;
  version: string;
  /** Starts with a slash and ends with none, so the root is `''`. */
  path: string;
  primary: boolean;
  card: CardFields;
  /** Every version of every skill, in the order of declaration, and lowest version first within a skill. */
  skills: SkillDescription[];
}

/** What callers may know of a skill. Data can be sent and read as text, so `text/plain` goes with it. */
export function describeSkill(definition: SkillDefinition, agentId: string): SkillDescription {
  const { id, version, options, parameters } = definition;
  const { data, files } = definition.input;
  const { kinds, contract } = definition.output;
  const typed = (side: 'input' | 'output', schema: JsonObject | undefined): TypedSchema | undefined =>
    schema && { mediaType: contractMediaType({ agentId, skillId: id, side, version }), schema };
  const input = typed('input', data?.contract.inputSchema);
  const output = typed('output', contract?.outputSchema);
  const modes = (...all: (string | false | undefined)[]): string[] => [
    ...new Set(all.filter((mode) => typeof mode === 'string')),
  ];

  const readsText = parameters.some(({ source }) => source === 'text') || data !== undefined || !files;
  const undeclared = !kinds.data && !kinds.text && !kinds.file;
  const words = id.replace(/[-_.]+/g, ' ');
  return {
    id,
    version,
    name: options.name ?? words.charAt(0).toUpperCase() + words.slice(1),
    description: options.description,
    tags: options.tags ?? [id],
    examples: options.examples,
    visibility: options.visibility ?? 'public',
    securityRequirements: options.securityRequirements,
    inputModes:
      options.inputModes ??
      modes(
        data && 'application/json',
        input?.mediaType,
        ...(files?.accept ?? []),
        readsText && 'text/plain',
      ),
    outputModes:
      options.outputModes ??
      modes(
        (kinds.data || undeclared) && (kinds.data?.mediaType ?? 'application/json'),
        !kinds.data?.mediaType && output?.mediaType,
        kinds.file && (kinds.file.mediaType ?? 'application/octet-stream'),
        kinds.text?.mediaType ??
          (Boolean(kinds.text || undeclared || (kinds.data && !kinds.data.mediaType)) && 'text/plain'),
      ),
    input,
    output,
  };
}
