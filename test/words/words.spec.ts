import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { IsBoolean, IsInt, IsOptional, IsString } from 'class-validator';
import {
  AgentSkill,
  AnyJson,
  CurrentTask,
  DataPart,
  FileParts,
  partsToText,
  TaskContext,
  TextPart,
  type IncomingFile,
  type Task,
} from 'nest-a2a';
import { fromJsonSchema } from '../../libs/a2a/src/contracts/index.js';
import { startApp, type Said, type TestApp } from '../support/app.js';
import { responseOf, statusText } from '../support/rebuild.js';

const description = 'Says what it got.';

class OrderId {
  @IsInt() orderId!: number;
}
class Lead {
  @IsString() company!: string;
  @IsInt() seats!: number;
}
class Filter {
  @IsOptional() @IsString() status?: string;
}
class Refund {
  @IsOptional() @IsInt() cents?: number;
  @IsOptional() @IsString() company?: string;
}
class Approval {
  @IsBoolean() approved!: boolean;
}
class Slot {
  @IsInt() hour!: number;
}
class Repayment {
  @IsInt() repayId!: number;
}
class Booking extends Slot {
  @IsString() room!: string;
}
const DECISION = fromJsonSchema({
  type: 'object',
  properties: { decision: { type: 'string' } },
  required: ['decision'],
  'x-plain-answers': { approve: { decision: 'approve' }, no: { decision: 'reject' } },
});

const said = (name: string, value: unknown) => `${name} ${JSON.stringify(value)}`;

// prettier-ignore
@Controller()
class Shop {
  @AgentSkill({ description }) cancel(@DataPart() order: OrderId) { return said('cancel', order); }
  @AgentSkill({ description, name: 'Where is it' }) getOrder(@DataPart() order: OrderId) { return said('get', order); }
  @AgentSkill({ description }) scoreLead(@DataPart() lead: Lead) { return { score: lead.seats }; }
  @AgentSkill({ description }) list(@DataPart({ optional: true }) filter: Filter) { return said('list', filter); }
  @AgentSkill({ description }) double(@DataPart(fromJsonSchema({ type: 'integer' })) n: any) { return said('double', 2 * n); }
  @AgentSkill({ description }) echo(@TextPart() text: string) { return said('echo', text); }
  @AgentSkill({ description }) async scan(@FileParts({ accept: 'image/*' }) [file]: IncomingFile[], @DataPart() { hour }: Slot) { return said(await file!.text(), hour); }
  @AgentSkill({ description }) async discount(@CurrentTask() task: TaskContext) { return said('discount', await task.ask('Approve 20%?', Approval)); }
  @AgentSkill({ description }) async meet(@CurrentTask() task: TaskContext) { return said('meet', await task.ask('When?', Slot)); }
  @AgentSkill({ description }) async refund(@CurrentTask() task: TaskContext) { return said('refund', await task.ask('How much?', Refund)); }
  @AgentSkill({ description }) async repay(@DataPart() { repayId }: Repayment, @CurrentTask() task: TaskContext) { return said(`repay ${repayId}`, await task.ask('When?', Slot)); }
  @AgentSkill({ description }) book(@DataPart() booking: Booking) { return said('book', booking); }
  @AgentSkill({ description }) async greet(@CurrentTask() task: TaskContext) { return said('greet', await task.ask('Your name?')); }
  @AgentSkill({ description }) async review(@CurrentTask() task: TaskContext) { return said('review', await task.ask('Send it?', DECISION)); }
  @AgentSkill({ description }) async audit(@CurrentTask() task: TaskContext) { return said('audit', await task.ask('Pay?', Approval, { answeredBy: 'app' })); }
}

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Shop] })));
afterAll(() => app.close());

