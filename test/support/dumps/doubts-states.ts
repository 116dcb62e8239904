import { advanceTime } from 'nest-a2a/testing';
import type { TestApp } from '../app.js';
import { eventually } from '../eventually.js';
import { said } from '../handler-app.js';
import { startDoubts } from './doubts.js';
import { fixture, type Restore } from './restore.js';
import { CENTURY } from './shop.js';

const PATIENCE_MS = 15_000;

/** Opens a database of format 2 with the tasks of doubts.ts. Work done before the dump gave "old", and here gives "new". */
export function describeDoubtsStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;
  const worked: [contextId: string, name: string][] = [];
  const workOf = (contextId: string) => worked.filter(([id]) => id === contextId).map(([, name]) => name);

  async function idIn(contextId: string): Promise<string> {
    const { records } = await app.tasks.list({ contextId });
    return records.find(({ retriedAs }) => !retriedAs)!.task.id;
  }
  const recordIn = async (contextId: string) => (await app.tasks.get(await idIn(contextId)))!;
  const expectEnd = (contextId: string, result: string, work: string[]) =>
    eventually(
      async () => expect([said((await recordIn(contextId)).task), workOf(contextId)]).toEqual([result, work]),
      PATIENCE_MS,
    );

  async function expectStuck(contextId: string, cause: string): Promise<void> {
    await eventually(
      async () => expect((await recordIn(contextId)).stuck?.message).toContain(cause),
      PATIENCE_MS,
    );
    expect(workOf(contextId)).toEqual([]);
  }

  describe('a stored task that could pay twice', () => {
    beforeAll(async () => {
      const restored = await restore(fixture(2, `${kind}-doubts.sql`));
      close = () => restored.close();
      app = await startDoubts({
        store: restored.store,
        deploys: 2,
        work: (contextId, name) => (worked.push([contextId, name]), `new ${name}`),
      });
    });
    afterAll(async () => {
      await app.close();
      await close();
    });

    it.each([
      ['unchecked', 'isUncertain', 'voucher'],
      ['renamed', 'the same commit', 'send'],
    ])('goes on only by force: %s', async (contextId, cause, next) => {
      await expectStuck(contextId, cause);
      // Its first run here names what the force would waive.
      await eventually(async () => expect(app.tasks.resume(await idIn(contextId))).rejects.toThrow(cause));
      expect(workOf(contextId)).toEqual([]);
      await app.tasks.resume(await idIn(contextId), { force: true });
      await expectEnd(contextId, `new ${next}`, [next]);
    });

    it('is not stopped again by a "no" that an operator has overruled', async () => {
      await app.tasks.notify(await idIn('waived'), 'due');
      await expectEnd('waived', 'new pay', ['pay']);
    });

    it('knows that its payment in doubt took the key', async () => {
      await app.tasks.retry(await idIn('moved'));
      await expectStuck('moved', 'no longer takes');
    });

    it('knows the id of work that was undone before its retry', async () => {
      const id = await idIn('undone');
      await expect(app.tasks.notify(id, 'held', { id: 'hold-1' })).rejects.toThrow('was undone');
      await app.tasks.notify(id, 'held', { id: 'hold-2' });
      await expectEnd('undone', 'hold-2', []);
    });

    it('knows which fields its input had', async () => {
      await app.tasks.notify(await idIn('fields'), 'due');
      await expectStuck('fields', 'cents');
    });

    it('keeps the commit of its last attempt', async () => {
      await advanceTime(app.app, CENTURY);
      await expectEnd('attempts', 'old quote, old pay, new book', ['book']);
    });
  });
}
