import { randomUUID } from 'node:crypto';
import { ConflictException, Controller, NotFoundException, Req } from '@nestjs/common';
import { IsBoolean, IsInt, Validate, ValidatorConstraint } from 'class-validator';
import fc from 'fast-check';
import {
  AgentSkill,
  AuthRequiredException,
  CurrentTask,
  InvalidInputException,
  memoryStore,
  TaskContext,
  type Task,
} from 'nest-a2a';
import { filter, firstValueFrom } from 'rxjs';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { deferred, rebuild, responseOf, resultOf, statusText } from '../support/rebuild.js';

const EXTENSION = 'https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1';

class Approval {
  @IsBoolean() approved!: boolean;
}
@ValidatorConstraint()
class IsEven {
  validate = (value: number) => value % 2 === 0;
  defaultMessage = () => 'must be even';
}
class Pair {
  @IsInt() @Validate(IsEven) n!: number;
}

let body: (task: TaskContext, request: any) => unknown;

@Controller()
class Skills {
  @AgentSkill({ description: 'Does as the test says.' })
  go(@CurrentTask() task: TaskContext, @Req() request: unknown) {
    return body(task, request);
  }
}

const options = {
  store: memoryStore(),
  identify: ({ headers }: any) => headers['x-user'] && { id: headers['x-user'] },
  restoreRequest: (caller: any) => ({ user: caller }),
};
const card = { extensions: [{ uri: 'https://example.com/ext/v1' }] };
// The two share nothing but the store, so what one asks the other can only know from the log.
let app: TestApp;
let other: TestApp;
beforeAll(async () => {
  app = await startApp({ controllers: [Skills], options, agent: { card } });
  other = await startApp({ controllers: [Skills], options });
});
afterAll(() => Promise.all([app.close(), other.close()]));

const yes = [{ data: { approved: true } }];
const as = (user: string) => ({ 'x-user': user });
const begin = (handler: typeof body, headers?: Record<string, string>) => (
  (body = handler),
  app.send('start', { headers })
);
const answer = ({ id }: Task, said: string | object[]) => other.send(said, { taskId: id });
const questionId = (task: Task) => (task.status.message!.parts[1]!.metadata![EXTENSION] as any).id;
const tagged = (data: unknown, tag: object) => [
  { data, metadata: { [EXTENSION]: { type: 'structured_input', ...tag } } },
];
const text = (task: Task) => responseOf(task)?.[0]!.text;
const approving = async (task: TaskContext) => String((await task.ask('Approve?', Approval)).approved);

