import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictException, ForbiddenException } from '@nestjs/common';
import { memoryStore, type Notice, type TaskContext, type TaskStore } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { DAY, HOUR, said, startHandlerApp, type HandlerApp } from '../support/handler-app.js';
import { crashingStore } from '../support/programs/crashing-store.js';
import { expireLease, sharedStore } from '../support/shared-store.js';
import { seeded, slowStore, wrapStore } from '../support/unsteady-store.js';

const apps: HandlerApp[] = [];
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

async function replica(store: TaskStore, diesAt: Parameters<typeof crashingStore>[1] = () => undefined) {
  const { view, dead } = crashingStore(store, diesAt, () => undefined);
  // `advanceTime` takes one alarm at a time, and would stop at that of a task which this view hides.
  const get = (_: TaskStore, method: keyof TaskStore) =>
    method === 'takeAlarms' ? store.takeAlarms.bind(store) : view[method];
  const app = await startHandlerApp({ store: new Proxy(view, { get }) });
  apps.push(app);
  return { ...app, dead };
}

/** A question with its reminder, its escalation and its deadline at these times, and all that came of it. */
function trial(remindEveryMs: number, afterMs: number, timeoutMs: number) {
  const outcomes = new Set<string>();
  const notices: Notice[] = [];
  const handler = async (task: TaskContext) => {
    const decision = await task.assign('Pay?', z.boolean(), {
      to: 'manager',
      notify: (notice) => notices.push(notice),
      remindEveryMs,
      escalate: { afterMs, to: 'deputy' },
      timeoutMs,
    });
    return task.step('act', () => {
      const outcome = decision?.by.id ?? 'nobody';
      outcomes.add(outcome);
      return outcome;
    });
  };
  return { handler, outcomes, notices };
}

/** Gives the person's id, if their answer was taken. */
const answer = ({ tasks }: HandlerApp, id: string, person: string): Promise<string[]> =>
  tasks.answer(id, { data: true }, { by: { id: person } }).then(
    () => [person],
    (error: unknown) => {
      if (error instanceof ConflictException || error instanceof ForbiddenException) return [];
      throw error;
    },
  );

it('has one outcome when answers race a reminder, an escalation and the deadline on two replicas', async () => {
  const [store, random] = [slowStore(28), seeded(28)];
  const [one, two] = [await replica(store), await replica(store)];
  const trials = Array.from({ length: 30 }, () => trial(HOUR, HOUR, HOUR + 60_000));
  const ids = await Promise.all(trials.map(async ({ handler }) => (await one.run(handler)).id));
  await advanceTime(one.app, 0);

  // The first is answered before anything is due, and the last after the deadline.
  const early = await answer(one, ids[0]!, 'manager');
  const time = advanceTime([one.app, two.app], 2 * HOUR);
  const taken = await Promise.all(
    ids.map(async (id, index) => {
      await (index === ids.length - 1 ? time : sleep(random() * 200));
      return (await Promise.all([answer(one, id, 'deputy'), answer(two, id, 'manager')])).flat();
    }),
  );
  await time;
  taken[0]!.push(...early);

  for (const [index, id] of ids.entries()) {
    const { outcomes, notices } = trials[index]!;
    const winners = taken[index]!.length > 0 ? taken[index] : ['nobody'];
    expect([said(await one.ended(id))]).toEqual(winners);
    expect([...outcomes]).toEqual(winners);
    const sent = notices.map(({ reason, to }) => JSON.stringify([reason, to]));
    expect(sent).toEqual([...new Set(sent)]);
    const types = (await store.read(id, 0, Infinity)).map((text) => JSON.parse(text).type as string);
    const order = types.filter((type) => ['escalated', 'answer', 'unanswered'].includes(type)).join();
    expect(order).toMatch(
      winners?.[0] === 'deputy' ? /^escalated,answer$/ : /^(escalated,)?(answer|unanswered)$/,
    );
  }
  expect([taken[0], taken.at(-1)]).toEqual([['manager'], []]);
});

it.each([true, false])(
  'has one outcome whichever write its process dies at, answered: %s',
  async (isAnswered) => {
    const store = memoryStore();
    const deaths = Array.from(
      { length: 24 },
      (_, n) => ({ at: n >> 1, when: n % 2 ? 'after' : 'before' }) as const,
    );
    const plans = new Map<string, { at: number; when: 'before' | 'after' }>();
    const dying = await replica(store, ({ taskId }) => {
      const plan = plans.get(taskId);
      return plan && plan.at-- === 0 ? plan.when : undefined;
    });
    const trials = deaths.map(() => trial(2 * DAY, 3 * DAY, 3.5 * DAY));
    const ids: string[] = [];
    for (const [index, { handler }] of trials.entries()) {
      ids.push((await dying.run(handler)).id);
      plans.set(ids[index]!, { ...deaths[index]! });
    }
    await advanceTime(dying.app, 3.25 * DAY);
    if (isAnswered) await Promise.allSettled(ids.map((id) => answer(dying, id, 'deputy')));
    await advanceTime(dying.app, isAnswered ? 0 : DAY);
    await apps.pop()!.close();
    expect(dying.dead.size).toBeGreaterThan(12);
    expect(dying.dead.size).toBeLessThan(ids.length);

    const next = await replica(store);
    // What the dead process had taken runs out.
    for (const head of await store.heads(ids)) {
      await expireLease(store, head.id);
      if (head.alarmAt !== undefined) await store.setAlarm(head, 1);
    }
    await advanceTime(next.app, 3.25 * DAY + HOUR);
    if (isAnswered) for (const id of ids) await answer(next, id, 'deputy');
    await advanceTime(next.app, 2 * DAY);

    for (const [index, id] of ids.entries()) {
      const { outcomes, notices } = trials[index]!;
      const winner = isAnswered ? 'deputy' : 'nobody';
      await eventually(async () => expect(said(await next.get(id))).toBe(winner));
      expect([...outcomes]).toEqual([winner]);
      expect((await next.record(id)).actions).toHaveLength(isAnswered ? 1 : 0);
      // Only a notice whose outcome died with the process is sent again, and then with the same key.
      const sent = new Map(notices.map(({ idempotencyKey, reason }) => [idempotencyKey, reason]));
      expect([...sent.values()].map(String).sort()).toEqual(['assigned', 'escalated', 'reminder']);
      expect(notices.length).toBeLessThanOrEqual(dying.dead.has(id) ? 4 : 3);
    }
  },
);

it('notifies of the question as it now is, when another replica has changed it', async () => {
  const store = sharedStore();
  const deaf = wrapStore(async (method, call) => (method === 'takeAlarms' ? [] : call()), store);
  const [here, there] = [await startHandlerApp({ store }), await startHandlerApp({ store: deaf })];
  apps.push(here, there);
  let price = 10;
  const mails: number[] = [];
  const { id } = await here.run((task) => {
    const cents = price;
    const notify = () => mails.push(cents);
    return task.assign(`Pay ${cents}?`, z.boolean(), { to: 'manager', key: 'pay', about: { cents }, notify });
  });
  await advanceTime(here.app, 0);
  price = 9000;
  await answer(there, id, 'manager');
  await eventually(() => expect(mails).toHaveLength(2));
  expect(mails).toEqual([10, 9000]);
});
