import { content, type TaskContext } from 'nest-a2a';
import { type AgentClient, connectAgent, defineSkill } from 'nest-a2a/client';
import { z } from 'zod';
import {
  legacyCard,
  legacyMessage,
  legacyParts,
  legacyTask,
  type Script,
  type ScriptedPeer,
  scriptedPeer,
} from '../support/scripted-peer.js';
import { skillApp, type SkillApp } from '../support/skill-app.js';

const Departure = z.object({ hour: z.number() });
const next = defineSkill({ id: 'next', input: z.object({ to: z.string() }), output: Departure });

let card: object;
let script: Script;
let peer: ScriptedPeer;
let handler: (task: TaskContext) => unknown;
let ours: SkillApp;
beforeAll(async () => {
  peer = await scriptedPeer(
    (url) => legacyCard(url, card),
    (...args) => script(...args),
  );
  ours = await skillApp((task) => handler(task));
});
afterAll(() => Promise.all([peer.close(), ours.app.close()]));

function agent(given: Script, fields: object = {}): AgentClient {
  [script, card] = [given, fields];
  peer.calls.length = 0;
  return connectAgent({ url: peer.url });
}

/** A completed task with an artifact for each list of parts. */
function stored(...artifacts: (string | object)[][]): object {
  return legacyTask('completed', {
    artifacts: artifacts.map((parts, index) => ({ artifactId: `a-${index}`, parts: legacyParts(parts) })),
  });
}

/** A completed task with an artifact for each text, all of one name. */
function named(name: string, ...texts: string[]): object {
  const artifacts = texts.map((text, at) => ({ artifactId: `a-${at}`, name, parts: legacyParts([text]) }));
  return legacyTask('completed', { artifacts });
}

const thought = { text: 'They want the timetable.', metadata: { adk_thought: true } };
const toolCall = { data: { id: 'f-1', name: 'look_up', args: {} }, metadata: { adk_type: 'function_call' } };
const toolResult = {
  data: { id: 'f-1', name: 'look_up', response: { hour: 8 } },
  metadata: { adk_type: 'function_response' },
};
const asked = legacyMessage('user', 'When?');

