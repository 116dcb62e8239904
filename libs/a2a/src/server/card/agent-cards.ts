import { signCard } from '../../platform/signing/card-signature.js';
import type { SigningKeys } from '../../platform/signing/signing-keys.js';
import type { AgentDescription, SkillDescription } from '../../skills/declaration/index.js';
import type { AgentCard, AgentExtension, CardSkill } from '../../wire/card.js';
import { declareMediaTypeSchemas } from '../../wire/extensions/media-type-schemas.js';
import { STRUCTURED_INPUT_DECLARATION } from '../../wire/extensions/structured-input.js';
import { jsonCopy, type JsonObject } from '../../wire/json.js';
import { toLegacyCard, type SchemaUrls } from '../../wire/legacy/write-card.js';
import type { ProtocolVersion } from '../../wire/types.js';
import { challengeOf, checkSecurity } from './security-schemes.js';

interface CardOptions {
  push: boolean;
  keys?: SigningKeys;
  grpc?: { readonly address: string };
}

/** An agent's URL may come from a Host header, so callers decide how many there are. */
const MAX_CACHED = 32;

/** One agent's cards: public and extended, in both protocol versions. */
export class AgentCards {
  /** The app's and the library's, as the public card declares them. */
  readonly extensions: AgentExtension[];
  /** The `WWW-Authenticate` header of a 401. */
  readonly challenge: string | undefined;
  readonly hasExtended: boolean;
  private readonly cache = new Map<string, Promise<object>>();

  constructor(
    private readonly agent: AgentDescription,
    private readonly options: CardOptions,
  ) {
    checkSecurity(agent);
    this.extensions = this.extensionsFor(this.skillsFor(false));
    this.challenge = challengeOf(agent);
    this.hasExtended = Object.keys(agent.card.securitySchemes ?? {}).length > 0;
  }

  /** The card as JSON. It is shared between calls, so do not change it. */
  card(agentUrl: string, version: ProtocolVersion, extended = false): Promise<object> {
    const key = JSON.stringify([agentUrl, version, extended, this.options.grpc?.address]);
    let card = this.cache.get(key);
    if (!card) {
      if (this.cache.size >= MAX_CACHED) this.cache.clear();
      card = this.write(agentUrl, version, this.skillsFor(extended));
      this.cache.set(key, card);
    }
    return card;
  }

  private async write(
    agentUrl: string,
    version: ProtocolVersion,
    skills: SkillDescription[],
  ): Promise<object> {
    const card = this.describe(agentUrl, skills);
    if (version === '0.3') return jsonCopy(toLegacyCard(card, (id) => schemaUrls(agentUrl, skills, id)));
    const { keys } = this.options;
    // What is signed has to be what a caller will parse.
    const json = jsonCopy<object>(card) as JsonObject;
    return keys ? signCard(json, keys, `${agentUrl}/jwks.json`) : json;
  }

  private describe(url: string, skills: SkillDescription[]): AgentCard {
    const { name, description, version, card } = this.agent;
    const { push, grpc } = this.options;
    return {
      name,
      description,
      version,
      supportedInterfaces: [
        { url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
        { url, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
        ...(grpc ? [{ url: grpc.address, protocolBinding: 'GRPC', protocolVersion: '1.0' }] : []),
        { url, protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
        { url, protocolBinding: 'HTTP+JSON', protocolVersion: '0.3' },
      ],
      provider: card.provider,
      documentationUrl: card.documentationUrl,
      iconUrl: card.iconUrl,
      capabilities: {
        streaming: true,
        pushNotifications: push,
        extendedAgentCard: this.hasExtended,
        extensions: this.extensionsFor(skills),
      },
      securitySchemes: this.hasExtended ? card.securitySchemes : undefined,
      securityRequirements: unlessEmpty(card.securityRequirements),
      defaultInputModes: modesOf(skills, 'inputModes'),
      defaultOutputModes: modesOf(skills, 'outputModes'),
      skills: skills
        .filter((skill) => skill === lowestVersion(skills, skill.id))
        .map((skill) => cardSkill(skill, skills)),
    };
  }

  private skillsFor(extended: boolean): SkillDescription[] {
    return this.agent.skills.filter(({ visibility }) => extended || visibility === 'public');
  }

  /** An app that lists one of the library's extensions itself can only make it required. */
  private extensionsFor(skills: SkillDescription[]): AgentExtension[] {
    const declared = this.agent.card.extensions ?? [];
    const schemas = skills.flatMap(({ input, output }) => [input ?? [], output ?? []].flat());
    const own = [declareMediaTypeSchemas(schemas), STRUCTURED_INPUT_DECLARATION];
    return [
      ...declared.filter(({ uri }) => !own.some((extension) => extension.uri === uri)),
      ...own.map((extension) =>
        declared.some(({ uri, required }) => required && uri === extension.uri)
          ? { ...extension, required: true }
          : extension,
      ),
    ];
  }
}

/** The version that a caller gets without asking for one. */
function lowestVersion(skills: SkillDescription[], skillId: string): SkillDescription | undefined {
  return skills.find(({ id }) => id === skillId);
}

function cardSkill(skill: SkillDescription, skills: SkillDescription[]): CardSkill {
  const versions = skills.filter(({ id }) => id === skill.id);
  return {
    id: skill.id,
    name: skill.name,
    description: skill.description,
    tags: skill.tags,
    examples: unlessEmpty(skill.examples),
    inputModes: modesOf(versions, 'inputModes'),
    outputModes: modesOf(versions, 'outputModes'),
    securityRequirements: unlessEmpty(skill.securityRequirements),
  };
}

function schemaUrls(agentUrl: string, skills: SkillDescription[], skillId: string): SchemaUrls {
  const skill = lowestVersion(skills, skillId);
  const base = `${agentUrl}/schemas/${skillId}/v${skill?.version}`;
  return { input: skill?.input && `${base}/input.json`, output: skill?.output && `${base}/output.json` };
}

function modesOf(skills: SkillDescription[], side: 'inputModes' | 'outputModes'): string[] {
  return [...new Set(skills.flatMap((skill) => skill[side]))];
}

function unlessEmpty<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}
