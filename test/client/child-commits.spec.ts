import { setImmediate } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  memoryStore,
  TaskRejectedException,
  TextPart,
  type TaskContext,
} from 'nest-a2a';
import {
  A2aClientModule,
  AgentCallError,
  connectAgent,
  defineSkill,
  InjectAgent,
  type AgentClient,
} from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { lastValueFrom } from 'rxjs';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

let done: string[];
let app: TestApp;
let isDown: boolean;
const CHILD = defineSkill({ id: 'child' });

@Controller()
class Deposits {
  constructor(@InjectAgent('own') private readonly own: AgentClient) {}

  @AgentSkill({ description: 'Holds, has a child pay, and waits.' })
  async parent(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    await task.step('hold', () => done.push('held'), { undo: () => done.push('released') });
    const { task: child } = await this.own.send(plan, { skillId: 'child', parent: task });
    if (child?.status.state !== 'TASK_STATE_COMPLETED') throw new Error('Not paid.');
    await task.waitFor('closed');
  }

  @AgentSkill({ description: 'Gives up on its child at an event.' })
  async impatient(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    await Promise.race([this.own.call(CHILD, plan, { parent: task }), task.waitFor('cut-off')]);
    if (!plan.includes('returns')) throw new Error('Too late.');
  }

  @AgentSkill({ description: 'Has a child pay within a step.' })
  async wrapper(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    const pay = async () => {
      await this.own.send(plan, { skillId: 'child', parent: task });
      throw new Error('Not paid.');
    };
    return task.step('card', pay).catch((error) => String(error.isUncertain));
  }

  @AgentSkill({ description: 'Has a child pay, with other input in each attempt.' })
  async quoting(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    const pay = async () => {
      await this.own.call(CHILD, `${plan} at quote ${done.length}`, { parent: task });
      throw new Error('No mail.');
    };
    await task.step('abroad', pay, { attempts: 2, backoffMs: 1, commit: plan.includes('wrapped') });
  }

  @AgentSkill({ description: 'Pays another way if its child fails.' })
  async fallback(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    try {
      await this.own.call(CHILD, plan, { parent: task });
    } catch (error) {
      if (!(error instanceof AgentCallError) || (!plan.includes('unchecked') && error.isUncertain))
        throw error;
      await task.step('voucher', () => done.push('voucher'));
      if (plan.includes('rethrows')) throw error;
    }
  }

  @AgentSkill({ description: 'Pays, or not, and then waits, fails or ends.' })
  async child(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    if (plan.includes('refuses')) throw new TaskRejectedException('PRIVATE');
    if (plan.includes('hesitates')) await task.waitFor('go');
    if (plan.includes('doubts')) {
      const timeOut = () => Promise.reject(new Error('The ferry timed out.'));
      await task.step('reserve', timeOut, { undo: () => undefined }).catch((error) => error.isUncertain);
    }
    await task.step('pay', () => done.push('paid'), {
      commit: plan.includes('commits'),
      undo: plan.includes('can refund') ? () => done.push('refunded') : undefined,
    });
    if (plan.includes('waits')) await task.waitFor('settled');
    if (plan.includes('asks')) await task.ask('Release?', { timeoutMs: 90 * DAY });
    if (plan.includes('fails')) throw new Error('No ledger.');
    await task.step('book', () =>
      plan.includes('stumbles') && isDown ? Promise.reject(new Error('Down.')) : 1,
    );
  }
}

beforeAll(async () => {
  const own = A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} });
  app = await startApp({ imports: [own], controllers: [Deposits] });
});
afterAll(() => app.close());

async function begin(plan: string, skillId = 'parent'): Promise<string> {
  [done, isDown] = [[], true];
  const { id } = (await app.tasks.start({ skillId, input: plan })).task;
  await eventually(() => expect(done).toContain('paid'));
  return id;
}

it.each([
  ['commits and waits', ['held', 'paid']],
  ['waits', ['held', 'paid', 'released']],
])("undoes a canceled parent's steps only if its child has not committed: it %s", async (plan, expected) => {
  await app.tasks.cancel(await begin(plan));
  await advanceTime(app.app, HOUR);
  expect(done).toEqual(expected);
});