const ACME = '{"company":"Acme","seats":40}';
const inContext = (...events: string[]) => events.flatMap((text) => [{ text: 'For context:' }, { text }]);
const TRANSFER = inContext(
  '[boss] called tool transfer_to_agent with parameters: {"agentName":"sales"}',
  '[boss] `transfer_to_agent` tool returned result: {"result":"Transfer queued"}',
);
const QUOTE = inContext('[clerk] said: cancel {"orderId":1}');
const result = (task: Task) => responseOf(task)?.[0]?.text;
const kindOf = (task: Task) => (task.status.message?.metadata as any)?.question.kind;

/** A caller that sends a context id, and never a task id. */
function conversation(agent = app) {
  const contextId = randomUUID();
  return (words: Said) => agent.send(words, { contextId });
}

describe('"which skill?"', () => {
  const answer = async (words: Said) => app.send(words, { taskId: (await app.send('{"orderId":1042}')).id });

  it("shows each skill's input, and asks for the skill and its JSON together", async () => {
    const text = statusText(await app.send('Hello'));
    expect(text).toMatch(/its id, and after it its input as JSON/);
    expect(text).toMatch(
      /- score-lead: Says what it got\.\n {2}Input: \{[^}]*"company": string[^}]*"seats": integer/,
    );
    expect(text).toMatch(/- scan: [^-]*Files: image\/\*/);
  });

  it.each([
    ['get-order', 'get {"orderId":1042}'],
    ['  "Get Order".', 'get {"orderId":1042}'],
    ["I'd like the Where is it one, please", 'get {"orderId":1042}'],
    ['Use `cancel`, thanks!', 'cancel {"orderId":1042}'],
    ['get-order {"orderId":7}', 'get {"orderId":7}'],
    ['get-order:\r\n```json\r\n{"orderId":7}\r\n```\r\nThanks.', 'get {"orderId":7}'],
    ['{"skillId":"cancel","orderId":7}', 'cancel {"orderId":7}'],
    ['{"skillId":"cancel","input":{"orderId":7}}', 'cancel {"orderId":7}'],
    [[{ text: 'cancel' }, { data: { orderId: 7 } }], 'cancel {"orderId":7}'],
    ['list {"status":"open"}', 'list {"status":"open"}'],
    ['double 21', 'double 42'],
    ['Could I have the open ones? {"status":"open"}', 'list {"status":"open"}'],
  ])('takes %j as a choice', async (words, expected) => {
    expect(result(await answer(words))).toBe(expected);
  });

  it.each([
    'Please do not cancel it, I only want to know where it is',
    "don't cancel",
    'no cancel',
    'What does cancel do',
    'cancel?',
    'cancel？',
    'cancel ❌',
    '🚫 cancel {"orderId":7}',
    '~~cancel~~',
    'anything but cancel',
    'cancel or get-order',
    'cancel {"orderId":7} is what I want to avoid',
    'cancel {"orderId":7',
    `Do not score lead ${ACME}`,
  ])('runs nothing for %j', async (words) => {
    expect(kindOf(await answer(words))).toBe('skill');
  });

  it('names the fault in JSON that follows a name', async () => {
    expect(statusText(await answer('cancel {"orderId":7,}'))).toContain('the JSON in the text is not valid');
  });

  it('takes the same answer from a caller that sends no id at all', async () => {
    expect(result(await app.send('get-order {"orderId":7}'))).toBe('get {"orderId":7}');
    expect(result(await app.send([{ data: { skillId: 'list' } }]))).toBe('list undefined');
  });
});

