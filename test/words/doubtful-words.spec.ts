import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, TaskContext, type AgentOptions } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type Said, type TestApp } from '../support/app.js';
import { said } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const Transfer = z.object({ to: z.string(), amount: z.number() });
const TRANSFER = '{"to": "bob", "amount": 100}';
let done: string[];
let held: ReturnType<typeof gate> | undefined;
let app: TestApp;

@Controller()
class Desk {
  @AgentSkill({ description: 'Sends money.' })
  async remit(@DataPart(Transfer) { to, amount }: z.infer<typeof Transfer>) {
    await held;
    done.push(`${amount} to ${to}`);
  }

  @AgentSkill({ description: 'Fills a wallet.' })
  async topUp(@CurrentTask() task: TaskContext) {
    done.push(`topped up ${(await task.ask('How much?', z.object({ amount: z.number() }))).amount}`);
  }

  @AgentSkill({ description: 'Gives a tip.' })
  async tip(@CurrentTask() task: TaskContext) {
    done.push(`tipped ${await task.ask('How much?', z.number())}`);
  }
}

async function start(agent?: Partial<AgentOptions>) {
  [app, done] = [await startApp({ controllers: [Desk], agent }), []];
}
afterEach(() => app.close());

describe.each([undefined, 'remit'])('JSON in a sentence, for the skill %s,', (skillId) => {
  it.each([
    `Do not send ${TRANSFER}`,
    `Please cancel the transfer ${TRANSFER}`,
    `I already sent ${TRANSFER} yesterday, has it arrived?`,
    `What would the fee be for ${TRANSFER}?`,
    `${TRANSFER} shouldn’t go out.`,
    `No envíes ${TRANSFER}`,
    `Не отправляй ${TRANSFER}`,
    `Bitte NICHT ${TRANSFER} ausführen`,
    `Ne pas envoyer : ${TRANSFER}`,
    `不要发送${TRANSFER}`,
    `❌ ${TRANSFER}`,
  ])('needs a yes in: %s', async (words) => {
    await start();
    const asked = await app.send(words, { skillId });
    expect([done, said(asked)]).toEqual([[], expect.stringContaining('Answer "yes"')]);
    await app.send('yes', { taskId: asked.id });
    expect(done).toEqual(['100 to bob']);
  });

  it.each([
    `Can you send ${TRANSFER}?`,
    `I do not have cash. Send ${TRANSFER}. Do not wait.`,
    `For invoice no 12, please send our supplier this: ${TRANSFER}`,
    `Bitte ${TRANSFER} ausführen`,
    `No rush, please send ${TRANSFER}`,
    `Registre no sistema ${TRANSFER}`,
    `特別転送${TRANSFER}`,
    `Here it is: ${TRANSFER}, thanks`,
  ])('runs in: %s', async (words) => {
    await start();
    await app.send(words, { skillId });
    expect(done).toEqual(['100 to bob']);
  });
});

it.each([
  ['credit-note', 'Do not send', false],
  ['pay-international', 'Skicka inte', false],
  ['cancel-transfer', 'Please cancel', true],
  ['cancelTransfer', 'Please cancel', true],
])('overlooks only a whole word of the skill’s id: %s, %s', async (id, words, runs) => {
  @Controller()
  class Named {
    @AgentSkill({ id, description: 'Does as its id says.' })
    run(@DataPart(Transfer) _transfer: unknown) {
      return 'Done.';
    }
  }
  app = await startApp({ controllers: [Named] });
  expect(said(await app.send(`${words} ${TRANSFER}`, { skillId: id }))).toContain(
    runs ? 'Done.' : 'Answer "yes"',
  );
});

