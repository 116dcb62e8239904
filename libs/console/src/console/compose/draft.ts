import type { JsonObject, JsonValue } from '../../../../a2a/src/wire/json.js';
import type { Problem } from '../../../../a2a/src/wire/problem.js';
import type { Part } from '../../../../a2a/src/wire/types.js';
import { dataOf, newDataDraft, type DataDraft } from '../../form/data-draft.js';
import { randomId } from '../agent/random-id.js';

/** A message being written. */
export interface Draft extends DataDraft {
  text: string;
  files: Attachment[];
  /** The id of the message that it was sent as, until it is edited. */
  sentAs?: string;
}

export interface Attachment {
  id: string;
  file: File;
  mediaType: string;
  /** It can be sent again, but the next file that is chosen takes its place. */
  sent?: boolean;
}

export function newDraft(schema: JsonObject | undefined, data?: JsonValue, problems?: Problem[]): Draft {
  return { ...newDataDraft(schema, data, problems), text: '', files: [] };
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

/** `blank`, the data of an empty form, is sent only when there is nothing else to send. */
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
