import { EventEmitter, once } from 'node:events';
import type { Client } from '@modelcontextprotocol/client';
import { Controller } from '@nestjs/common';
import { IsArray, IsBoolean, IsEmail, IsIn, IsInt, IsOptional, Min } from 'class-validator';
import { AgentSkill, content, CurrentTask, Emits, TaskContext, TaskFailedException } from 'nest-a2a';
import { fromJsonSchema } from 'nest-a2a/client';
import { mcpBinding } from 'nest-a2a/mcp';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { accept, mcpClient, mcpRpc, retryOf, taskIdIn, textOf } from '../support/mcp.js';

const DAY = 86_400_000;
const latch = new EventEmitter();

class Approval {
  @IsBoolean() approved!: boolean;
}

class Details {
  @IsEmail() email!: string;
  @IsOptional() @IsInt() @Min(1) seats?: number;
  @IsOptional() @IsIn(['red', 'blue']) colour?: string;
  @IsArray() @IsIn(['wifi', 'meal'], { each: true }) extras!: string[];
}

@Controller()
class Skills {
  @AgentSkill({ description: 'Asks twice.' })
  async twice(@CurrentTask() task: TaskContext) {
    const first = await task.ask('First?', Approval, { timeoutMs: DAY });
    const second = await task.ask('Second?', Approval);
    return `${first?.approved} ${second.approved}`;
  }

  @AgentSkill({ description: 'Asks for words, a word, and a form.' })
  async interview(@CurrentTask() task: TaskContext) {
    const name = await task.ask('Name?');
    const size = await task.ask('Size?', z.enum(['S', 'L']));
    return { name, size, details: await task.ask('Details?', Details) };
  }

  @AgentSkill({ description: 'Asks for choices that have titles.' })
  async choices(@CurrentTask() task: TaskContext) {
    const Seat = z.union([z.literal('w').meta({ title: 'Window' }), z.literal('aisle')]);
    const Meal = fromJsonSchema({ type: 'string', oneOf: [{ const: 'v', title: 'Vegan' }] });
    const seats = z.object({ out: Seat.default('w'), back: Seat.nullish(), others: z.array(Seat) });
    return { seats: await task.ask('Seats?', seats), meal: await task.ask('Meal?', Meal) };
  }

  @AgentSkill({ description: 'Asks what no form can hold.' })
  async nested(@CurrentTask() task: TaskContext) {
    return task.ask('Where?', z.object({ to: z.object({ city: z.string() }) }));
  }

  @AgentSkill({ description: 'Asks about a file.' })
  async review(@CurrentTask() task: TaskContext) {
    const files = [{ name: 'offer.txt', mediaType: 'text/plain', bytes: Buffer.from('the offer') }];
    return task.ask(content({ text: 'Send this?', files }), Approval);
  }

  @AgentSkill({ description: 'Refers to what it has sent.' })
  async draft(@CurrentTask() task: TaskContext) {
    await task.emit('Dear Ann', { id: 'draft' });
    await task.ask('Send the draft?');
    await task.emit('Row 3 is wrong', { id: 'errors' });
    throw new TaskFailedException('See the errors.');
  }

  @AgentSkill({ description: 'Asks a person.' })
  @Emits('data', Approval)
  async personal(@CurrentTask() task: TaskContext): Promise<Approval> {
    return task.ask('Really?', Approval, { answeredBy: 'person' });
  }

  @AgentSkill({ description: 'Asks the app.' })
  async internal(@CurrentTask() task: TaskContext) {
    return task.ask('Does the manager agree?', Approval, { answeredBy: 'app' });
  }

  @AgentSkill({ description: 'Works until it is released.' })
  async slow(@CurrentTask() task: TaskContext) {
    const released = once(latch, `release ${task.id}`, { signal: task.signal });
    task.signal.addEventListener('abort', () => latch.emit('stopped', task.id));
    await task.progress('Half way.');
    latch.emit('held', task.id);
    await released;
    return 'done';
  }

  @AgentSkill({ description: 'Asks, and then works.' })
  async sure(@CurrentTask() task: TaskContext) {
    await task.ask('Sure?', Approval);
    return this.slow(task);
  }

  @AgentSkill({ description: 'Works with no stored task.', respondWith: 'message' })
  bare(@CurrentTask() task: TaskContext) {
    return this.slow(task);
  }

