import {
  isFormPart,
  readInputRequest,
  readProblems,
} from '../../../a2a/src/wire/extensions/structured-input.js';
import { problemInWords } from '../../../a2a/src/wire/problem.js';
import type { Part } from '../../../a2a/src/wire/types.js';

/** How the agent starts to spell out a question's schema for callers that read only text. */
const SHAPE_IN_WORDS = 'Answer with JSON of this shape:\n';

/** What a status message says to a person, who has a form in place of the schema and the list of errors. */
export function spokenParts(parts: readonly Part[]): Part[] {
  const spoken = parts.filter((part) => !isFormPart(part));
  if (!readInputRequest(parts)) return spoken;
  const errors = readProblems(parts)
    .map((problem) => `- ${problemInWords(problem)}`)
    .join('\n');
  return spoken.map(({ text, ...part }) => {
    if (text === undefined) return part;
    const at = text.lastIndexOf(SHAPE_IN_WORDS);
    return { ...part, text: (at < 0 ? text : text.slice(0, at)).replace(errors, '').trimEnd() };
  });
}
