import { content } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { z } from 'zod';
import { caller } from '../support/app.js';
import { skillApp, type SkillApp } from '../support/skill-app.js';

const seen: unknown[] = [];
let agent: SkillApp;
beforeAll(async () => {
  agent = await skillApp(async (task, data) => {
    if (data === 'metadata') return content({ text: 'Done.', metadata: { limit: NaN } });
    if (data === 'parts') return content({ parts: [{ data: { limit: NaN } }] });
    seen.push(data ?? (await task.ask('Which limit?', z.object({ limit: z.any() }))));
  });
});
afterAll(() => agent.app.close());

it.each<[string, unknown]>([
  ['NaN', NaN],
  ['Infinity', Infinity],
  ['an invalid Date', new Date('never')],
  ['a Set', new Set([1])],
  ['a Promise', Promise.resolve(1)],
  ['an item that is undefined', [undefined]],
])('refuses to send or to answer with %s, which JSON would change', async (what, limit) => {
  const client = connectAgent({ url: agent.url });
  await expect(client.send({ data: { limit } })).rejects.toThrow(`has ${what}`);
  await expect(client.send({ parts: [{ data: { limit } as never }] })).rejects.toThrow(`has ${what}`);
  const { id } = await caller(agent.url).send('Begin.');
  await expect(agent.tasks.answer(id, { data: { limit } })).rejects.toThrow(`has ${what}`);
  expect(seen).toEqual([]);
});

it.each(['metadata', 'parts'])('fails a task whose result has NaN in its %s', async (data) => {
  expect((await caller(agent.url).send([{ data }])).status.state).toBe('TASK_STATE_FAILED');
});
