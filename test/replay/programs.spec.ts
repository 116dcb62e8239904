import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { checkBranchingPrograms, checkWaitingPrograms } from '../support/programs/index.js';

jest.setTimeout(240_000);

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-programs-'));
afterAll(() => rmSync(directory, { recursive: true }));

describe('a generated program ends as it would have, wherever its process dies', () => {
  it('with parallel and nested steps of one name, questions and children', async () => {
    await expect(checkBranchingPrograms(memoryStore(), 25)).resolves.toBeUndefined();
  });

  it.each([
    ['memory', () => memoryStore(), 25],
    ['SQLite', () => sqliteStore({ path: join(directory, 'tasks.db') }), 10],
  ])(
    'with sleeps, events, deadlines, attempts, undo and cancels, on the %s store',
    async (_, store, count) => {
      await expect(checkWaitingPrograms(store(), count, count)).resolves.toBeUndefined();
    },
  );
});