describe.each([
  ['doubts and waits', true],
  ['can refund and waits', undefined],
])('a parent whose child %s', (plan, mayBeDone) => {
  it.each<[string, string, (id: string) => Promise<unknown>]>([
    ['its caller cancels', 'parent', (id) => app.result('CancelTask', { id })],
    ['the app cancels', 'parent', (id) => app.tasks.cancel(id)],
    ['it fails', 'impatient', (id) => app.tasks.notify(id, 'cut-off')],
  ])(`warns only of what no undo takes back, and undoes its own steps, when %s`, async (_, skillId, end) => {
    const id = await begin(plan, skillId);
    await eventually(async () => {
      const { records } = await app.tasks.list({ skillId: 'child', limit: 1 });
      expect(records[0]!.waitingFor).toHaveLength(1);
    });
    const events = lastValueFrom(app.tasks.events(id));
    await end(id);
    const last = await events;
    await advanceTime(app.app, HOUR);
    const statuses = [(last.statusUpdate ?? last.task)!.status, (await app.get(id)).status];
    expect(statuses.map(({ message }) => message?.metadata?.mayBeDone)).toEqual([mayBeDone, mayBeDone]);
    expect(done.includes('released')).toBe(skillId === 'parent');
  });
});

it("refuses a caller's cancel of a parent whose child has committed and goes on", async () => {
  const id = await begin('commits and waits');
  await eventually(async () =>
    expect((await app.tasks.get(id))!.steps).toMatchObject([{}, { state: 'done' }, {}]),
  );
  await expect(app.result('CancelTask', { id })).rejects.toMatchObject({ code: -32002 });
});

it("refuses a caller's cancel of a parent whose child has committed and ended", async () => {
  const id = await begin('commits');
  await eventually(async () =>
    expect((await app.tasks.get(id))!.waitingFor).toMatchObject([{ name: 'closed' }]),
  );
  await expect(app.result('CancelTask', { id })).rejects.toMatchObject({ code: -32002 });
});

it('does not pay again, unless forced, when the parent of a child that committed and failed is retried', async () => {
  const id = await begin('commits and fails');
  await app.tasks.wait(id);
  await expect(app.tasks.retry(id)).rejects.toThrow('has passed a commit');
  expect(done).toEqual(['held', 'paid']);
  await app.tasks.wait((await app.tasks.retry(id, { force: true })).task.id);
  expect(done).toEqual(['held', 'paid', 'paid']);
});

it.each([
  [
    'commits and fails',
    ['paid'],
    expect.stringMatching(/after a call to own \(its task [\da-f-]{36}\) had failed/),
  ],
  ['fails', ['paid', 'voucher'], undefined],
])(
  'pays another way with no look at isUncertain only if the child has not committed: it %s',
  async (plan, expected, why) => {
    done = [];
    const { task } = await app.tasks.start({ skillId: 'fallback', input: `${plan}, unchecked` });
    const { stuck } = await app.tasks.wait(task.id);
    expect([done, stuck?.message]).toEqual([expected, why]);
  },
);

it.each(['commits', 'commits and fails', 'is wrapped'])(
  'makes no other call in the next attempt of a step, or on a plain resume, once a child has paid: it %s',
  async (input) => {
    done = [];
    const { id } = (await app.tasks.start({ skillId: 'quoting', input })).task;
    await app.tasks.wait(id);
    await expect(app.tasks.resume(id)).rejects.toThrow('may be the same commit');
    expect(done).toEqual(['paid']);
    await app.tasks.cancel(id);
  },
);

it.each([
  ['commits and waits', true],
  ['waits', undefined],
])(
  'tells the caller of a parent that fails with its child open whether that has committed: it %s',
  async (plan, mayBeDone) => {
    done = [];
    const sending = app.send(plan, { skillId: 'impatient' });
    await eventually(() => expect(done).toContain('paid'));
    await app.tasks.notify((await app.tasks.list({ skillId: 'impatient' })).records[0]!.task.id, 'cut-off');
    const { status } = await sending;
    expect([status.state, status.message?.metadata?.mayBeDone]).toEqual(['TASK_STATE_FAILED', mayBeDone]);
  },
);

it.each([
  ['commits and waits', 'TASK_STATE_WORKING'],
  ['waits', 'TASK_STATE_COMPLETED'],
])(
  'completes a parent that leaves its child behind only if that has not committed: it %s',
  async (plan, state) => {
    done = [];
    const { id } = (await app.tasks.start({ skillId: 'impatient', input: `${plan}, and the parent returns` }))
      .task;
    // At once, so that the parent's wait for its child may have no record yet.
    while (done.length === 0 || (await app.tasks.get(id))!.steps![0]?.state !== 'done') await setImmediate();
    await app.tasks.notify(id, 'cut-off');
    expect((await app.tasks.wait(id)).task.status.state).toBe(state);
    await advanceTime(app.app, HOUR);
    expect((await app.tasks.wait(id)).task.status.state).toBe(state);
    await app.tasks.cancel(id).catch(() => undefined);
  },
);

