import { hash } from 'node:crypto';
import type { Readable } from 'node:stream';

/** What a `FileStorage` keeps beside a file's bytes. */
export interface FileRecord {
  /** Random, of letters, digits, `-` and `_`. Whoever knows it can download the file. */
  id: string;
  /** The task with which the file is removed. */
  taskId: string;
  /** May be a caller's text, so it is not safe as a path or a key. */
  name: string;
  mediaType: string;
}

/**
 * Where large outgoing files are kept until their task is gone. Each method's `signal` aborts when the agent gives up
 * waiting for it.
 */
export interface FileStorage {
  /** Resolves once the file is durable. If `content` throws, keeps nothing and rejects. */
  save(file: FileRecord, content: AsyncIterable<Uint8Array>, signal?: AbortSignal): Promise<void>;
  /** The file with its size in bytes, or `undefined` if there is none. */
  open(
    id: string,
    signal?: AbortSignal,
  ): Promise<(FileRecord & { size: number; stream: Readable }) | undefined>;
  /** Removes all of a task's files. Most tasks have none. */
  remove(taskId: string, signal?: AbortSignal): Promise<void>;
}

/** An id as part of a path or a key. Ids are secrets, which a listing or an access log must not give away. */
export function digest(id: string): string {
  return hash('sha256', id);
}