describe("another agent's answer", () => {
  it.each<[string, object, string?]>([
    ['stored as its chunks', stored(['Fer', 'ry at', ' nine.'])],
    ['in chunks that end on a full stop', stored(['At 9.', '30.', ' Be there.']), 'At 9.30. Be there.'],
    ['in whole sentences', stored(['Ferry at nine.', 'Be there.']), 'Ferry at nine.\nBe there.'],
    ['beside a thought', stored([thought, 'Ferry at nine.'])],
    ['after a tool call', stored(['Let me look.', toolCall], [toolResult], ['Ferry at nine.'], [thought])],
    ['with an artifact for each chunk', stored(['Fer'], ['ry at'], [' nine.'])],
    ['with an artifact of one name for each chunk', named('answer', 'Fer', 'ry at', ' nine.')],
    ['in such artifacts named response', named('response', 'Ferry ', 'at ', 'nine.')],
    [
      'in such artifacts, in Japanese',
      named('answer', 'フェリー', 'は九時', 'です。'),
      'フェリーは九時です。',
    ],
    ['in such artifacts, as JSON', named('answer', '{"ho', 'ur":9}'), '{"hour":9}'],
    ['in such artifacts that each hold all so far', named('answer', 'Ferry ', 'Ferry at nine.')],
    ['after a draft of the same name', named('answer', 'Ferry at ten. ', 'Ferry at nine.')],
    ['after a draft', stored(['Ferry at ten.'], ['Ferry at nine.'])],
    [
      'in the last status',
      legacyTask('completed', {}, { message: legacyMessage('agent', 'Ferry at nine.') }),
    ],
    ['as a message with a thought', legacyMessage('agent', thought, 'Ferry at nine.')],
    [
      'in the history alone',
      legacyTask('completed', {
        history: [asked, legacyMessage('agent', 'Let me look.'), legacyMessage('agent', 'Ferry at nine.')],
      }),
    ],
    [
      'that is none, after an earlier question',
      legacyTask('completed', { history: [asked, legacyMessage('agent', 'Where to?'), asked] }),
      '',
    ],
  ])('%s', async (_, result, text = 'Ferry at nine.') => {
    const client = agent(() => result);
    await expect(client.send('When?')).resolves.toMatchObject({ text, data: undefined });

    // The outcome that a parent stores must say the same on a later run.
    handler = async (task) => {
      const reply = await client.send('When?', { parent: task });
      await task.ask('Go on?');
      return `[${reply.text}]`;
    };
    const { question } = await connectAgent({ url: ours.url }).send('Go');
    await expect(question?.answer('Yes')).resolves.toMatchObject({ text: `[${text}]` });
  });

  it('that was streamed while the task worked', async () => {
    const said = legacyMessage('agent', 'Ferry at nine.');
    const update = (status: object) => ({ kind: 'status-update', taskId: 't-1', contextId: 'c-1', status });
    const client = agent(
      ({ method }) =>
        method === 'tasks/get'
          ? legacyTask('completed', { history: [asked, said] })
          : [
              legacyTask('submitted'),
              update({ state: 'working', message: said }),
              update({ state: 'completed' }),
            ],
      { capabilities: { streaming: true } },
    );
    await expect(client.send('When?')).resolves.toMatchObject({ text: 'Ferry at nine.' });
  });

  it('over 0.3 HTTP+JSON keeps every chunk, the marks on its parts, and the names of its files', async () => {
    const ids = { taskId: 't-1', contextId: 'c-1' };
    const chunk = (part: object, append = true) => ({
      artifactUpdate: { ...ids, append, artifact: { artifactId: 'a', parts: [part] } },
    });
    const client = agent(
      () => [
        { task: { id: 't-1', contextId: 'c-1', status: { state: 'TASK_STATE_WORKING' } } },
        chunk(thought, false),
        ...['a', 'b', 'c'].map((text) => chunk({ text })),
        chunk({ data: { data: { hour: 9 } } }),
        chunk({ file: { fileWithBytes: 'aGk=', mimeType: 'text/plain', name: 'times.txt' } }),
        { statusUpdate: { ...ids, status: { state: 'TASK_STATE_COMPLETED' }, final: true } },
      ],
      { preferredTransport: 'REST', capabilities: { streaming: true } },
    );
    const reply = await client.send({ text: 'When?', data: { to: 'Elba' } });
    expect(reply).toMatchObject({ text: 'abc', data: { hour: 9 }, files: [{ name: 'times.txt' }] });
    expect(peer.requests.at(-1)?.url).toBe('/v1/message:stream');
    expect(peer.calls[0].message.content).toEqual([{ text: 'When?' }, { data: { data: { to: 'Elba' } } }]);
  });
});

describe("this library's answer", () => {
  it('has a line for each of its text parts', async () => {
    handler = () => content({ parts: [{ text: 'one' }, { text: 'two' }] });
    await expect(connectAgent({ url: ours.url }).send('Go')).resolves.toMatchObject({ text: 'one\ntwo' });
  });

  it('is not its progress', async () => {
    handler = (task) => task.progress('Half-way');
    await expect(connectAgent({ url: ours.url }).send('Go')).resolves.toMatchObject({ text: '' });
  });

  it('reads the same over 0.3 HTTP+JSON, through a question for a person', async () => {
    handler = async (task) => [await task.ask('When?', z.number(), { answeredBy: 'person' })];
    const endpoint = { url: ours.url, protocolVersion: '0.3', binding: 'HTTP+JSON' } as const;
    const client = connectAgent({ url: ours.url, endpoint });
    const { question } = await client.send('Go');
    expect(question).toMatchObject({ fromPerson: true, schema: { type: 'number' } });
    await expect(question?.answer(9, { fromPerson: true })).resolves.toMatchObject({ data: [9] });
    const { task } = await client.send('Go');
    await expect(client.cancel(task!.id)).resolves.toMatchObject({
      status: { state: 'TASK_STATE_CANCELED' },
    });
  });
});

