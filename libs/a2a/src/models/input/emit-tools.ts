import { isJsonObject, type JsonValue } from '../../wire/json.js';

export interface FileArguments {
  name: string;
  mediaType: string;
  text?: string;
  bytes?: string;
  url?: string;
}

/** The data is JSON in a string, since Gemini takes no object whose fields are unknown, and Vertex no union. */
export function describeEmitData(mediaType = 'JSON') {
  return {
    name: 'emit_data_part',
    description: 'Sends structured data to the caller, beside your answer. Do not repeat it in the answer.',
    schema: {
      type: 'object' as const,
      properties: {
        data: { type: 'string' as const, description: `The ${mediaType} object or list, written as JSON.` },
      },
      required: ['data'],
    },
  };
}

/** The 0.3 part for a call of `emit_data_part`. A model may also give the value itself. */
export function dataPart(given: unknown, mediaType: string | undefined): object {
  const data = typeof given === 'string' ? (JSON.parse(given) as JsonValue) : given;
  if (!isJsonObject(data) && !Array.isArray(data)) throw new Error('data must be a JSON object or list.');
  return { kind: 'data', data, mediaType };
}

export function describeEmitFile() {
  const text = (description: string) => ({ type: 'string' as const, description });
  return {
    name: 'emit_file_part',
    description: 'Sends a file to the caller, beside your answer. Give exactly one of text, bytes and url.',
    schema: {
      type: 'object' as const,
      properties: {
        name: text('The name of the file, such as report.md.'),
        mediaType: text('Its media type, such as text/markdown.'),
        text: text('The content of a text file.'),
        bytes: text('The content of a binary file, in base64.'),
        url: text('Where the caller can download the file.'),
      },
      required: ['name', 'mediaType'],
    },
  };
}

/** The 0.3 part for a call of `emit_file_part`. */
export function filePart({ name, mediaType, text, bytes, url }: FileArguments): object {
  // Models often fill the fields that they do not mean with empty strings.
  const given = [text, bytes, url].filter(Boolean).length;
  if (given > 1 || (given === 0 && text !== '')) throw new Error('Give exactly one of text, bytes and url.');
  const source = url ? { uri: url } : { bytes: bytes || Buffer.from(text ?? '').toString('base64') };
  return { kind: 'file', file: { name, mimeType: mediaType, ...source } };
}
