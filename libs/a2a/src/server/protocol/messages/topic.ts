import { isDeepStrictEqual } from 'node:util';
import { declaredKeys } from '../../../contracts/index.js';
import type { Skill } from '../../../skills/execution/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import { isJsonObject, objectOf, type JsonValue } from '../../../wire/json.js';

/**
 * What shows that data with no task id is not meant for a task's question, though it may pass the question's schema.
 * It names a skill; or it is beside the question, going by the keys which that does not declare.
 */
export function topicOf(
  data: JsonValue | undefined,
  { question, data: input }: TaskFold,
  skills: Skill[],
): { skillId?: string; isBeside: boolean } {
  if (!isJsonObject(data) || !question?.schema) return { isBeside: false };
  const { keys, required } = declaredKeys(question.schema);
  const named = keys.includes('skillId') ? undefined : (data.skillId ?? data.skill_id);
  const skillId = skills.find(({ id }) => id === named)?.id;

  const own = new Set(keys);
  const had = objectOf(input);
  const sent = Object.keys(data);
  const known = sent.filter((key) => own.has(key)).length;
  // Callers often repeat their input with an answer.
  const foreign = sent.filter(
    (key) => !own.has(key) && !(Object.hasOwn(had, key) && isDeepStrictEqual(had[key], data[key])),
  );
  if (own.size === 0 || sent.length === 0) return { skillId, isBeside: false };
  if (known === 0) return { skillId, isBeside: required.length === 0 };

  const contradicts = question.kind === 'ask' && foreign.some((key) => Object.hasOwn(had, key));
  const fitsBetter = ({ keys: declared }: Skill): boolean =>
    declared?.list === false && sent.every((key) => declared.keys.includes(key));
  return { skillId, isBeside: contradicts || (foreign.length > 0 && skills.some(fitsBetter)) };
}
