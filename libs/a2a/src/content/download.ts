import { randomBytes } from 'node:crypto';
import type { Readable } from 'node:stream';
import contentDisposition from 'content-disposition';
import type { FileStorage } from './file-storage.js';
import { OCTET_STREAM, parseMediaType } from './media-type.js';

const FILE_ID = /^[\w-]{32}$/;
/** Clients refuse a response whose headers are too long. */
const MAX_HEADER_TEXT = 255;

/** Unrelated to the task's id, which is an anonymous caller's secret: a file's URL can be passed on without it. */
export function newFileId(): string {
  return randomBytes(24).toString('base64url');
}

/** The response to `GET <path>/files/<id>`, or `undefined` for a 404. */
export async function openDownload(
  storage: FileStorage | undefined,
  id: string,
  hasTask: (taskId: string) => Promise<boolean>,
): Promise<{ headers: Record<string, string>; stream: Readable } | undefined> {
  const file = FILE_ID.test(id) ? await storage?.open(id) : undefined;
  if (!file) return undefined;
  try {
    if (await hasTask(file.taskId)) return { headers: headersOf(file), stream: file.stream };
  } catch (error) {
    file.stream.destroy();
    throw error;
  }
  file.stream.destroy();
  return undefined;
}

function headersOf(file: { name: string; mediaType: string; size: number }): Record<string, string> {
  // The trip through UTF-8 replaces lone surrogates, which cannot be percent-encoded.
  const name = Buffer.from(file.name.slice(-MAX_HEADER_TEXT).replace(/[/\\]/g, '_')).toString() || 'file';
  return {
    'content-type': String(parseMediaType(file.mediaType.slice(0, MAX_HEADER_TEXT)) ?? OCTET_STREAM),
    'content-length': String(file.size),
    'content-disposition': contentDisposition(name, { fallback: name.replace(/[^ -~]/g, '_') }),
    'x-content-type-options': 'nosniff',
    'content-security-policy': "default-src 'none'; sandbox",
    'cache-control': 'private, no-store',
  };
}
