import type { TestApp } from '../app.js';
import { eventually } from '../eventually.js';
import { said } from '../handler-app.js';
import { startFamilies } from './families.js';
import { fixture, type Restore } from './restore.js';

/** Opens a database of format 2 with the tasks of families.ts. */
export function describeFamiliesStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;
  const work = jest.fn(() => 'new');

  async function taskOf(contextId: string, skillId: string) {
    const { records } = await app.tasks.list({ contextId, skillId });
    return records.find(({ retriedAs }) => !retriedAs)!.task;
  }

  async function closeParent(contextId: string): Promise<string> {
    await eventually(async () => expect(said(await taskOf(contextId, 'parent'))).toContain('Close?'), 15_000);
    return said(await app.send('yes', { taskId: (await taskOf(contextId, 'parent')).id }));
  }

  describe('a stored parent', () => {
    beforeAll(async () => {
      const restored = await restore(fixture(2, `${kind}-families.sql`));
      close = () => restored.close();
      app = await startFamilies({ store: restored.store, work });
    });
    afterAll(async () => {
      await app.close();
      await close();
    });

    it('knows that its completed child has changed something', async () => {
      const { status } = await app.result('CancelTask', { id: (await taskOf('completed', 'parent')).id });
      expect(status.message.metadata).toEqual({ mayBeDone: true });
    });

    it("goes on with its child's retry", async () => {
      await app.tasks.notify((await taskOf('retried', 'retried')).id, 'settled');
      expect(await closeParent('retried')).toBe('old pay, yes');
      expect(work).not.toHaveBeenCalled();
    });

    it("takes its caller's answer, after a question of its child that was for the app", async () => {
      await app.tasks.answer((await taskOf('asking', 'asking')).id, 'savings');
      expect(await closeParent('asking')).toBe('savings, yes');
    });
  });
}
