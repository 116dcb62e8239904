import { Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import contentDisposition from 'content-disposition';
import { untilAborted } from '../platform/outbound/until-aborted.js';
import { quote } from '../wire/errors.js';
import type { Part } from '../wire/types.js';
import type { OutgoingFile } from './content.js';
import { newFileId } from './download.js';
import type { FileRecord, FileStorage } from './file-storage.js';
import { OCTET_STREAM } from './media-type.js';
import { FileError } from './read-file.js';

export interface FileTarget {
  taskId: string;
  agentUrl: string;
  storage: FileStorage | undefined;
  /** Above this, a file goes to the storage. */
  inlineBytes: number;
  maxBytes: number;
  /** The most that is sent inline when there is no storage. */
  maxInlineBytes: number;
  /** For a file that names none. */
  mediaType?: string;
  signal: AbortSignal;
}

type Source = AsyncIterable<Uint8Array | string>;

/** A small file as an inline part; a large one is streamed to the storage, and the part holds its URL. */
export async function filePart(file: OutgoingFile, target: FileTarget): Promise<Part> {
  try {
    const { filename, mediaType = target.mediaType } = labelOf(file);
    const label = { ...(filename && { filename }), mediaType: mediaType ?? OCTET_STREAM };
    if ('url' in file && typeof file.url === 'string') return { url: file.url, ...label };

    const { storage, taskId } = target;
    const subject = filename ? `The file ${quote(filename)}` : 'A file';
    const chunks = measured(sourceOf(file), subject, target);
    const { head, whole } = await readHead(chunks, storage ? target.inlineBytes : target.maxInlineBytes);
    if (whole) return { raw: Buffer.concat(head).toString('base64'), ...label };
    try {
      if (!storage) {
        throw new FileError(
          `${subject} is too large to send inline (over ${target.maxInlineBytes} bytes), and the agent has no files.storage for it.`,
        );
      }
      const record = { id: newFileId(), taskId, name: filename ?? 'file', mediaType: label.mediaType };
      await save(storage, record, head, chunks);
      return { url: `${target.agentUrl}/files/${record.id}`, ...label };
    } finally {
      void chunks.return();
    }
  } catch (error) {
    discardFile(file);
    throw error;
  }
}

export function muteErrors(file: OutgoingFile): void {
  const stream = streamOf(file);
  if (stream instanceof Readable) stream.on('error', () => undefined);
}

/** Releases the stream of a file that will not be sent. */
export function discardFile(file: OutgoingFile): void {
  const stream = streamOf(file);
  if (stream instanceof Readable) stream.on('error', () => undefined).destroy();
  else if (stream) void release(() => stream[Symbol.asyncIterator]());
}

function labelOf(file: OutgoingFile): { filename: string | undefined; mediaType: string | undefined } {
  if (!(file instanceof StreamableFile)) return { filename: file.name, mediaType: file.mediaType };
  const [disposition] = [file.options.disposition].flat();
  try {
    const filename = disposition ? contentDisposition.parse(disposition).parameters.filename : undefined;
    return { filename, mediaType: file.options.type };
  } catch (cause) {
    throw new TypeError(
      `A StreamableFile's disposition, ${quote(disposition ?? '')}, is not a valid Content-Disposition header. ` +
        'Quote the file name, or return content({ files: [{ name, stream }] }), which takes any name.',
      { cause },
    );
  }
}

function sourceOf(file: OutgoingFile): Source {
  if ('bytes' in file && file.bytes) return Readable.from([file.bytes]);
  const stream = streamOf(file);
  if (!stream) throw new TypeError('An outgoing file needs one of bytes, stream and url.');
  if (stream instanceof Readable && stream.readableEnded)
    throw new TypeError(
      "An outgoing file's stream has been read to its end, so the file would be empty. Open it again.",
    );
  return stream;
}

function streamOf(file: OutgoingFile): Source | undefined {
  return file instanceof StreamableFile ? file.getStream() : 'stream' in file ? file.stream : undefined;
}

/** The source's bytes, until they pass the limit or the run ends. */
async function* measured(
  source: Source,
  subject: string,
  { maxBytes, signal }: FileTarget,
): AsyncGenerator<Buffer, void> {
  const iterator = source[Symbol.asyncIterator]();
  try {
    for (let size = 0; ;) {
      const next = await untilAborted(iterator.next(), signal);
      if (next.done) return;
      // A copy, because a source may fill the same buffer again.
      const chunk = Buffer.from(next.value);
      size += chunk.length;
      if (size > maxBytes)
        throw new FileError(`${subject} is larger than limits.fileBytes (${maxBytes} bytes).`);
      yield chunk;
    }
  } finally {
    // Not awaited: a stalled source would not answer.
    void release(() => iterator);
  }
}

async function readHead(
  chunks: AsyncIterator<Buffer, void>,
  maxBytes: number,
): Promise<{ head: Buffer[]; whole: boolean }> {
  const head: Buffer[] = [];
  for (let size = 0; size <= maxBytes;) {
    const next = await chunks.next();
    if (next.done) return { head, whole: true };
    head.push(next.value);
    size += next.value.length;
  }
  return { head, whole: false };
}

/** Rejects with the source's own error, however the storage wraps it. */
async function save(
  storage: FileStorage,
  record: FileRecord,
  head: Buffer[],
  rest: AsyncIterable<Buffer>,
): Promise<void> {
  let sourceError: unknown;
  async function* content(): AsyncGenerator<Buffer> {
    yield* head.splice(0);
    try {
      yield* rest;
    } catch (error) {
      sourceError = error;
      throw error;
    }
  }
  await storage.save(record, content()).catch((error: unknown) => Promise.reject(sourceError ?? error));
}

async function release(iterator: () => AsyncIterator<unknown>): Promise<void> {
  try {
    await iterator().return?.();
  } catch {
    // Nobody is left to hear how a source that was given up failed to close.
  }
}
