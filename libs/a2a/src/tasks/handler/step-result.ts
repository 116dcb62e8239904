import { lostInJson, watchedCopy } from '../../content/json-loss.js';
import { hiddenBy } from '../../contracts/index.js';
import type { JsonValue } from '../../wire/json.js';

/** A step's result as it is stored. A loss is no error: the work is done, and the handler may not look at the result. */
export function storedResult(
  name: string,
  value: unknown,
  warn: (text: string) => void,
): JsonValue | undefined {
  const say = (what: string): void => warn(`The step ${JSON.stringify(name)} returned ${what}`);
  let hidden: string | undefined;
  let lost: string | undefined;
  try {
    return watchedCopy(value, (given, key, owner) => {
      lost ??= ArrayBuffer.isView(given) ? `a ${given.constructor.name}` : lostInJson(given);
      const cls = hidden === undefined && given !== undefined && hiddenBy(owner, key);
      if (cls) hidden = `${cls.name}.${key}`;
    }) as JsonValue | undefined;
  } catch (error) {
    say('something that JSON refuses, so its work is not recorded and a rerun does it again.');
    throw error;
  } finally {
    if (lost) say(`${lost}, which does not survive JSON. Return text, a list or a plain object.`);
    if (hidden)
      say(
        `${hidden}, which its class hides. The result is stored, and comes back as a plain object that has it. Leave it out.`,
      );
  }
}