describe('JSON inside prose', () => {
  const score = (words: string) => app.send(words, { skillId: 'score-lead' });

  it.each([
    `Please score this lead: ${ACME}`,
    `[user] Score ${ACME}, and see [the notes](notes.md).`,
    'Score {"company":"A \\"}\\" [B","seats":40} now',
  ])('is the input in %j', async (words) => {
    expect(responseOf(await score(words))).toContainEqual(expect.objectContaining({ data: { score: 40 } }));
  });

  it.each([
    [`Either ${ACME} or ${ACME}`, /2 pieces of JSON/],
    [`Here: {"lead": ${ACME},}`, /JSON in the text is not valid/],
    [`Here: {"lead": ${ACME}`, /JSON in the text is not valid/],
    ['As in [1], score Acme', /input is missing/],
    [`Deep: ${'[{"a":'.repeat(60)}1${'}]'.repeat(60)}`, /limits\.depth/],
  ])('is not the input in %j', async (words, why) => {
    expect(statusText(await score(words))).toMatch(why);
  });

  it('is left alone where the skill can run without it', async () => {
    expect(result(await app.send('What is {"status":"x"}?', { skillId: 'list' }))).toBe('list undefined');
  });

  it('never answers an ask, which says what would', async () => {
    const { id } = await app.send('discount');
    const again = await app.send('I would never say {"approved":true}', { taskId: id });
    expect(statusText(again)).toMatch(/Approve 20%\?[^]*code fence/);
  });
});

describe('a context id and no task id', () => {
  it('continues "which skill?" and then the question for input', async () => {
    const say = conversation();
    const { id } = await say('I would like a lead scored');
    expect(await say('score-lead')).toMatchObject({ id, status: { state: 'TASK_STATE_INPUT_REQUIRED' } });
    expect(await say(`Here you are: ${ACME}`)).toMatchObject({
      id,
      status: { state: 'TASK_STATE_COMPLETED' },
    });
  });

  it('gives the latest first message to the skill that is then named', async () => {
    const say = conversation();
    await say('First words');
    await say('Second words');
    expect(result(await say('echo'))).toBe('echo "Second words"');
  });

  it('gives data that fits two skills to the one that asked last', async () => {
    const say = conversation();
    await say('cancel');
    await say('get-order');
    expect(result(await say('{"orderId":7}'))).toBe('get {"orderId":7}');
  });

  it('gives a missing file to the task that asked for it', async () => {
    const say = conversation();
    await say('scan {"hour":9}');
    expect(result(await say([{ raw: 'YQ==', mediaType: 'image/png' }]))).toBe('a 9');
  });

  it('reaches the one ask past the questions that "yes" has opened', async () => {
    const say = conversation();
    const { id } = await say('discount');
    expect(statusText(await say('yes'))).toMatch(/Approve 20%\?[^]*"approved": boolean[^]*Which skill/);
    await say('cancel');
    expect(await say('{"approved":true}')).toMatchObject({ id, status: { state: 'TASK_STATE_COMPLETED' } });
  });

  it('answers the only one of several asks that the data fits', async () => {
    const say = conversation();
    await say('meet');
    await say('discount');
    await say('audit');
    expect(result(await say('{"approved":false}'))).toBe('discount {"approved":false}');
  });

  it('answers neither of two asks that the data fits, and says how to answer each', async () => {
    const say = conversation();
    const [first, second] = [await say('discount'), await say('discount')];
    const text = statusText(await say('{"approved":true}'));
    for (const { id } of [first, second]) expect(text).toContain(`"Answer to ${id}:"`);

    expect(await say(`Answer to ${first.id}: {"approved":true}`)).toMatchObject({
      id: first.id,
      status: { state: 'TASK_STATE_COMPLETED' },
    });
    expect(kindOf(await app.get(second.id))).toBe('ask');
  });

  it.each<[string, Said]>([
    ['refund', '{"skillId":"get-order","orderId":7}'],
    ['refund', [{ data: { orderId: 7 } }]],
    ['refund', '{"amount":500}'],
    ['refund', ACME],
    ['repay {"repayId":7}', '{"repayId":8,"hour":9}'],
    ['meet', '{"room":"A","hour":9}'],
    ['discount', '{"skillId":"list","approved":true}'],
    ['list {"status":5}', '{"hour":9}'],
    ['list {"status":5}', ACME],
  ])(
    'leaves the question of %j open for %j, which is valid but about something else',
    async (first, words) => {
      const say = conversation();
      const { id, status } = await say(first);
      expect(status.state).toBe('TASK_STATE_INPUT_REQUIRED');
      expect((await say(words)).id).not.toBe(id);
      expect((await app.get(id)).status).toEqual(status);
    },
  );

  it.each([
    ['refund', '{}', 'refund {}'],
    ['repay {"repayId":7}', '{"repayId":7,"hour":9}', 'repay 7 {"hour":9}'],
    ['refund', '{"cents":5,"reason":"broken"}', 'refund {"cents":5}'],
    ['refund', '{"skillId":"refund","cents":5}', 'refund {"cents":5}'],
    ['discount', '{"approved":true,"company":"Acme","seats":40}', 'discount {"approved":true}'],
    ['list {"status":5}', '{"status":"open"}', 'list {"status":"open"}'],
  ])('answers the question of %j with %j', async (first, words, expected) => {
    const say = conversation();
    const { id } = await say(first);
    const task = await say(words);
    expect([task.id, result(task)]).toEqual([id, expected]);
  });

  it('takes free text as an answer only when it is addressed', async () => {
    const say = conversation();
    const { id } = await say('greet');
    expect((await say('Ann')).id).not.toBe(id);
    expect(result(await say(`Answer to ${id}: Ann`))).toBe('greet "Ann"');
  });

  it("does not tell a caller how to answer what is the app's to answer", async () => {
    const say = conversation();
    await say('audit');
    const text = statusText(await say('{"approved":true}'));
    expect(text).toMatch(/Pay\?\nThe answer has to come from within the application/);
    expect(text).not.toContain('Answer to');
  });

  it('shows an anonymous caller nothing of a context whose id can be guessed', async () => {
    await app.send('discount', { contextId: 'lobby' });
    expect(statusText(await app.send('yes', { contextId: 'lobby' }))).not.toContain('Approve');
  });

  it('keeps the marker on the whole question when it says what else is open', async () => {
    const say = conversation();
    await say('discount');
    const { status } = await say('cancel');
    const { promptLength } = (status.message!.metadata as any).question;
    expect(status.message!.parts[0]!.text!.slice(0, promptLength)).toMatch(/^Your message[^]*can go on\.$/);
  });
});

