import type { Skill } from '../execution/index.js';

/** Words that can stand around a name and change nothing. None of them can refuse, doubt or compare. */
const FILLER = new Set(
  (
    'a and choose d data for go here i id input json let like ll need ok okay one pick please run s select ' +
    'skill thank thanks the this to us use want will with would yes you'
  ).split(' '),
);
/** A longer text is a sentence, whatever its words. */
const MAX_LENGTH = 300;
/** A question mark of any script, or a name that is struck through. */
const DOUBT = /[?？؟¿]|~~/;
const NEGATION = /(?:^| )(?:not|t|dont|never|no|without)(?: \S+){0,2} $/;

/** The one skill whose id or name these words are, with nothing but filler. A sentence that only contains one names none. */
export function plainlyNamed(words: string, skills: readonly Skill[]): Skill | undefined {
  const byId = skills.find(({ id }) => id === words.replace(/:\s*$/, '').trim());
  if (byId || words.length > MAX_LENGTH || DOUBT.test(words)) return byId;
  const said = spaced(words);
  const exact = skills.filter((skill) => namesOf(skill).includes(said));
  const isNamed = (skill: Skill): boolean =>
    namesOf(skill).some((name) => said.includes(name) && isFiller(said.replace(name, ' ')));
  const matches = exact.length > 0 ? exact : skills.filter(isNamed);
  return matches.length === 1 ? matches[0] : undefined;
}

export function isFiller(words: string): boolean {
  return words.length <= MAX_LENGTH && wordsOf(words).every((word) => FILLER.has(word));
}

/** Whether the words say something like "do not" just before the skill's name. */
export function isDeclined(words: string, skill: Skill): boolean {
  const said = spaced(words.length > 20 * MAX_LENGTH ? words.slice(-20 * MAX_LENGTH) : words);
  return namesOf(skill).some((name) =>
    said
      .split(name)
      .slice(0, -1)
      .some((before) => NEGATION.test(`${before.slice(-100)} `)),
  );
}

function namesOf({ id, description }: Skill): string[] {
  return [id, description.name, description.name.replace(/\p{So}/gu, '')]
    .map(spaced)
    .filter((name) => name.trim());
}

/** With a space at each end, so that a name is found only as whole words. */
function spaced(text: string): string {
  return ` ${wordsOf(text).join(' ')} `;
}

/** A symbol such as ❌ says as much as a word. */
function wordsOf(text: string): string[] {
  return (
    text
      .toLowerCase()
      .replaceAll('\uFE0F', '')
      .match(/[\p{L}\p{M}\p{N}]+|\p{So}/gu) ?? []
  );
}
