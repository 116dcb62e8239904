import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ConflictException, ForbiddenException } from '@nestjs/common';
import { mayAnswer, type AssignOptions, type Caller, type Notice, type TaskContext } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { sqliteStore } from 'nest-a2a/sqlite';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { gate, skillApp } from '../support/skill-app.js';

const Approval = z.object({ approved: z.boolean() });
const YES = { data: { approved: true } };

const person = (id: string, ...groups: string[]): Caller => ({ id, tenant: 'acme', groups });
const [owner, manager, clerk] = [person('owner', 'finance'), person('manager'), person('clerk', 'finance')];
const options = { identify: () => owner };
const agent = handlerApp(options);

interface Asked extends AssignOptions {
  timeoutMs: number;
}

/** Asks the manager, with options that a deploy can change, and notes who is told what. */
async function assigned(more: Partial<Asked> = {}, app = agent) {
  const told: string[] = [];
  const notify = ({ to, reason }: Notice) => told.push(`${reason} ${typeof to === 'string' ? to : to.group}`);
  const code = { to: 'manager', notify, timeoutMs: undefined, ...more };
  const { id } = await app.run(async (task) => {
    const decision = await task.assign('Pay?', Approval, code);
    return decision ? `${decision.answer.approved} by ${decision.by.id}` : 'nobody';
  });
  return { id, told, code };
}

const inbox = async (assignedTo: Caller) =>
  (await agent.tasks.list({ assignedTo })).records.map(({ task }) => task.id);