it('tells a caller whose cancel is stored just after the child has committed', async () => {
  done = [];
  const store = memoryStore();
  const own = A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} });
  const other = await startApp({ imports: [own], controllers: [Deposits], options: { store } });
  const { id } = (await other.tasks.start({ skillId: 'parent', input: 'hesitates, commits and waits' })).task;
  const child = await eventually(async () => {
    expect((await other.tasks.get(id))!.steps).toMatchObject([{}, { state: 'done' }, {}]);
    return (await other.tasks.list({ skillId: 'child' })).records[0]!.task.id;
  });
  const untilPaid = () => eventually(() => expect(done).toContain('paid'));
  const write = store.append.bind(store);
  jest.spyOn(store, 'append').mockImplementation(async (writes) => {
    if (writes.some(({ taskId, head }) => taskId === id && head?.state === 'TASK_STATE_CANCELED')) {
      void other.tasks.notify(child, 'go');
      await untilPaid();
    }
    return write(writes);
  });
  const { status } = await other.result('CancelTask', { id });
  await other.close();
  expect([status.message?.metadata, done]).toEqual([{ mayBeDone: true }, ['held', 'paid']]);
});

it("keeps a parent for as long as its child's question lasts", async () => {
  const id = await begin('asks');
  await app.tasks.wait(id);
  await advanceTime(app.app, 31 * DAY);
  expect([(await app.tasks.get(id))!.question?.text, done]).toEqual(['Release?', ['held', 'paid']]);
});

it.each([
  ['commits and fails', 'true'],
  ['fails', 'false'],
])('leaves a step in doubt if its child has committed: it %s', async (input, isUncertain) => {
  done = [];
  const { task } = await app.tasks.start({ skillId: 'wrapper', input });
  expect(said((await app.tasks.wait(task.id)).task)).toBe(isUncertain);
});

it("tells a parent's caller that its child rejected the request, but not why", async () => {
  const words = said(await app.send('refuses', { skillId: 'impatient' }));
  expect(words).toMatch(/^The skill failed because another agent rejected its request\. Error id: \S+$/);
});

it.each([
  ['can refund', true],
  ['just ends', undefined],
])(
  "tells a canceled parent's caller of work that a completed child would have undone: it %s",
  async (plan, mayBeDone) => {
    const id = await begin(plan);
    await eventually(async () =>
      expect((await app.tasks.get(id))!.waitingFor).toMatchObject([{ name: 'closed' }]),
    );
    const { status } = await app.result('CancelTask', { id });
    await eventually(() => expect(done).toEqual(['held', 'paid', 'released']));
    expect([status.state, status.message?.metadata?.mayBeDone]).toEqual(['TASK_STATE_CANCELED', mayBeDone]);
  },
);

describe('a parent that catches the failure of its child', () => {
  async function fallBack(input: string) {
    [done, isDown] = [[], true];
    await app.tasks.wait((await app.tasks.start({ skillId: 'fallback', input })).task.id);
    return (await app.tasks.list({ skillId: 'child', limit: 1 })).records[0]!.task.id;
  }

  it.each([
    ['commits and fails', ['paid']],
    ['fails', ['paid', 'voucher']],
  ])('can tell whether that may have paid: it %s', async (input, expected) => {
    await fallBack(input);
    expect(done).toEqual(expected);
  });

  it.each(['stumbles', 'stumbles and rethrows'])(
    "has the child's retry refused, unless forced: it %s",
    async (input) => {
      const child = await fallBack(input);
      await expect(app.tasks.retry(child)).rejects.toThrow('has gone on from its failure');
      await expect(app.tasks.retry(child, { force: true })).resolves.toMatchObject({ retryOf: child });
    },
  );
});

it.each([
  ['commits and fails', ['held', 'paid']],
  ['fails', ['held', 'paid', 'released']],
])(
  "undoes a parent's steps only if its child in another app has not committed: it %s",
  async (plan, expected) => {
    done = [];
    const [other, client] = [await startHandlerApp(), connectAgent({ url: app.url })];
    await other.run(async (parent) => {
      await parent.step('hold', () => done.push('held'), { undo: () => done.push('released') });
      await client.call(CHILD, plan, { parent });
    });
    await advanceTime(other.app, HOUR);
    await other.close();
    expect(done).toEqual(expected);
  },
);

it('does not retry, unless forced, the child of a parent that has been canceled', async () => {
  const parent = await begin('commits, waits and fails');
  const child = (await app.tasks.list({ skillId: 'child', limit: 1 })).records[0]!.task.id;
  await app.tasks.cancel(parent);
  await app.tasks.notify(child, 'settled');
  await app.tasks.wait(child);
  await expect(app.tasks.retry(child)).rejects.toThrow('is canceled');
});