describe('a question', () => {
  it('is answered in text or by its schema, on any process', async () => {
    const first = await begin(async (task) => {
      const name = await task.ask('Your name?');
      const approval = await task.ask(`Approve, ${name}?`, Approval);
      return `${name} ${approval instanceof Approval} ${approval.approved} ${task.message.parts[0]!.text}`;
    });
    expect(first.status.message!.parts).toEqual([{ text: 'Your name?' }]);
    expect(statusText(await answer(first, yes))).toContain('has to be text');
    expect(statusText(await answer(first, 'Ann'))).toMatch(/^Approve, Ann\?[^]*approved/);
    expect(text(await answer(first, '```json\n{"approved": false}\n```'))).toBe('Ann true false start');
  });

  it('is not answered by free text, nor by an answer to another question', async () => {
    let runs = 0;
    const asked = await begin((task) => (runs++, approving(task)));
    const again = await answer(asked, 'What is the weather?');
    expect([again.status.state, questionId(again)]).toEqual(['TASK_STATE_INPUT_REQUIRED', questionId(asked)]);
    const stray = await answer(asked, tagged({ approved: true }, { id: 'earlier' }));
    expect(statusText(stray)).toContain('answers another question');
    expect(stray.status.message!.parts).toHaveLength(2);
    expect(runs).toBe(1);
    expect(
      text(
        await answer(asked, [{ data: 'context' }, ...tagged({ approved: true }, { id: questionId(asked) })]),
      ),
    ).toBe('true');
  });

  it.each([[{}], [{ key: 'price' }]])('whose text has changed is asked again (%j)', async (askOptions) => {
    let price = 10;
    const asked = await begin(
      async (task) => (await task.ask(`Pay ${price}?`, Approval, askOptions), `paid ${price}`),
    );
    price = 99;
    const again = await answer(asked, yes);
    expect(statusText(again)).toMatch(/^Pay 99\?/);
    expect(questionId(again)).not.toBe(questionId(asked));
    expect(text(await answer(asked, yes))).toBe('paid 99');
  });

  it("is asked again when its answer fails the handler's own schema", async () => {
    const asked = await begin(async (task) => String((await task.ask('A number?', Pair)).n));
    const again = await answer(asked, [{ data: { n: 3 } }]);
    expect(statusText(again)).toContain('/n: must be even');
    expect(questionId(again)).toBe(questionId(asked));
    expect(text(await answer(asked, [{ data: { n: 4 } }]))).toBe('4');
  });

  it('stands although the throw is caught, and the run can do no more', async () => {
    const refused: string[] = [];
    const over = deferred();
    const asked = await begin(async (task) => {
      await task.ask('Well?').catch(() => undefined);
      await task.step('late', () => refused.push('ran')).catch(() => refused.push('step'));
      await task.emit('late').catch(() => refused.push('emit'));
      over.resolve();
      return 'late';
    });
    await over.promise;
    expect([statusText(asked), asked.artifacts, refused]).toEqual(['Well?', undefined, ['step', 'emit']]);
  });

  it('goes out one at a time, after the steps under way have been stored', async () => {
    let slow = 0;
    const work = async (task: TaskContext) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      await task.emit({ data: task.signal.aborted });
      return ++slow;
    };
    const asked = await begin(async (task) =>
      (await Promise.all([task.step('slow', () => work(task)), task.ask('A?'), task.ask('B?')])).join(),
    );
    expect([statusText(asked), slow]).toEqual(['A?', 1]);
    expect(statusText(await answer(asked, 'a'))).toBe('B?');
    expect(resultOf(await answer(asked, 'b')).artifacts).toEqual({
      'data-0': [{ data: false, mediaType: 'application/json' }],
      response: [{ text: '1,a,b' }],
    });
  });

  it('inside a step is an error', async () => {
    const task = await begin((context) => context.step('outer', () => context.ask('Well?')));
    expect(task.status.state).toBe('TASK_STATE_FAILED');
    expect(app.logs.join()).toContain('ask() cannot be called inside step()');
  });

  it('for a person takes only an answer that says so', async () => {
    const asked = await begin((task) =>
      task.ask('Sure?', z.boolean(), { answeredBy: 'person' }).then(String),
    );
    expect(asked.status.message!.parts[1]!.metadata![EXTENSION]).toMatchObject({ answer_from: 'person' });
    for (const said of [[{ data: true }], tagged(true, { answered_by: 'agent' })]) {
      expect(statusText(await answer(asked, said))).toContain('a person has to answer');
    }
    expect(text(await answer(asked, tagged(true, { answered_by: 'person' })))).toBe('true');
  });

  it("for the app takes only A2aTasks.answer, and the run stays the owner's", async () => {
    const { id } = await begin(async (task, request) => {
      const { approved } = await task.ask('Pay it?', Approval, { answeredBy: 'app' });
      return `${approved} ${task.caller!.id} ${request.user.id}`;
    }, as('ann'));
    expect(statusText(await app.send(yes, { taskId: id, headers: as('ann') }))).toContain(
      'a caller cannot answer',
    );
    const { records } = await other.tasks.list({ callerId: 'ann', state: 'TASK_STATE_INPUT_REQUIRED' });
    expect(records).toMatchObject([
      { skillId: 'go', question: { text: 'Pay it?', answeredBy: 'app', schema: { required: ['approved'] } } },
    ]);

    await expect(other.tasks.answer(id, { data: { approved: 'yes' } })).rejects.toThrow(
      InvalidInputException,
    );
    expect(await other.tasks.get(id)).toEqual(records[0]);
    await other.tasks.answer(id, { data: { approved: true } });
    await app.tasks.events(id).forEach(() => undefined);
    expect(text(await app.get(id, as('ann')))).toBe('true ann ann');
    await expect(app.tasks.answer(id, 'again')).rejects.toThrow(ConflictException);
    await expect(app.tasks.answer(randomUUID(), 'who?')).rejects.toThrow(NotFoundException);
  });

  it('answered twice by the app does not also answer the next', async () => {
    const { id } = await begin(async (task) => {
      for (const key of ['manager #1', 'cfo']) await task.ask('Pay?', Approval, { key, answeredBy: 'app' });
    });
    const first = (await app.tasks.get(id))!.question!;
    const approve = () => app.tasks.answer(id, { data: { approved: true } }, { questionId: first.id });
    const asked = firstValueFrom(
      app.tasks.events$.pipe(
        filter((event) => event.statusUpdate?.status.state === 'TASK_STATE_INPUT_REQUIRED'),
      ),
    );
    await approve();
    await asked;
    await expect(approve()).rejects.toThrow(ConflictException);
    expect([first.key, (await app.tasks.get(id))!.question!.key]).toEqual(['manager #1', 'cfo']);
  });

  it('can be listed by who is to answer, in full pages', async () => {
    const forApp: string[] = [];
    for (let n = 0; n < 9; n++) {
      const answeredBy = n % 3 ? 'caller' : 'app';
      const { id } = await begin((task) => task.ask('Well?', { answeredBy }), as('lister'));
      if (answeredBy === 'app') forApp.push(id);
    }
    const query = { callerId: 'lister', answeredBy: 'app', limit: 2 } as const;
    const first = await app.tasks.list(query);
    const rest = await app.tasks.list({ ...query, cursor: first.cursor });
    expect([first.records.length, rest.cursor]).toEqual([2, undefined]);
    expect([...first.records, ...rest.records].map(({ task }) => task.id).sort()).toEqual(forApp.sort());
  });

  it('with an unknown answeredBy is never put to the caller', async () => {
    const task = await begin((task) => task.ask('Pay?', Approval, { answeredBy: 'admin' as never }));
    expect(task.status.state).toBe('TASK_STATE_FAILED');
  });
});

