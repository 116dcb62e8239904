import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule } from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';
import { sqliteStore } from 'nest-a2a/sqlite';
import { testClient } from 'nest-a2a/testing';
import { modelPlanner, type Planner } from './planner.js';
import { PLANNER, travelAgent, TravelModule } from './travel.agent.js';

let directory: string;
let app: INestApplication | undefined;

/** Starts the agent, or starts it again on the same files. */
async function start(planner?: Planner): Promise<AgentClient> {
  await app?.close();
  const store = sqliteStore({ path: join(directory, 'tasks.sqlite') });
  const builder = Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [travelAgent], store }), TravelModule],
  });
  if (planner) builder.overrideProvider(PLANNER).useValue(planner);
  app = (await builder.compile()).createNestApplication(new FastifyAdapter());
  return testClient(app);
}

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'travel-'));
  Object.assign(process.env, { DATA_DIR: directory, DATABASE_URL: '', TRAVEL_MODEL: '' });
});

afterEach(async () => {
  await app?.close();
  app = undefined;
  rmSync(directory, { recursive: true });
});

describe('the travel agent', () => {
  it('gives a plan to read, which "on a budget" does not turn into a price', async () => {
    const travel = await start();
    const { text, data } = await travel.send('A weekend in paris from london, on a budget. I like gardens.');

    expect(text).toMatch(/2-day trip to Paris from London.*Auberge du Quai.*Day 1: Luxembourg Gardens/s);
    expect(data).toBeUndefined();
  });

  it('gives a file to save', async () => {
    const travel = await start();
    const { task, files, text } = await travel.send('London to Paris, as a file I can download');

    expect(task?.artifacts?.map(({ artifactId }) => artifactId)).toEqual(['file-0', 'response']);
    expect(files).toMatchObject([{ name: 'itinerary.md', mediaType: 'text/markdown' }]);
    expect(await files[0]!.text()).toBe(text);
  });

  it('gives the cost as text and data, in the response and in the completed message', async () => {
    const travel = await start();
    const { task } = await travel.send('How much is one day in Rome from Paris?');

    const cost = { flight: 140, hotel: 150, activities: 110, total: 400 };
    const parts = [{ text: expect.stringContaining('$400') }, { data: cost }];
    expect(task).toMatchObject({
      artifacts: [{ artifactId: 'response', parts }],
      status: { message: { parts } },
    });
  });

  it('keeps the trip across turns, and nothing of the last result', async () => {
    const travel = await start();
    const { contextId } = await travel.send('Export two days in Rome from London, luxury');
    const cost = await travel.send('What does it cost?', { contextId });
    const longer = await travel.send('Make it five days in Paris', { contextId });

    expect(cost.data).toMatchObject({ destination: 'Rome', hotel: 1040 });
    expect(longer.text).toMatch(/5-day trip to Paris from London.*luxury/s);
    expect(longer.data).toBeUndefined();
  });

  it('asks for an unknown city and a missing one, across a restart', async () => {
    let travel = await start();
    const { task, question } = await travel.send('Two days in Atlantis');
    const taskId = task!.id;
    expect(question?.text).toMatch(/"Atlantis".*Where would you like to go/);
    expect((await travel.send('rome, then', { taskId })).question?.text).toContain('leaving from');
    expect((await travel.send('Boston', { taskId })).question?.text).toContain('"Boston"');

    travel = await start();
    expect((await travel.send('From Paris', { taskId })).text).toContain('2-day trip to Rome from Paris');
  });

  it('takes an answer that comes with the context but no task', async () => {
    const travel = await start();
    const { contextId } = await travel.send('A week in Rome');
    expect((await travel.send('London.', { contextId })).text).toContain('7-day trip to Rome from London');
  });

  it('asks about a length that it cannot plan', async () => {
    const travel = await start();
    const { question } = await travel.send('Ninety days in Rome from Paris');
    expect((await question!.answer('four')).text).toContain('4-day trip');
  });

  it.each([
    ['3 days in Rome', ['Actually make it Paris, from London'], '3-day trip to Paris from London'],
    ['3 days in Rome', ['Paris, from London, for a week'], '7-day trip to Paris from London'],
    ['3 days in Rome', ['Actually, Paris', 'Paris', 'London'], '3-day trip to Paris from London'],
    ['3 days in Rome', ['From London to Tokyo', 'Paris'], '3-day trip to Paris from London'],
    ['3 days in Atlantis from London', ['Rome, from Paris'], '3-day trip to Rome from Paris'],
    ['Rome from London for a month', [], '30-day trip to Rome from London'],
    ['A few days in Rome from London', ['dunno', '4 days in Paris'], '4-day trip to Paris from London'],
    ['Rome from London, Monday to Friday', ['a week'], '7-day trip to Rome from London'],
  ])('plans %j, answered with %j, as a %s', async (request, answers, plan) => {
    let reply = await (await start()).send(request);
    for (const answer of answers) reply = await reply.question!.answer(answer);
    expect(reply.text).toContain(plan);
  });

  it('lets a model drive the same tools', async () => {
    const model = fakeModel()
      .respondWithTools([{ name: 'confirm_trip', args: { to: 'Rome', days: 1 } }])
      .respond((messages) => {
        const args = JSON.parse(messages.at(-1)!.text);
        return new AIMessage({ content: '', tool_calls: [{ id: 'price', name: 'price_trip', args }] });
      })
      .respond(new AIMessage('About $400.'));
    const travel = await start(modelPlanner(model));

    const { question } = await travel.send('What does a day in Rome cost?');
    expect(await question!.answer('Paris')).toMatchObject({ text: 'About $400.', data: { total: 400 } });
  });

  it('does not start with a TRAVEL_MODEL that cannot be loaded', async () => {
    process.env.TRAVEL_MODEL = 'no-such-model';
    await expect(start()).rejects.toThrow(/TRAVEL_MODEL is "no-such-model".*provider/s);
  });
});
