import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { AgentSkill, DataPart } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';

const Claim = z.object({ ref: z.string(), euros: z.number(), payee: z.object({ iban: z.string().min(2) }) });

@Controller()
class Claims {
  @AgentSkill({ description: 'Files a claim.' })
  claim(@DataPart(Claim) { ref }: z.infer<typeof Claim>): string {
    return ref;
  }
}

let app: TestApp;
beforeAll(async () => void (app = await startApp({ controllers: [Claims] })));
afterAll(() => app.close());

const car = { ref: 'car', euros: 300, payee: { iban: 'DE1' } };

it.each<[string, object, object, boolean]>([
  ['adds what was missing', { ...car, euros: undefined }, car, true],
  ['changes what was wrong', { ...car, euros: 'many' }, car, true],
  ['changes what was wrong inside a field', { ...car, payee: { iban: '' } }, car, true],
  ['changes what was right', { ...car, euros: undefined }, { ...car, ref: 'roof' }, false],
])(
  'data with no task id corrects an open task only where it changes no more: it %s',
  async (_, first, second, corrects) => {
    const contextId = randomUUID();
    const asked = await app.send([{ data: first }], { contextId });
    const next = await app.send([{ data: second }], { contextId });
    expect([asked.status.state, next.status.state, next.id === asked.id]).toEqual([
      'TASK_STATE_INPUT_REQUIRED',
      'TASK_STATE_COMPLETED',
      corrects,
    ]);
  },
);
