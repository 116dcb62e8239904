import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Body, Controller, Get, Post } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  firstDataPart,
  memoryStore,
  partsToText,
  RouteSkill,
  TaskContext,
  type Cluster,
  type Task,
} from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

const description = 'For tests.';
const resultOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);
const statusOf = (task: Task) => partsToText(task.status.message?.parts ?? []);

describe('a secret in the input', () => {
  const password = 'correct"horse';
  class SignUp {
    @ApiProperty() email!: string;
    @ApiProperty({ writeOnly: true }) password!: string;
  }
  const Unlock = z.object({ door: z.string(), pin: z.string().meta({ format: 'password' }) });
  const Connection = z.object({
    bank: z.object({ loginPassword: z.string().meta({ id: 'Password' }).nullish() }),
    oldPasswords: z.array(z.string()),
    passwordPolicy: z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('strict') }),
      z.object({ kind: z.literal('none') }),
    ]),
    passwordHint: z.string().meta({ writeOnly: false }),
    passwordKind: z.enum(['typed', 'made']),
  });

  @Controller()
  class Accounts {
    @Post('accounts')
    @RouteSkill({ description })
    signUp(@Body() body: SignUp) {
      return { isRight: body.password === password };
    }

    @AgentSkill({ description })
    async unlock(@DataPart(Unlock) { door, pin }: z.infer<typeof Unlock>, @CurrentTask() task: TaskContext) {
      const checks = await task.step('check', () => ++checked);
      await task.ask('Now?');
      return { door, checks, isRight: pin === password };
    }

    @AgentSkill({ description })
    connect(@DataPart(Connection) { bank }: z.infer<typeof Connection>) {
      return { isRight: bank.loginPassword === password };
    }

    @AgentSkill({ description })
    async approve(@DataPart(Unlock) input: z.infer<typeof Unlock>, @CurrentTask() task: TaskContext) {
      const asked = [
        task.ask('Now?', { about: input }),
        task.assign('Sure?', z.boolean(), { to: 'ann', about: [input] }),
      ];
      return (await Promise.allSettled(asked)).map((one: any) => one.reason.message).join();
    }

    @AgentSkill({ description })
    async hash(@DataPart(Unlock) { door, pin }: z.infer<typeof Unlock>, @CurrentTask() task: TaskContext) {
      createHash('sha256').update(pin);
      await task.step('reserve', () => 1, { undo: () => undone.push(door) });
      await task.ask('Now?');
    }

    @AgentSkill({ description })
    async rent(@DataPart(Unlock) input: z.infer<typeof Unlock>, @CurrentTask() task: TaskContext) {
      const { door, pin: code } = input;
      const asked = task.ask('Now?');
      const undos = {
        door: () => door,
        field: () => `${input.pin}`,
        whole: () => JSON.stringify(input),
        copy: () => code.trim(),
      };
      for (const [name, undo] of Object.entries(undos))
        await task.step(name, () => 1, { undo: () => undone.push(undo()) });
      await asked;
    }
  }

  const undone: string[] = [];
  let checked = 0;
  let app: TestApp;
  let folder: string;
  beforeEach(async () => {
    folder = mkdtempSync(join(tmpdir(), 'secrets-'));
    app = await startApp({
      controllers: [Accounts],
      options: { store: sqliteStore({ path: join(folder, 'tasks.db') }) },
    });
  });
  afterEach(() => rmSync(folder, { recursive: true }));

  /** All that callers, operators and the disk have. */
  async function allThatIsKept(): Promise<string> {
    const { records } = await app.tasks.list({});
    const shown = await Promise.all(
      records.map(({ task }) => Promise.all([app.get(task.id), app.tasks.get(task.id)])),
    );
    await app.close();
    return (
      JSON.stringify(shown) +
      readdirSync(folder)
        .map((name) => readFileSync(join(folder, name), 'latin1'))
        .join()
    );
  }

  it('reaches the handler, and is neither stored nor shown, however it comes', async () => {
    const data = { email: 'ana@example.com', password };
    const json = JSON.stringify(data);
    for (const part of [
      { data },
      { text: json },
      { text: `Sign me up: ${json}` },
      { raw: btoa(json), mediaType: 'application/json' },
    ])
      expect(resultOf(await app.send([part], { skillId: 'sign-up' }))).toEqual({ isRight: true });
    await app.send([{ data: { password } }], { skillId: 'sign-up' });
    await app.send(json.slice(0, -1), { skillId: 'sign-up' });
    await app.send([{ data: { password, a: 1, b: 2 } }]);
    const kept = await allThatIsKept();
    expect(kept).toContain('ana@example.com');
    expect(kept).not.toContain('horse');
    expect(kept).not.toContain(btoa(json));
  });

  it('is known by its name, at any depth and for any skill, unless that is ruled out', async () => {
    const data = {
      bank: { loginPassword: password },
      oldPasswords: ['old horse'],
      passwordPolicy: { kind: 'strict' },
      passwordHint: 'stable',
      passwordKind: 'typed',
    };
    expect(resultOf(await app.send([{ data }], { skillId: 'connect' }))).toEqual({ isRight: true });
    expect(new Set((await allThatIsKept()).match(/horse|"strict"|stable|typed/g))).toEqual(
      new Set(['"strict"', 'stable', 'typed']),
    );
  });

  it('is refused in what a question is about', async () => {
    const task = await app.send([{ data: { door: 'front', pin: password } }], { skillId: 'approve' });
    expect(partsToText(task.artifacts![0]!.parts)).toMatch(/of ask.*secret "pin".*of assign.*secret "pin"/);
    expect(await allThatIsKept()).not.toContain('horse');
  });

  it('lets an undo be found below code that needs it to be a string', async () => {
    const { id } = await app.send([{ data: { door: 'back', pin: password } }], { skillId: 'hash' });
    await app.tasks.cancel(id);
    await eventually(async () => expect(undone.splice(0)).toEqual(['back']));
    await app.close();
  });

  it('stops an undo that would send its mask, and no other', async () => {
    const { id } = await app.send([{ data: { door: 'front', pin: password } }], { skillId: 'rent' });
    await app.tasks.cancel(id);
    await eventually(async () => expect(undone).toEqual(['front']));
    const failed = { undo: 'failed', undoError: expect.stringContaining('uses a secret') };
    expect((await app.tasks.get(id))!.steps!.slice(1)).toMatchObject([failed, failed, failed]);
    expect((await app.get(id)).status.message!.metadata).toEqual({ mayBeDone: true });
    await app.close();
  });

  it('is asked for by a run that needs it again, which keeps its steps, its answers and the rest of its input', async () => {
    const { id } = await app.send([{ data: { door: 'front', pin: password } }], { skillId: 'unlock' });
    expect(statusOf(await app.send('yes', { taskId: id }))).toContain('send again: pin');
    expect(statusOf(await app.send([{ data: { door: 'back' } }], { taskId: id }))).toContain('still missing');
    const done = await app.send([{ data: { door: 'back', pin: password } }], { taskId: id });
    expect(resultOf(done)).toEqual({ door: 'front', checks: 1, isRight: true });
    expect(await allThatIsKept()).not.toContain('horse');
  });
});

