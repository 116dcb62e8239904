import { randomUUID } from 'node:crypto';
import type { IncomingFile } from '../../content/incoming-file.js';
import { essenceOf, OCTET_STREAM } from '../../content/media-type.js';
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import { isFlatList, pairsOf } from './url-values.js';

/**
 * A form with these fields and files. A file by URL is fetched only when the route reads it, which is after its
 * guards. Of several `fileFields`, a file goes to the one in its part's `metadata.field`, or else to the first.
 */
export function multipart(
  fields: JsonValue | undefined,
  files: IncomingFile[],
  fileFields: string[],
): { type: string; body: AsyncIterable<Uint8Array> } {
  const boundary = randomUUID();
  const head = (name: string, rest = ''): string =>
    `--${boundary}\r\nContent-Disposition: form-data; name="${escaped(name)}"${rest}\r\n\r\n`;
  async function* body(): AsyncGenerator<Uint8Array> {
    for (const [field, value] of Object.entries(isJsonObject(fields) ? fields : {})) {
      const isOneItem = isFlatList(value) && value.length === 1;
      for (const [name, text] of pairsOf(
        isOneItem ? `${field}[]` : field,
        isOneItem ? value[0] : value,
        true,
      ))
        yield Buffer.from(`${head(name)}${text}\r\n`);
    }
    for (const file of files) {
      const named = file.metadata?.field;
      const type = essenceOf(file.mediaType) ?? OCTET_STREAM;
      const field = typeof named === 'string' ? named : (fileFields[0] ?? 'file');
      yield Buffer.from(head(field, `; filename="${escaped(file.name)}"\r\nContent-Type: ${type}`));
      yield* file.stream();
      yield Buffer.from('\r\n');
    }
    yield Buffer.from(`--${boundary}--\r\n`);
  }
  return { type: `multipart/form-data; boundary=${boundary}`, body: body() };
}

/** As browsers do it. A backslash could undo the closing quote. */
function escaped(name: string): string {
  return name.replaceAll(/["\r\n\\]/g, encodeURIComponent);
}
