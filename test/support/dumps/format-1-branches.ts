import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskStore } from 'nest-a2a';
import { startApp, type TestApp } from '../app.js';
import { branchingSkills } from '../branching-skills.js';
import { eventually } from '../eventually.js';
import { said } from '../handler-app.js';

/** Opens a database in which release 0.1.0 left the tasks of branching-skills.ts waiting. Its dump is never made again. */
export function describeFormat1Branches(dump: string, restore: (sql: string) => Promise<TaskStore>): void {
  let app: TestApp;
  afterEach(() => app.close());

  async function open(order?: string) {
    const worked: string[] = [];
    const store = await restore(readFileSync(join(__dirname, '../../fixtures/format-1', dump), 'utf8'));
    const retention = { finishedMs: Infinity, waitingMs: Infinity };
    app = await startApp({
      controllers: [branchingSkills('today', () => app.url, worked, order)],
      options: { store, identify: () => ({ id: 'ada' }), retention },
    });
    const taskOf = async (skillId: string) => (await app.tasks.list({ skillId })).records[0]!.task;
    const answer = async (skillId: string) => app.send('yes', { taskId: (await taskOf(skillId)).id });
    return { worked, taskOf, answer };
  }

  it('resumes parallel and nested steps, attached files and an open child, and repeats no step', async () => {
    const { worked, answer } = await open();
    const payroll = await answer('payroll');
    expect(said(payroll)).toBe('paid ann by 0.1.0, paid bob by 0.1.0, yes, paid the tax by today');
    expect(payroll.artifacts!.map(({ artifactId }) => artifactId)).toEqual([
      'receipt-bob',
      'receipt-ann',
      'response',
    ]);
    expect(said(await answer('attach'))).toBe('read by 0.1.0, yes, contract');
    expect(said(await answer('delegate'))).toBe('briefed by 0.1.0, reserved by 0.1.0, yes');
    expect([worked, (await app.tasks.list({ skillId: 'child' })).records.length]).toEqual([
      ['paid the tax'],
      1,
    ]);
  });

  it('asks again if an attachment has changed, and cancels the child with its parent', async () => {
    const { taskOf, answer } = await open('pay 9999');
    expect(said(await answer('attach'))).toBe('Sign it?');
    await app.tasks.cancel((await taskOf('delegate')).id);
    await eventually(async () => expect((await taskOf('child')).status.state).toBe('TASK_STATE_CANCELED'));
  });
}
