import { createHash } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { isFinalState, partsToText, type Task, type TaskEvent } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import type { Said, SendOptions, TestApp } from '../app.js';
import { eventually } from '../eventually.js';
import { fixture, type Restore } from './restore.js';
import { CENTURY, startShop } from './shop.js';
import { said } from '../handler-app.js';
import { loopbackServer } from '../loopback-server.js';
import { modelServer } from '../models/server.js';
import { rebuild, resultOf } from '../rebuild.js';

/** What the world had seen of the process that wrote a dump. */
interface Seen {
  /** Of the work that failed or was cut short, by context and name. */
  idempotencyKeys: Record<string, string>;
  receiverUrl: string;
  /** What each webhook's receiver had accepted. */
  delivered: Record<string, { sequence: number; event: TaskEvent }[]>;
}

const PATIENCE_MS = 15_000;
const BEA = { 'x-user': 'bea', 'x-tenant': 'acme' };

/** The receiver has a new port. A webhook's progress names its URL by a digest, so that is replaced too. */
function moveReceiver(sql: string, { receiverUrl, delivered }: Seen, newUrl: string): string {
  const digest = (url: string) =>
    createHash('sha256')
      .update(JSON.stringify([url, '1.0']))
      .digest('base64url')
      .slice(0, 16);
  return Object.keys(delivered).reduce(
    (text, name) => text.replaceAll(digest(`${receiverUrl}/${name}`), digest(`${newUrl}/${name}`)),
    sql.replaceAll(`${receiverUrl}/`, `${newUrl}/`),
  );
}

/**
 * Opens a database that a killed process of this format left, with a task of shop.ts in each state that it
 * could store. Work that it did gave "old" and its name, and work done here gives "new". The dumps are never made again.
 */
