import { EventEmitter, on, once } from 'node:events';
import { ConflictException, Controller, StreamableFile } from '@nestjs/common';
import { IsInt } from 'class-validator';
import {
  AgentSkill,
  AnyJson,
  content,
  CurrentTask,
  DataPart,
  Emits,
  firstDataPart,
  InvalidInputException,
  partsToFiles,
  partsToText,
  TaskCanceledException,
  TaskContext,
  TaskFailedException,
  TaskRejectedException,
} from 'nest-a2a';
import { concat, lastValueFrom, NEVER, of, finalize, repeat } from 'rxjs';
import { z } from 'zod';
import { sendParams, startApp, type SendOptions, type TestApp } from '../support/app.js';
import { deferred, responseOf, statusText } from '../support/rebuild.js';

class Count {
  @IsInt() n!: number;
}

let body: (task: TaskContext) => unknown;
const description = 'Does as the test says.';

// prettier-ignore
@Controller()
class Skills {
  @AgentSkill({ description }) free(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', Count)
  typed(@CurrentTask() task: TaskContext, @DataPart({ optional: true }) _count?: Count) { return body(task); }
  @AgentSkill({ description }) @Emits('data', { type: Count, text: ({ n }) => `It is ${n}.` })
  worded(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', { type: AnyJson, mediaType: 'application/a2ui+json' })
  ui(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('text', { mediaType: 'text/markdown' })
  prose(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', z.object({ n: z.number() }))
  zod(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', z.string().nullable())
  nullable(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description, timeoutMs: 20 }) hasty(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description, respondWith: 'message' })
  bare(@CurrentTask() task: TaskContext, @DataPart() _count: Count) { return body(task); }
}

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Skills] })));
afterAll(() => app.close());

const one = [{ data: { n: 1 } }];
const json = (data: unknown) => ({ data, mediaType: 'application/json' });

function run(
  skillId: string,
  handler: typeof body,
  said: string | object[] = one,
  options: SendOptions = {},
) {
  body = handler;
  return app.send(said, { skillId, ...options });
}

