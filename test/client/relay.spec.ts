import { content } from 'nest-a2a';
import { type AgentClient, type AgentReply, connectAgent } from 'nest-a2a/client';
import { readInputRequest, STRUCTURED_INPUT } from '../../libs/a2a/src/wire/extensions/structured-input.js';
import { legacyCard, legacyTask, type ScriptedPeer, scriptedPeer } from '../support/scripted-peer.js';
import { skillApp, type SkillApp } from '../support/skill-app.js';

const schema = { type: 'object', properties: { approved: { type: 'boolean' } } };
const tagged = (data: object, tag: object) => ({ data, metadata: { [STRUCTURED_INPUT]: { ...tag } } });

/** What the child says to each message in turn. After the last it completes. */
let questions: object[][];
let child: ScriptedPeer;
let parent: SkillApp;
let caller: AgentClient;
beforeAll(async () => {
  let current: object;
  child = await scriptedPeer(legacyCard, ({ method }) => {
    if (method !== 'message/send') return current;
    const parts = questions.shift()?.map((part) => ({ kind: 'data', ...part }));
    const message = { kind: 'message', role: 'agent', messageId: `m-${questions.length}`, parts };
    return (current = parts ? legacyTask('input-required', {}, { message }) : legacyTask('completed'));
  });
  const client = connectAgent({ url: child.url });
  parent = await skillApp(async (task) => (await client.send('Charge', { parent: task })).state);
  caller = connectAgent({ url: parent.url });
});
afterAll(async () => {
  await parent.app.close();
  await child.close();
});

const form = (tag: object = {}) => tagged(schema, { type: 'input_schema', ...tag });
const errors = tagged({ valid: false, errors: [{ error: 'too late' }] }, { type: 'validation_error' });
const formOf = ({ task }: AgentReply) => readInputRequest(task!.status.message!.parts)!;
const lastTag = () =>
  child.calls.findLast(({ method }) => method === 'message/send').params.message.parts[0].metadata[
    STRUCTURED_INPUT
  ];

function answer(reply: AgentReply, answered_by?: string): Promise<AgentReply> {
  const tag = { type: 'structured_input', id: formOf(reply).id, ...(answered_by && { answered_by }) };
  return reply.question!.answer(content({ parts: [tagged({ approved: true }, tag) as any] }));
}

it.each([undefined, 'person', 'policy', 'agent'])(
  'answered_by %s goes down unchanged',
  async (answeredBy) => {
    questions = [[form({ id: 'charge-1' })]];
    await answer(await caller.send('Go'), answeredBy);
    expect(lastTag()).toEqual({ type: 'structured_input', id: 'charge-1', answered_by: answeredBy });
  },
);

it('a reserved answer_from goes up unchanged, and the child judges who answered', async () => {
  questions = [[form({ id: 'charge-1', answer_from: 'owner' })]];
  const asked = await caller.send('Go');
  expect(formOf(asked)).toMatchObject({ answerFrom: 'owner', askedBy: 'Ferry' });
  await expect(answer(asked, 'policy')).resolves.toMatchObject({ text: 'TASK_STATE_COMPLETED' });
  expect(lastTag().answered_by).toBe('policy');
});

it("the app's answer to a question for a person counts as a person's", async () => {
  questions = [[form({ answer_from: 'person' })]];
  const { task } = await caller.send('Go');
  await parent.tasks.answer(task!.id, { data: { approved: true } });
  await expect(caller.wait(task!.id)).resolves.toMatchObject({ text: 'TASK_STATE_COMPLETED' });
  expect(lastTag().answered_by).toBe('person');
});

it.each([
  ['with ids', [[form({ id: 'a' })], [form({ id: 'a' })], [form({ id: 'b' })]]],
  ['with none', [[form()], [form(), errors], [form()]]],
])('a repeated question keeps its id and the next gets another, from a child %s', async (_, script) => {
  questions = [...script];
  const first = await caller.send('Go');
  const repeated = await answer(first);
  const next = await answer(repeated);
  expect(formOf(repeated).id).toBe(formOf(first).id);
  expect(formOf(next).id).not.toBe(formOf(first).id);
  await expect(answer(next)).resolves.toMatchObject({ text: 'TASK_STATE_COMPLETED' });
});
