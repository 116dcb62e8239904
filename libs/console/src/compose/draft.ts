import type { JsonObject, JsonValue } from '../../../a2a/src/wire/json.js';
import type { Part } from '../../../a2a/src/wire/types.js';

/** A message being written. `view` says which of `data` and `json` holds its data. */
export interface Draft {
  view: 'form' | 'json';
  data?: JsonValue;
  json: string;
  text: string;
  files: Attachment[];
}

export interface Attachment {
  id: string;
  file: File;
  mediaType: string;
}

/** A schema that allows anything has no form. */
export function emptyDraft(schema: JsonObject | undefined): Draft {
  const shaped = ['type', 'enum', '$ref', 'anyOf', 'oneOf', 'allOf'].some((keyword) => schema?.[keyword]);
  return { view: shaped ? 'form' : 'json', json: '', text: '', files: [] };
}

/** Browsers take a file's type from the system, and Windows calls CSV an Excel workbook wherever Excel is installed. */
const TYPES_BY_EXTENSION = new Map([
  ['csv', 'text/csv'],
  ['tsv', 'text/tab-separated-values'],
  ['md', 'text/markdown'],
]);

export function attach(file: File): Attachment {
  const extension = /\.(\w+)$/.exec(file.name)?.[1]?.toLowerCase() ?? '';
  const mediaType = TYPES_BY_EXTENSION.get(extension) ?? (file.type || 'application/octet-stream');
  return { id: randomId(), file, mediaType };
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(16).padStart(8, '0')).join(
    '',
  );
}

export function dataOf({ view, data, json }: Draft): JsonValue | undefined {
  if (view === 'form') return data;
  try {
    return json.trim() ? (JSON.parse(json) as JsonValue) : undefined;
  } catch (error) {
    throw new Error(`The data is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
}

export function switchView(draft: Draft, view: Draft['view']): Draft {
  const data = dataOf(draft);
  return view === draft.view ? draft : { ...draft, view, data, json: JSON.stringify(data, null, 2) ?? '' };
}

/** `blank` is what a form with nothing in it stands for. It is sent only when there is nothing else to send. */
export async function partsOf(
  draft: Draft,
  blank: JsonValue | undefined,
  dataPart: (data: JsonValue) => Part,
): Promise<Part[]> {
  const text = draft.text ? [{ text: draft.text }] : [];
  const files = await Promise.all(draft.files.map(filePart));
  let data = dataOf(draft);
  if (draft.view === 'form' && (data === undefined || JSON.stringify(data) === JSON.stringify(blank))) {
    data = text.length + files.length > 0 ? undefined : blank;
  }
  const parts = [...text, ...(data === undefined ? [] : [dataPart(data)]), ...files];
  return parts.length > 0 ? parts : [{ text: '' }];
}

function filePart({ file, mediaType }: Attachment): Promise<Part> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ raw: (reader.result as string).split(',')[1] ?? '', filename: file.name, mediaType });
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}. If it has changed, attach it again.`));
    reader.readAsDataURL(file);
  });
}
