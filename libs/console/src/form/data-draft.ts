import type { JsonObject, JsonValue } from '../../../a2a/src/wire/json.js';
import type { Problem } from '../../../a2a/src/wire/problem.js';
import { movedProblems } from './moved-problems.js';

/** Data being entered. `view` says which of `data` and `json` holds it. */
export interface DataDraft {
  view: 'form' | 'json';
  data?: JsonValue;
  json: string;
  /** What the agent found wrong with `data`. */
  problems: Problem[];
}

/** A schema that allows anything has no form. */
export function newDataDraft(
  schema: JsonObject | undefined,
  data?: JsonValue,
  problems: Problem[] = [],
): DataDraft {
  const shaped = ['type', 'enum', '$ref', 'anyOf', 'oneOf', 'allOf'].some((keyword) => schema?.[keyword]);
  return { view: shaped ? 'form' : 'json', data, json: JSON.stringify(data, null, 2) ?? '', problems };
}

export function withData<Draft extends DataDraft>(draft: Draft, data: JsonValue | undefined): Draft {
  return { ...draft, data, problems: movedProblems(draft.problems, draft.data, data) };
}

export function dataOf({ view, data, json }: DataDraft): JsonValue | undefined {
  if (view === 'form') return data;
  try {
    return json.trim() ? (JSON.parse(json) as JsonValue) : undefined;
  } catch (error) {
    throw new Error(`The data is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
}

export function switchView(draft: DataDraft, view: DataDraft['view']): DataDraft {
  const data = dataOf(draft);
  return view === draft.view
    ? draft
    : { ...withData(draft, data), view, json: JSON.stringify(data, null, 2) ?? '' };
}

/** What a form with nothing in it stands for. */
export function blankOf(schema: JsonObject): JsonValue {
  return schema.type === 'array' ? [] : {};
}
