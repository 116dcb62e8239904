import { isFinalState } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import type { Said, TestApp } from '../app.js';
import { eventually } from '../eventually.js';
import { said } from '../handler-app.js';
import { startBank } from './bank.js';
import { fixture, type Restore } from './restore.js';
import { CENTURY } from './shop.js';

const PATIENCE_MS = 15_000;
const YES = { data: { approved: true } };

/** Opens a database of format 2 with the tasks of bank.ts. Work done before the dump gave "old", and here gives "new". */
export function describeBankStates(kind: string, restore: Restore): void {
  let app: TestApp;
  let close: () => unknown;
  const worked: [contextId: string, name: string][] = [];

  async function recordIn(contextId: string) {
    const { records } = await app.tasks.list({ contextId });
    return (await app.tasks.get(records.find(({ retriedAs }) => !retriedAs)!.task.id))!;
  }
  const idIn = async (contextId: string) => (await recordIn(contextId)).task.id;
  const answer = async (contextId: string, words: Said) => app.send(words, { taskId: await idIn(contextId) });
  const settle = async (contextId: string) => app.tasks.notify(await idIn(contextId), 'settled', 'settled');

  async function expectEnd(contextId: string, result: string, work: string[]): Promise<void> {
    const task = await eventually(async () => {
      const record = await recordIn(contextId);
      if (!isFinalState(record.task.status.state)) throw new Error(`Not ended: ${JSON.stringify(record)}`);
      return record.task;
    }, PATIENCE_MS);
    const done = worked.filter(([id]) => id === contextId).map(([, name]) => name);
    expect([task.status.state, said(task), done]).toEqual(['TASK_STATE_COMPLETED', result, work]);
  }

  describe('what format 2 was the first to store', () => {
    beforeAll(async () => {
      const restored = await restore(fixture(2, `${kind}-bank.sql`));
      close = () => restored.close();
      app = await startBank({
        store: restored.store,
        isRenamed: true,
        work: (contextId, name) => (worked.push([contextId, name]), `new ${name}`),
      });
    });
    afterAll(async () => {
      await app.close();
      await close();
    });

    it('keeps the types of results, and the class of a failure', async () => {
      await answer('typed', 'yes');
      await expectEnd('typed', '1970-01-01T00:00:00.000Z, 18446744073709551617, NaN, scan, true, 5', []);
    });

    it('cannot be canceled after its commit', async () => {
      await expect(app.result('CancelTask', { id: await idIn('commit') })).rejects.toMatchObject({
        code: -32002,
      });
      await settle('commit');
      await expectEnd('commit', 'old hold, old pay, new book', ['book']);
    });

    it('does an undone step again when it is retried', async () => {
      await app.tasks.wait((await app.tasks.retry(await idIn('undone'))).task.id);
      await answer('undone', 'yes');
      await expectEnd('undone', 'new hold, new pay, yes', ['hold', 'pay']);
    });

    it('knows a reworded question by what it is about', async () => {
      await settle('about');
      await expectEnd('about', 'yes, old pay, settled', []);
    });

    it('stays stuck until it is resumed', async () => {
      await eventually(
        async () => expect((await recordIn('stuck')).stuck?.message).toContain('"send"'),
        PATIENCE_MS,
      );
      await eventually(async () => app.tasks.resume(await idIn('stuck'), { by: { id: 'ops' } }), PATIENCE_MS);
      await expectEnd('stuck', 'new send, settled', ['send']);
    });

    it('keeps the winner of a race', async () => {
      await app.tasks.notify(await idIn('race'), 'paid', 'paid');
      await answer('race', 'yes');
      await expectEnd('race', 'refused, old book, yes', []);
    });

    it('keeps the default that it generated', async () => {
      await answer('generated', 'yes');
      await expectEnd('generated', 'true', []);
    });

    it('asks again for the secret that it did not store', async () => {
      await settle('secret');
      await eventually(async () => expect((await recordIn('secret')).question).toBeDefined(), PATIENCE_MS);
      await answer('secret', [{ data: { pin: '4711' } }]);
      await expectEnd('secret', 'old look, settled, ada, 4', []);
    });

    it('goes on when its child in the same app ends', async () => {
      await settle('child');
      await expectEnd('parent', 'old pay, settled, acme, new book', ['book']);
    });

    it("gives a route's later run its body and its restored user", async () => {
      await settle('route');
      await expectEnd('route', '5, ada, restored', []);
    });

    it("is in its assignees' inbox, knows who answered before, and escalates", async () => {
      const id = await idIn('assign');
      const inFinance = (person: string) => ({ id: person, tenant: 'acme', groups: ['finance'] });
      const { records } = await app.tasks.list({ assignedTo: inFinance('fay') });
      expect(records.map(({ task }) => task.id)).toEqual([id]);
      await expect(app.tasks.answer(id, YES, { by: inFinance('mia') })).rejects.toMatchObject({
        status: 403,
      });

      await advanceTime(app.app, CENTURY);
      await eventually(() => expect(worked).toContainEqual(['assign', 'escalated']), PATIENCE_MS);
      await app.tasks.answer(id, YES, { by: { id: 'cfo', tenant: 'acme' } });
      await expectEnd('assign', 'mia, cfo, new pay', ['escalated', 'pay']);
    });
  });
}
