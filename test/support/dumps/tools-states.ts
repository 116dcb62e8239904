import type { TestApp } from '../app.js';
import { said } from '../handler-app.js';
import { fixture, type Restore } from './restore.js';
import { startTools } from './tools.js';

/** Opens a database of format 2 with the tasks of tools.ts. Work done before the dump gave "old", and here gives "new". */
export function describeToolsStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;
  let done: string[];

  async function approveBoth(names?: Parameters<typeof startTools>[1]) {
    const restored = await restore(fixture(2, `${kind}-tools.sql`));
    [close, done] = [() => restored.close(), []];
    app = await startTools({ ...restored, work: (_, name) => (done.push(name), `new ${name}`) }, names);
    const approve = async (contextId: string) => {
      const { id } = (await app.tasks.list({ contextId })).records[0]!.task;
      await app.tasks.answer(id, 'yes');
      return app.tasks.wait(id);
    };
    return { loop: await approve('loop'), graph: await approve('graph') };
  }

  describe("a stored task in the midst of a model's tool calls", () => {
    afterEach(async () => {
      await app.close();
      await close();
    });

    it('makes the call that was approved, and no other', async () => {
      const { graph } = await approveBoth();
      expect([done, said(graph.task)]).toEqual([['refund {"cents":500}'], 'old pay']);
    });

    it('knows that a deploy has changed its tools', async () => {
      const { loop, graph } = await approveBoth({ field: 'amount', tool: 'transfer' });
      expect([done, loop.stuck?.message, graph.stuck?.message]).toEqual([
        [],
        expect.stringContaining('`cents`'),
        expect.stringContaining('without the step "langgraph:start / pay"'),
      ]);
    });
  });
}
