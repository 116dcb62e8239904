import { findData, parseJson, jsonInProse } from '../../content/find-data.js';
import { ownParts } from '../../content/own-words.js';
import { textOf } from '../../content/parts.js';
import { describeShape } from '../../contracts/index.js';
import type { Question } from '../../tasks/format/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Part } from '../../wire/types.js';
import type { Skill } from '../execution/index.js';
import { isFiller, plainlyNamed } from './names.js';

/** A skill that a message names, and the input that it gives with the name. */
export interface SkillAnswer {
  skill: Skill;
  data?: JsonValue;
}

/** A list of skills goes into a model's prompt, and is stored with each task that asks. */
const LIST_LENGTH = 8000;

/** Asks which skill is wanted, in words and as a schema. The more skills there are, the less it says of each. */
export function skillQuestion(skills: Skill[]): Omit<Question, 'id'> {
  const listOf = (more: (skill: Skill) => string): string =>
    skills.map((skill) => `- ${skill.id}: ${skill.description.description}${more(skill)}`).join('\n');
  const list = [listOf(inputOf), listOf(() => '')].find(({ length }) => length <= LIST_LENGTH);
  const text = `Which skill do you want? Answer with its id, and after it its input as JSON, if it has one.`;
  const ids = skills.map(({ id }) => id);
  const skillId = { type: 'string', title: 'Skill', ...(ids.join().length <= LIST_LENGTH && { enum: ids }) };
  return {
    kind: 'skill',
    prompt: [{ text: `${text}\n\n${list ?? `The agent's card describes each: ${idsOf(skills)}`}` }],
    schema: { type: 'object', properties: { skillId }, required: ['skillId'] },
  };
}

/** The skills' ids, as far as a list may go. */
export function idsOf(skills: Skill[]): string {
  const ids = skills.map(({ id }) => id).join(', ');
  return ids.length <= LIST_LENGTH ? ids : `${ids.slice(0, ids.lastIndexOf(',', LIST_LENGTH))}, and more`;
}

/** Reads an answer to `skillQuestion`: a name in data, or in words that may have JSON after them. */
export function readSkillAnswer(
  sent: readonly Part[],
  skills: Skill[],
  limits: Limits,
): SkillAnswer | undefined {
  const named = (words: JsonValue | undefined, data?: JsonValue): SkillAnswer | undefined => {
    const skill = typeof words === 'string' ? plainlyNamed(words, skills) : undefined;
    return skill && { skill, data };
  };
  const parts = ownParts(sent);
  const found = findData(parts, limits);
  if (found?.problem !== undefined) return undefined;
  const value = found?.value;
  if (typeof value === 'string') return named(value);
  if (isJsonObject(value)) {
    const { skillId, skill_id, ...rest } = value;
    if (skillId ?? skill_id) return named(skillId ?? skill_id, inputBeside(rest));
  }

  const text = textOf(parts);
  if (parts.some(({ data }) => data !== undefined)) return named(text, value);
  const json = jsonInProse(text, limits);
  if (!json) return named(text) ?? withScalar(text, skills, limits);
  return json.problem === undefined && isFiller(json.after) ? named(json.before, json.value) : named(text);
}

function inputOf({ description, definition }: Skill): string {
  const { data, files } = definition.input;
  const shape = description.input && describeShape(description.input.schema).replaceAll('\n', '\n  ');
  return [
    shape ? `\n  Input${data?.optional ? ' (optional)' : ''}: ${shape}` : '',
    files ? `\n  Files${files.min === 0 ? ' (optional)' : ''}: ${files.accept.join(', ')}` : '',
  ].join('');
}

/** The fields beside `skillId`, or the one called `input`. */
function inputBeside(fields: JsonObject): JsonValue | undefined {
  const [first, second] = Object.keys(fields);
  if (first === undefined) return undefined;
  return first === 'input' && second === undefined && typeof fields.input === 'object'
    ? fields.input
    : fields;
}

/** An id and then a number or a string, for a skill whose input is one. */
function withScalar(text: string, skills: Skill[], limits: Limits): SkillAnswer | undefined {
  const [opening = '', id] = /^\s*([^\s:]+)[\s:]+/.exec(text) ?? [];
  const skill = skills.find((one) => one.id === id);
  const schema = skill?.description.input?.schema;
  if (!skill || !schema || schema.type === 'object' || schema.type === 'array') return undefined;
  const data = parseJson(text.slice(opening.length), limits);
  return data instanceof SyntaxError ? undefined : { skill, data };
}
