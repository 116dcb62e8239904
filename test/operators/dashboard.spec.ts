import { setImmediate as nextTurn } from 'node:timers/promises';
import { Controller, NotFoundException, type ExecutionContext } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { advanceTime } from 'nest-a2a/testing';
import { AgentSkill, CurrentTask, TaskContext, TextPart, memoryStore, skillCall, type Task } from 'nest-a2a';
import { ACTIONS, type TaskDetail, type TaskRows } from '../../libs/a2a/src/server/dashboard/views.js';
import { as, DASHBOARD, NameGuard, OperatedSkills } from '../fixtures/dashboard-agent.js';
import { ADAPTERS, startApp, type AppSetup, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const start = ({ options, ...setup }: AppSetup = {}) =>
  startApp({
    controllers: [OperatedSkills],
    agent: { guards: [NameGuard] },
    options: { dashboard: { path: '/ops', guards: [NameGuard] }, ...options },
    ...setup,
  });

async function call(app: TestApp, path: string, headers: object, body?: object): Promise<any> {
  const response = await fetch(`${app.origin}/ops/api/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'a2a-dashboard': '1', 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });
  return { status: response.status, ...(response.status !== 204 && ((await response.json()) as object)) };
}

const refund = (app: TestApp, amount = 5, caller = 'shop'): Promise<Task> =>
  app.send([{ data: { orderId: 'A-1', amount } }], { skillId: 'refund', headers: as(caller) });

async function answer(
  app: TestApp,
  id: string,
  headers: object,
  given: object = { data: { approved: true } },
) {
  const questionId = (await app.tasks.get(id))!.question!.id;
  return call(app, `tasks/${id}/answer`, headers, { questionId, ...given });
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  let app: TestApp;
  beforeAll(async () => {
    app = await start({ adapter });
  });
  afterAll(() => app.close());

  it('serves an open page, and says where', async () => {
    const page = await fetch(`${app.origin}/ops/`);
    expect([page.url, page.headers.get('content-security-policy')]).toEqual([
      `${app.origin}/ops`,
      expect.stringContaining("frame-ancestors 'none'"),
    ]);
    const script = /src="(.+?)"/.exec(await page.text())![1]!;
    expect((await fetch(new URL(script, page.url))).headers.get('content-type')).toMatch(/javascript/);
    expect(app.logs.join('\n')).toContain(`Dashboard: ${app.origin}/ops`);
  });

  it('refuses every call that the guards refuse, or that another origin makes', async () => {
    const { id } = await refund(app);
    const before = await app.tasks.get(id);
    const body = { questionId: before!.question!.id, data: { approved: true } };
    const calls: [string, object?][] = [
      ['overview'],
      ['may-act', {}],
      ['tasks'],
      [`tasks/${id}`],
      ...['answer', ...ACTIONS].map((action): [string, object] => [`tasks/${id}/${action}`, body]),
    ];
    for (const [path, sent] of calls) {
      const statuses = [];
      for (const headers of [
        as('stranger'),
        { ...as('ayu'), origin: 'http://127.0.0.1:1' },
        { ...as('ayu'), origin: 'null' },
        { ...as('ayu'), 'sec-fetch-site': 'same-site' },
      ])
        statuses.push((await call(app, path, headers, sent)).status);
      const bare = await fetch(`${app.origin}/ops/api/${path}`, {
        method: sent ? 'POST' : 'GET',
        headers: as('ayu'),
      });
      expect([path, ...statuses, bare.status]).toEqual([path, 401, 403, 403, 403, 403]);
    }
    expect(await app.tasks.get(id)).toEqual(before);
    expect((await answer(app, id, { ...as('ayu'), origin: app.origin })).status).toBe(200);
  });
});

describe('an operator', () => {
  const store = memoryStore();
  let app: TestApp;
  beforeAll(async () => {
    app = await start({ options: { store } });
  });
  afterAll(() => app.close());

  it('is recorded with an answer, where the caller cannot see it', async () => {
    const { id } = await refund(app);
    await answer(app, id, as('ayu'));
    const { actions, task } = await app.tasks.wait(id);
    expect([task.status.state, actions]).toMatchObject([
      'TASK_STATE_COMPLETED',
      [{ action: 'answered', by: { id: 'ayu' } }],
    ]);
    expect(JSON.stringify(await app.get(id, as('shop')))).not.toContain('ayu');
  });

  it('who has no identity can look, and do nothing', async () => {
    const { id } = await refund(app);
    const nameless = as('nameless');
    const done = [await answer(app, id, nameless)];
    for (const action of ACTIONS) done.push(await call(app, `tasks/${id}/${action}`, nameless, {}));
    expect(done).toMatchObject(Array(6).fill({ status: 403, message: expect.stringContaining('identify') }));
    expect(await call(app, `tasks/${id}`, nameless)).toMatchObject({ status: 200, answeredBy: 'app' });
  });

  it("cannot answer their own task, a caller's question, or a question that they did not name", async () => {
    const { id } = await refund(app, 5, 'ayu');
    expect(await answer(app, id, as('ayu'))).toMatchObject({
      status: 403,
      message: expect.stringContaining('your own'),
    });
    expect(
      (await answer(app, id, as('budi'), { questionId: undefined, data: { approved: true } })).status,
    ).toBe(400);
    expect((await answer(app, id, as('budi'), { questionId: 'q0', data: { approved: true } })).status).toBe(
      409,
    );
    expect(await answer(app, id, as('budi'), { data: { approved: 'yes' } })).toMatchObject({
      status: 400,
      problems: [{ pointer: '/approved' }],
    });
    const greeting = await app.send('', { skillId: 'greet', headers: as('shop') });
    const invalid = await refund(app, -1);
    expect((await answer(app, greeting.id, as('budi'), { text: 'Me' })).status).toBe(403);
    expect(
      (await answer(app, invalid.id, as('budi'), { data: { orderId: 'A-1', amount: 900 } })).status,
    ).toBe(403);
    for (const task of [id, greeting.id, invalid.id])
      expect((await app.tasks.get(task))!.actions).toEqual([]);
  });

  it('wins or loses whole against another who answers at the same moment', async () => {
    const { id } = await app.send('Which?', { skillId: 'advise', headers: as('shop') });
    const names = ['ayu', 'budi', 'citra'];
    const tries = await Promise.all(names.map((name) => answer(app, id, as(name), { text: name })));
    const { actions, question, task } = await app.tasks.wait(id);
    const winner = names[tries.findIndex(({ status }) => status === 200)];
    expect(tries.map(({ status }): number => status).sort((a, b) => a - b)).toEqual([200, 409, 409]);
    expect([actions!.map(({ by }) => by!.id), task.history![2]!.parts, question!.text]).toEqual([
      [winner],
      [{ text: winner }],
      'Anything else?',
    ]);
  });

  it('reads the request as it was corrected, and is sent it again only after a change', async () => {
    const { id } = await refund(app, -1);
    const corrected = { orderId: 'A-2', amount: 7 };
    await app.send([{ data: corrected }], { taskId: id, headers: as('shop') });
    const detail: TaskDetail = await call(app, `tasks/${id}`, as('ayu'));
    expect(detail.request).toEqual([{ data: corrected }]);
    expect(detail.timeline.map(({ kind }) => kind)).toEqual([
      'message',
      'status',
      'message',
      'step',
      'status',
    ]);
    const again = () => call(app, `tasks/${id}?known=${detail.version}`, as('ayu'));
    expect(await again()).toEqual({ status: 204 });
    await call(app, `tasks/${id}/cancel`, as('ayu'), { shown: detail.offers!.shown });
    expect(await again()).toMatchObject({ state: 'TASK_STATE_CANCELED' });
  });

  it('sees a task go on hold, and the event that came for it', async () => {
    const { id } = await app.send('', {
      skillId: 'remind',
      headers: as('shop'),
      configuration: { returnImmediately: true },
    });
    const detail = (): Promise<TaskDetail> => call(app, `tasks/${id}`, as('ayu'));
    await eventually(async () => expect((await detail()).isAsleep).toBe(true));
    await app.tasks.notify(id, 'paid', { cents: 5 });
    expect((await detail()).timeline).toMatchObject([
      { kind: 'message' },
      { kind: 'event', name: 'paid', parts: [{ data: { cents: 5 } }] },
    ]);
  });

  it("cannot reach another app's tasks in the same store", async () => {
    const other = await start({
      options: { store },
      agent: { id: 'other', name: 'Other', guards: [NameGuard] },
    });
    const { id } = await refund(other, 5, 'elsewhere');
    expect((await call(other, 'tasks?caller=elsewhere', as('ayu'))).rows).toHaveLength(1);
    expect((await call(app, 'tasks?caller=elsewhere&agent=other', as('ayu'))).rows).toEqual([]);
    expect((await answer(app, id, as('ayu'))).status).toBe(404);
    await other.close();
  });
});

describe('an action', () => {
  @Controller()
  class Busy {
    @AgentSkill({ description: 'Does one step after another.' })
    async grind(@CurrentTask() task: TaskContext): Promise<void> {
      for (let round = 0; ; round++) await task.step(`round ${round}`, () => nextTurn());
    }

    @AgentSkill({ description: 'Pays by cheque if the bank fails.' })
    async grant(@CurrentTask() task: TaskContext): Promise<void> {
      await task.step('reserve', () => 1);
      await task
        .step('pay', () => Promise.reject(new Error('It timed out.')), { commit: true })
        .catch(() => 0);
    }
  }
  let app: TestApp;
  let skills: OperatedSkills;
  beforeEach(async () => {
    app = await start({ controllers: [OperatedSkills, Busy], options: DASHBOARD });
    skills = app.app.get(OperatedSkills);
  });
  afterEach(() => app.close());
  const detail = (id: string, name = 'ayu'): Promise<TaskDetail> => call(app, `tasks/${id}`, as(name));
  const act = async (action: string, { id, offers }: TaskDetail): Promise<number> =>
    (await call(app, `tasks/${id}/${action}`, as('ayu'), { shown: offers?.shown })).status;
  const takeBack = (): Promise<Task> =>
    app.send([{ data: { orderId: 'A-1', amount: 5 } }], { skillId: 'takeBack', headers: as('shop') });

  it('must name what was shown, which an escalation does not change', async () => {
    const shown = await detail((await takeBack()).id);
    expect(await act('cancel', { ...shown, offers: undefined })).toBe(400);
    await advanceTime(app.app, 4 * 86_400_000);
    expect((await detail(shown.id)).timeline).toContainEqual(expect.objectContaining({ kind: 'escalated' }));
    expect([await act('resume', shown), await act('dismiss', shown), await act('cancel', shown)]).toEqual([
      409, 409, 200,
    ]);
  });

  it('never cancels a task whose answer has come in at the same moment', async () => {
    for (let lead = 0; lead < 8; lead++) {
      const shown = await detail((await takeBack()).id);
      const canceling = act('cancel', shown);
      for (let turn = 0; turn < lead; turn++) await nextTurn();
      const answered = await app.tasks
        .answer(shown.id, { data: { approved: true } }, { by: { id: 'manager' } })
        .then(
          () => true,
          () => false,
        );
      expect(await canceling).toBe(answered ? 409 : 200);
    }
  });

  it('does not list a step in doubt as done', async () => {
    const { task } = await app.tasks.start({ skillId: 'grant', input: '' });
    await app.tasks.wait(task.id);
    expect((await detail(task.id)).offers?.cancel?.kept).toEqual(['reserve', 'pay (may be done)']);
  });

  it('cancels a run that never rests', async () => {
    const { task } = await app.tasks.start({ skillId: 'grind', input: '' });
    expect(await act('cancel', await detail(task.id))).toBe(200);
    expect((await app.tasks.get(task.id))!.task.status.state).toBe('TASK_STATE_CANCELED');
  });

  it('that marks a task as handled holds only until its undo fails again', async () => {
    skills.isStockDown = true;
    const { id } = await takeBack();
    await app.tasks.cancel(id);
    const needing = async (): Promise<number> => (await call(app, 'overview', as('ayu'))).attention.count;
    await advanceTime(app.app, 3_600_000);
    expect([await needing(), await act('dismiss', await detail(id)), await needing()]).toEqual([1, 200, 0]);
    expect(await act('undo', await detail(id))).toBe(200);
    await advanceTime(app.app, 3_600_000);
    expect(await needing()).toBe(1);
  });

  it('is not for an assignee, who sees their question and its answer, and nothing of what went wrong', async () => {
    skills.isBankDown = true;
    const { id } = await takeBack();
    expect((await answer(app, id, as('ayu'))).status).toBe(403);
    const { shown } = (await detail(id)).offers!;
    expect((await call(app, `tasks/${id}/cancel`, as('manager'), { shown })).status).toBe(403);
    await answer(app, id, as('manager'));
    await app.tasks.wait(id);
    const seen = await detail(id, 'manager');
    expect(seen).toMatchObject({
      state: 'TASK_STATE_FAILED',
      timeline: [{ kind: 'status' }, { by: 'manager' }],
    });
    expect(JSON.stringify(seen)).not.toMatch(/bank|reserve/);
    expect((await call(app, 'overview', as('nameless'))).status).toBe(403);
  });
});

describe('a list', () => {
  it("of what needs attention leaves out a caller's mistake, unless it has left work half done", async () => {
    @Controller()
    class Lookup {
      @AgentSkill({ description: 'Finds no order.' })
      async find(@TextPart() first: string, @CurrentTask() task: TaskContext): Promise<void> {
        if (first === 'pay') await task.step('pay', () => 1);
        await task.step('find', () => Promise.reject(new NotFoundException('No such order.')));
      }
    }
    const app = await start({ controllers: [Lookup] });
    const tasks = [
      await app.send('look', { headers: as('shop') }),
      await app.send('pay', { headers: as('shop') }),
    ];
    expect(tasks.map(({ status }) => status.state)).toEqual(Array(2).fill('TASK_STATE_FAILED'));
    expect((await call(app, 'tasks?view=attention', as('ayu'))).rows).toMatchObject([{ id: tasks[1]!.id }]);
    await app.close();
  });

  it("of an operator with a tenant has only that tenant's questions and failures, and of one without has all", async () => {
    const identify = ({ user }: any) => ({
      id: 'operator',
      tenant: user.id === 'root' ? undefined : user.id,
    });
    const app = await start({ options: { identify } });
    app.app.get(OperatedSkills).isBankDown = true;
    for (const tenant of ['acme', 'zeta', undefined]) {
      for (const skillId of ['refund', 'charge']) {
        const input = { data: { orderId: 'A-1', amount: 5 } };
        await app.tasks.wait(
          (await app.tasks.start({ skillId, input, caller: { id: 'shop', tenant } })).task.id,
        );
      }
    }
    for (const [name, tenants] of Object.entries({ acme: ['acme'], root: ['acme', 'zeta', undefined] })) {
      for (const view of ['inbox', 'attention']) {
        const { rows }: TaskRows = await call(app, `tasks?view=${view}`, as(name));
        expect(rows.map(({ tenant }) => tenant)).toEqual(tenants);
        expect((await call(app, 'overview', as(name)))[view].count).toBe(tenants.length);
      }
    }
    await app.close();
  });

  it('pages through every match once, both ways, and reads a log only after a change', async () => {
    const store = memoryStore();
    const app = await start({ options: { store } });
    const [refunds, greetings] = [[] as string[], [] as string[]];
    for (let index = 0; index < 30; index++) {
      refunds.push((await refund(app)).id);
      greetings.push((await app.send('', { skillId: 'greet', headers: as(index % 2 ? 'odd' : 'even') })).id);
    }
    await app.tasks.cancel(refunds[0]!);
    const listed = async (query: string): Promise<string[]> => {
      const pages: TaskRows[] = [await call(app, `tasks?${query}`, as('ayu'))];
      for (let page = pages[0]!; page.next; pages.push(page)) {
        const earlier = page;
        page = await call(app, `tasks?${query}&after=${page.next}`, as('ayu'));
        expect(await call(app, `tasks?${query}&before=${page.previous}`, as('ayu'))).toEqual(earlier);
      }
      return pages.flatMap(({ rows }) => rows.map(({ id }) => id)).sort();
    };

    expect(await listed('view=inbox')).toEqual(refunds.slice(1).sort());
    expect(await listed('newer=3600')).toEqual([...refunds, ...greetings].sort());
    const reads = jest.spyOn(store, 'read');
    expect(await listed('text=a-1')).toEqual([...refunds].sort());
    expect(await listed('older=3600')).toEqual([]);
    expect(await listed('skill=greet&caller=odd')).toEqual(greetings.filter((_, index) => index % 2).sort());
    expect(await listed('state=canceled,failed')).toEqual([refunds[0]]);
    expect((await call(app, 'overview', as('ayu'))).inbox).toEqual({
      count: 25,
      hasMore: true,
      firstId: refunds[1],
    });
    expect(reads.mock.calls).toEqual([]);
    for (const query of ['state=stuck', 'older=soon', 'after=x', 'view=attention&cause=odd'])
      expect((await call(app, `tasks?${query}`, as('ayu'))).status).toBe(400);
    await app.close();
  });
});

it("runs the app's global guards first, which see no A2A call", async () => {
  const seen: unknown[] = [];
  const canActivate = (context: ExecutionContext) => (
    seen.push([context.getClass().name, skillCall(context)]),
    false
  );
  const app = await start({ providers: [{ provide: APP_GUARD, useValue: { canActivate } }] });
  expect([(await call(app, 'overview', as('stranger'))).status, seen]).toEqual([
    403,
    [['A2aDashboard', undefined]],
  ]);
  await app.close();
});

it.each([
  [{ path: '/ops', guards: [] }, 'needs a guard'],
  [{ path: '/ops' }, 'needs a guard'],
  [{ path: '/ops', guards: [undefined] }, 'needs a guard'],
  [{ path: '/ops', guard: [NameGuard] }, 'no option "guard"'],
  [{ path: '/ops', guards: [NameGuard], isOperator: true }, 'must be a function'],
  [{ path: '/', guards: [NameGuard] }, 'plain path'],
  [{ path: '/ops/:id', guards: [NameGuard] }, 'plain path'],
  [{ path: 'a2a/', guards: [NameGuard] }, 'is at /a2a'],
])('does not start with %j', async (dashboard: any, message) => {
  await expect(start({ options: { dashboard } })).rejects.toThrow(message);
});