export function describeShopStates(format: number, kind: string, restore: Restore): void {
  const models = modelServer();
  let app: TestApp;
  let seen: Seen;
  let worked: { contextId: string; name: string; idempotencyKey: string }[];

  function openDump(): void {
    let close: () => Promise<void>;
    beforeAll(async () => {
      seen = JSON.parse(fixture(format, `${kind}-states.json`));
      worked = [];
      const receiver = await loopbackServer(async (request, response) => {
        const event = (await json(request)) as TaskEvent;
        seen.delivered[request.url!.slice(1)]!.push({
          sequence: Number(request.headers['a2a-sequence']),
          event,
        });
        response.end();
      });
      const restored = await restore(moveReceiver(fixture(format, `${kind}-states.sql`), seen, receiver.url));
      app = await startShop({
        ...restored,
        modelUrl: models.url,
        isSignedIn: true,
        work(contextId, name, idempotencyKey) {
          worked.push({ contextId, name, idempotencyKey });
          return `new ${name}`;
        },
      });
      close = async () => {
        await app.close();
        await Promise.all([receiver.close(), restored.close()]);
      };
    });
    afterAll(() => close());
  }

  /** The newest task of the context, which is the retry if there is one. */
  async function recordIn(contextId: string, agentId = 'shop') {
    const { records } = await app.tasks.list({ contextId, agentId });
    return (await app.tasks.get(records.find(({ retriedAs }) => !retriedAs)!.task.id))!;
  }
  const idIn = async (contextId: string, agentId?: string) => (await recordIn(contextId, agentId)).task.id;
  const answer = async (contextId: string, words: Said, options?: SendOptions) =>
    app.send(words, { taskId: await idIn(contextId), ...options });
  const workIn = (contextId: string) => worked.filter((one) => one.contextId === contextId);
  const undosIn = async (contextId: string) => (await recordIn(contextId)).steps?.map(({ undo }) => undo);

  function ended(contextId: string, agentId?: string): Promise<Task> {
    return eventually(async () => {
      const record = await recordIn(contextId, agentId);
      if (!isFinalState(record.task.status.state)) throw new Error(`Not ended: ${JSON.stringify(record)}`);
      return record.task;
    }, PATIENCE_MS);
  }

  /** The task completes with this result, and this is all the work that has been done for it here. */
  async function expectEnd(contextId: string, result: string, work: string[]): Promise<Task> {
    const task = await ended(contextId);
    expect({
      state: task.status.state,
      result: said(task),
      work: workIn(contextId).map(({ name }) => name),
    }).toEqual({ state: 'TASK_STATE_COMPLETED', result, work });
    return task;
  }

  function expectOldKey(contextId: string, name: string): void {
    const { idempotencyKey } = workIn(contextId).find((one) => one.name === name)!;
    expect(idempotencyKey).toBe(seen.idempotencyKeys[`${contextId} ${name}`]);
  }

  const artifactsOf = ({ artifacts = [] }: Task) =>
    artifacts.map(({ artifactId, parts }) => `${artifactId}: ${partsToText(parts)}`);

  describe(`a task stored in format ${format}`, () => {
    openDump();

    it('takes its second event, and knows a repeat of the first by its key', async () => {
      const id = await idIn('event');
      await app.tasks.notify(id, 'settled', { reference: 'R1' }, { key: 'first' });
      await app.tasks.notify(id, 'settled', { reference: 'R2' });
      await expectEnd('event', 'old pay, R1, R2, new ship', ['ship']);
    });

    it('still passes over an invalid event', async () => {
      const id = await idIn('event-skipped');
      for (const reference of ['R1', 'R2']) await app.tasks.notify(id, 'settled', { reference });
      await expectEnd('event-skipped', 'old pay, R1, R2, new ship', ['ship']);
    });

    it.each([
      ['event-early', 'R1'],
      ['event-early-invalid', 'R2'],
    ])('gets the first valid event that came early (%s)', async (contextId, reference) => {
      await answer(contextId, 'yes');
      await expectEnd(contextId, `yes, new pay, ${reference}`, ['pay']);
    });

    it("is in the app's inbox, and takes only the app's answer, before its deadline", async () => {
      const { task, question } = await recordIn('deadline-met');
      const { records } = await app.tasks.list({ answeredBy: 'app' });
      expect(records.map((one) => one.task.contextId).sort()).toEqual(['deadline-met', 'deadline-missed']);
      await answer('deadline-met', [{ data: { approved: false } }]).catch(() => undefined);
      await app.tasks.answer(task.id, { data: { approved: true } }, { questionId: question!.id });
      await expectEnd('deadline-met', 'old reserve, true, new pay', ['pay']);
    });

    it('keeps the time-outs of a question and a wait that it went on from', async () => {
      const answersQuestion = (await recordIn('timed-out')).question!.id;
      await answer('timed-out', 'yes', { message: { metadata: { answersQuestion } } });
      await expectEnd('timed-out', 'undefined, old escalate, undefined, yes, new pay', ['pay']);
    });

    it('keeps a caught failure of a step with attempts', async () => {
      await answer('kept', 'yes');
      await expectEnd('kept', 'card is down, old voucher, yes, new ship', ['ship']);
    });

    it('keeps a caught failure of a step without attempts', async () => {
      await answer('caught', 'yes');
      await expectEnd('caught', 'card is down, old voucher, yes, new ship', ['ship']);
    });

    it('finds its repeated, parallel and nested steps', async () => {
      await answer('nested', 'yes');
      const boxes = 'old wrap ann, old label ann, old wrap bob, old label bob';
      await expectEnd('nested', `old count, old count, undefined, ${boxes}, yes, new count`, ['count']);
    });

    it('shows nothing twice that it emitted, inside a step or outside', async () => {
      const events = await app.stream('yes', { taskId: await idIn('emitted') });
      const task = await expectEnd('emitted', 'yes, new ship', ['ship']);
      expect(artifactsOf(task)).toEqual(['invoice: old print', 'note: A note', 'response: yes, new ship']);
      expect(events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.artifactId ?? [])).toEqual([
        'response',
      ]);
    });

    it('finishes the undo that was under way, with its key, and repeats none', async () => {
      await eventually(
        async () => expect(await undosIn('undo-pending')).toEqual(['done', 'done']),
        PATIENCE_MS,
      );
      expect(workIn('undo-pending')).toMatchObject([{ name: 'undo old seat' }]);
      expectOldKey('undo-pending', 'undo old seat');
    });

    it('undoes its steps, newest first, when it is canceled', async () => {
      await app.tasks.cancel(await idIn('undo-later'));
      await eventually(
        async () => expect(await undosIn('undo-later')).toEqual(['done', 'done']),
        PATIENCE_MS,
      );
      expect(workIn('undo-later')).toMatchObject([{ name: 'undo old room' }, { name: 'undo old seat' }]);
    });

    it.each(['killed', 'handed-over'])(
      'runs only the step that was cut short, with its key (%s)',
      async (id) => {
        const task = await expectEnd(id, 'old reserve, old pack, new ship', ['ship']);
        expect(artifactsOf(task).sort()).toEqual(['invoice: old print', `response: ${said(task)}`]);
        expectOldKey(id, 'ship');
      },
    );

    it('fails and is undone if it lost its process and has no restarts', async () => {
      expect((await ended('killed-for-good')).status.state).toBe('TASK_STATE_FAILED');
      await eventually(
        () => expect(workIn('killed-for-good')).toMatchObject([{ name: 'undo old reserve' }]),
        PATIENCE_MS,
      );
    });

    it("is retried from the step that failed, with that step's key, and its answer stands", async () => {
      const failed = await recordIn('failed');
      expect(failed.error).toMatchObject({ message: 'ship is down', step: 'ship' });
      await app.tasks.wait((await app.tasks.retry(failed.task.id)).task.id);
      await answer('failed', 'it did');
      await expectEnd('failed', 'old pay, yes, new ship, it did', ['ship']);
      expectOldKey('failed', 'ship');
    });

    it('is retried without the failure that it had caught, of a step with attempts', async () => {
      await app.tasks.retry(await idIn('failed-after-kept'));
      await expectEnd('failed-after-kept', 'card is down, old voucher, new ship', ['ship']);
    });

    it('is retried without the failure that it had caught, of a step without attempts', async () => {
      await app.tasks.retry(await idIn('failed-after-caught'));
      await expectEnd('failed-after-caught', 'card is down, old voucher, new ship', ['ship']);
    });

    it('has one retry, which takes its answer', async () => {
      const { task, retryOf } = await recordIn('retried');
      expect((await app.tasks.retry(retryOf!)).task.id).toBe(task.id);
      await answer('retried', 'it did');
      await expectEnd('retried', 'old pay, yes, old ship, it did', []);
    });

    it('picks up the child that it was following when its process was killed', async () => {
      await app.tasks.notify(await idIn('following', 'stock'), 'delivered', 'tea');
      await expectEnd('following', 'old order, tea, new ship', ['ship']);
    });

    it('goes on when the child that it was suspended on ends', async () => {
      await app.tasks.notify(await idIn('suspended', 'stock'), 'delivered', 'tea');
      await ended('suspended', 'stock');
      await advanceTime(app.app, 60_000);
      await expectEnd('suspended', 'old pay, old order, tea, new ship', ['ship']);
    });

    it('cancels the child that it was suspended on', async () => {
      await app.tasks.cancel(await idIn('suspended-canceled'));
      expect((await ended('suspended-canceled', 'stock')).status.state).toBe('TASK_STATE_CANCELED');
      expect(workIn('suspended-canceled')).toEqual([]);
    });

    it("passes the answer to its child's second question down", async () => {
      await answer('relayed', 'two');
      await expectEnd('relayed', 'old pay, old find, green, two, new pick, new ship', ['pick', 'ship']);
    });

    it('runs on the input that a router read only after a yes', async () => {
      expect((await answer('confirm', 'Hm')).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
      expect(workIn('confirm')).toEqual([]);
      await answer('confirm', 'yes');
      await expectEnd('confirm', 'new refund 500 of 7', ['refund 500 of 7']);
    });

    it('is rejected by a no to the input that a router read', async () => {
      expect((await answer('confirm-refused', 'no')).status.state).toBe('TASK_STATE_REJECTED');
      expect(workIn('confirm-refused')).toEqual([]);
    });

    it.each<[string, Said]>([
      ['invalid-input', [{ data: { orderId: 7, cents: 300 } }]],
      ['which-skill', 'refund {"orderId": 7, "cents": 300}'],
    ])('runs once it has a skill and valid input (%s)', async (contextId, input) => {
      await answer(contextId, input);
      await expectEnd(contextId, 'new refund 300 of 7', ['refund 300 of 7']);
    });

    it('goes on after a sign-in', async () => {
      await answer('auth', 'Done');
      await expectEnd('auth', 'old reserve, new pay', ['pay']);
    });

    it('belongs to its caller, with the tenant, and is found by a repeat of its message', async () => {
      const id = await idIn('tenant');
      await expect(app.get(id)).rejects.toMatchObject({ code: -32001 });
      expect((await app.result('ListTasks', { contextId: 'tenant' }, BEA)).tasks).toMatchObject([{ id }]);
      const repeat = {
        skillId: 'whose',
        contextId: 'tenant',
        message: { messageId: 'tenant' },
        headers: BEA,
      };
      expect((await app.send('Go', repeat)).id).toBe(id);
      await answer('tenant', 'yes', { headers: BEA });
      await expectEnd('tenant', 'old reserve, yes, bea, acme', []);
    });

    it('is found by the key with which the app started it', async () => {
      const id = await idIn('started');
      const caller = { id: 'bea', tenant: 'acme' };
      const again = {
        agentId: 'shop',
        skillId: 'whose',
        contextId: 'started',
        input: { text: 'Go' },
        caller,
      };
      expect((await app.tasks.start({ ...again, key: 'order 7' })).task.id).toBe(id);
      await app.tasks.answer(id, 'yes');
      await expectEnd('started', 'old reserve, yes, bea, acme', []);
    });

    it.each(['run-agent', 'run-graph-approval'])(
      'runs the approved tool, and repeats no call of a model or a tool (%s)',
      async (contextId) => {
        models.script({ text: 'Paid.' });
        await answer(contextId, 'yes');
        await expectEnd(contextId, 'Paid.', ['pay 7']);
        expect([models.requests.length, models.results]).toEqual([1, ['old look 7', 'new pay 7']]);
      },
    );

    it('resumes its graph at the second interrupt (run-graph)', async () => {
      await answer('run-graph', 'yes');
      await expectEnd('run-graph', 'old look, 12A, old reserve, yes, new pay', ['pay']);
    });

    it.each(['webhook-idle', 'webhook-refused', 'webhook-sending'])(
      'sends its webhook the rest of its events, each once and in order (%s)',
      async (contextId) => {
        await answer(contextId, 'yes');
        const task = await expectEnd(contextId, 'yes, new ship', ['ship']);
        const deliveries = seen.delivered[contextId]!;
        await eventually(
          () => expect(rebuild(deliveries.map(({ event }) => event))).toEqual(resultOf(task)),
          PATIENCE_MS,
        );
        const numbers = deliveries.map(({ sequence }) => sequence);
        expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
        expect(deliveries.filter(({ event }) => event.task)).toEqual([deliveries[0]]);
        const updated = deliveries.flatMap(({ event }) => event.artifactUpdate?.artifact.artifactId ?? []);
        expect(updated).toEqual(['invoice', 'note', 'response']);
      },
    );
  });

  describe(`a task stored in format ${format}, as time passes`, () => {
    openDump();

    beforeAll(async () => {
      await advanceTime(app.app, CENTURY / 2);
      expect(['asleep', 'deadline-missed', 'event-deadline', 'branches'].flatMap(workIn)).toEqual([]);
      await advanceTime(app.app, CENTURY / 2);
    });

    it('wakes from its sleep', () => expectEnd('asleep', 'old reserve, old pack, new ship', ['ship']));

    it("passes its question's deadline", () =>
      expectEnd('deadline-missed', 'old reserve, undefined, new escalate', ['escalate']));

    it("passes its wait's deadline", () =>
      expectEnd('event-deadline', 'old pay, R1, undefined, new ship', ['ship']));

    it('makes its next attempt, with the key of the first', async () => {
      await expectEnd('between-attempts', 'old reserve, new card', ['card']);
      expectOldKey('between-attempts', 'card');
      expect((await recordIn('between-attempts')).steps).toMatchObject([{ attempts: 1 }, { attempts: 2 }]);
    });

    it('goes on in each of its waiting branches', async () => {
      await app.tasks.notify(await idIn('branches'), 'settled', { reference: 'R1' });
      await expectEnd('branches', 'new remind, new ship, old pack', ['remind', 'ship']);
    });
  });
}
