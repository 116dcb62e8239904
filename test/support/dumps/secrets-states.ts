import type { TestApp } from '../app.js';
import { said } from '../handler-app.js';
import { fixture, type Restore } from './restore.js';
import { startSecrets } from './secrets.js';

/** Opens a database of format 2 with the tasks of secrets.ts. Work done before the dump gave "old", and here gives "new". */
export function describeSecretsStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;

  const idIn = async (contextId: string) => (await app.tasks.list({ contextId })).records[0]!.task.id;

  describe('a stored task that lacks something', () => {
    beforeAll(async () => {
      const restored = await restore(fixture(2, `${kind}-secrets.sql`));
      close = () => restored.close();
      app = await startSecrets({ store: restored.store, work: (_, name) => `new ${name}` });
    });
    afterAll(async () => {
      await app.close();
      await close();
    });

    it('goes on without a code that it has used', async () => {
      const id = await idIn('spent');
      await app.tasks.notify(id, 'due');
      expect(said((await app.tasks.wait(id)).task)).toBe('old verify');
    });

    it('takes the secrets that it has asked for again', async () => {
      const sent = [{ data: { password: 'open', code: 'sesame' } }];
      expect(said(await app.send(sent, { taskId: await idIn('both') }))).toBe('ana open sesame');
    });

    it("knows that a commit's request broke down", async () => {
      const id = await idIn('broken');
      await expect(app.tasks.resume(id)).rejects.toThrow('had broken down');
      await app.tasks.resume(id, { force: true });
      expect(said((await app.tasks.wait(id)).task)).toBe('old pay');
    });
  });
}
