import { declaredKeys } from '../../contracts/index.js';
import type { Skill } from '../../skills/execution/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';

/**
 * What shows that data with no task id is not meant for a question, though it passes the question's schema: it names a
 * skill, or the question has only optional fields, and knows none of its keys or fewer than a skill does.
 */
export function topicOf(
  data: JsonValue | undefined,
  schema: JsonObject | undefined,
  skills: Skill[],
): { skillId?: string; isBeside: boolean } {
  if (!isJsonObject(data) || !schema) return { isBeside: false };
  const { keys, required } = declaredKeys(schema);
  const named = keys.includes('skillId') ? undefined : (data.skillId ?? data.skill_id);
  const skillId = skills.find(({ id }) => id === named)?.id;
  if (keys.length === 0 || required.length > 0 || Object.keys(data).length === 0)
    return { skillId, isBeside: false };

  const known = (declared: string[]): number =>
    new Set(declared.filter((key) => Object.hasOwn(data, key))).size;
  const own = known(keys);
  return {
    skillId,
    isBeside: own === 0 || skills.some(({ keys: input }) => input?.list === false && known(input.keys) > own),
  };
}