describe('a result', () => {
  it.each([
    ['a string', () => 'words', [{ text: 'words' }]],
    ['an empty string', () => '', [{ text: '' }]],
    ['an object', async () => ({ a: [1] }), [json({ a: [1] })]],
    ['null', () => null, [json(null)]],
    ['false', () => false, [json(false)]],
    ['a Set', () => new Set([1, 2]), [json([1, 2])]],
    [
      'a generator',
      function* () {
        yield* ['a', 'b'];
      },
      [{ text: 'ab' }],
    ],
    ['nothing', () => undefined, undefined],
    [
      'a file',
      () => new StreamableFile(Buffer.from('a'), { type: 'text/csv' }),
      [expect.objectContaining({ raw: 'YQ==', mediaType: 'text/csv' })],
    ],
    [
      'content',
      () => content({ data: [1, 2], text: 'Two.', mediaType: 'application/x+json', metadata: { a: 1 } }),
      [
        { text: 'Two.', metadata: { a: 1 } },
        { data: [1, 2], mediaType: 'application/x+json', metadata: { a: 1 } },
      ],
    ],
    ['parts', () => content({ parts: [{ data: 1 }, { text: 'x' }] }), [{ data: 1 }, { text: 'x' }]],
  ])('that is %s decides its own kind', async (_, handler, parts) => {
    const task = await run('free', handler);
    expect([task.status.state, responseOf(task)]).toEqual(['TASK_STATE_COMPLETED', parts]);
  });

  it.each(['typed', 'zod'])('loses its undeclared properties (%s)', async (skill) => {
    expect(responseOf(await run(skill, () => ({ n: 1, password: 'x' })))).toEqual([json({ n: 1 })]);
  });

  it.each([
    ['typed', { n: 'leaked' }, '/n: must be'],
    ['typed', 'leaked', "no @Emits('text')"],
    ['prose', { leaked: true }, "no @Emits('data')"],
    ['typed', content({ text: 'Fine.', data: { n: 'leaked' } }), '/n: must be'],
    ['free', [new StreamableFile(Buffer.from('a'), { type: 'text/leaked' })], '/0: is a file or a stream'],
    ['free', { result: content({ text: 'leaked' }) }, '/result: is content()'],
  ])(
    'that breaks its contract (%s, %#) fails the task, and only the log says why',
    async (skill, value, why) => {
      const task = await run(skill, () => value);
      expect(task.status.state).toBe('TASK_STATE_FAILED');
      expect(JSON.stringify(task)).not.toContain('leaked');
      const [, errorId] = /Error id: (\S+)/.exec(statusText(task))!;
      expect(app.logs.find((line) => line.includes(errorId!))).toContain(why);
    },
  );

  it('that is a string is data where only data is declared, and its schema may be a string', async () => {
    expect(responseOf(await run('nullable', () => 'a'))).toEqual([json('a')]);
  });

  it('is held to @Emits when it is emitted into the response', async () => {
    const emitting = (data: unknown) => (task: TaskContext) =>
      task.emit({ data }, { id: 'response', append: true });
    expect(responseOf(await run('typed', emitting({ n: 1, password: 'x' })))).toEqual([json({ n: 1 })]);
    for (const skill of ['typed', 'prose']) {
      const task = await run(skill, emitting({ n: 'x' }));
      expect([task.status.state, task.artifacts]).toEqual(['TASK_STATE_FAILED', undefined]);
    }
  });

  it('gains its JSON as text although the app answered a question with data', async () => {
    const { id } = await run('typed', (task) => task.ask('How many?', Count, { answeredBy: 'app' }), 'hi');
    await app.tasks.answer(id, { data: { n: 2 } });
    await lastValueFrom(app.tasks.events(id));
    expect(responseOf(await app.get(id))).toEqual([json({ n: 2 }), { text: '{"n":2}' }]);
  });

  it('gains its sentence, and its declared media type', async () => {
    expect(responseOf(await run('worded', () => ({ n: 3 }), 'hi'))).toEqual([
      { text: 'It is 3.' },
      json({ n: 3 }),
    ]);
    expect(responseOf(await run('prose', () => '# Hi'))).toEqual([
      { text: '# Hi', mediaType: 'text/markdown' },
    ]);
    expect(responseOf(await run('ui', () => [{ a: 1 }], 'hi'))).toEqual([
      { data: [{ a: 1 }], mediaType: 'application/a2ui+json' },
    ]);
  });

  it.each([
    ['text', undefined, true],
    ['text', ['application/json'], false],
    ['data', undefined, false],
    ['data', ['text/plain'], true],
    ['data', ['text/plain', 'application/json'], false],
  ])(
    'for a caller that sent %s and accepts %j gains its JSON as text: %s',
    async (sent, acceptedOutputModes, gains) => {
      const task = await run('typed', () => ({ n: 1 }), sent === 'text' ? 'hi' : one, {
        configuration: { acceptedOutputModes },
      });
      expect(responseOf(task)).toEqual([json({ n: 1 }), ...(gains ? [{ text: '{"n":1}' }] : [])]);
    },
  );

  it("is labelled with the skill's own media type for a caller that used or accepts one", async () => {
    const [input, output] = ['input', 'output'].map(
      (side) => `application/vnd.test-agent.typed.${side}.v1+json`,
    );
    const used = await run('typed', () => ({ n: 1 }), [{ data: { n: 1 }, mediaType: input }]);
    const accepted = await run('typed', () => ({ n: 1 }), 'hi', {
      configuration: { acceptedOutputModes: [output] },
    });
    for (const task of [used, accepted])
      expect(responseOf(task)).toEqual([{ data: { n: 1 }, mediaType: output }]);
  });

  it('is repeated in the completed status with resultInStatus', async () => {
    const repeating = await startApp({ controllers: [Skills], agent: { resultInStatus: true } });
    body = () => of('a', 'b');
    expect((await repeating.send('hi', { skillId: 'free' })).status.message!.parts).toEqual([{ text: 'ab' }]);
    await repeating.close();
  });
});