describe('a typed call', () => {
  it.each([
    ['in chunks', stored(['{"ho', 'ur": 9}'])],
    ['in a code fence', stored(['Here it is:\n```json\n{"hour": 9}\n```'])],
    ['after a thought and a tool', stored([toolCall], [toolResult], [thought, '{"hour":9}'])],
    ['beside other data', stored([{ data: { tokens: 12 } }], ['{"hour":9}'])],
  ])('reads JSON as text %s', async (_, result) => {
    await expect(agent(() => result).call(next, { to: 'Elba' })).resolves.toEqual({ hour: 9 });
  });

  it.each([
    [stored(['{"hour":"nine"}']), /\/hour/],
    [stored(['```\n{"hour":9}\n```\nor\n```\n{"hour":10}\n```']), /several pieces of JSON/],
    [stored([toolResult], ['At nine.']), /no data part, and no JSON as text/],
  ])('checks that JSON, and guesses none (%#)', async (result, message) => {
    await expect(agent(() => result).call(next, { to: 'Elba' })).rejects.toThrow(message);
  });

  it('takes thoughts alone for no list, rather than an empty one', async () => {
    const all = defineSkill({ id: 'next', output: z.array(Departure) });
    await expect(agent(() => stored([thought])).call(all)).rejects.toMatchObject({
      reason: 'invalid-output',
    });
  });

  const kinds = (): string[] => peer.calls.flatMap(({ params }) => params.message?.parts[0].kind ?? []);
  const onlyText = { defaultInputModes: ['text/plain'] };

  const asJson = '{"to":"Elba"}';
  it.each<[string, object, object, unknown[]]>([
    ['data and its JSON where the card lists only text', onlyText, {}, [{ to: 'Elba' }, asJson]],
    [
      'the same where the skill does',
      { skills: [{ id: 'next', inputModes: ['text'] }] },
      {},
      [{ to: 'Elba' }, asJson],
    ],
    ['that JSON once, if the app has added it', onlyText, { text: asJson }, [asJson, { to: 'Elba' }]],
    ['data alone where the card lists JSON', {}, {}, [{ to: 'Elba' }]],
  ])('sends %s', async (_, fields, options, expected) => {
    await agent(() => stored(['{"hour":9}']), fields).call(next, { to: 'Elba' }, options);
    expect(peer.calls[0].params.message.parts.map(({ data, text }: any) => data ?? text)).toEqual(expected);
  });

  const mastra = 'Data parts are not supported in core messages';
  const unsupported = { error: { code: -32005, message: 'Incompatible content types' } };
  describe.each([
    ['the error for that', unsupported],
    ["Mastra's error", { error: { code: -32603, message: mastra } }],
    [
      "Mastra's failed task",
      legacyTask('failed', {}, { message: legacyMessage('agent', `Handler failed: ${mastra}`) }),
    ],
  ])('to an agent that turns data down with %s', (_, refusal) => {
    const takesText: Script = ({ params }) =>
      params.message.parts[0].text === '{"to":"Elba"}' ? stored(['{"hour":9}']) : refusal;

    it('sends JSON as text, at once from then on', async () => {
      const client = agent(takesText, onlyText);
      await expect(client.call(next, { to: 'Elba' })).resolves.toEqual({ hour: 9 });
      await client.call(next, { to: 'Elba' });
      expect(kinds()).toEqual(['data', 'text', 'text']);
    });

    it('sends neither again when its parent runs again with a new client', async () => {
      agent(takesText, onlyText);
      handler = async (task) => {
        const { hour } = await connectAgent({ url: peer.url }).call(next, { to: 'Elba' }, { parent: task });
        return `${hour}, ${await task.ask('Sure?')}`;
      };
      const { question } = await connectAgent({ url: ours.url }).send('Go');
      await expect(question?.answer('yes')).resolves.toMatchObject({ text: '9, yes' });
      expect(kinds()).toEqual(['data', 'text']);
    });
  });

  it.each([
    ['another failure', legacyTask('failed', {}, { message: legacyMessage('agent', 'No ferry.') }), []],
    ['a refusal that may be of its file', unsupported, [{ name: 'a.bin', bytes: Buffer.from('a') }]],
  ])('is not sent again after %s', async (_, result, files) => {
    await expect(agent(() => result, onlyText).call(next, { to: 'Elba' }, { files })).rejects.toThrow(
      /No ferry|Incompatible/,
    );
    expect(kinds()).toEqual(['data']);
  });

  it('starts no second child when an answer is turned down, and names the one that still waits', async () => {
    const asks = legacyTask('input-required', {}, { message: legacyMessage('agent', 'Which day?') });
    const client = agent(({ params }) => (params.message?.taskId ? unsupported : asks));
    handler = (parent) =>
      client.call(next, { to: 'Elba' }, { parent }).catch(({ taskId }) => `Refused in ${taskId}`);
    const { question } = await connectAgent({ url: ours.url }).send('Go');
    await expect(question?.answer('Monday')).resolves.toMatchObject({ text: 'Refused in t-1' });
    expect(kinds()).toEqual(['data', 'text']);
  });
});

