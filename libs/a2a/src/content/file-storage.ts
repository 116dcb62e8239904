import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';

/** What a `FileStorage` keeps beside a file's bytes. */
export interface FileRecord {
  /** Random, of letters, digits, `-` and `_`. Whoever knows it can download the file. */
  id: string;
  taskId: string;
  /** May be a caller's text, so it is not safe as a path or a key. */
  name: string;
  mediaType: string;
}

/** Where large outgoing files are kept until their task is gone. */
export interface FileStorage {
  /** Resolves once the file is durable. If `content` throws, keeps nothing and rejects. */
  save(file: FileRecord, content: AsyncIterable<Uint8Array>): Promise<void>;
  /** The file with its size in bytes, or `undefined` if there is none. */
  open(id: string): Promise<(FileRecord & { size: number; stream: Readable }) | undefined>;
  /** Removes all of a task's files. Most tasks have none. */
  remove(taskId: string): Promise<void>;
}

/** An id as part of a path or a key. Ids are secrets, which a listing or an access log must not give away. */
export function digest(id: string): string {
  return createHash('sha256').update(id).digest('hex');
}