describe('a rerun', () => {
  it('gets what the first run got from each step, and each repeat has a key of its own', async () => {
    const seen: unknown[] = [];
    let fails = true;
    const asked = await begin(async (task) => {
      seen.push(await task.step('date', () => ({ at: new Date(0) })));
      await task
        .step(
          'flaky',
          ({ idempotencyKey }) => (seen.push(idempotencyKey), fails && Promise.reject(new Error())),
        )
        .catch(() => undefined);
      await task.ask('Again?');
      await task.step('flaky', ({ idempotencyKey }) => seen.push(idempotencyKey));
    });
    fails = false;
    await answer(asked, 'yes');
    const date = { at: new Date(0) };
    expect(seen).toEqual([date, seen[1], date, expect.any(String)]);
    expect(seen[3]).not.toBe(seen[1]);
  });

  it('that never gets back to its question publishes what it held', async () => {
    let asks = true;
    const asked = await begin(async function* (task) {
      yield asks ? 'One moment.' : 'No need. ';
      if (asks) await task.ask('Well?');
      yield 'Done.';
    });
    asks = false;
    expect(text(await answer(asked, 'yes'))).toBe('No need. Done.');
  });

  it('follows any answer to auth-required, and repeats no output', async () => {
    const asked = await begin(async (task, request) => {
      await task.emit({ data: 'before' });
      await task.step('look', () => task.emit({ data: 'in a step' }));
      if (!request.headers['x-token'])
        throw new AuthRequiredException({ text: 'Sign in.', data: { url: 'https://example.com' } });
      return 'in';
    });
    expect([asked.status.state, asked.status.message!.parts.length]).toEqual(['TASK_STATE_AUTH_REQUIRED', 2]);
    expect((await answer(asked, 'I did')).status.state).toBe('TASK_STATE_AUTH_REQUIRED');
    const events = await other.stream('Now', { taskId: asked.id, headers: { 'x-token': 't' } });
    expect(events[0]!.task!.status.state).toBe('TASK_STATE_WORKING');
    const done = await app.get(asked.id);
    expect(
      done.artifacts!.map(({ artifactId, parts }) => [artifactId, parts[0]!.data ?? parts[0]!.text]),
    ).toEqual([
      ['data-0', 'before'],
      ['data-1', 'in a step'],
      ['response', 'in'],
    ]);
    expect(rebuild(events)).toEqual(resultOf(done));
  });

  it('of any program runs each step once, and publishes each output once', async () => {
    const instruction = fc.constantFrom(
      'step',
      'step',
      'emitting step',
      'nested step',
      'ask',
      'same ask',
      'chunk',
      'chunk',
      'emit',
      'progress',
      'pause',
    );
    const check = async (program: string[]) => {
      const worked: number[] = [];
      body = async function* (task) {
        let isLoop = true;
        for (const [at, op] of program.entries()) {
          const name = isLoop ? 'loop' : `item ${at}`;
          const work = () => (worked.push(at), at);
          if (op === 'step') yield `s${await task.step(name, work)} `;
          if (op === 'emitting step') await task.step(name, () => task.emit({ data: work() }));
          if (op === 'nested step') yield `s${await task.step(name, () => task.step(name, work))} `;
          if (op.endsWith('ask')) yield `${await task.ask(op === 'ask' ? `Question ${at}?` : 'Again?')} `;
          if (op === 'chunk') yield `c${at} `;
          if (op === 'emit') await task.emit({ data: at });
          if (op === 'progress') await task.progress(`p${at}`);
          if (op === 'pause') await new Promise(setImmediate);
          isLoop &&= op !== 'pause';
        }
      };
      const where = (pattern: RegExp) => program.flatMap((op, at) => (pattern.test(op) ? [at] : []));
      const events = await app.stream('start');
      const taskId = events[0]!.task!.id;
      for (const at of where(/ask/))
        events.push(...(await (at % 2 ? app : other).stream(`a${at}`, { taskId })));

      const updates = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact ?? []);
      const words = where(/^(nested )?step|ask|chunk/).map(
        (at) => `${/ask/.test(program[at]!) ? 'a' : program[at] === 'chunk' ? 'c' : 's'}${at} `,
      );
      expect(worked).toEqual(where(/step/));
      expect(updates.flatMap(({ parts }) => parts[0]!.text || [])).toEqual(words);
      expect(
        updates
          .filter(({ parts }) => 'data' in parts[0]!)
          .map(({ artifactId, parts }) => [artifactId, parts[0]!.data]),
      ).toEqual(where(/emit/).map((at, index) => [`data-${index}`, at]));
      expect(
        events.flatMap(
          ({ statusUpdate }) => statusUpdate?.status.message?.parts[0]!.text?.match(/^p\d+/) ?? [],
        ),
      ).toEqual(where(/progress/).map((at) => `p${at}`));
      const stored = await app.get(taskId);
      expect([stored.status.state, text(stored) ?? '']).toEqual(['TASK_STATE_COMPLETED', words.join('')]);
      expect(rebuild(events)).toEqual(resultOf(stored));
    };
    const examples: [string[]][] = [
      [['chunk', 'step', 'step', 'ask', 'chunk', 'step', 'step', 'ask', 'chunk']],
    ];
    await fc.assert(fc.asyncProperty(fc.array(instruction, { maxLength: 14, size: 'max' }), check), {
      seed: 3,
      numRuns: 80,
      examples,
    });
  });
});

