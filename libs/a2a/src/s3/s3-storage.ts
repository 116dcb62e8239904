import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { digest, type FileRecord, type FileStorage } from '../content/file-storage.js';

/** The options of `s3Storage`. */
export interface S3StorageOptions {
  /** The app's own client, with its region, endpoint and credentials. The storage never destroys it. */
  client: S3Client;
  /** It must exist. */
  bucket: string;
  /** A folder for all of the storage's keys, such as `a2a`. By default they start at the top of the bucket. */
  prefix?: string;
}

/** Each part is 5 MiB, and is in memory while it is sent. */
const PARTS_AT_ONCE = 2;

/**
 * Keeps outgoing files in an S3 bucket, which any number of processes can share. Needs `@aws-sdk/client-s3`
 * and `@aws-sdk/lib-storage`.
 *
 * `tasks/<task>/<file>` holds the bytes and `records/<file>.json` the rest, each named by the SHA-256 of its
 * id. A file exists once its record does, and bytes that a crash leaves with no record go with their task.
 */
export function s3Storage({ client, bucket: Bucket, prefix = '' }: S3StorageOptions): FileStorage {
  if (typeof client?.send !== 'function' || !Bucket) {
    throw new Error(
      `s3Storage needs a client and a bucket, as in s3Storage({ client: new S3Client(), bucket: 'my-files' }).`,
    );
  }
  const keyOf = (...names: string[]): string => [...prefix.split('/').filter(Boolean), ...names].join('/');
  const bytesKey = ({ taskId, id }: FileRecord): string => keyOf('tasks', digest(taskId), digest(id));
  const recordKey = (fileDigest: string): string => keyOf('records', `${fileDigest}.json`);

  async function get(Key: string): Promise<{ size: number; stream: Readable } | undefined> {
    try {
      const { Body, ContentLength } = await client.send(new GetObjectCommand({ Bucket, Key }));
      return { size: ContentLength!, stream: Body as Readable };
    } catch (error) {
      if ((error as Error).name === 'NoSuchKey') return undefined;
      throw error;
    }
  }

  /** The record goes first: bytes without one are found again by their task. */
  async function removeFile(key: string): Promise<void> {
    for (const Key of [recordKey(key.slice(key.lastIndexOf('/') + 1)), key]) {
      await client.send(new DeleteObjectCommand({ Bucket, Key }));
    }
  }

  return {
    async save(file, content) {
      const Key = bytesKey(file);
      const Body = Readable.from(content, { objectMode: false });
      // An upload that fails removes its own parts.
      await new Upload({ client, params: { Bucket, Key, Body }, queueSize: PARTS_AT_ONCE }).done();
      const record = { Bucket, Key: recordKey(digest(file.id)), Body: JSON.stringify(file) };
      await client.send(new PutObjectCommand(record));
    },

    async open(id) {
      const stored = await get(recordKey(digest(id)));
      if (!stored) return undefined;
      const record = (await json(stored.stream)) as FileRecord;
      const bytes = await get(bytesKey(record));
      return bytes && { ...record, ...bytes };
    },

    async remove(taskId) {
      const Prefix = keyOf('tasks', digest(taskId), '');
      let ContinuationToken: string | undefined;
      do {
        const page = await client.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }));
        for (const { Key } of page.Contents ?? []) await removeFile(Key!);
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
    },
  };
}
