import type { JsonValue } from '../wire/json.js';
import { DEFAULT_LIMITS } from '../wire/limits.js';
import { readPart } from '../wire/read/part.js';
import type { Part } from '../wire/types.js';
import { checkContent, type Content, type ContentFields, type OutgoingFile } from './content.js';
import { exactCopy } from './json-loss.js';
import { discardFile, filePart, muteErrors, type FileTarget } from './outgoing-file.js';

export function fieldsOf(content: Content): ContentFields {
  return typeof content === 'string' ? { text: content } : checkContent(content);
}

/** Lays content out as parts. `data` is its data, made JSON already. A promise only where there are files. */
export function toParts(
  fields: ContentFields,
  data: JsonValue | undefined,
  target: () => FileTarget,
): Part[] | Promise<Part[]> {
  const { text, files, mediaType = 'application/json', metadata } = fields;
  const head: Part[] = [];
  if (text !== undefined) {
    if (typeof text !== 'string')
      throw new TypeError(`The text of content must be a string, not ${typeof text}.`);
    head.push({ text });
  }
  if (data !== undefined) head.push({ data, mediaType });
  const finish = (parts: Part[]): Part[] => {
    const labelled = metadata
      ? parts.map((part) => ({ ...part, metadata: exactCopy(metadata, 'The metadata') }))
      : parts;
    const given = fields.parts?.map((part, index) => readPart(exactCopy(part, 'A part'), `parts[${index}]`));
    return given ? [...labelled, ...given] : labelled;
  };
  return files?.length
    ? fileParts(files, target()).then((parts) => finish([...head, ...parts]))
    : finish(head);
}

/** Content as the parts of a message to another agent, with its files inline. */
export async function inlineParts(content: Content): Promise<Part[]> {
  const fields = fieldsOf(content);
  const { fileBytes } = DEFAULT_LIMITS;
  return toParts(fields, exactCopy(fields.data, 'The data') as JsonValue | undefined, () => ({
    taskId: '',
    agentUrl: '',
    storage: undefined,
    inlineBytes: fileBytes,
    maxBytes: fileBytes,
    maxInlineBytes: fileBytes,
    signal: new AbortController().signal,
  }));
}

/** For content that may wait to be sent. A stream's error that nobody listens to would end the process; the first read throws it. */
export function holdErrors(content: Content): void {
  if (typeof content !== 'string') content?.files?.forEach((file) => muteErrors(file));
}

/** Frees the streams of content that will not be sent. */
export function discardContent(content: Content): void {
  fieldsOf(content).files?.forEach((file) => discardFile(file));
}

async function fileParts(files: OutgoingFile[], target: FileTarget): Promise<Part[]> {
  // Settling all of them first leaves no upload running behind a task that has failed.
  const results = await Promise.allSettled(files.map((file) => filePart(file, target)));
  return results.map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}