it.each<[string, string, z.ZodType]>([
  ['1.000', 'two ways', z.int().nullable()],
  ['1.000', 'two ways', z.number().meta({ id: 'Amount' })],
  ['1.000', 'two ways', z.union([z.number().min(0), z.literal('all')])],
  ['```12 500```', 'has to be data', z.number()],
  ['```12.50```', 'Got 12.5', z.number()],
  ['Here:\n```json\n1234\n```', 'must be a string', z.string()],
])('reads a number in the answer %j as it was meant, or asks again: %s', async (words, expected, schema) => {
  @Controller()
  class Asking {
    @AgentSkill({ description: 'Asks.' })
    async ask(@CurrentTask() task: TaskContext) {
      return `Got ${JSON.stringify(await task.ask('Which?', schema))}`;
    }
  }
  app = await startApp({ controllers: [Asking] });
  const { id } = await app.send('Go.');
  expect(said(await app.send(words, { taskId: id }))).toContain(expected);
});

it('takes no footnote for the source of data that came in a file', async () => {
  await start();
  const file = { raw: btoa(TRANSFER), mediaType: 'application/json' };
  await app.send([{ text: 'As agreed [1]' }, file], { skillId: 'remit' });
  expect(done).toEqual(['100 to bob']);
});

describe('new JSON with no task id, while input waits for a yes,', () => {
  const CORRECTED = '{"to": "bob", "amount": 50}';
  async function propose(words: Said = `What if ${TRANSFER}`) {
    await start();
    const { id, contextId } = await app.send(words, { contextId: randomUUID() });
    return { id, say: (next: Said, skillId?: string) => app.send(next, { contextId, skillId }) };
  }

  it.each<[Said, string?]>([
    [CORRECTED],
    [CORRECTED, 'remit'],
    [[{ data: JSON.parse(CORRECTED) }]],
    [`remit ${CORRECTED}`],
  ])(
    'is a task of its own, and no bare yes then approves the first as well: %j',
    async (...[words, skillId]) => {
      const { id, say } = await propose();
      expect((await say(words, skillId)).id).not.toBe(id);
      await say('yes');
      await say('yes');
      expect(done).toEqual(['50 to bob']);
    },
  );

  it('lets a yes approve neither where both wait for one, and says how to choose', async () => {
    const { id, say } = await propose();
    await say(`Not that, ${CORRECTED}`);
    expect([said(await say('yes')), done]).toEqual([expect.stringContaining(`"Answer to ${id}:"`), []]);
  });

  it.each([undefined, 'remit'])(
    'lets no yes approve the first where it is incomplete (skill: %s)',
    async (skillId) => {
      const { say } = await propose();
      await say([{ data: { amount: 50 } }], skillId);
      await say('yes');
      expect(done).toEqual([]);
    },
  );

  it('lets no bare yes approve the first while the second is still running', async () => {
    const { id, say } = await propose();
    const { contextId } = await app.get(id);
    held = gate();
    const configuration = { returnImmediately: true };
    await app.send([{ data: JSON.parse(CORRECTED) }], { contextId, skillId: 'remit', configuration });
    expect(said(await say('yes'))).toContain(`"Answer to ${id}:"`);
    held.open();
    await say(`Answer to ${id}: yes`);
    expect(done).toEqual(['50 to bob', '100 to bob']);
  });
});

it('picks no skill by the JSON in a sentence for which the router has found none', async () => {
  await start({ router: { route: () => undefined } });
  expect([said(await app.send(`Is ${TRANSFER} a lot?`)), done]).toEqual([
    expect.stringContaining('Which skill'),
    [],
  ]);
});

it('does not give an earlier question the field that the latest has asked for', async () => {
  await start();
  const contextId = randomUUID();
  await app.send('top-up', { contextId });
  await app.send('remit {"to": "cat"}', { contextId });
  const { status } = await app.send('{"amount": 500}', { contextId });
  expect([status.state, done]).toEqual(['TASK_STATE_INPUT_REQUIRED', []]);
});

it('asks again for a number whose dot may stand for thousands', async () => {
  await start();
  for (const answer of ['1.000', '1.0850', '0.125', [{ data: 1.085 }]])
    await app.send(answer, { taskId: (await app.send('tip')).id });
  expect(done).toEqual(['tipped 1.085', 'tipped 0.125', 'tipped 1.085']);
});
