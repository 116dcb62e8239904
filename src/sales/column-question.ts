import type { TaskContext } from 'nest-a2a';
import { z } from 'zod';
import type { Field } from './lead-columns.js';

const NONE = '(none)';

/** No list of headings is complete, and a phone under an unknown one would lower its lead's score unnoticed. */
export async function askForColumns(
  task: Pick<TaskContext, 'ask'>,
  fields: Field[],
  spare: Map<string, number>,
): Promise<Map<Field, number>> {
  const chosen = new Map<Field, number>();
  if (fields.length === 0 || spare.size === 0) return chosen;

  const names = [...spare.keys()];
  const column = z.enum([...names, NONE]);
  const Columns = z.object(Object.fromEntries(fields.map((field) => [field, column]))).refine((answer) => {
    const named = Object.values(answer).filter((name) => name !== NONE);
    return new Set(named).size === named.length;
  }, 'A column can hold only one field.');
  const answer = await task.ask(
    `I found no column for ${fields.join(', ')}. ` +
      `Which column holds each: ${names.map((name) => `"${name}"`).join(', ')}, or "${NONE}"?`,
    Columns,
  );
  for (const field of fields) {
    const index = spare.get(answer[field] ?? NONE);
    if (index !== undefined) chosen.set(field, index);
  }
  return chosen;
}
