import type { ContentFields } from '../../content/content.js';
import { toParts, type FileTarget } from '../../content/to-parts.js';
import { serializeUnknown, type Checked, type Contract } from '../../contracts/index.js';
import type { JsonValue } from '../../wire/json.js';
import { problemsInWords } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import { OutputError } from '../exceptions.js';

export type Rendered = Part[] | Promise<Part[]>;

/** Content as parts, with its data checked and stripped. */
export function render(
  fields: ContentFields,
  target: () => FileTarget,
  contract?: Contract,
  transformed?: boolean,
): Rendered {
  if (fields.data === undefined) return toParts(fields, undefined, target);
  const verdict = contract
    ? contract.serialize(fields.data, transformed)
    : serializeUnknown(fields.data, transformed);
  const layOut = (checked: Checked<JsonValue>): Rendered => {
    if (!checked.ok)
      throw new OutputError(`The data breaks its schema: ${problemsInWords(checked.problems)}.`);
    return toParts(fields, checked.value, target);
  };
  return verdict instanceof Promise ? verdict.then(layOut) : layOut(verdict);
}