describe('turns', () => {
  it('runs the handler once for ten answers sent at once', async () => {
    let answered = 0;
    const asked = await begin(async (task) => (await approving(task), String(++answered)));
    const results = await Promise.allSettled(
      Array.from({ length: 10 }, (_, n) => (n % 2 ? app : other).send(yes, { taskId: asked.id })),
    );
    expect(results.flatMap((result) => (result.status === 'rejected' ? result.reason.code : []))).toEqual(
      Array(9).fill(-32004),
    );
    expect(answered).toBe(1);
  });

  it('runs the handler once for ten copies of a message or an answer from an identified caller', async () => {
    let runs = 0;
    body = (task) => (runs++, approving(task));
    const copies = (said: string | object[], more: object) =>
      Promise.all(
        Array.from({ length: 10 }, (_, n) =>
          (n % 2 ? app : other).send(said, { message: { messageId: 'm-1' }, headers: as('cy'), ...more }),
        ),
      );

    const asked = await copies('start', {});
    expect(new Set(asked.map((task) => `${task.id} ${task.status.state}`))).toEqual(
      new Set([`${asked[0]!.id} TASK_STATE_INPUT_REQUIRED`]),
    );
    expect((await copies(yes, { taskId: asked[0]!.id })).map(text)).toEqual(Array(10).fill('true'));
    expect((await copies('start', {})).map(text)).toEqual(Array(10).fill('true'));
    expect(runs).toBe(2);
  });

  it('takes the same id with other content, from another caller or from nobody as a new message', async () => {
    body = () => 'done';
    const send = (said: string, headers?: Record<string, string>) =>
      app.send(said, { message: { messageId: 'm-2' }, headers });
    const tasks = [
      await send('a', as('di')),
      await send('b', as('di')),
      await send('a', as('ed')),
      await send('a'),
      await send('a'),
    ];
    expect(new Set(tasks.map(({ id }) => id)).size).toBe(5);
  });

  it('refuses a message to a working or a finished task, or with another context', async () => {
    const end = deferred();
    body = () => end.promise;
    const { id } = await app.send('start', { configuration: { returnImmediately: true } });
    await expect(app.send('more', { taskId: id })).rejects.toMatchObject({ code: -32004 });
    end.resolve();
    await app.tasks.events(id).forEach(() => undefined);
    await expect(app.send('more', { taskId: id })).rejects.toMatchObject({ code: -32004 });
    await expect(
      app.send(yes, { taskId: (await begin(approving)).id, contextId: 'other' }),
    ).rejects.toMatchObject({ code: -32602 });
  });

  it('takes valid data with only a context id as the answer to the one question open there', async () => {
    body = approving;
    const inContext = (said: string | object[], contextId: string, headers?: Record<string, string>) =>
      other.send(said, { contextId, headers });
    const asked = await inContext('start', 'chat', as('flo'));
    expect((await inContext(yes, 'chat', as('gus'))).id).not.toBe(asked.id);
    expect(await inContext(yes, 'chat', as('flo'))).toMatchObject({
      id: asked.id,
      status: { state: 'TASK_STATE_COMPLETED' },
    });

    const [one, two] = [
      await inContext('start', 'two', as('flo')),
      await inContext([{ data: { approved: 1 } }], 'two', as('flo')),
    ];
    expect(new Set([one.id, two.id, (await inContext(yes, 'two', as('flo'))).id]).size).toBe(3);

    const [guessable, secret] = [await inContext('start', 'open'), await app.send('start')];
    expect((await inContext(yes, 'open')).id).not.toBe(guessable.id);
    expect((await inContext(yes, secret.contextId)).id).toBe(secret.id);
  });
});

