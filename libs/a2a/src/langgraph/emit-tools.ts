import { tool, type StructuredToolInterface } from '@langchain/core/tools';

interface FileArguments {
  name: string;
  mediaType: string;
  text?: string;
  bytes?: string;
  url?: string;
}

/** The tool `emit_data_part`, with which a model sends the caller any JSON, labelled with `mediaType`. */
export function emitDataPartTool({ mediaType }: { mediaType?: string } = {}): StructuredToolInterface {
  return tool(({ data }: { data: unknown }) => JSON.stringify({ kind: 'data', data, mediaType }), {
    name: 'emit_data_part',
    description: 'Sends structured data to the caller, beside your answer. Do not repeat it in the answer.',
    schema: {
      type: 'object',
      properties: {
        data: {
          description: `The ${mediaType ?? 'JSON'} value itself, not a string that holds it.`,
          anyOf: [{ type: 'object' }, { type: 'array', items: {} }],
        },
      },
      required: ['data'],
    },
  });
}

/** The tool `emit_file_part`, with which a model sends the caller a file. */
export function emitFilePartTool(): StructuredToolInterface {
  return tool(filePart, {
    name: 'emit_file_part',
    description: 'Sends a file to the caller, beside your answer. Give exactly one of text, bytes and url.',
    schema: {
      type: 'object',
      properties: {
        name: { type: 'string', description: 'The name of the file, such as report.md.' },
        mediaType: { type: 'string', description: 'Its media type, such as text/markdown.' },
        text: { type: 'string', description: 'The content of a text file.' },
        bytes: { type: 'string', description: 'The content of a binary file, in base64.' },
        url: { type: 'string', description: 'Where the caller can download the file.' },
      },
      required: ['name', 'mediaType'],
    },
  });
}

function filePart({ name, mediaType, text, bytes, url }: FileArguments): string {
  // Models often fill the fields that they do not mean with empty strings.
  const given = [text, bytes, url].filter(Boolean).length;
  if (given > 1 || (given === 0 && text !== '')) throw new Error('Give exactly one of text, bytes and url.');
  const source = url ? { uri: url } : { bytes: bytes || Buffer.from(text ?? '').toString('base64') };
  return JSON.stringify({ kind: 'file', file: { name, mimeType: mediaType, ...source } });
}
