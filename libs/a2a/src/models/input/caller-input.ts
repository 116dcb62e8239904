import type { IncomingFile } from '../../content/incoming-file.js';
import { textOf } from '../../content/parts.js';
import { FileError } from '../../content/read-file.js';
import { quote } from '../../wire/errors.js';
import type { Part } from '../../wire/types.js';

const TEXT_TYPE = /^(text\/|application\/([\w.-]+\+)?(json|xml|yaml)\b)/i;
const REFUSALS = [400, 413, 415, 422];

/** The text of some parts, and then their data as JSON. `checked` stands for that data, as a schema made it. */
export function wordsOf(parts: readonly Part[], checked?: unknown): string {
  const values = checked === undefined ? parts.map((part) => part.data) : [checked];
  return [textOf(parts), ...values.map((value) => JSON.stringify(value))].filter(Boolean).join('\n\n');
}

export function isTextFile({ mediaType }: IncomingFile): boolean {
  return TEXT_TYPE.test(mediaType);
}

/** A file as a model is given it. Never by its URL: the provider would fetch that without the outbound guard. */
export async function readForModel(file: IncomingFile): Promise<{ text: string } | { base64: string }> {
  return isTextFile(file)
    ? { text: `\n\nFile ${file.name}:\n${await file.text()}` }
    : { base64: (await file.bytes()).toString('base64') };
}

/** Whether a provider, or its package before any request, turned down a file rather than failed. */
export function refusesFile(error: unknown): boolean {
  const { status, statusCode = status, message = '' } = Object(error) as Record<string, never>;
  const namesMedia = /\b(mime|media|audio|video|image|file|document|pdf|too large)/i.test(message);
  return namesMedia && (statusCode === undefined || REFUSALS.includes(statusCode));
}

/** Tells the caller that the model did not take one of these files. */
export function unreadable(files: IncomingFile[], cause?: unknown): FileError {
  const names = files.map(({ name, mediaType }) => `${quote(name)} (${mediaType})`).join(' or ');
  return new FileError(`The model cannot read the file ${names}. Send it in another format, such as text.`, {
    cause,
  });
}