describe('plain answers', () => {
  it.each([
    ['Approve.', 'approve'],
    ['"No", thanks', 'reject'],
    ['nope', 'reject'],
  ])('takes %j for its data, with only a context id too', async (words, decision) => {
    const say = conversation();
    await say('review');
    expect(result(await say(words))).toBe(said('review', { decision }));
  });

  it.each(['yes', 'approve?', 'do not approve', 'constructor'])('asks again after %j', async (words) => {
    const { id } = await app.send('review');
    expect(statusText(await app.send(words, { taskId: id }))).toContain('one of: approve, no, or JSON');
  });

  it('are not taken for a question that the conversation has moved on from', async () => {
    const say = conversation();
    const { id } = await say('review');
    await app.tasks.wait((await say('list')).id);
    expect(statusText(await say('approve'))).toContain(`"Answer to ${id}:"`);
  });

  it('are not taken where another question could be meant', async () => {
    const say = conversation();
    const { id } = await say('review');
    await say('greet');
    await say('no');
    expect(kindOf(await app.get(id))).toBe('ask');
  });
});

describe('an agent with a default skill', () => {
  // prettier-ignore
  @Controller()
  class Chat {
    @AgentSkill({ description, default: true }) chat(@TextPart() text: string, @DataPart({ type: AnyJson, optional: true }) data: unknown) { return said('chat', data ?? text); }
  }

  it('keeps every message that it got before', async () => {
    const agent = await startApp({ controllers: [Shop, Chat] });
    const say = conversation(agent);
    for (const words of ['cancel', `Explain ${ACME}`])
      expect(result(await say(words))).toBe(said('chat', words));
    await agent.close();
  });

  it("gives free text to the one open question with answersWithoutTaskId: 'always'", async () => {
    const agent = await startApp({ controllers: [Shop, Chat], agent: { answersWithoutTaskId: 'always' } });
    const contextId = randomUUID();
    const say = (words: string, skillId?: string) => agent.send(words, { contextId, skillId });
    await say('Hi', 'audit');
    await say('Hi', 'greet');
    expect(result(await say('Hi', 'echo'))).toBe('echo "Hi"');
    expect(result(await say('Ann'))).toBe('greet "Ann"');
    expect(result(await say('Ann'))).toBe('chat "Ann"');
    await agent.close();
  });
});

