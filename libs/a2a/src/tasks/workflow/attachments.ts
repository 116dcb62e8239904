import { createHash } from 'node:crypto';
import type { ContentFields } from '../../content/content.js';
import type { FileStorage } from '../../content/file-storage.js';
import { kindOf } from '../../content/parts.js';
import type { Part } from '../../wire/types.js';

/** Whether it has a file whose bytes are not known until it is read. */
export function hasStreamedFile({ files = [] }: ContentFields): boolean {
  return files.some((file) => !('bytes' in file) && !('url' in file));
}

/** Whether two questions come with the same files, byte for byte. One that cannot be read is not the same. */
export async function haveSameFiles(
  a: Part[],
  b: Part[],
  storage: FileStorage | undefined,
): Promise<boolean> {
  const digestsOf = async (parts: Part[]): Promise<string> => {
    const files = parts.filter((part) => kindOf(part) === 'file');
    return JSON.stringify(await Promise.all(files.map((file) => digestOf(file, storage))));
  };
  return (await digestsOf(a)) === (await digestsOf(b));
}

/** The id in the URL of a file that went to the storage. */
export function storedFileId(url: string | undefined): string | undefined {
  return /\/files\/([\w-]{32})$/.exec(url ?? '')?.[1];
}

async function digestOf({ raw, url }: Part, storage: FileStorage | undefined): Promise<string | undefined> {
  const hash = createHash('sha256');
  if (raw !== undefined) return hash.update(raw, 'base64').digest('hex');
  const id = storedFileId(url);
  const file = id === undefined ? undefined : await storage?.open(id);
  if (!file) return url;
  for await (const chunk of file.stream) hash.update(chunk as Buffer);
  return hash.digest('hex');
}