describe('an outage that fails a child and its parent', () => {
  async function failBoth(plan: string) {
    const parent = await begin(plan);
    await app.tasks.wait(parent);
    isDown = false;
    const { records } = await app.tasks.list({ skillId: 'child', limit: 1 });
    return { parent, child: records[0]!.task.id };
  }
  const retryUntilItWaits = async (id: string) => {
    const { task } = await app.tasks.retry(id);
    await eventually(async () =>
      expect((await app.tasks.get(task.id))!.waitingFor).toMatchObject([{ name: 'closed' }]),
    );
  };

  it.each([
    ['stumbles', ['held', 'paid', 'released', 'held']],
    ['commits and stumbles', ['held', 'paid']],
  ])("has the parent's retry go on with the child's: it %s", async (plan, expected) => {
    const { parent, child } = await failBoth(plan);
    await app.tasks.retry(child, { force: !plan.includes('commits') });
    await retryUntilItWaits(parent);
    expect(done).toEqual(expected);
  });

  it("refuses the child's retry alone, whose parent has undone its steps", async () => {
    await expect(app.tasks.retry((await failBoth('stumbles')).child)).rejects.toThrow('Retry the parent');
  });

  it("refuses the child's retry after the parent's", async () => {
    const { parent, child } = await failBoth('stumbles');
    await retryUntilItWaits(parent);
    await expect(app.tasks.retry(child, { force: true })).rejects.toThrow('parent has been retried');
  });
});

describe('a child that has paid while its parent was stuck', () => {
  const code = { hold: 'hold' };

  @Controller()
  class Grants {
    constructor(@InjectAgent('own') private readonly own: AgentClient) {}

    @AgentSkill({ description: 'Holds, and has a child pay.' })
    async grant(@CurrentTask() task: TaskContext) {
      await task.step(code.hold, () => done.push('held'), { undo: () => done.push('released') });
      await this.own.call(CHILD, 'commits and waits', { parent: task, suspend: true });
    }
  }

  it.each([
    ['outlives its retention', false, 'TASK_STATE_COMPLETED'],
    ['counts as a commit if it is erased', true, 'TASK_STATE_FAILED'],
  ])('%s', async (_, isErased, state) => {
    [done, code.hold] = [[], 'hold'];
    const store = sharedStore();
    const start = (finishedMs: number) =>
      startApp({
        imports: [A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} })],
        controllers: [Deposits, Grants],
        options: { store, retention: { finishedMs } },
      });
    const first = await start(DAY);
    const { id } = (await first.tasks.start({ skillId: 'grant', input: '' })).task;
    await eventually(async () =>
      expect((await first.tasks.get(id))!.waitingFor).toMatchObject([{ kind: 'child' }]),
    );
    const child = (await first.tasks.list({ skillId: 'child' })).records[0]!.task.id;
    code.hold = 'reserve';
    await first.tasks.notify(child, 'settled');
    expect((await first.tasks.wait(id)).stuck).toBeDefined();
    await first.close();

    const second = await start(1);
    const later = (await second.tasks.start({ skillId: 'child', input: 'ends' })).task.id;
    await eventually(async () => expect(await second.tasks.get(later)).toBeUndefined());
    expect(await second.tasks.get(child)).toBeDefined();
    if (isErased) await second.tasks.erase({ id: child });
    await second.close();

    code.hold = 'hold';
    const third = await start(DAY);
    await eventually(async () => expect((await third.tasks.get(id))!.task.status.state).toBe(state));
    await advanceTime(third.app, HOUR);
    await third.close();
    expect(done).not.toContain('released');
  });
});

it('completes a parent that has left its child, though the store cannot show the child for a moment', async () => {
  const store = memoryStore();
  const own = A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} });
  const unsteady = await startApp({ imports: [own], controllers: [Deposits], options: { store } });
  const { id } = (await unsteady.tasks.start({ skillId: 'impatient', input: 'hesitates, returns' })).task;
  await eventually(async () =>
    expect((await unsteady.tasks.list({ skillId: 'child' })).records[0]?.waitingFor).toHaveLength(1),
  );
  const heads = store.heads.bind(store);
  const backAt = Date.now() + 400;
  store.heads = (ids) =>
    ids.includes(id) || Date.now() > backAt ? heads(ids) : Promise.reject(new Error('Away.'));
  await unsteady.tasks.notify(id, 'cut-off');
  const { task } = await unsteady.tasks.wait(id);
  await unsteady.close();
  expect(task.status.state).toBe('TASK_STATE_COMPLETED');
});
