import { pipeline } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { MIMEType } from 'node:util';
import { DecodeStream } from 'encoding-sniffer';
import { FileError, InvalidInputException, type IncomingFile } from 'nest-a2a';

export const MAX_MIB = 10;
const BLOCK = 16 * 1024;

/** Thrown from a skill, it asks the caller for another file. */
export function unreadable(problem: string): InvalidInputException {
  return new InvalidInputException([{ pointer: '', message: `The file ${problem}.` }]);
}

/** The file's text in blocks, with `\n` for every line end, since the CSV parser expects one kind throughout. */
export async function* textOf(file: IncomingFile): AsyncGenerator<string, void> {
  const charset = new MIMEType(file.mediaType).params.get('charset') ?? 'utf-8';
  // A byte-order mark outranks the charset.
  const decoder = new DecodeStream({ transportLayerEncodingLabel: charset, defaultEncoding: 'utf-8' });
  let block = '';
  // The loop throws the pipeline's errors, so the callback has nothing to do.
  for await (const text of pipeline(bytesOf(file), decoder, () => {})) {
    block += text;
    if (block.length < BLOCK || block.endsWith('\r')) continue;
    yield block.replace(/\r\n?/g, '\n');
    block = '';
  }
  yield block.replace(/\r\n?/g, '\n');
}

/** An inline file comes as one chunk, so it is cut up, and other callers get a turn after each piece. */
async function* bytesOf(file: IncomingFile): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of file.stream() as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_MIB * 1024 * 1024) throw unreadable(`is larger than ${MAX_MIB} MiB. Send it in parts`);
      for (let start = 0; start < chunk.length; start += BLOCK) {
        yield chunk.subarray(start, start + BLOCK);
        await setImmediate();
      }
    }
  } catch (error) {
    // Left alone, a failed download would fail the task.
    throw error instanceof FileError
      ? new InvalidInputException([{ pointer: '', message: error.message }])
      : error;
  }
}
