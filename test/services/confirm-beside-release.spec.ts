import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Controller } from '@nestjs/common';
import { IsInt } from 'class-validator';
import { AgentSkill, DataPart, partsToText, type SkillRouter } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { releaseDirectory } from '../../scripts/release.mjs';
import { caller, startApp, type Said, type TestApp } from '../support/app.js';
import { responseOf } from '../support/rebuild.js';

class Order {
  @IsInt() orderId!: number;
}

@Controller()
class Skills {
  @AgentSkill({ description: 'Purges.', confirm: true })
  purge(@DataPart({ optional: true }) data: Order) {
    return `purged ${JSON.stringify(data)}`;
  }
}

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
let today: TestApp;
let child: ChildProcess;
let release: ReturnType<typeof caller>;

beforeAll(async () => {
  const path = join(directory, 'tasks.db');
  const router: SkillRouter = {
    route: () => undefined,
    extract: ({ message }) => ({ orderId: partsToText(message.parts).includes('seven') ? 7 : 'unclear' }),
  };
  today = await startApp({
    controllers: [Skills],
    agent: { router },
    options: { store: sqliteStore({ path }) },
  });
  child = fork(join(__dirname, '../fixtures/released-agent.mjs'), [await releaseDirectory(), path]);
  release = caller((await once(child, 'message'))[0]);
}, 300_000);

afterAll(async () => {
  child.kill();
  await today.close();
  rmSync(directory, { recursive: true });
});

it('has a process of the first release run nothing on a task that awaits a yes, and leave it answerable', async () => {
  expect(responseOf(await release.send('Its own task'))).toEqual([{ text: 'the release ran on undefined' }]);

  const { id: taskId } = await today.send('Purge order seven');
  const answers: Said[] = ['no', 'yes', '{}', [{ data: null }], [{ data: { confirmed: true } }]];
  for (const answer of answers)
    expect((await release.send(answer, { taskId })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(responseOf(await today.send('yes', { taskId }))).toEqual([{ text: 'purged {"orderId":7}' }]);
});

it('has it run nothing either while what a router read is invalid', async () => {
  const { id: taskId } = await today.send('Purge that one');
  expect((await release.send('Hm', { taskId })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  await today.send('Number seven', { taskId });
  expect(responseOf(await today.send('yes', { taskId }))).toEqual([{ text: 'purged {"orderId":7}' }]);
});
