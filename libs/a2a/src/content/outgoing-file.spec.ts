import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { validateHeaderValue } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { StreamableFile } from '@nestjs/common';
import contentDisposition from 'content-disposition';
import fc from 'fast-check';
import type { Part } from '../wire/types.js';
import type { OutgoingFile } from './content.js';
import { diskStorage } from './disk-storage.js';
import { openDownload } from './download.js';
import type { FileStorage } from './file-storage.js';
import { discardFile, filePart } from './outgoing-file.js';
import { FileError } from './read-file.js';

let directory: string;
let storage: FileStorage;

beforeEach(async () => {
  directory = await mkdtemp(join(tmpdir(), 'nest-a2a-files-'));
  storage = diskStorage({ directory });
});
afterEach(() => rm(directory, { recursive: true }));

function send(file: OutgoingFile, target: Partial<Parameters<typeof filePart>[1]> = {}): Promise<Part> {
  const sizes = { inlineBytes: 4, maxInlineBytes: 8, maxBytes: 16 };
  const signal = new AbortController().signal;
  return filePart(file, {
    taskId: 'task-1',
    agentUrl: 'https://agent.test',
    storage,
    signal,
    ...sizes,
    ...target,
  });
}

function download(part: Part, hasTask = true): ReturnType<typeof openDownload> {
  return openDownload(diskStorage({ directory }), part.url!.split('/').at(-1)!, async () => hasTask);
}

async function filesOnDisk(): Promise<string[]> {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map(({ name }) => name);
}

const sized = (size: number): OutgoingFile => ({ name: 'a.txt', bytes: Buffer.alloc(size, 'a') });

describe('an outgoing file', () => {
  it('is inline up to inlineBytes, and a URL that hides the task above it', async () => {
    expect(await send(sized(4))).toEqual({
      raw: btoa('aaaa'),
      filename: 'a.txt',
      mediaType: 'application/octet-stream',
    });
    expect(await send(sized(0))).toMatchObject({ raw: '' });
    const stored = await send(sized(5));
    expect(stored.url).toMatch(/^https:\/\/agent\.test\/files\/[\w-]{32}$/);
    expect(await text((await download(stored))!.stream)).toBe('aaaaa');
  });

  it('names the option that would let it through', async () => {
    expect(await send(sized(8), { storage: undefined })).toHaveProperty('raw');
    await expect(send(sized(9), { storage: undefined })).rejects.toThrow(/"a.txt".*files\.storage/);
    await expect(send(sized(17))).rejects.toThrow(/"a.txt".*limits\.fileBytes/);
  });

  it("takes a StreamableFile's name from its disposition, and the default media type if it has none", async () => {
    const file = new StreamableFile(Buffer.from('a'), { disposition: contentDisposition('予算.csv') });
    expect(await send(file, { mediaType: 'text/csv' })).toMatchObject({
      filename: '予算.csv',
      mediaType: 'text/csv',
    });
  });

  it('is right when its source fills one buffer again and again', async () => {
    async function* stream(): AsyncGenerator<Buffer> {
      const reused = Buffer.alloc(2);
      for (const letter of 'abcd') yield reused.fill(letter);
    }
    expect(await text((await download(await send({ name: 'a', stream: stream() })))!.stream)).toBe(
      'aabbccdd',
    );
  });

  it("passes on its source's own error, and leaves nothing on disk", async () => {
    const error = new FileError('broken');
    async function* stream(): AsyncGenerator<string> {
      yield 'more than inline';
      throw error;
    }
    await expect(send({ name: 'a', stream: stream() })).rejects.toBe(error);
    expect(await filesOnDisk()).toEqual([]);
  });

  it('gives up a stalled source when the run ends', async () => {
    const run = new AbortController();
    const stream = new PassThrough();
    stream.write('more than inline');
    const save: FileStorage['save'] = (...args) => {
      run.abort(new Error('canceled'));
      return storage.save(...args);
    };
    const sent = send({ name: 'a', stream }, { signal: run.signal, storage: { ...storage, save } });
    await expect(sent).rejects.toThrow('canceled');
    expect([stream.destroyed, await filesOnDisk()]).toEqual([true, []]);
  });

  it('releases its stream when discarded', () => {
    const stream = Readable.from(['a']);
    discardFile(new StreamableFile(stream));
    expect(stream.destroyed).toBe(true);
  });
});

describe('a stored file', () => {
  it("goes with its task, and another task's stays", async () => {
    const [first, second] = [await send(sized(5)), await send(sized(6), { taskId: '../task-2' })];
    expect(await download(first, false)).toBeUndefined();
    await storage.remove('task-1');
    await storage.remove('a task with no files');
    expect(await download(first)).toBeUndefined();
    expect(await text((await download(second))!.stream)).toBe('aaaaaa');
    await storage.remove('../task-2');
    expect(await filesOnDisk()).toEqual([]);
  });

  it('is an attachment with valid headers, whatever its name and media type', async () => {
    const unit = fc.constantFrom(...'a/\\."%;= \r\n\0é予'.split(''), '😀', '\ud800', 'text/html');
    await fc.assert(
      fc.asyncProperty(fc.string({ unit }), fc.string({ unit }), async (name, mediaType) => {
        const { headers, stream } = (await download(
          await send({ name, mediaType, bytes: Buffer.alloc(5) }),
        ))!;
        stream.destroy();
        for (const [header, value] of Object.entries(headers)) validateHeaderValue(header, value);
        expect(contentDisposition.parse(headers['content-disposition']!).type).toBe('attachment');
        expect(headers).toMatchObject({ 'content-length': '5', 'x-content-type-options': 'nosniff' });
      }),
      { seed: 1, numRuns: 50 },
    );
    expect((await filesOnDisk()).filter((name) => !/^[\da-f]{64}(\.json)?$/.test(name))).toEqual([]);
  });
});