describe.each<[string, (text: string) => Said]>([
  ["ADK's sub-agent", (text) => [{ text }, ...TRANSFER]],
  ["ADK's sub-agent, after other agents have spoken", (text) => [...TRANSFER, ...QUOTE, { text }]],
  [
    "Mastra's sub-agent",
    (text) => `Context:\nuser: ${JSON.stringify([{ type: 'text', text }])}\n\nuser: ${text}`,
  ],
])('words that %s wraps in the conversation so far', (_, wrap) => {
  it.each([
    [[`Please score this lead: ${ACME}`], { data: { score: 40 } }],
    [['Hello', `score-lead ${ACME}`], { data: { score: 40 } }],
    [['Hello', 'cancel', 'It is {"orderId":7}'], { text: 'cancel {"orderId":7}' }],
    [['discount', '{"approved":false}'], { text: 'discount {"approved":false}' }],
    [['review', 'approve'], { text: 'review {"decision":"approve"}' }],
    [['greet', 'Answer to <id>: Ann'], { text: 'greet "Ann"' }],
  ])('reach the result: %j', async (turns, part) => {
    const say = conversation();
    let task: Task | undefined;
    for (const words of turns) task = await say(wrap(words.replace('<id>', task?.id ?? '')));
    expect(responseOf(task!)).toContainEqual(expect.objectContaining(part));
  });

  it('reach a skill that takes text whole', async () => {
    const sent = wrap('Hi');
    const whole = typeof sent === 'string' ? sent : partsToText(sent);
    expect(result(await app.send(sent, { skillId: 'echo' }))).toBe(said('echo', whole));
  });
});

describe('what frameworks send', () => {
  it('gives text to a caller that began in text, and answers with text and data', async () => {
    const { id } = await app.send('score-lead');
    const task = await app.send([{ text: 'Here' }, { data: JSON.parse(ACME) }], { taskId: id });
    expect(JSON.parse(responseOf(task)!.find(({ text }) => text)!.text!)).toEqual({ score: 40 });
  });

  const post = (path: string, method: string, params: object) =>
    fetch(app.url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 'r1', method, params }),
    });
  const message = { kind: 'message', messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'list' }] };

  it.each(['/v1/message:stream', '/v1/message:send'])(
    'answers a JSON-RPC envelope at %s in kind',
    async (path) => {
      expect(await (await post(path, 'message/send', { message })).json()).toMatchObject({
        id: 'r1',
        result: { kind: 'task', status: { state: 'completed' } },
      });
      expect(await (await post(path, 'message/stream', { message })).text()).toMatch(
        /"id":"r1".*"final":true/,
      );
    },
  );

  it('performs no other operation at the URL of a send', async () => {
    const { id } = await app.send('discount');
    expect((await post('/v1/message:send', 'tasks/cancel', { id })).status).toBe(400);
    expect(kindOf(await app.get(id))).toBe('ask');
  });

  it('says "not found" of a task that is not', async () => {
    await expect(app.get(randomUUID())).rejects.toThrow(/not found/);
  });
});

it('a free-text answer from ADK reaches ask without its transcript', async () => {
  const { id } = await app.send('Hello', { skillId: 'greet' });
  const task = await app.send([...QUOTE, { text: 'Ann' }, ...TRANSFER], { taskId: id });
  expect(result(task)).toBe(
    result(await app.send('Ann', { taskId: (await app.send('Hello', { skillId: 'greet' })).id })),
  );
  expect(result(task)).toContain('Ann');
});
