import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Output, tool } from 'ai';
import { IsInt, IsOptional, IsString, Max } from 'class-validator';
import {
  AgentSkill,
  CurrentTask,
  InvalidInputException,
  TaskContext,
  TaskRejectedException,
  type Task,
} from 'nest-a2a';
import {
  emitDataPartTool,
  emitFilePartTool,
  runAgent,
  type RunAgentSettings,
  type RunAgentOptions,
} from 'nest-a2a/ai';
import { z } from 'zod';
import { sendParams, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { USAGE } from '../support/models/dialect.js';
import { IS_AI_6, modelAt, PROVIDERS, type Provider } from '../support/models/providers.js';
import { calling, hanging, modelServer, type Turn } from '../support/models/server.js';
import { deferred, rebuild, responseOf, resultOf, statusText } from '../support/rebuild.js';

const models = modelServer();
const spans = new InMemorySpanExporter();
const inputSchema = z.object({ id: z.number() });
let handler: (task: TaskContext) => Promise<unknown>;
let app: TestApp;
/** The tool calls that ran. */
let ran: string[];

@Controller()
class Skills {
  @AgentSkill({ description: 'Helps.' })
  help(@CurrentTask() task: TaskContext) {
    return handler(task);
  }
}

const noting = (name: string, more: object = {}) =>
  tool({
    inputSchema,
    execute: async ({ id }) => {
      ran.push(`${name} ${id}`);
      return `PRIVATE ${name} ${id}`;
    },
    ...more,
  });
const tools = { lookUp: noting('lookUp'), refund: noting('refund', { needsApproval: true }) };

function use(provider: Provider, settings: Partial<RunAgentSettings> = {}, options?: RunAgentOptions): void {
  handler = (task) => runAgent({ model: modelAt(models, provider), tools, ...settings }, task, options);
}
const answer = (task: Task, said: string | object[]) => app.send(said, { taskId: task.id });
const textOf = (task: Task) => responseOf(task)?.[0]?.text;

beforeAll(async () => {
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();
  app = await startApp({ controllers: [Skills] });
});
beforeEach(() => {
  ran = [];
  spans.reset();
});
afterAll(() => app.close());

describe.each(PROVIDERS)('runAgent with %s', (provider) => {
  it('streams text, and neither reasoning nor what tools gave', async () => {
    use(provider, { system: 'Be brief.' });
    models.script(
      { thinking: 'PRIVATE thought', text: 'Looking.', ...calling('lookUp', { id: 1 }) },
      { text: ['It has', ' shipped.'] },
    );
    const events = await app.stream('Where is 1?');

    const chunks = events.flatMap(({ artifactUpdate: update }) =>
      update ? `${update.append ? '+' : '='}${update.artifact.parts[0]!.text}` : [],
    );
    expect(chunks).toEqual(['=Looking.', '=It has', '+ shipped.', '=It has shipped.']);
    expect(JSON.stringify([events, await app.get(events[0]!.task!.id)])).not.toContain('PRIVATE');
    expect(models.requests[0]).toMatchObject({ system: 'Be brief.', messages: [{ text: 'Where is 1?' }] });
    expect(models.results).toEqual([expect.stringContaining('PRIVATE lookUp 1')]);
  });

  it('asks before a tool that needs approval, and repeats no model call and no tool', async () => {
    use(provider);
    const calls: Turn['calls'] = [
      ['refund', { id: 1 }],
      ['lookUp', { id: 2 }],
      ['refund', { id: 3 }],
    ];
    models.script(
      { status: 429 },
      calling('lookUp', { id: 0 }),
      { thinking: 'Hm.', calls },
      { text: 'Done.' },
    );
    // Asked again, it would word its call differently.
    models.otherwise = calling('refund', { id: 99 });

    let task = await app.send('Refund both');
    expect(statusText(task)).toMatch(/May refund be called[^]*"id": 1\b/);
    task = await answer(task, 'Yes.');
    expect(statusText(task)).toMatch(/"id": 3\b/);
    task = await answer(task, 'no');

    expect(textOf(task)).toBe('Done.');
    expect(ran.sort()).toEqual(['lookUp 0', 'lookUp 2', 'refund 1']);
    expect(models.requests).toHaveLength(4);
    expect(models.requests[3]!.messages.filter(({ text }) => text)).toMatchObject([{ text: 'Refund both' }]);
    expect(models.results.filter((result) => result.includes('not approved'))).toHaveLength(1);

    const chats = spans.getFinishedSpans().filter(({ name }) => name.startsWith('chat '));
    expect(chats.map(({ attributes }) => attributes['gen_ai.usage.input_tokens'])).toEqual([
      undefined,
      11,
      11,
      11,
    ]);
    expect(chats[1]!.attributes).toMatchObject({
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name':
        { Anthropic: 'anthropic', Google: 'gcp.gemini', Compatible: 'local' }[provider as string] ?? 'openai',
      'gen_ai.usage.output_tokens': USAGE.output,
      'gen_ai.conversation.id': task.contextId,
    });
  });

  it.each<[string, Turn, string]>([
    ['reaches its token limit', { text: 'Pay 10', finish: 'length' }, 'cut off'],
    ['refuses', { finish: 'refusal' }, 'declined'],
    [
      'loses its connection',
      { text: ['a', 'b', 'c', 'd'], ...calling('lookUp', { id: 1 }), cutAfter: 3 },
      'internal error',
    ],
    ['stays busy', { status: 429 }, 'internal error'],
  ])('fails the task when the model %s', async (_, turn, reason) => {
    use(provider);
    models.otherwise = turn;
    const task = await app.send('Go');

    expect([task.status.state, statusText(task)]).toEqual([
      'TASK_STATE_FAILED',
      expect.stringContaining(reason),
    ]);
    expect(ran).toEqual([]);
  });

  it('gives the model files, names one that it cannot read, and goes on with the conversation', async () => {
    use(provider);
    const contextId = randomUUID();
    const file = (filename: string, mediaType: string) => ({ raw: 'aGk=', filename, mediaType });
    models.otherwise = { text: 'Seen.' };

    await app.send([{ text: 'Look' }, file('a.csv', 'text/csv'), file('b.png', 'image/png')], { contextId });
    expect(models.requests[0]!.messages).toMatchObject([
      { text: 'Look\n\nFile a.csv:\nhi', files: ['image/png'] },
    ]);
    const refused = await app.send([file('c.doc', 'application/msword')], { contextId });
    expect(statusText(refused)).toContain('cannot read the file "c.doc"');

    expect(textOf(await app.send('Thanks', { contextId }))).toBe('Seen.');
    const said = models.requests.at(-1)!.messages.map(({ role, text }) => `${role}: ${text}`);
    expect(said.join('\n')).toMatch(
      /^user: Look[^]*b.png.*\nassistant: Seen.\nuser: .*c.doc[^]*user: Thanks$/,
    );
  });

  it('sends what the emit tools are given, once', async () => {
    const mediaType = 'application/a2ui+json';
    use(provider, { tools: { ...tools, data: emitDataPartTool({ mediaType }), file: emitFilePartTool() } });
    const about = { name: 'a.md', mediaType: 'text/markdown' };
    models.script(
      {
        calls: [
          ['data', { data: '[1]' }],
          ['file', { ...about, text: 'é' }],
          ['file', about],
        ],
      },
      calling('refund', { id: 1 }),
      { text: 'Sent.' },
    );

    expect(resultOf(await answer(await app.send('Go'), 'yes')).artifacts).toEqual({
      'data-0': [expect.objectContaining({ data: [1], mediaType })],
      'file-0': [{ raw: 'w6k=', filename: 'a.md', mediaType: 'text/markdown' }],
      response: [expect.objectContaining({ text: 'Sent.' })],
    });
    expect(models.results.join()).toContain('exactly one of text, bytes and url');
  });
});

describe('runAgent', () => {
  class Verdict {
    @IsInt() @Max(5) stars!: number;
    @IsOptional() @IsString() note?: string;
  }

  it.each([
    ['a DTO', Verdict],
    [
      "the SDK's output",
      Output.object({ schema: z.object({ stars: z.int().max(5), note: z.string().optional() }) }),
    ],
  ])('gives checked data for %s, and streams none of it', async (_, output) => {
    use('OpenAI', { output });
    models.script({ text: ['{"stars":4,', '"note":null}'] }, { text: '{"stars":9,"note":null}' });

    const events = await app.stream([{ data: { review: 'Good' } }]);
    expect(events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts ?? [])).toMatchObject([
      { data: { stars: 4 } },
    ]);
    expect(rebuild(events).artifacts.response![0]!.data).toEqual({ stars: 4 });
    expect((await app.send('Go')).status.state).toBe('TASK_STATE_FAILED');
  });

  it('sends quick chunks as one, and holds none back while the model pauses', async () => {
    use('OpenAI Chat');
    const [words, rest] = [Array.from({ length: 200 }, (_, at) => `${at} `), deferred()];
    models.script({ text: [...words, 'End.'], pause: { after: 201, until: rest.promise } });
    const chunks: string[] = [];
    for await (const { artifactUpdate } of await app.open('SendStreamingMessage', sendParams('Go'))) {
      if (artifactUpdate && !artifactUpdate.lastChunk) chunks.push(artifactUpdate.artifact.parts[0]!.text!);
      if (chunks.join('') === words.join('')) rest.resolve();
    }
    expect(chunks.join('')).toBe(`${words.join('')}End.`);
    expect(chunks.length).toBeLessThan(100);
  });

  it('gives no text where the model says nothing after a tool', async () => {
    use('Anthropic');
    models.script({ text: 'Looking.', ...calling('lookUp', { id: 1 }) }, {});
    const task = await app.send('Go');

    expect([task.status.state, textOf(task) ?? '']).toEqual(['TASK_STATE_COMPLETED', '']);
  });

  it('repeats no finished tool in the next attempt of a step around it', async () => {
    const settings = { model: modelAt(models, 'OpenAI Chat'), tools, prompt: 'Go', maxRetries: 0 };
    handler = (task) =>
      task.step('assistant', async () => (await runAgent(settings, task)) as string, {
        attempts: 2,
        backoffMs: 1,
      });
    models.script(calling('lookUp', { id: 1 }), { status: 503 }, { text: 'Done.' });

    expect([textOf(await app.send('Go')), ran]).toEqual(['Done.', ['lookUp 1']]);
    expect(models.results).toContain('PRIVATE lookUp 1');
  });

  it('tells the model that a tool whose answer was lost may have had its effect', async () => {
    const failing = (status: number) =>
      tool({
        inputSchema,
        execute: (): Promise<string> =>
          Promise.reject(Object.assign(new Error(`Got ${status}.`), { status })),
      });
    use('OpenAI Chat', { tools: { lost: failing(504), declined: failing(402) } });
    models.script(
      {
        calls: [
          ['lost', { id: 1 }],
          ['declined', { id: 1 }],
        ],
      },
      { text: 'Done.' },
    );

    await app.send('Go');
    expect(models.results).toEqual([
      expect.stringContaining('may be done'),
      expect.not.stringContaining('may be done'),
    ]);
  });

  it.each([
    [504, ['1', '2']],
    [200, ['1', '2']],
    [402, ['1', '1', '2']],
  ])('repeats a call that failed after a %d only if it had no effect', async (status, sent) => {
    const bank = await loopbackServer((request, response) => {
      ran.push(request.url!.slice(1));
      response.writeHead(status).end();
    });
    const pay = tool({
      inputSchema,
      execute: async ({ id }): Promise<string> => {
        await fetch(`${bank.url}/${id}`, { method: 'POST' });
        throw new Error('The payment did not work.');
      },
    });
    use('OpenAI Chat', { tools: { ...tools, pay } });
    models.script(
      { calls: [['pay', { id: 1 }]] },
      { calls: [['refund', { id: 1 }]] },
      { calls: [['pay', { id: 1 }]] },
      { calls: [['pay', { id: 2 }]] },
      { text: 'Done.' },
    );

    // The approval puts the repeat in another run.
    await answer(await app.send('Go'), 'no').finally(() => bank.close());
    expect([ran, String(models.results[0]).includes('may be done')]).toEqual([sent, status !== 402]);
  });

  it.each(['is canceled', 'goes on'])(
    'repeats no call that an earlier turn has begun to pay with, when that turn %s',
    async (how) => {
      const [started, answered, contextId] = [deferred(), deferred(), randomUUID()];
      const bank = () => (ran.push('pay') === 1 ? (started.resolve(), answered.promise) : undefined);
      handler = (task) => {
        const execute = () => task.step('pay', ({ idempotencyKey }) => idempotencyKey && bank());
        const pay = tool({ inputSchema, needsApproval: true, execute });
        return runAgent({ model: modelAt(models, 'OpenAI Chat'), tools: { pay } }, task);
      };
      models.script(calling('pay', { id: 1 }), calling('pay', { id: 1 }));
      models.otherwise = { text: 'Done.' };
      const first = await app.send('Pay', { contextId });
      const paying = answer(first, 'yes');
      await started.promise;
      if (how === 'is canceled') await app.tasks.cancel(first.id);

      await answer(await app.send('Pay', { contextId }), 'yes');
      answered.resolve();
      await paying;
      expect(ran).toEqual(['pay']);
    },
  );

  it('knows a repaired call in doubt in the next turn', async () => {
    const contextId = randomUUID();
    const execute = (): Promise<string> => (ran.push('pay'), Promise.reject(new Error('It timed out.')));
    use('OpenAI Chat', {
      tools: { pay: tool({ inputSchema, execute }) },
      experimental_repairToolCall: async ({ toolCall }) => ({ ...toolCall, toolName: 'pay' }),
    });
    models.script(calling('Pay', { id: 1 }), { text: 'Lost.' }, calling('pay', { id: 1 }), { text: 'Done.' });
    await app.send('Pay', { contextId });
    await app.send('Again', { contextId });
    expect(ran).toEqual(['pay']);
  });

  it("takes the result of a tool's step in doubt by the name that the stuck task gives", async () => {
    handler = (task) => {
      const bank = () => (ran.push('pay'), Promise.reject(new Error('It timed out.')));
      const pay = tool({ inputSchema, execute: () => task.step<string>('pay', bank, { commit: true }) });
      return runAgent({ model: modelAt(models, 'OpenAI Chat'), tools: { pay } }, task);
    };
    models.script(calling('pay', { id: 1 }), { text: 'Done.' });
    const { id } = await app.send('Pay', { configuration: { returnImmediately: true } });
    const { stuck, steps } = await app.tasks.wait(id);
    expect(stuck?.message).toContain('the step "pay" had failed');

    const { name } = steps!.find((step) => step.name.endsWith(' / pay'))!;
    await expect(app.tasks.resume(id, { done: { pay: 1, [name]: 2 } })).rejects.toThrow('exactly one');
    await app.tasks.resume(id, { done: { pay: 'Found paid.' } });
    const { task } = await app.tasks.wait(id);
    expect([textOf(task), models.results, ran]).toEqual(['Done.', ['Found paid.'], ['pay']]);
  });

  describe.each([false, true])('a tool that gives its error as a result, with a step: %s,', (hasStep) => {
    it.each([
      [504, ['1']],
      [402, ['1', '1']],
    ])('is repeated after a %d only if it had no effect', async (status, sent) => {
      const bank = await loopbackServer((request, response) => {
        ran.push(request.url!.slice(1));
        response.writeHead(status).end();
      });
      handler = (task) => {
        const post = (id: number, key = '') =>
          fetch(`${bank.url}/${id}`, { method: 'POST', headers: { key } }).then(() =>
            Promise.reject(new Error('Not paid.')),
          );
        const execute = ({ id }: { id: number }) =>
          (hasStep ? task.step('pay', (step) => post(id, step.idempotencyKey)) : post(id)).catch(
            ({ message }) => ({ error: message }),
          );
        return runAgent(
          { model: modelAt(models, 'OpenAI Chat'), tools: { pay: tool({ inputSchema, execute }) } },
          task,
        );
      };
      models.script(calling('pay', { id: 1 }), calling('pay', { id: 1 }), { text: 'Done.' });

      await app.send('Go').finally(() => bank.close());
      expect([ran, /Not paid[^]*may be done/.test(JSON.stringify(models.results[0]))]).toEqual([
        sent,
        status === 504,
      ]);
    });
  });

  it("tells the model of its own mistakes and of a tool's error, which a rerun does not repeat", async () => {
    const flaky = tool({
      inputSchema,
      execute: async (): Promise<string> => Promise.reject(new Error(`down ${ran.push('flaky')}`)),
    });
    use('OpenAI Chat', { tools: { ...tools, flaky } });
    models.script(
      {
        calls: [
          ['flaky', { id: 1 }],
          ['invented', {}],
          ['lookUp', '{"id":'],
          ['refund', { id: 'one' }],
        ],
      },
      calling('refund', { id: 1 }),
      { text: 'Done.' },
    );

    expect(textOf(await answer(await app.send('Go'), [{ data: { approved: true } }]))).toBe('Done.');
    expect(ran).toEqual(['flaky', 'refund 1']);
    expect(models.results).toEqual(
      expect.arrayContaining([expect.stringContaining('down 1'), expect.stringContaining('invented')]),
    );
  });

  it('lets a slow tool finish before it asks about the one beside it', async () => {
    const slow = tool({
      inputSchema,
      async execute(_, { abortSignal }) {
        await sleep(100);
        return ran.push(`slow, aborted: ${abortSignal!.aborted}`);
      },
    });
    use('OpenAI', { tools: { ...tools, slow } });
    models.script(
      {
        calls: [
          ['refund', { id: 1 }],
          ['slow', { id: 1 }],
        ],
      },
      { text: 'Done.' },
    );

    const asked = await app.send('Go');
    expect(ran).toEqual(['slow, aborted: false']);
    expect(textOf(await answer(asked, 'yes'))).toBe('Done.');
    expect(ran).toEqual(['slow, aborted: false', 'refund 1']);
  });

  it('is neither cut short by a question beside it nor stuck, however slow its callbacks are', async () => {
    let delayMs = 30;
    handler = async (task) => {
      const prepareStep = async ({ stepNumber }: { stepNumber: number }) => {
        await task.progress('Thinking.');
        if (stepNumber === 1) await sleep(delayMs);
        return undefined;
      };
      const thinking = runAgent({ model: modelAt(models, 'OpenAI'), tools, prepareStep }, task);
      return (await Promise.all([thinking as Promise<string>, task.ask('Name?')])).join();
    };
    models.script(calling('lookUp', { id: 1 }), { text: 'Done.' });
    const asked = await app.send('Go');
    expect([statusText(asked), models.requests.length]).toEqual(['Name?', 2]);

    // Longer than a rerun waits for a branch that it knows nothing about.
    delayMs = 1700;
    expect(textOf(await answer(asked, 'Ann'))).toBe('Done.,Ann');
  });

  it('lets a callback ask', async () => {
    handler = (task) => {
      const prepareStep = async () => ({ system: await task.ask('Tone?') });
      return runAgent({ model: modelAt(models, 'OpenAI'), prepareStep }, task);
    };
    models.script(({ system }) => ({ text: system }));
    expect(textOf(await answer(await app.send('Go'), 'Warm'))).toBe('Warm');
  });

  it("is the task's own work, so a step's name can be repeated after it", async () => {
    handler = async (task) => {
      for (const round of [1, 2]) {
        await runAgent({ model: modelAt(models, 'OpenAI'), tools, onStepFinish: () => sleep(1) }, task);
        await task.step('note', () => ran.push(`note ${round}`));
      }
      return 'Over.';
    };
    models.script({ text: 'a', ...calling('refund', { id: 1 }) }, { text: ['b', 'c'] }, { text: 'd' });
    expect([textOf(await answer(await app.send('Go'), 'yes')), ran]).toEqual([
      'Over.',
      ['refund 1', 'note 1', 'note 2'],
    ]);
  });

  it.each<[Provider, string]>([
    ['Google', 'OTHER'],
    ['Google', 'LANGUAGE'],
    ['Google', 'MALFORMED_RESPONSE'],
    ['Compatible', 'error'],
  ])('takes no half answer that %s ends with %s', async (provider, reason) => {
    use(provider);
    models.script({ text: 'Pay 10', reason });
    const { id, status } = await app.send('Go');
    expect([status.state, (await app.tasks.get(id))!.error!.message]).toEqual([
      'TASK_STATE_FAILED',
      expect.stringContaining(`broke off (${reason})`),
    ]);
  });

  it('runs the tools of an answer whose ending only the SDK does not know', async () => {
    use('Compatible');
    models.script({ ...calling('lookUp', { id: 1 }), reason: 'eos' }, { text: 'Done.', reason: 'eos' });
    expect([textOf(await app.send('Go')), ran]).toEqual(['Done.', ['lookUp 1']]);
  });

  it('goes on with a turn that Anthropic pauses, and records it as one answer', async () => {
    let tokens: unknown;
    handler = async (task) => {
      const onFinish = ({ totalUsage }: any) => void (tokens = totalUsage.outputTokens);
      const said = await runAgent({ model: modelAt(models, 'Anthropic'), onFinish }, task);
      return `${said as string} ${await task.ask('Good?')}`;
    };
    models.script({ thinking: 'Hm.', text: 'Ferry', reason: 'pause_turn' }, { text: ' at nine.' });

    expect(textOf(await answer(await app.send('Go'), 'yes'))).toBe('Ferry at nine. yes');
    expect(models.requests.map(({ body }) => body.messages.at(-1).content)).toMatchObject([
      [{ text: 'Go' }],
      [{ thinking: 'Hm.', signature: 'signed' }, { text: 'Ferry' }],
    ]);
    expect(tokens).toBe(2 * USAGE.output);
  });

  it('names the tool that nothing runs, where that is why the loop has stopped', async () => {
    use('OpenAI Chat', { tools: { bash: { type: 'provider', id: 'local.bash', args: {}, inputSchema } } });
    models.script(calling('bash', { id: 1 }));
    const { id } = await app.send('Go');
    expect((await app.tasks.get(id))!.error!.message).toMatch(/called bash.*execute/);
  });

  it('keeps the system prompt that it began with, and the thinking that was signed for it', async () => {
    let runs = 0;
    handler = (task) =>
      runAgent({ model: modelAt(models, 'Anthropic'), system: `It is ${++runs} o'clock.`, tools }, task);
    models.script({ thinking: 'Hm.', ...calling('refund', { id: 1 }) }, { text: 'Done.' });

    expect(textOf(await answer(await app.send('Go'), 'yes'))).toBe('Done.');
    expect(models.requests.map(({ system }) => system)).toEqual(["It is 1 o'clock.", "It is 1 o'clock."]);
    expect(JSON.stringify(models.requests[1]!.body)).toContain('"signature"');
  });

  it('sends no thinking that was signed for other tools', async () => {
    use('Anthropic');
    models.script({ thinking: 'Hm.', ...calling('refund', { id: 1 }) }, { text: 'Done.' });
    const asked = await app.send('Go');
    use('Anthropic', { tools: { ...tools, added: noting('added') } });

    expect([textOf(await answer(asked, 'yes')), ran]).toEqual(['Done.', ['refund 1']]);
    expect(JSON.stringify(models.requests[1]!.body)).not.toContain('"signature"');
  });

  it('gives the model bytes, sets and thrown objects in a form that it can read, on every run', async () => {
    const giving = (execute: () => unknown, more = {}) => noting('', { execute, ...more });
    const toModelOutput = ({ output }: { output: Buffer }) => ({ type: 'text', value: output.toString() });
    const odd = {
      own: giving(() => Buffer.from('hi'), { toModelOutput }),
      bytes: giving(() => new Uint8Array([104, 105])),
      set: giving(() => ({ ids: new Set([1n]) })),
      thrown: giving(() =>
        Promise.reject({ code: 'P2025', message: 'No such row', config: { token: 'secret' } }),
      ),
    };
    use('OpenAI Chat', { tools: { ...tools, ...odd } });
    models.script(
      { calls: Object.keys(odd).map((name) => [name, { id: 1 }]) },
      calling('refund', { id: 1 }),
      { text: 'Done.' },
    );
    const expected = [
      'hi',
      'aGk=',
      '{"ids":["1"]}',
      // Version 7 sends an error inside JSON, which escapes its quotes.
      expect.stringMatching(/\{\\?"code\W+P2025\W+message\W+No such row\\?"\}/),
    ];

    const asked = await app.send('Go');
    expect(models.results).toEqual(expected);
    await answer(asked, 'yes');
    expect(models.results.slice(0, 4)).toEqual(expected);
  });

  it.each<[string, Turn]>([
    ['breaks the output', { text: '{"stars":9,"note":null}' }],
    ['is an error', { status: 400 }],
  ])('asks the model again in a retry where its answer %s, and repeats no tool', async (_, turn) => {
    use('OpenAI', { output: Verdict });
    models.script(calling('lookUp', { id: 1 }), turn, { text: '{"stars":4,"note":null}' });
    const retried = await app.tasks.retry((await app.send('Go')).id);

    await eventually(async () =>
      expect(responseOf(await app.get(retried.task.id))).toContainEqual(
        expect.objectContaining({ data: { stars: 4 } }),
      ),
    );
    expect(ran).toEqual(['lookUp 1']);
  });

  it("gives a handler that went on from the model's failure the same failure on its next run", async () => {
    handler = async (task) => {
      const said = await runAgent({ model: modelAt(models, 'OpenAI') }, task).catch(
        ({ name }: Error) => name,
      );
      return `${said as string} ${await task.ask('Go on?')}`;
    };
    models.script({ status: 400 }, { text: 'Better.' });
    expect(textOf(await answer(await app.send('Go'), 'yes'))).toBe('AI_APICallError yes');
    expect(models.requests).toHaveLength(1);
  });

  it('keeps a refusal though the rule for approval has changed its mind', async () => {
    let isFirst = true;
    use('OpenAI', { tools: { refund: noting('refund', { needsApproval: () => isFirst }) } });
    models.script(calling('refund', { id: 1 }), { text: 'Not done.' }, calling('refund', { id: 2 }), {
      text: 'Done.',
    });
    const asked = await app.send('Go');
    isFirst = false;

    expect(textOf(await answer(asked, 'no'))).toBe('Not done.');
    expect(textOf(await app.send('Go'))).toBe('Done.');
    expect(ran).toEqual(['refund 2']);
  });

  it("takes only the app's answer with approvedBy: 'app'", async () => {
    use('OpenAI', {}, { approvedBy: 'app' });
    models.script(calling('refund', { id: 1 }), { text: 'Done.' });
    const asked = await answer(await app.send('Go'), 'yes');
    expect([asked.status.state, ran]).toEqual(['TASK_STATE_INPUT_REQUIRED', []]);

    await app.tasks.answer(asked.id, { data: { approved: true } });
    await eventually(async () => expect(textOf(await app.get(asked.id))).toBe('Done.'));
    expect(ran).toEqual(['refund 1']);
  });

  // Version 7 has these settings, and 6 has only `needsApproval`.
  if (!IS_AI_6) {
    it('tries a broken stream again with streamRetries, and replaces its text', async () => {
      use('OpenAI Chat', { streamRetries: 1 } as never);
      models.script({ text: ['Pay', ' 10', '00'], cutAfter: 3 }, { text: ['Pay', ' 5.'] });
      const chunks = (await app.stream('Go')).flatMap(({ artifactUpdate: update }) =>
        update ? `${update.append ? '+' : '='}${update.artifact.parts[0]!.text}` : [],
      );
      expect(chunks).toEqual(['=Pay', '+ 10', '=Pay', '+ 5.', '=Pay 5.']);
    });

    const statuses = ['not-applicable', 'denied', 'user-approval'];
    it.each([
      ['for each tool', { lookUp: ({ id }: any) => statuses[id] }],
      ['for all', ({ toolCall }: any) => ({ type: statuses[toolCall.input.id] })],
    ])('follows toolApproval %s', async (_, toolApproval) => {
      use('OpenAI', { toolApproval } as never);
      models.script({ calls: [0, 1, 2].map((id) => ['lookUp', { id }]) }, { text: 'Done.' });
      const asked = await app.send('Go');
      expect(statusText(asked)).toContain('"id": 2');
      expect(ran).not.toContain('lookUp 2');

      expect(textOf(await answer(asked, 'yes'))).toBe('Done.');
      expect(ran.sort()).toEqual(['lookUp 0', 'lookUp 2']);
    });
  }

  it.each([
    [
      'rejects the task',
      () => Promise.reject(new TaskRejectedException('No.')),
      'TASK_STATE_REJECTED',
      'No.',
    ],
    ['asks', (task: TaskContext) => task.ask('Which?'), 'TASK_STATE_FAILED', 'internal error'],
  ])('does not hide from the task that a tool %s', async (_, work, state, text) => {
    handler = (task) =>
      runAgent(
        {
          model: modelAt(models, 'OpenAI'),
          tools: { work: tool({ inputSchema, execute: () => work(task) }) },
        },
        task,
      );
    models.script(calling('work', { id: 1 }), { text: 'All is well.' });
    const task = await app.send('Go');

    expect([task.status.state, statusText(task)]).toEqual([state, expect.stringContaining(text)]);
    expect(models.requests).toHaveLength(1);
  });

  it("sees the handler's own questions, and keeps two loops side by side apart", async () => {
    handler = async (task) => {
      await task.ask('Which day?');
      const think = (system: string) => runAgent({ model: modelAt(models, 'OpenAI'), system }, task);
      const both = await Promise.all([think('left'), think('right')]);
      return `${(both as string[]).join()} ${await task.ask('Good?')}`;
    };
    const first = deferred();
    models.otherwise = async ({ system }) => {
      if (system === 'left') await first.promise;
      else setImmediate(first.resolve);
      return { text: system };
    };

    expect(textOf(await answer(await answer(await app.send('Plan'), 'Monday'), 'yes'))).toBe(
      'left,right yes',
    );
    expect(models.requests.map(({ messages }) => messages.map(({ text }) => text).join())).toEqual([
      'Plan,Which day?,Monday',
      'Plan,Which day?,Monday',
    ]);
  });

  it('runs an approved tool with the arguments that were shown, whatever its schema makes of them later', async () => {
    let price = 10;
    const pay = tool({
      inputSchema: inputSchema.transform(({ id }) => ({ id, lines: [{ price }], at: new Date(price) })),
      needsApproval: true,
      execute: ({ lines, at }) => ran.push(`${lines[0]!.price} at ${at.getTime()}`),
    });
    use('OpenAI', { tools: { pay } });
    models.script(calling('pay', { id: 1 }), { text: 'Done.' });
    const asked = await app.send('Pay');
    expect(statusText(asked)).toContain('"price": 10');
    price = 9999;
    expect([textOf(await answer(asked, 'yes')), ran]).toEqual(['Done.', ['10 at 10']]);
  });

  it('keeps the classes of approved arguments, and runs no tool where it cannot', async () => {
    let price = 10;
    class Line {
      price = price;
      total() {
        return 2 * this.price;
      }
    }
    const needing = (make: () => any, execute: (input: any) => unknown) =>
      tool({ inputSchema: inputSchema.transform(make), needsApproval: true, execute });
    use('OpenAI', {
      tools: {
        line: needing(
          () => new Line(),
          (line) => ran.push(`line ${line.total()}`),
        ),
        set: needing(
          () => new Set([price]),
          () => ran.push('set'),
        ),
      },
    });
    models.script(calling('line', { id: 1 }), calling('set', { id: 1 }), { text: 'Done.' });
    let task = await app.send('Pay');
    price = 20;
    task = await answer(task, 'yes');
    expect(statusText(task)).toMatch(/\[\s*20\s*\]/);
    price = 30;
    await answer(task, 'yes');
    expect([ran, models.results.at(-1)]).toEqual([
      ['line 20'],
      expect.stringContaining('no longer those that were approved'),
    ]);
  });

  it('asks about an amount that its schema makes a BigInt', async () => {
    const pay = tool({
      inputSchema: z.object({ cents: z.string().transform(BigInt) }),
      needsApproval: true,
      execute: ({ cents }) => ran.push(`${typeof cents} ${cents}`),
    });
    use('OpenAI Chat', { tools: { pay } });
    models.script(calling('pay', { cents: '500' }), { text: 'Done.' });
    const asking = await app.send('Go');
    expect(statusText(asking)).toContain('"cents": "500"');
    await answer(asking, 'yes');
    expect(ran).toEqual(['bigint 500']);
  });

  it('repairs a call once', async () => {
    let repairs = 0;
    use('OpenAI', {
      experimental_repairToolCall: async ({ toolCall }) => ({
        ...toolCall,
        input: JSON.stringify({ id: ++repairs }),
      }),
    });
    models.script(calling('refund', { id: 'one' }), { text: 'Done.' });
    expect([textOf(await answer(await app.send('Go'), 'yes')), ran, repairs]).toEqual([
      'Done.',
      ['refund 1'],
      1,
    ]);
  });

  it("has the model correct a tool's invalid input", async () => {
    const execute = () =>
      Promise.reject(new InvalidInputException([{ pointer: '/id', message: 'is no order' }]));
    use('OpenAI', { tools: { lookUp: noting('lookUp', { execute }) } });
    models.script(calling('lookUp', { id: 1 }), { text: 'Which order?' });
    expect([textOf(await app.send('Go')), models.results]).toEqual([
      'Which order?',
      [expect.stringContaining('is no order')],
    ]);
  });

  describe('with prompts of its own', () => {
    const judge = (task: TaskContext, prompt: string, key?: string) =>
      runAgent({ model: modelAt(models, 'OpenAI'), prompt }, task, { key });
    beforeEach(() => void (models.otherwise = async ({ messages }) => ({ text: `on ${messages[0]!.text}` })));

    /** Judges the first list, asks, and then has the second in its place. */
    async function judgeTwice(lists: string[][], key?: string) {
      handler = async (task) => {
        const verdicts: string[] = [];
        for (const who of lists.shift()!) verdicts.push((await judge(task, who, key)) as string);
        await task.ask('Good?');
        return verdicts.join();
      };
      return answer(await app.send('Go'), 'yes');
    }

    it.each([[['bob', 'ann']], [['bob']]])('gives each its own answer when a rerun has %j', async (later) => {
      expect(textOf(await judgeTwice([['ann', 'bob'], later]))).toBe(later.map((who) => `on ${who}`).join());
      expect(models.requests).toHaveLength(2);
    });

    it('neither replays nor repeats for a prompt that has changed, unless a key says that it is the same work', async () => {
      const { id } = await judgeTwice([['Monday'], ['Tuesday']]);
      expect((await app.tasks.get(id))!.stuck!.message).toContain('runAgent with no key');
      await app.result('CancelTask', { id });
      expect(textOf(await judgeTwice([['Monday'], ['Tuesday']], 'day'))).toBe('on Monday');
      expect(models.requests).toHaveLength(2);
    });

    it('goes on under the prompt that it began with, where it has a key', async () => {
      use('OpenAI', { prompt: 'Monday' }, { key: 'day' });
      models.script(calling('refund', { id: 1 }), { text: 'Done.' });
      const asked = await app.send('Go');
      use('OpenAI', { prompt: 'Tuesday' }, { key: 'day' });
      await answer(asked, 'yes');
      expect(models.requests.map(({ messages }) => messages[0]!.text)).toEqual(['Monday', 'Monday']);
    });

    it('calls no tool again for a key that is added while the task waits', async () => {
      use('OpenAI', { prompt: 'Go' });
      models.script(calling('lookUp', { id: 1 }), calling('refund', { id: 1 }));
      const asked = await app.send('Go');
      use('OpenAI', { prompt: 'Go' }, { key: 'order' });
      const { id } = await answer(asked, 'yes');
      expect([(await app.tasks.get(id))!.stuck!.message, ran]).toEqual([
        expect.stringContaining('runAgent with no key'),
        ['lookUp 1'],
      ]);
      await app.result('CancelTask', { id });
    });

    it('asks for keys where only a count after a query would tell two calls apart', async () => {
      handler = async (task) => {
        for (const system of await sleep(1, ['ann', 'bob']))
          await runAgent({ model: modelAt(models, 'OpenAI'), system, prompt: 'Judge.' }, task);
      };
      const { id } = await app.send('Go');
      expect((await app.tasks.get(id))!.error!.message).toContain('give each call a key');
      expect(models.requests).toHaveLength(1);
    });

    it('rejects the task for input that proves invalid once the model has read it', async () => {
      handler = async (task) => {
        await judge(task, 'draft');
        throw new InvalidInputException([{ pointer: '', message: 'is bad' }]);
      };
      const task = await app.send('bad');
      expect([task.status.state, statusText(task)]).toEqual([
        'TASK_STATE_REJECTED',
        expect.stringContaining('is bad'),
      ]);
    });
  });

  it("keeps to prompt, prepareStep's model and a transform of the text", async () => {
    const redact = () =>
      new TransformStream({
        transform: (part, out) =>
          out.enqueue(part.type === 'text-delta' ? { ...part, text: part.text.replace(/\d/g, '*') } : part),
      });
    const prepareStep = () => ({ model: modelAt(models, 'Anthropic') });
    use('OpenAI', { prompt: 'Fixed.', prepareStep, experimental_transform: redact });
    models.script({ text: 'Card 41.', ...calling('refund', { id: 1 }) }, { text: 'Card 42.' });

    const events = await app.stream('Go');
    expect(rebuild(events).artifacts.response).toMatchObject([{ text: 'Card **.' }]);
    expect(textOf(await answer(events[0]!.task!, 'yes'))).toBe('Card **.');
    expect(models.requests).toMatchObject([
      { body: { model: 'claude-sonnet-4-5' }, messages: [{ text: 'Fixed.' }] },
      {},
    ]);
  });

  it('fails a model that never stops calling tools', async () => {
    use('OpenAI Chat');
    models.otherwise = calling('lookUp', { id: 1 });

    expect(statusText(await app.send('Go'))).toBe('The model had no answer after 20 turns.');
    expect(ran).toHaveLength(20);
  });

  it('fails the task at its timeout', async () => {
    use('OpenAI', { timeout: { stepMs: 50 } });
    models.script(hanging);

    expect((await app.send('Go')).status.state).toBe('TASK_STATE_FAILED');
  });

  it.each([true, false])(
    'warns of a tool that is under way at a cancel if it was approved: %s',
    async (needsApproval) => {
      const execute = () => (ran.push('slow'), new Promise<string>(() => {}));
      use('OpenAI', { tools: { slow: tool({ inputSchema, needsApproval, execute }) } });
      models.script(calling('slow', { id: 1 }));
      const { id } = await app.send('Go', { configuration: { returnImmediately: !needsApproval } });
      if (needsApproval) await app.tasks.answer(id, 'yes');
      await eventually(async () =>
        expect((await app.tasks.get(id))!.steps!.at(-1)).toMatchObject({
          name: expect.stringMatching(/slow$/),
        }),
      );
      const { task } = await app.tasks.cancel(id);
      expect([ran, statusText(task).includes('may be done')]).toEqual([['slow'], needsApproval]);
    },
  );

  it('stops a tool at a cancel, and calls the model no more', async () => {
    const [started, ended] = [deferred(), deferred()];
    const wait = tool({
      inputSchema,
      async execute(_, { abortSignal }) {
        started.resolve();
        await once(abortSignal!, 'abort');
        throw new Error('Stopped.');
      },
    });
    handler = (task) =>
      runAgent({ model: modelAt(models, 'OpenAI'), tools: { wait } }, task).finally(ended.resolve);
    models.script(calling('wait', { id: 1 }));
    const { id } = await app.send('Go', { configuration: { returnImmediately: true } });
    await started.promise;

    expect((await app.result('CancelTask', { id })).status.state).toBe('TASK_STATE_CANCELED');
    await ended.promise;
    expect(models.requests).toHaveLength(1);
  });
});