describe('who answers an assigned question', () => {
  it('is one whom it names: never the owner, an exception, another tenant or nobody', async () => {
    const { id } = await assigned({ to: ['manager', { group: 'finance' }], except: 'intern' });
    const record = await agent.record(id);
    const others = [
      owner,
      person('intern', 'finance'),
      person('finance'),
      person('stranger', 'manager'),
      { ...manager, tenant: 'globex' },
      { id: 'manager' },
    ];
    for (const by of [...others, undefined]) {
      await expect(agent.tasks.answer(id, YES, { by })).rejects.toThrow(ForbiddenException);
      await expect(agent.tasks.answer(id, 'nonsense', { by })).rejects.toThrow(ForbiddenException);
      expect(mayAnswer(record, by)).toBe(false);
    }
    for (const by of others) expect(await inbox(by)).not.toContain(id);
    for (const by of [manager, clerk]) {
      expect(await inbox(by)).toContain(id);
      expect(mayAnswer(record, by)).toBe(true);
    }
    expect(said(await agent.send([YES], { taskId: id }))).toContain('a caller cannot answer this');

    await agent.tasks.answer(id, YES, { by: clerk });
    expect(said(await agent.ended(id))).toBe('true by clerk');
    expect(await inbox(manager)).not.toContain(id);
    await expect(agent.tasks.answer(id, YES, { by: manager })).rejects.toThrow(ConflictException);
  });

  it('holds for a plain question to the app too: not the owner, and nobody of another tenant', async () => {
    const { id } = await agent.run((task) => task.ask('Pay?', Approval, { answeredBy: 'app' }));
    for (const by of [owner, { id: 'manager', tenant: 'rival' }])
      await expect(agent.tasks.answer(id, YES, { by })).rejects.toThrow(ForbiddenException);
    await agent.tasks.answer(id, YES, { by: manager });
    expect((await agent.ended(id)).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('is not shown to the caller', async () => {
    const { id } = await assigned({ to: 'manager-4711' });
    expect(JSON.stringify(await agent.get(id))).not.toContain('manager-4711');
  });

  it('is the same, with the same time, on every run and in a retry', async () => {
    const seen: unknown[] = [];
    let fails = true;
    const { id } = await agent.run(async (task) => {
      const escalate = { afterMs: HOUR, to: { group: 'finance' } };
      seen.push(await task.assign('Pay?', Approval, { to: 'manager', escalate }));
      await task.step('pay', () => (fails ? Promise.reject(new Error('The bank is away.')) : 1));
    });
    await advanceTime(agent.app, HOUR);
    await agent.tasks.answer(id, YES, { by: clerk });
    await agent.ended(id);
    fails = false;
    const retry = await agent.tasks.retry(id, { by: owner });
    expect((await agent.ended(retry.task.id)).status.state).toBe('TASK_STATE_COMPLETED');
    expect(seen).toEqual([{ answer: { approved: true }, by: clerk, at: expect.any(Date) }, seen[0]]);
  });

  it('must still be asked by the code, or the question is put to those who now are', async () => {
    const { id, code, told } = await assigned();
    await advanceTime(agent.app, 0);
    code.to = 'clerk';
    await agent.tasks.answer(id, YES, { by: manager });
    expect((await agent.tasks.wait(id)).question?.assignment?.to).toEqual(['clerk']);
    await advanceTime(agent.app, 0);
    expect(told).toEqual(['assigned manager', 'assigned clerk']);
    await agent.tasks.answer(id, YES, { by: clerk });
    expect(said(await agent.ended(id))).toBe('true by clerk');
  });

  it('leaves the task stuck if work has followed the answer of someone who is no longer asked', async () => {
    let to = 'manager';
    const { id } = await agent.run(async (task) => {
      await task.assign('Pay?', Approval, { to, about: { cents: 5 } });
      await task.step('pay', () => 1);
      await task.waitFor('settled');
    });
    await agent.tasks.answer(id, YES, { by: manager });
    await agent.waiting(id);
    to = 'clerk';
    await agent.tasks.notify(id, 'settled');
    expect(await eventually(async () => (await agent.record(id)).stuck!.message)).toContain('for ["clerk"]');
    await agent.tasks.cancel(id);
  });

  it('may have answered before the code turned its ask into an assign', async () => {
    let isAssigned = false;
    const { id } = await agent.run(async (task) => {
      const decision = await (isAssigned
        ? task.assign('Pay?', Approval, { to: 'manager' })
        : task.ask('Pay?', Approval, { answeredBy: 'app' }));
      await task.step('pay', () => 1);
      await task.waitFor('settled');
      return 'by' in decision && decision.by.id;
    });
    await agent.tasks.answer(id, YES, { by: manager });
    await agent.waiting(id);
    isAssigned = true;
    await agent.tasks.notify(id, 'settled');
    await eventually(async () => expect(said(await agent.get(id))).toBe('manager'));
  });

  it('is not the caller of a parent that passes the question up', async () => {
    const child = await skillApp((task) =>
      task.assign('Pay?', Approval, { to: 'manager' }).then(({ by }) => by.id),
    );
    const client = connectAgent({ url: child.url });
    const { id } = await agent.run(async (parent) => (await client.send({ data: 1 }, { parent })).text);
    await agent.send([YES], { taskId: id });
    expect(said(await agent.ended(id))).toContain('a caller cannot answer this');
    const [asking] = (await child.tasks.list({ assignedTo: { id: 'manager' } })).records;
    await expect(agent.tasks.answer(id, YES, { by: manager })).rejects.toThrow(
      `that of task ${asking!.task.id}`,
    );
    await child.tasks.answer(asking!.task.id, YES, { by: { id: 'manager' } });
    await eventually(async () => expect(said(await agent.get(id))).toBe('manager'));
    await child.app.close();
  });

  it('is found by what the question is about, as well as by its input', async () => {
    const { id } = await assigned({ about: { expenseId: 'EXP-8841' } });
    const found = async (text: string) =>
      (await agent.tasks.list({ text })).records.map(({ task }) => task.id);
    expect(await found('exp-8841')).toEqual([id]);
    expect(await found((await agent.get(id)).history![0]!.parts[0]!.text!)).toContain(id);
  });

  it('is never everyone, for a user that is missing', async () => {
    await expect(agent.tasks.list({ assignedTo: undefined })).rejects.toThrow('assignedTo');
  });
});

describe('notices', () => {
  it('remind, escalate and stop at the deadline, with one question throughout', async () => {
    const escalate = { afterMs: 2 * DAY, to: { group: 'finance' } };
    const { id, told } = await assigned({ remindEveryMs: DAY, escalate, timeoutMs: 4 * DAY });
    const before = await agent.record(id);
    await advanceTime(agent.app, DAY);
    await expect(agent.tasks.answer(id, YES, { by: clerk })).rejects.toThrow(ForbiddenException);
    expect(await inbox(clerk)).not.toContain(id);

    await advanceTime(agent.app, DAY);
    expect(await inbox(clerk)).toContain(id);
    expect(await inbox(manager)).toContain(id);
    expect(await agent.record(id)).toMatchObject({
      task: { status: before.task.status },
      question: { id: before.question!.id, assignment: { to: ['manager', { group: 'finance' }] } },
    });
    await advanceTime(agent.app, 3 * DAY);
    expect(said(await agent.ended(id))).toBe('nobody');
    expect(told).toEqual([
      'assigned manager',
      'reminder manager',
      'escalated finance',
      'reminder manager',
      'reminder manager',
      'reminder finance',
    ]);
  });

  it('come once the question can be answered, even from inside notify', async () => {
    const handler = (task: TaskContext) =>
      task.assign('Pay?', Approval, {
        to: 'manager',
        notify: () => agent.tasks.answer(task.id, YES, { by: manager }),
      });
    const id = await agent.launch(async (task) => {
      const { by } = await handler(task);
      await task.sleep('a moment', 20);
      return by.id;
    });
    await eventually(async () => expect(said(await agent.get(id))).toBe('manager'));
  });

  it('are tried again with the same key, only for those who failed, and never fail the task', async () => {
    const calls: Notice[] = [];
    const notify = (notice: Notice) => {
      calls.push(notice);
      if (notice.to === 'clerk') throw new Error('No such mailbox.');
    };
    const { id } = await assigned({ to: ['manager', 'clerk', 'owner'], notify });
    await advanceTime(agent.app, DAY);
    expect(calls.map(({ to }) => to)).toEqual(['manager', ...Array(10).fill('clerk')]);
    expect(new Set(calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
    expect(calls[0]!.url).toBeUndefined();
    expect((await agent.record(id)).question?.assignment?.notifyError).toBe('No such mailbox.');
    await agent.tasks.answer(id, YES, { by: clerk });
    expect(said(await agent.ended(id))).toBe('true by clerk');
  });

  it('are not repeated when a branch beside the question runs, even while one is under way', async () => {
    const [mail, work] = [gate(), gate()];
    let calls = 0;
    const notify = () => ((calls += 1), mail);
    const { id } = await agent.run((task) =>
      Promise.all([
        task.assign('Pay?', Approval, { to: 'manager', notify }),
        task.waitFor('receipt').then(() => task.step('file', () => (mail.open(), work))),
      ]),
    );
    await eventually(() => expect(calls).toBe(1));
    await agent.tasks.notify(id, 'receipt');
    await eventually(async () => expect((await agent.record(id)).steps).toHaveLength(1));
    work.open();
    await advanceTime(agent.app, HOUR);
    expect(await agent.record(id)).toMatchObject({ steps: [{ attempts: 1 }], question: { text: 'Pay?' } });
    expect(calls).toBe(1);
    await agent.tasks.cancel(id);
  });

  it('go on in a process that never ran the handler, with a link that the caller cannot bend', async () => {
    const dashboard = { path: '/ops', guards: [{ canActivate: () => true }] };
    const folder = mkdtempSync(join(tmpdir(), 'assign-'));
    const start = () =>
      startHandlerApp({
        ...options,
        store: sqliteStore({ path: join(folder, 'tasks.db') }),
        dashboard,
        publicUrl: 'https://example.com/app',
      });
    const first = await start();
    const told: string[] = [];
    const notify = ({ reason, url }: Notice) => told.push(`${reason} ${url}`);
    const { id } = await assigned({ notify, escalate: { afterMs: DAY, to: { group: 'finance' } } }, first);
    await advanceTime(first.app, 0);
    await first.close();
    const second = await start();
    const inboxes = () =>
      Promise.all(
        [manager, clerk].map(async (assignedTo) => (await second.tasks.list({ assignedTo })).records.length),
      );
    expect(await inboxes()).toEqual([1, 0]);
    await advanceTime(second.app, DAY);
    expect(await inboxes()).toEqual([1, 1]);
    await second.tasks.answer(id, YES, { by: clerk });
    expect(await inboxes()).toEqual([0, 0]);
    await second.close();
    rmSync(folder, { recursive: true });
    const url = `https://example.com/app/ops#task=${id}`;
    expect(told).toEqual([`assigned ${url}`, `escalated ${url}`]);
  });

  it('do not keep a question with no deadline beyond retention.waitingMs', async () => {
    const { id, told } = await assigned({ remindEveryMs: 8 * DAY });
    await advanceTime(agent.app, 31 * DAY);
    expect((await agent.get(id)).status.state).toBe('TASK_STATE_CANCELED');
    expect(told).toHaveLength(4);
  });
});

it.each<[string, object, string]>([
  ['a manager who was not found', { to: undefined }, 'The to of assign()'],
  ['an empty list', { to: [] }, 'The to of assign()'],
  ['a misspelt group', { to: { groups: 'finance' } }, 'The to of assign()'],
  ['an exception that is no id', { except: [manager] }, 'The except of assign()'],
  ['a misspelt option', { exept: 'clerk' }, 'no option "exept"'],
  ['a misspelt escalation', { escalate: { after: 1, to: 'clerk' } }, 'no option "after"'],
  ['an escalation with no time', { escalate: { to: 'clerk' } }, 'escalate.afterMs'],
  ['reminders with no notify', { remindEveryMs: DAY, notify: undefined }, 'needs notify'],
])('assign refuses %s before it asks', async (_, mistake, words) => {
  const { id } = await assigned(mistake);
  expect((await agent.record(id)).error?.message).toContain(words);
});

describe.each([[false], [true]])('an approver whom a deploy leaves out (with keys: %s)', (hasKeys) => {
  async function answered(approved: boolean) {
    const code = { approvers: ['manager', 'clerk'] };
    const { id } = await agent.run(async (task) => {
      for (const to of code.approvers) {
        const { answer } = await task.assign('Pay?', Approval, {
          to,
          about: 60,
          key: hasKeys ? to : undefined,
        });
        if (!answer.approved) return 'Not paid.';
      }
      return 'Paid.';
    });
    code.approvers = ['clerk'];
    await agent.tasks.answer(id, { data: { approved } }, { by: manager });
    return { id, code, ...(await agent.tasks.wait(id)) };
  }

  it('is passed over after a yes', async () => {
    const { id, question } = await answered(true);
    expect(question?.assignment?.to).toEqual(['clerk']);
    await agent.tasks.cancel(id);
  });

  it('is not passed over after a no, which stands once the change is taken back', async () => {
    const { id, code, stuck } = await answered(false);
    expect(stuck?.message).toMatch(/not to "manager".*force: true/);
    code.approvers = ['manager', 'clerk'];
    await advanceTime(agent.app, HOUR);
    expect(said(await agent.ended(id))).toBe('Not paid.');
  });
});
