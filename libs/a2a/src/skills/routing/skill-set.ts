import { findData, valueOf, jsonInProse } from '../../content/find-data.js';
import { accepts, essenceOf } from '../../content/media-type.js';
import { ownWords } from '../../content/own-words.js';
import { filesIn } from '../../content/parts.js';
import type { Question } from '../../tasks/format/index.js';
import type { ChosenSkill } from '../../tasks/intake/index.js';
import { secretNamesOf } from '../../tasks/secrets/index.js';
import { A2aError, invalidParam, quote } from '../../wire/errors.js';
import { parseContractMediaType } from '../../wire/extensions/media-type-schemas.js';
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Part, SendRequest } from '../../wire/types.js';
import type { Skill } from '../execution/index.js';
import { isDeclined } from './names.js';
import { idsOf, readSkillAnswer, skillQuestion } from './which-skill.js';

/** A skill, or why the one that was named cannot be had. An error waits until the guards have run. */
export interface Placed extends Omit<ChosenSkill, 'skill'> {
  skill: Skill | A2aError;
}

/** The skills that one caller may see, and the rules that pick among them with no help from the app. */
export class SkillSet {
  /** The lowest version of each skill. */
  readonly firsts: Skill[];
  /** Those of every skill's input. */
  readonly secretNames: string[];
  private readonly versions = new Map<JsonValue, Skill[]>();
  private whichSkill: Omit<Question, 'id'> | undefined;

  /** Versions of one skill must come lowest first. */
  constructor(
    readonly all: Skill[],
    private readonly limits: Limits,
  ) {
    for (const skill of all) this.versions.set(skill.id, [...(this.versions.get(skill.id) ?? []), skill]);
    this.firsts = [...this.versions.values()].flatMap((versions) => versions.slice(0, 1));
    this.secretNames = all.flatMap(({ input }) => secretNamesOf(input.schema));
  }

  /** By the metadata's name, a part's media type, being the only one, the data's keys, or the type of a file. */
  pick(request: SendRequest): Placed | undefined {
    const name = namedSkill(request);
    if (name !== undefined) return { skill: this.named(name, request, 'metadata.skillId'), by: 'rule' };
    const { parts } = request.message;
    const skill =
      this.byMediaType(parts) ??
      (this.firsts.length === 1
        ? this.firsts[0]
        : (this.byKeys(valueOf(findData(parts, this.limits)), request) ?? this.byFiles(parts)));
    return skill && { skill: this.named(skill.id, request), by: 'rule' };
  }

  fallback(request: SendRequest): Placed | undefined {
    const skill = this.all.find(({ definition }) => definition.options.default);
    return skill && { skill: this.named(skill.id, request), by: 'default' };
  }

  /** By the keys of the one piece of JSON in the message's words, unless they speak against that skill. */
  pickFromProse(request: SendRequest): Placed | undefined {
    const { parts } = request.message;
    const json = findData(parts, this.limits) ? undefined : jsonInProse(ownWords(parts), this.limits);
    if (!json || json.problem !== undefined) return undefined;
    const skill = this.byKeys(json.value, request);
    if (!skill || isDeclined(`${json.before} ${json.after}`, skill)) return undefined;
    return { skill, by: 'prose', data: json.value };
  }

  /** The version in the metadata, else the media type's, else the lowest. */
  named(id: JsonValue, request: SendRequest, field = 'skillId'): Skill | A2aError {
    const versions = this.versions.get(id) ?? [];
    const [lowest] = versions;
    if (!lowest) {
      const known = idsOf(this.firsts);
      return invalidParam(field, `${quote(textual(id))} is no skill of this agent. Its skills are: ${known}`);
    }
    const asked =
      metadataOf(request, 'skillVersion', 'skill_version') ?? versionOfParts(versions, request.message.parts);
    if (asked === undefined) return lowest;
    const served = versions.map(({ version }) => version);
    return (
      versions.find(({ version }) => String(version) === textual(asked).replace(/^v/, '')) ??
      invalidParam(
        'metadata.skillVersion',
        `${quote(textual(asked))} is not served. "${lowest.id}" has: ${served.join(', ')}`,
      )
    );
  }

  /** The skill that a message plainly names, as `question` asks it to. */
  answered(request: SendRequest): Placed | undefined {
    const answer = readSkillAnswer(request.message.parts, this.firsts, this.limits);
    return answer && { skill: this.named(answer.skill.id, request), by: 'name', data: answer.data };
  }

  question(id: string): Question {
    return { ...(this.whichSkill ??= skillQuestion(this.firsts)), id };
  }

  private byMediaType(parts: readonly Part[]): Skill | undefined {
    for (const part of parts) {
      const skill = skillWithTypeOf(part, this.all);
      if (skill) return skill;
    }
    return undefined;
  }

  /** The skill that declares more of the data's keys than any other, and over half. A list goes by its first item. */
  private byKeys(data: JsonValue | undefined, request: SendRequest): Skill | undefined {
    const list = Array.isArray(data);
    const sample = list ? data[0] : data;
    if (!isJsonObject(sample)) return undefined;

    const size = Object.keys(sample).length;
    const scored = this.firsts.flatMap((first) => {
      const skill = this.named(first.id, request);
      if (skill instanceof A2aError || skill.keys?.list !== list) return [];
      const has = (key: string): boolean => Object.hasOwn(sample, key);
      return [{ skill, score: skill.keys.keys.filter(has).length, whole: skill.keys.required.every(has) }];
    });
    const best = Math.max(...scored.map(({ score }) => score));
    const leaders = scored.filter(({ score }) => score === best && score * 2 > size);
    const winners = leaders.length > 1 ? leaders.filter(({ whole }) => whole) : leaders;
    return winners.length === 1 ? winners[0]?.skill : undefined;
  }

  /** The only skill that names the media type of every file. */
  private byFiles(parts: readonly Part[]): Skill | undefined {
    const files = filesIn(parts);
    const takers = this.firsts.filter(({ definition }) => {
      const named = definition.input.files?.accept.filter((pattern) => !pattern.startsWith('*')) ?? [];
      return files.length > 0 && files.every((file) => accepts(named, file.mediaType));
    });
    return takers.length === 1 ? takers[0] : undefined;
  }
}

export function namedSkill(request: SendRequest): JsonValue | undefined {
  return metadataOf(request, 'skillId', 'skill_id');
}

function metadataOf({ message, metadata }: SendRequest, camel: string, snake: string): JsonValue | undefined {
  return (
    message.metadata?.[camel] ??
    message.metadata?.[snake] ??
    metadata?.[camel] ??
    metadata?.[snake] ??
    undefined
  );
}

function versionOfParts(versions: Skill[], parts: readonly Part[]): number | undefined {
  const typed = parts.find((part) => skillWithTypeOf(part, versions));
  return typed && parseContractMediaType(essenceOf(typed.mediaType) ?? '')?.version;
}

/** The first of the skills whose input has the part's media type, in any version. */
function skillWithTypeOf({ mediaType }: Part, skills: Skill[]): Skill | undefined {
  const stem = contractStem(mediaType);
  if (stem === undefined) return undefined;
  return skills.find(({ description }) => contractStem(description.input?.mediaType) === stem);
}

/** What the input media types of all versions of a skill share. */
function contractStem(mediaType: string | undefined): string | undefined {
  const name = mediaType?.includes('+') ? parseContractMediaType(essenceOf(mediaType) ?? '') : undefined;
  return name?.side === 'input' ? `${name.agentId} ${name.skillId}` : undefined;
}

function textual(value: JsonValue): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