it('keeps a task for its skill’s keepMs, be that shorter or longer than retention says', async () => {
  @Controller()
  class Kept {
    @AgentSkill({ description, keepMs: 0 }) brief() {}
    @AgentSkill({ description, keepMs: Infinity }) lasting() {}
    @AgentSkill({ description }) usual() {}
    @Get('read') @RouteSkill({ description }) read() {}
  }
  const app = await startApp({
    controllers: [Kept],
    options: { retention: { finishedMs: 2 * 60 * 60 * 1000 } },
  });
  for (const skillId of ['brief', 'lasting', 'usual', 'read']) await app.send('Go.', { skillId });
  const now = Date.now();
  const clock = jest.spyOn(Date, 'now');
  try {
    for (const [minutes, left] of [
      [1, ['lasting', 'read', 'usual']],
      [61, ['lasting', 'usual']],
      [121, ['lasting']],
    ] as const) {
      const began = performance.now();
      clock.mockImplementation(() => Math.floor(now + minutes * 60_000 + performance.now() - began));
      const skills = async () => (await app.tasks.list({})).records.map(({ skillId }) => skillId!).sort();
      await eventually(async () => expect(await skills()).toEqual(left));
    }
  } finally {
    clock.mockRestore();
    await app.close();
  }
});

it('runs a queued skill where its secret is, and queues it where there is none', async () => {
  const Job = z.object({ pin: z.string().meta({ writeOnly: true }).optional() });
  @Controller()
  class Jobs {
    @AgentSkill({ description, queue: true })
    work(@DataPart(Job) { pin }: z.infer<typeof Job>) {
      return { digits: pin?.length ?? 0 };
    }
  }
  let member: Parameters<Cluster['start']>[0];
  const queued: string[] = [];
  const nothing = async () => undefined;
  const cluster: Cluster = {
    available: true,
    start: async (given) => void (member = given),
    queueRun: async (_, { id }) => void (queued.push(id), setImmediate(() => void member.run(id))),
    queueDelivery: nothing,
    wake() {},
    follow: async () => false,
    pause: nothing,
    close: nothing,
  };
  const app = await startApp({ controllers: [Jobs], options: { cluster, store: memoryStore() } });
  const tasks = [await app.send([{ data: { pin: '4711' } }]), await app.send([{ data: {} }])];
  await app.close();
  expect([tasks.map(resultOf), queued]).toEqual([[{ digits: 4 }, { digits: 0 }], [tasks[1]!.id]]);
});