describe("ADK's request for a confirmation", () => {
  const request = (id: string, hint: string) => ({
    data: {
      id,
      name: 'adk_request_confirmation',
      args: {
        originalFunctionCall: { id: `of-${id}`, name: 'pay', args: { euros: 10 } },
        toolConfirmation: { hint, confirmed: false },
      },
    },
    metadata: { adk_type: 'function_call', adk_is_long_running: true },
  });
  const requests = [request('a', 'Please approve or reject the tool call pay() by…'), request('b', 'Again!')];
  const text = 'Run "pay" with {"euros":10}?\nAgain! Run "pay" with {"euros":10}?';

  /** As ADK does, it asks until each call has its response. */
  function adk(): AgentClient {
    let task: object;
    let asked = 0;
    return agent(({ params: { message } }) => {
      if (!message) return task;
      const responses = message.parts
        .filter(({ metadata }: any) => metadata?.adk_type === 'function_response')
        .map(({ data }: any) => `${data.name} ${data.id} ${data.response.confirmed}`);
      const question = { ...legacyMessage('agent', ...requests), messageId: `q-${asked++}` };
      return (task =
        responses.length === 2
          ? stored([responses.join()])
          : legacyTask('input-required', {}, { message: question }));
    });
  }
  const decided = (confirmed: boolean): string =>
    `adk_request_confirmation a ${confirmed},adk_request_confirmation b ${confirmed}`;

  it.each([
    ['Yes, please.', true],
    ['no', false],
    [true, true],
    [{ confirmed: false }, false],
  ])('is a question in words, which %j answers', async (answer, confirmed) => {
    const { question } = await adk().send('Pay');
    expect(question).toMatchObject({ text, fromPerson: true, schema: { required: ['confirmed'] } });
    await expect(question?.answer(answer)).resolves.toMatchObject({ text: decided(confirmed) });
  });

  it('is asked again after words that are neither yes nor no', async () => {
    const { question } = await adk().send('Pay');
    await expect(question?.answer('Yes, but only 5')).resolves.toMatchObject({ question: { text } });
  });

  it("passes up to a person at the parent's caller", async () => {
    const client = adk();
    handler = async (parent) => (await client.send('Pay', { parent })).text;
    const { question } = await connectAgent({ url: ours.url }).send('Go');
    expect(question).toMatchObject({ text: expect.stringContaining(text), fromPerson: true });
    await expect(question?.answer('yes', { fromPerson: true })).resolves.toMatchObject({
      text: decided(true),
    });
  });
});