describe('a stream', () => {
  async function chunks(handler: typeof body, skillId = 'free') {
    body = handler;
    const events = await app.stream(one, { skillId });
    return events.flatMap(({ artifactUpdate: update }) =>
      update
        ? [
            [
              update.artifact.parts[0]!.text ?? update.artifact.parts[0]!.data,
              update.append,
              update.lastChunk,
            ],
          ]
        : [],
    );
  }

  it('marks a value that comes with its end as the last', async () => {
    expect(await chunks(() => of({ n: 1 }, { n: 2 }), 'typed')).toEqual([
      [{ n: 1 }, false, false],
      [{ n: 2 }, true, true],
    ]);
  });

  it('sends a value at once, and an empty last chunk when the end comes later', async () => {
    const end = deferred();
    body = async function* () {
      yield 'a';
      await end.promise;
    };
    const seen = [];
    for await (const { artifactUpdate } of await app.open(
      'SendStreamingMessage',
      sendParams('hi', { skillId: 'free' }),
    )) {
      if (!artifactUpdate) continue;
      seen.push([artifactUpdate.artifact.parts, artifactUpdate.lastChunk]);
      end.resolve();
    }
    expect(seen).toEqual([
      [[{ text: 'a' }], false],
      [[{ text: '' }], true],
    ]);
  });

  it('stops at a value that breaks the contract, and keeps what came before', async () => {
    const task = await run('typed', () => of({ n: 1 }, { n: 'x' }, { n: 3 }));
    expect([task.status.state, responseOf(task)]).toEqual(['TASK_STATE_FAILED', [json({ n: 1 })]]);
  });

  async function* endless() {
    for (;;) yield 'x'.repeat(1000);
  }

  it.each([endless, () => of('x'.repeat(1000)).pipe(repeat())])(
    'that never ends is stopped at limits.taskBytes (%#)',
    async (handler) => {
      const small = await startApp({ controllers: [Skills], options: { limits: { taskBytes: 1_000_000 } } });
      body = handler;
      expect(statusText(await small.send('hi', { skillId: 'free' }))).toContain('limits.taskBytes');
      await small.close();
    },
  );
});

describe('the task context', () => {
  it('numbers the artifacts beside the response by kind, and lets a returned value replace the response', async () => {
    const task = await run('free', async (context) => {
      await context.emit({ data: { n: 1, extra: 2 } }, { schema: Count });
      await context.emit('note');
      await context.emit({ files: [{ name: 'a', bytes: Buffer.from('a') }] });
      await context.emit({ data: 2 });
      await context.emit('dra', { id: 'response', append: true });
      await context.emit('ft', { id: 'response', append: true });
      await context.emit('x', { id: 'log', name: 'The log' });
      return 'final';
    });
    expect(
      task.artifacts!.map(({ artifactId, name, parts }) => [
        artifactId,
        name,
        parts[0]!.text ?? parts[0]!.data ?? parts[0]!.raw,
      ]),
    ).toEqual([
      ['data-0', 'data-0', { n: 1 }],
      ['text-0', 'text-0', 'note'],
      ['file-0', 'file-0', 'YQ=='],
      ['data-1', 'data-1', 2],
      ['response', 'response', 'final'],
      ['log', 'The log', 'x'],
    ]);
  });

  it('publishes progress as working statuses that stay out of the history', async () => {
    body = async (task) => {
      await task.progress('Half way.');
      await task.progress({ data: { percent: 90 } });
    };
    const events = await app.stream('hi', { skillId: 'free' });
    expect(events.flatMap(({ statusUpdate }) => statusUpdate?.status.message?.parts ?? [])).toEqual([
      { text: 'Half way.' },
      json({ percent: 90 }),
    ]);
    expect((await app.get(events[0]!.task!.id)).history).toHaveLength(1);
  });

  it("shows the message, with the parts that the skill did not ask for, and the request's metadata", async () => {
    const parts = [{ text: 'hi', metadata: { lang: 'en' } }, { data: null }];
    const task = await run('free', ({ message, metadata }) => ({ parts: message.parts, metadata }), parts, {
      metadata: { a: 1 },
    });
    expect(responseOf(task)![0]!.data).toEqual({ parts, metadata: { a: 1 } });
  });

  it('aborts the signal and fails the task at timeoutMs', async () => {
    const aborted = deferred<unknown>();
    const task = await run('hasty', ({ signal }) => once(signal, 'abort').then(aborted.resolve));
    expect([task.status.state, statusText(task)]).toEqual([
      'TASK_STATE_FAILED',
      'The skill timed out after 20 ms.',
    ]);
    await aborted.promise;
  });

  it('makes a cancel final, whatever the run does later', async () => {
    const late = deferred<unknown>();
    const handler = async (task: TaskContext) => {
      if (!task.signal.aborted) await once(task.signal, 'abort');
      void task.progress('not awaited');
      late.resolve(await task.emit('late').catch((error) => error.name));
      return 'late';
    };
    const { id } = await run('free', handler, 'hi', { configuration: { returnImmediately: true } });
    const canceled = await app.result('CancelTask', { id });
    expect(await late.promise).toBe('AbortError');
    expect(canceled.status.state).toBe('TASK_STATE_CANCELED');
    expect(await app.get(id)).toEqual(canceled);
    await expect(app.result('CancelTask', { id })).rejects.toMatchObject({ code: -32002 });
  });

  it('closes an async iterable that is silent at the cancel', async () => {
    const [feed, started] = [new EventEmitter(), deferred<string>()];
    const sending = run('free', ({ id }) => (started.resolve(id), on(feed, 'news')));
    const id = await started.promise;
    const closed = new Promise((resolve) => feed.on('removeListener', resolve));
    await app.tasks.cancel(id);
    await Promise.all([closed, sending]);
    expect(feed.listenerCount('news')).toBe(0);
  });

  it('unsubscribes from an Observable on cancel, and ends a blocking send', async () => {
    const [started, released] = [deferred<string>(), deferred()];
    const sending = run(
      'free',
      ({ id }) => (started.resolve(id), concat(of('a'), NEVER).pipe(finalize(released.resolve))),
    );
    await app.tasks.cancel(await started.promise);
    await released.promise;
    expect((await sending).status.state).toBe('TASK_STATE_CANCELED');
  });
});

