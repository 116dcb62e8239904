import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, TaskContext, type AgentOptions } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { said } from '../support/handler-app.js';

const Transfer = z.object({ to: z.string(), amount: z.number() });
const TRANSFER = '{"to": "bob", "amount": 100}';
let done: string[];
let app: TestApp;

@Controller()
class Desk {
  @AgentSkill({ description: 'Sends money.' })
  remit(@DataPart(Transfer) { to, amount }: z.infer<typeof Transfer>) {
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
  ])('needs a yes in: %s', async (words) => {
    await start();
    const asked = await app.send(words, { skillId });
    expect([done, said(asked)]).toEqual([[], expect.stringContaining('Answer "yes"')]);
    await app.send('yes', { taskId: asked.id });
    expect(done).toEqual(['100 to bob']);
  });

  it.each([`Can you send ${TRANSFER}?`, `I do not have cash. Send ${TRANSFER}. Do not wait.`])(
    'runs in: %s',
    async (words) => {
      await start();
      await app.send(words, { skillId });
      expect(done).toEqual(['100 to bob']);
    },
  );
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