  @AgentSkill({ description: 'Sleeps for a day.' })
  async sleepy(@CurrentTask() task: TaskContext) {
    await task.sleep('rest', DAY);
    return 'rested';
  }
}

let app: TestApp;
/** Of the agent whose calls wait as long as usual, and of the one whose calls soon give up. */
let url: string;
let hasty: string;

beforeAll(async () => {
  const agents = [
    { name: 'Patient', description: 'Waits.', mcp: mcpBinding() },
    { name: 'Hasty', description: 'Gives up.', path: '/b', mcp: mcpBinding({ path: 'hasty', waitMs: 200 }) },
  ];
  app = await startApp({ controllers: [Skills], options: { agents } });
  [url, hasty] = [`${app.url}/mcp`, `${app.origin}/hasty`];
});
afterAll(() => app.close());

const send = async (params: Record<string, unknown>, to = url) =>
  (await mcpRpc(to, 'tools/call', params)).result;
const stateOf = async (id: string) => (await app.tasks.get(id))?.task.status.state;
const idOf = ({ requestState }: any): string => requestState.split('.')[0];
const askedIn = ({ inputRequests }: any): string => Object.values<any>(inputRequests)[0].params.message;
const YES = accept({ approved: true });

describe('a question, for a client with forms', () => {
  it('is a form for words, for one value and for flat data, and comes again until the answer is valid', async () => {
    const forms: any[] = [];
    const details = { email: 'a@b.example', seats: 2, extras: ['meal'] };
    const answers = [{ answer: 'Ada' }, { answer: 'L' }, { ...details, seats: 0 }, details];
    const client = await mcpClient(url, {
      era: '2026',
      onForm: (form) => accept(answers[forms.push(form) - 1]!),
    });
    const { structuredContent } = await client.callTool({ name: 'interview' });
    expect(structuredContent).toEqual({ name: 'Ada', size: 'L', details });
    expect(forms.map(({ message }) => message)).toEqual([
      'Name?',
      'Size?',
      'Details?',
      expect.stringMatching(/^Details\?\n- \/seats: /),
    ]);
    expect(forms[2].requestedSchema).toEqual({
      type: 'object',
      properties: {
        email: { type: 'string', format: 'email' },
        seats: { type: 'integer', minimum: 1 },
        colour: { type: 'string', enum: ['red', 'blue'] },
        extras: { type: 'array', items: { type: 'string', enum: ['wifi', 'meal'] } },
      },
      required: ['email', 'extras'],
    });
    await client.close();
  });

  it('offers a union of fixed strings as choices, with their titles', async () => {
    const fields: unknown[] = [];
    const seats = { out: 'aisle', others: ['w'] };
    const answers = [seats, { answer: 'v' }];
    const client = await mcpClient(url, {
      era: '2026',
      onForm: (form) => accept(answers[fields.push(form.requestedSchema.properties) - 1]!),
    });
    const { structuredContent } = await client.callTool({ name: 'choices' });
    const choices = [
      { const: 'w', title: 'Window' },
      { const: 'aisle', title: 'aisle' },
    ];
    expect(fields).toEqual([
      {
        out: { type: 'string', oneOf: choices, default: 'w' },
        back: { type: 'string', oneOf: choices },
        others: { type: 'array', items: { anyOf: choices } },
      },
      { answer: { type: 'string', oneOf: [{ const: 'v', title: 'Vegan' }] } },
    ]);
    expect(structuredContent).toEqual({ seats, meal: 'v' });
    await client.close();
  });

  it('cancels the task when it is declined, and not when it is dismissed', async () => {
    const asked = await send({ name: 'twice' });
    const dismissed = await send(retryOf('twice', asked, { action: 'cancel' }));
    expect([taskIdIn(dismissed), await stateOf(idOf(asked))]).toEqual([
      idOf(asked),
      'TASK_STATE_INPUT_REQUIRED',
    ]);
    const again = await send({ name: 'continue-task', arguments: { taskId: idOf(asked) } });
    const declined = await send(retryOf('continue-task', again, { action: 'decline' }));
    expect([declined.isError, await stateOf(idOf(asked))]).toEqual([true, 'TASK_STATE_CANCELED']);
  });

  it('comes again where the response is missing', async () => {
    const asked = await send({ name: 'twice' });
    expect(await send({ name: 'twice', requestState: asked.requestState })).toEqual(asked);
  });

  it('is put in words where no form can hold it', async () => {
    expect(textOf(await send({ name: 'nested' }))).toMatch(/^Where\?[^]*city[^]*continue-task/);
    const { content: blocks } = await send({ name: 'review' });
    expect(blocks[1].resource.text).toBe('the offer');
  });
});

