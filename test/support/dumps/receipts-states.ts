import type { TestApp } from '../app.js';
import { said } from '../handler-app.js';
import { startReceipts } from './receipts.js';
import { fixture, type Restore } from './restore.js';

/** Opens a database of format 2 with the tasks of receipts.ts. Work done before the dump gave "old", and here gives "new". */
export function describeReceiptsStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;

  const idIn = async (contextId: string) => (await app.tasks.list({ contextId })).records[0]!.task.id;
  async function finish(contextId: string) {
    const id = await idIn(contextId);
    await app.tasks.notify(id, 'due');
    return (await app.tasks.wait(id)).task;
  }
  const partsAfter = async (contextId: string) =>
    (await finish(contextId)).artifacts!.flatMap(({ parts }) => parts);

  describe('a stored task with results to give', () => {
    beforeAll(async () => {
      const restored = await restore(fixture(2, `${kind}-receipts.sql`));
      close = () => restored.close();
      app = await startReceipts({ store: restored.store, work: (_, name) => `new ${name}` });
    });
    afterAll(async () => {
      await app.close();
      await close();
    });

    it("has a step's files, and the mask of a step's instance", async () => {
      expect(await partsAfter('results')).toMatchObject([
        { data: { number: '****1111' } },
        { raw: btoa('old print') },
      ]);
    });

    it('publishes once what a branch has published out of turn', async () => {
      expect(await partsAfter('branches')).toEqual([{ text: 'Priced.' }]);
    });

    it('has the result that an operator gave', async () => {
      expect(said(await finish('found'))).toBe('found pay');
    });

    it('knows what it is stuck on, and takes a result for that', async () => {
      const id = await idIn('doubt');
      await expect(app.tasks.resume(id)).rejects.toThrow('may be done');
      await app.tasks.resume(id, { done: { pay: 'late pay' } });
      expect(said(await finish('doubt'))).toBe('late pay');
    });
  });
}