describe('a throw', () => {
  const throwing = (error: unknown) => () => Promise.reject(error);

  it.each([
    [
      new TaskFailedException({ text: 'No.', data: { code: 7 } }),
      'FAILED',
      [{ text: 'No.' }, json({ code: 7 })],
    ],
    [new TaskRejectedException('Not mine.'), 'REJECTED', [{ text: 'Not mine.' }]],
    [new TaskCanceledException(), 'CANCELED', undefined],
    [
      new ConflictException('Sold out'),
      'FAILED',
      [{ text: 'Sold out' }, json({ message: 'Sold out', error: 'Conflict', statusCode: 409 })],
    ],
  ])('of %s sets the state and its message', async (error, state, parts) => {
    const { status } = await run('free', throwing(error));
    expect([status.state, status.message?.parts]).toEqual([`TASK_STATE_${state}`, parts]);
  });

  it('of anything else is logged on one line with its stack, and the caller gets only an id', async () => {
    const task = await run('free', throwing(new Error('db password\n[Nest] forged')));
    const [, errorId] = /Error id: (\S+)$/.exec(statusText(task))!;
    const logged = app.logs.find((line) => line.includes(errorId!))!;
    expect(JSON.stringify(task)).not.toContain('password');
    expect(logged).toContain('db password\\n[Nest] forged');
    expect(logged).toContain('results.spec.ts');
    expect(logged).not.toMatch(/^\[Nest] forged/m);
  });
});

describe("respondWith: 'message'", () => {
  const send = (said: object[]) => app.rpc('SendMessage', sendParams(said, { skillId: 'bare' }));

  it('answers with a bare message, also on a stream, and stores nothing', async () => {
    body = () => of('a', 'b');
    expect((await send(one)).result).toEqual({
      message: expect.objectContaining({ role: 'ROLE_AGENT', parts: [{ text: 'ab' }] }),
    });
    expect(await app.stream(one, { skillId: 'bare' })).toMatchObject([
      { message: { parts: [{ text: 'ab' }] } },
    ]);
    expect((await app.tasks.list({ skillId: 'bare' })).records).toEqual([]);
  });

  it('rejects invalid input, and tells a failure as a task', async () => {
    expect((await send([{ data: { n: 'x' } }])).error.code).toBe(-32602);
    body = () => Promise.reject(new InvalidInputException([{ pointer: '/n', message: 'is taken' }]));
    expect((await send(one)).error.message).toContain('/n: is taken');
    body = () => Promise.reject(new TaskFailedException('No.'));
    expect(statusText((await send(one)).result.task)).toBe('No.');
  });
});

it('reads parts of either protocol version', async () => {
  const parts = [
    { kind: 'text', text: 'a' },
    { text: 'b' },
    { kind: 'data', data: { n: 1 } },
    { kind: 'file', file: { bytes: 'YQ==', name: 'a.txt' } },
    { raw: 'Yg==' },
  ];
  expect(partsToText(parts)).toBe('a\nb');
  expect(firstDataPart(parts)).toEqual({ n: 1 });
  expect(await Promise.all(partsToFiles(parts).map((file) => file.text()))).toEqual(['a', 'b']);
});