it('takes an answer after a deadline only with the id of the question that came next', async () => {
  const afterTheDeadline = async () => {
    const taskId = idOf(await send({ name: 'twice' }));
    await advanceTime(app.app, DAY + 1);
    return { taskId, questionId: (await app.tasks.wait(taskId)).question!.id, answer: '{"approved":true}' };
  };
  const { taskId, answer } = await afterTheDeadline();
  await send({ name: 'continue-task', arguments: { taskId, answer } });
  expect(await stateOf(taskId)).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(textOf(await send({ name: 'continue-task', arguments: await afterTheDeadline() }))).toBe(
    'undefined true',
  );
});

describe('a requestState', () => {
  it.each([YES, { action: 'decline' }])(
    'that is replayed with %j leaves the next question open',
    async (response) => {
      const first = await send({ name: 'twice' });
      const second = await send(retryOf('twice', first, accept({ approved: false })));
      const replay = { ...retryOf('twice', second, response), requestState: first.requestState };
      expect(askedIn(await send(replay))).toBe('Second?');
      expect(askedIn(await send(retryOf('twice', first, response)))).toBe('Second?');
      expect(textOf(await send(retryOf('twice', second, YES)))).toBe('false true');
      expect(textOf(await send(retryOf('twice', second, response)))).toMatch(/was not used.\nfalse true$/);
    },
  );

  it('that has expired answers nothing', async () => {
    const first = await send({ name: 'twice' });
    await advanceTime(app.app, DAY + 1);
    const second = await send(retryOf('twice', first, YES));
    expect(askedIn(second)).toBe('Second?');
    expect(textOf(await send(retryOf('twice', second, YES)))).toBe('undefined true');
  });

  it('that is altered, or sent with another tool or to another agent, is refused', async () => {
    const [first, other] = [await send({ name: 'twice' }), await send({ name: 'twice' })];
    const second = await send(retryOf('twice', first, YES));
    const [taskId, seal] = first.requestState.split('.');
    const before = [await app.tasks.get(taskId), await app.tasks.get(idOf(other))];
    const retries: [string, Record<string, unknown>][] = [
      ...[
        [taskId, seal, second.requestState.split('.')[2]].join('.'),
        first.requestState.replace(taskId, idOf(other)),
        `${second.requestState}x`,
        '',
        '\0',
      ].map((requestState): [string, any] => [url, { ...retryOf('twice', second, YES), requestState }]),
      [url, retryOf('interview', second, YES)],
      [hasty, retryOf('twice', second, YES)],
    ];
    for (const [to, retry] of retries)
      expect((await mcpRpc(to, 'tools/call', retry)).error).toMatchObject({ code: -32602 });
    expect([await app.tasks.get(taskId), await app.tasks.get(idOf(other))]).toEqual(before);
  });
});