describe('what a handler can see of the past', () => {
  const recall = async (task: TaskContext) => {
    if (task.message.parts[0]!.text === 'ask') await task.ask('Why?');
    const turns = await task.conversation({ limit: Number(task.metadata.limit ?? 100) });
    await task.emit({ data: turns.map(({ role, parts }) => `${role.slice(5)} ${parts[0]!.text}`) });
    return 'result';
  };
  const recalled = (task: Task) => task.artifacts![0]!.parts[0]!.data;

  it("is this caller's turns in the context, oldest first, with results as agent turns", async () => {
    body = recall;
    const say = (said: string, user: string, more = {}) =>
      app.send(said, { contextId: 'shared', headers: as(user), ...more });
    await say('because', 'hal', { taskId: (await say('ask', 'hal')).id });
    await say('secret', 'ivy');
    expect(recalled(await say('now', 'hal'))).toEqual([
      'USER ask',
      'AGENT Why?',
      'USER because',
      'AGENT result',
      'USER now',
    ]);
    expect(recalled(await say('last', 'hal', { metadata: { limit: 2 } }))).toEqual([
      'AGENT result',
      'USER last',
    ]);
  });

  it("stops at an anonymous caller's own task unless the context id holds a UUID", async () => {
    body = recall;
    for (const [contextId, expected] of [
      ['plain', 1],
      [`chat-${randomUUID()}`, 3],
    ] as const) {
      await app.send('one', { contextId });
      expect(recalled(await app.send('two', { contextId }))).toHaveLength(expected);
    }
  });

  it('is the referenced tasks that the caller may read, and the declared extensions that it asked for', async () => {
    const [own, foreign] = [await begin(() => 'a', as('jo')), await begin(() => 'b', as('kim'))];
    body = async (task) => ({
      ids: (await task.referencedTasks()).map(({ id }) => id),
      extensions: task.extensions,
    });
    const headers = {
      ...as('jo'),
      'a2a-extensions': 'https://example.com/ext/v1, https://example.com/unknown',
    };
    const task = await app.send(yes, {
      headers,
      message: { referenceTaskIds: [foreign.id, own.id, 'unknown'] },
    });
    expect(responseOf(task)![0]!.data).toEqual({ ids: [own.id], extensions: ['https://example.com/ext/v1'] });
  });
});

it('tells the app of a cursor that no listing gave with a 400', async () => {
  await expect(app.tasks.list({ cursor: 'nonsense' })).rejects.toBeInstanceOf(InvalidInputException);
});
