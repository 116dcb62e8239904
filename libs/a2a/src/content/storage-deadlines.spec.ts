import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { FileStorage } from './file-storage.js';
import { StorageDeadlines } from './storage-deadlines.js';

const record = { id: 'f', taskId: 't', name: 'a', mediaType: 'a/b' };
const never = (): Promise<never> => new Promise(() => {});
const after = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const limited = (storage: Partial<FileStorage>) => new StorageDeadlines().storage(storage as FileStorage);

async function outcomeAfter(ms: number, work: Promise<unknown>): Promise<unknown> {
  let outcome: unknown = 'waiting';
  work.then(
    (value) => (outcome = value),
    (error: Error) => (outcome = error.message),
  );
  await jest.advanceTimersByTimeAsync(ms);
  return outcome;
}

async function* slowly(): AsyncGenerator<Buffer> {
  for (const chunk of 'abc') yield await after(600_000).then(() => Buffer.from(chunk));
}

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => jest.useRealTimers());

describe('a storage that never answers', () => {
  it.each<[keyof FileStorage, (storage: FileStorage) => Promise<unknown>, number]>([
    ['save', (storage) => storage.save(record, slowly()), 120],
    ['open', (storage) => storage.open('f'), 30],
    ['remove', (storage) => storage.remove('t'), 30],
  ])('fails its %s, and is told to give up', async (method, call, seconds) => {
    const silent = jest.fn<Promise<never>, unknown[]>(never);
    const outcome = await outcomeAfter(seconds * 1000, call(limited({ [method]: silent })));
    expect(outcome).toBe(`files.storage gave no answer within ${seconds} s.`);
    expect(silent.mock.calls[0]?.at(-1)).toHaveProperty('aborted', true);
  });

  it('is not waited for again by the rest of a sweep, but is by the next', async () => {
    const remove = jest.fn<Promise<void>, []>().mockImplementationOnce(never);
    const storage = limited({ remove });
    await outcomeAfter(30_000, storage.remove('a'));
    expect(await outcomeAfter(30_000, storage.remove('b'))).toMatch('no answer');
    await storage.remove('c');
    expect(remove).toHaveBeenCalledTimes(2);
  });

  it('ends a download that stops half-way', async () => {
    const stream = new PassThrough();
    stream.write('a');
    const file = await limited({ open: async () => ({ ...record, size: 2, stream }) }).open('f');
    expect(await outcomeAfter(31_000, text(file!.stream))).toMatch('no answer');
    expect(stream.destroyed).toBe(true);
  });
});

it('a storage is not blamed for a slow source', async () => {
  let saved = '';
  const storage = limited({ save: async (_, content) => void (saved = await text(content)) });
  expect([await outcomeAfter(1_800_000, storage.save(record, slowly())), saved]).toEqual([undefined, 'abc']);
});