describe.each(['2025', '2026'] as const)('for a client of %s with no forms', (era) => {
  const clients: Client[] = [];
  afterAll(() => Promise.all(clients.map((client) => client.close())));

  async function connect(to = url) {
    const client = await mcpClient(to, { era });
    clients.push(client);
    await client.listTools();
    const call = (name: string, args?: object, options?: object): Promise<any> =>
      client.callTool({ name, arguments: args as never }, options);
    return { call };
  }

  it('continue-task answers questions, with words, data or JSON in a string', async () => {
    const client = await connect();
    const asked = await client.call('interview');
    expect([asked.isError, textOf(asked)]).toEqual([
      false,
      expect.stringMatching(/^Name\?\n.*Do not repeat/),
    ]);
    const answer = (answer: unknown) => client.call('continue-task', { taskId: taskIdIn(asked), answer });
    await answer('Ada');
    expect(textOf(await answer('S'))).toMatch(/^Details\?/);
    expect(textOf(await answer({ email: 'no', extras: [] }))).toContain('/email: ');
    expect((await answer('{"email":"a@b.example","extras":[]}')).structuredContent).toEqual({
      name: 'Ada',
      size: 'S',
      details: { email: 'a@b.example', extras: [] },
    });
    expect(await answer('more')).toMatchObject({ isError: true });
  });

  it("no tool call answers a person's question, and a form does", async () => {
    const client = await connect();
    const asked = await client.call('personal');
    expect([asked.isError, textOf(asked)]).toEqual([true, expect.stringContaining('A person has to answer')]);
    const taskId = taskIdIn(asked);
    const answered = await client.call('continue-task', { taskId, answer: { approved: true } });
    expect(textOf(answered)).toMatch(/^The answer was not used/);
    const form = await send({ name: 'continue-task', arguments: { taskId, answer: { approved: true } } });
    const result = await send(retryOf('continue-task', form, accept({ approved: false })));
    expect(result.structuredContent).toEqual({ approved: false });
  });

  it('a call waits for the answer from the app', async () => {
    const client = await connect();
    const heard = once(latch, 'progress');
    const calling = client.call(
      'internal',
      {},
      { onprogress: ({ message }: any) => latch.emit('progress', message) },
    );
    expect((await heard)[0]).toMatch(/^Does the manager agree\?/);
    const { records } = await app.tasks.list({ limit: 1 });
    await app.tasks.answer(records[0]!.task.id, { data: { approved: true } });
    expect((await calling).structuredContent).toEqual({ approved: true });
  });

  it('a long task gives progress and then the way to its result', async () => {
    const client = await connect(hasty);
    const heard: string[] = [];
    const pointer = await client.call('slow', {}, { onprogress: ({ message }: any) => heard.push(message) });
    expect(heard).toContain('Still working.');
    expect(textOf(pointer)).toContain('The task is still working.');
    const taskId = taskIdIn(pointer);
    await eventually(() => expect(latch.emit(`release ${taskId}`)).toBe(true));
    await eventually(async () => expect(textOf(await client.call('continue-task', { taskId }))).toBe('done'));
  });

  it('a sleeping task says until when, and can be canceled', async () => {
    const client = await connect(hasty);
    const taskId = taskIdIn(await client.call('sleepy'));
    await eventually(async () =>
      expect(textOf(await client.call('continue-task', { taskId }))).toMatch(
        /still working.*"sleep".*"until"/,
      ),
    );
    expect(textOf(await client.call('continue-task', { taskId, cancel: true }))).toBe(
      'The task ended as canceled.',
    );
    expect(await stateOf(taskId)).toBe('TASK_STATE_CANCELED');
  });
});

describe('a closed connection', () => {
  /** Makes this call, and closes it once the server has it and `ready` has resolved. */
  async function leave(era: '2025' | '2026', params: Record<string, unknown>, ready: Promise<unknown[]>) {
    const stop = new AbortController();
    const arrived = once(app.app.getHttpServer(), 'request');
    const calling = mcpRpc(url, 'tools/call', params, { era, signal: stop.signal });
    const [[taskId], [, response]] = await Promise.all([ready, arrived]);
    stop.abort();
    await Promise.all([once(response, 'close'), expect(calling).rejects.toThrow('aborted')]);
    return taskId as string;
  }
  async function expectToGoOn(taskId: string) {
    // A cancel would be stored long before another call has waited in vain.
    await send({ name: 'sleepy' }, hasty);
    latch.emit(`release ${taskId}`);
    expect(textOf(await send({ name: 'continue-task', arguments: { taskId } }))).toBe('done');
  }

  it.each([{}, { onprogress: () => undefined }])(
    'is how the official client of 2026 stops a call, before its side effect (%#)',
    async (options) => {
      const client = await mcpClient(url, { era: '2026' });
      const [held, stopped, stop] = [once(latch, 'held'), once(latch, 'stopped'), new AbortController()];
      const calling = client.callTool({ name: 'slow' }, { ...options, signal: stop.signal });
      const [taskId] = await held;
      stop.abort();
      await Promise.all([stopped, expect(calling).rejects.toThrow('abort')]);
      expect([await stateOf(taskId), latch.emit(`release ${taskId}`)]).toEqual([
        'TASK_STATE_CANCELED',
        false,
      ]);
      await client.close();
    },
  );

  it('also cancels a call that has come back with the answer to its form', async () => {
    const asked = await send({ name: 'sure' });
    const taskId = await leave('2026', retryOf('sure', asked, YES), once(latch, 'held'));
    await eventually(async () => expect(await stateOf(taskId)).toBe('TASK_STATE_CANCELED'));
  });

  it('stops a skill that has no stored task', async () => {
    const stopped = once(latch, 'stopped');
    const taskId = await leave('2026', { name: 'bare' }, once(latch, 'held'));
    expect(await stopped).toEqual([taskId]);
  });

  it('cancels nothing for a client of 2025', async () => {
    await expectToGoOn(await leave('2025', { name: 'slow' }, once(latch, 'held')));
  });

  it("cancels nothing once the client has the task's id", async () => {
    const form = await send({
      name: 'continue-task',
      arguments: { taskId: idOf(await send({ name: 'sure' })) },
    });
    const taskId = await leave('2026', retryOf('continue-task', form, YES), once(latch, 'held'));
    await leave('2026', { name: 'continue-task', arguments: { taskId } }, Promise.resolve([]));
    await expectToGoOn(taskId);
  });
});

