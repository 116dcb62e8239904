import { Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { digest, type FileRecord, type FileStorage } from '../../content/file-storage.js';
import { checkKnown } from '../../platform/settings/known-options.js';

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
/** A download is fetched in ranges, each whole, so that a slow reader holds none of the client's 50 sockets. */
const RANGE_BYTES = 2 ** 20;

/**
 * Keeps outgoing files in an S3 bucket, which any number of processes can share. Needs `@aws-sdk/client-s3`
 * and `@aws-sdk/lib-storage`.
 *
 * `tasks/<task>/<file>` holds the bytes and `records/<file>.json` the rest, each named by the SHA-256 of its
 * id. A file exists once its record does, and bytes that a crash leaves with no record go with their task.
 *
 * @example
 * ```ts
 * files: { storage: s3Storage({ client: new S3Client(), bucket: 'agent-files' }) }
 * ```
 */
export function s3Storage(options: S3StorageOptions): FileStorage {
  checkKnown(options, { client: true, bucket: true, prefix: true }, 's3Storage');
  const { client, bucket: Bucket, prefix = '' } = options;
  if (typeof client?.send !== 'function' || !Bucket) {
    throw new Error(
      `s3Storage needs a client and a bucket, as in s3Storage({ client: new S3Client(), bucket: 'my-files' }).`,
    );
  }
  const keyOf = (...names: string[]): string => [...prefix.split('/').filter(Boolean), ...names].join('/');
  const bytesKey = ({ taskId, id }: FileRecord): string => keyOf('tasks', digest(taskId), digest(id));
  const recordKey = (fileDigest: string): string => keyOf('records', `${fileDigest}.json`);

  /** `Upload` passes no signal on to its requests, so the client that it gets does. */
  function until(abortSignal: AbortSignal | undefined): S3Client {
    const send = (command: Parameters<S3Client['send']>[0]): unknown => client.send(command, { abortSignal });
    return Object.assign(Object.create(client) as S3Client, { send });
  }

  function download(Key: string, size: number): Readable {
    const left = new AbortController();
    let start = 0;
    const nextRange = async (): Promise<Buffer | null> => {
      if (start >= size) return null;
      const end = Math.min(start + RANGE_BYTES, size);
      const range = new GetObjectCommand({ Bucket, Key, Range: `bytes=${start}-${end - 1}` });
      const bytes = await buffer((await until(left.signal).send(range)).Body as Readable);
      if (bytes.length !== end - start) throw new Error('The S3 server does not honour the Range header.');
      start = end;
      return bytes;
    };
    return new Readable({
      read() {
        nextRange().then(
          (bytes) => this.push(bytes),
          (error: Error) => this.destroy(error),
        );
      },
      destroy(error, done) {
        left.abort();
        done(error);
      },
    });
  }

  return {
    async save(file, content, signal) {
      const s3 = until(signal);
      const params = { Bucket, Key: bytesKey(file), Body: Readable.from(content, { objectMode: false }) };
      // An upload that fails removes its own parts.
      await new Upload({ client: s3, params, queueSize: PARTS_AT_ONCE }).done();
      await s3.send(
        new PutObjectCommand({ Bucket, Key: recordKey(digest(file.id)), Body: JSON.stringify(file) }),
      );
    },

    async open(id, signal) {
      const s3 = until(signal);
      const stored = await s3
        .send(new GetObjectCommand({ Bucket, Key: recordKey(digest(id)) }))
        .catch(ignoreMissing);
      if (!stored) return undefined;
      const record = (await json(stored.Body as Readable)) as FileRecord;
      const Key = bytesKey(record);
      const size = (await s3.send(new HeadObjectCommand({ Bucket, Key })).catch(ignoreMissing))
        ?.ContentLength;
      return size === undefined ? undefined : { ...record, size, stream: download(Key, size) };
    },

    async remove(taskId, signal) {
      const s3 = until(signal);
      const Prefix = keyOf('tasks', digest(taskId), '');
      let ContinuationToken: string | undefined;
      do {
        const page = await s3.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }));
        for (const { Key: bytes = '' } of page.Contents ?? []) {
          // The record goes first: bytes without one are found again by their task.
          for (const Key of [recordKey(bytes.slice(bytes.lastIndexOf('/') + 1)), bytes]) {
            await s3.send(new DeleteObjectCommand({ Bucket, Key })).catch(ignoreMissing);
          }
        }
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
    },
  };
}

/** A 404 with no body is `NotFound`. Unlike Amazon, Google Cloud Storage also answers 404 to deleting a missing key. */
function ignoreMissing(error: Error): undefined {
  if (error.name !== 'NoSuchKey' && error.name !== 'NotFound') throw error;
}