it("cancels the task of a call that its client cancels, and not another client's of the same id", async () => {
  async function begin() {
    const client = await mcpClient(url, { era: '2025' });
    const [held, stop] = [once(latch, 'held'), new AbortController()];
    const calling = client.callTool({ name: 'slow' }, { signal: stop.signal }).catch(() => undefined);
    return { client, stop, calling, taskId: (await held)[0] as string };
  }
  const [one, other] = [await begin(), await begin()];
  one.stop.abort();
  await eventually(async () => expect(await stateOf(one.taskId)).toBe('TASK_STATE_CANCELED'));
  latch.emit(`release ${other.taskId}`);
  expect(textOf(await other.calling)).toBe('done');
  await Promise.all([one.client.close(), other.client.close()]);
});

it('goes on over A2A with a task that began over MCP, and the other way', async () => {
  const taskId = taskIdIn(await send({ name: 'nested' }));
  const answer = { to: { city: 'Rome' } };
  expect((await app.send([{ data: answer }], { taskId })).status.state).toBe('TASK_STATE_COMPLETED');
  const { id } = await app.send('go', { skillId: 'nested' });
  const result = await send({ name: 'continue-task', arguments: { taskId: id, answer } });
  expect(result.structuredContent).toEqual(answer);
});

it('tells a waiting call how to go on when the app shuts down', async () => {
  const leaving = await startApp({ controllers: [Skills], agent: { mcp: mcpBinding() } });
  const calling = send({ name: 'sleepy' }, `${leaving.url}/mcp`);
  const id = await eventually(async () => {
    const { task } = (await leaving.tasks.list()).records[0]!;
    expect((await leaving.get(task.id)).metadata?.waitingFor).toBeDefined();
    return task.id;
  });
  await leaving.close();
  expect(taskIdIn(await calling)).toBe(id);
});

describe('continue-task', () => {
  const tool = async (name: string, args: object) =>
    (await mcpRpc(url, 'tools/call', { name, arguments: args }, { era: '2025' })).result;
  /** The arguments that the result tells a model to send. */
  const answerTo = (result: any, answer: unknown) =>
    JSON.parse(/\{"taskId".*?…\}/.exec(textOf(result))![0].replace('…', JSON.stringify(answer)));

  it('gives an answer that comes twice to no later question', async () => {
    const yes = answerTo(await tool('twice', {}), { approved: true });
    await tool('continue-task', yes);
    const again = await tool('continue-task', yes);
    expect(textOf(again)).toMatch(/no longer open[^]*Second\?/);
    expect(textOf(await tool('continue-task', answerTo(again, { approved: false })))).toBe('true false');
  });

  it('does so too where the answer names no question', async () => {
    const yes = { taskId: taskIdIn(await tool('twice', {})), answer: '{"approved": true}' };
    await tool('continue-task', yes);
    const again = await tool('continue-task', yes);
    expect(textOf(again)).toMatch(/^The answer was not used[^]*Second\?/);
    expect(textOf(await tool('continue-task', answerTo(again, yes.answer)))).toBe('true true');
  });

  it('shows what the task has sent, with its question and with its failure', async () => {
    const asked = await tool('draft', {});
    expect(textOf(asked)).toMatch(/^Dear Ann\nSend the draft\?/);
    expect(textOf(await tool('continue-task', answerTo(asked, 'yes')))).toMatch(
      /See the errors\.[^]*Row 3 is wrong/,
    );
  });
});
