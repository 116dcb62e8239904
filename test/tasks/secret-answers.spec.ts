import { randomUUID, scryptSync } from 'node:crypto';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  AuthRequiredException,
  CurrentTask,
  DataPart,
  memoryStore,
  partsToFiles,
  type TaskContext,
  type TaskStore,
} from 'nest-a2a';
import { connectAgent, defineSkill } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { childDigest } from '../../libs/a2a/src/client/calls/call-names.js';
import { digest } from '../../libs/a2a/src/tasks/format/index.js';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { HOUR, said, startHandlerApp, type HandlerApp } from '../support/handler-app.js';
import { crashingStore } from '../support/programs/crashing-store.js';
import { expireLease, sharedStore } from '../support/shared-store.js';
import { wrapStore } from '../support/unsteady-store.js';

const password = 'correct horse battery';
const Login = z.object({ user: z.string(), password: z.string().min(12) });
const Code = z.object({
  code: z
    .string()
    .regex(/^\d{6}$/)
    .meta({ writeOnly: true }),
});
const login = { user: 'ana', password };

let store: TaskStore;
let app: HandlerApp;
const others: TestApp[] = [];
beforeEach(async () => {
  app = await startHandlerApp({ store: (store = sharedStore()) });
});
afterEach(() => Promise.all([app, ...others.splice(0)].map((one) => one.close())));

const logOf = async (id: string, from = store) => (await from.read(id, 0, Infinity)).join();

it('gives the handler a secret in an answer, and stores it in no form', async () => {
  const json = JSON.stringify(login);
  for (const part of [{ data: login }, { text: json }, { text: `\`\`\`json\n${json}\n\`\`\`` }]) {
    const { id } = await app.run(async (task) => `${(await task.ask('Log in?', Login)).password.length}`);
    await app.send(`It is ${password}`, { taskId: id });
    await app.send([{ data: { password } }], { taskId: id });
    expect(said(await app.send([part], { taskId: id }))).toBe('21');
    expect(await logOf(id)).toContain('ana');
    expect(await logOf(id)).not.toContain('horse');
  }
});

it('asks again for the secrets of all answers at once, and for nothing else', async () => {
  const Pin = z.string().meta({ format: 'password' });
  const Ticket = Login.extend({ ref: z.string().default(() => randomUUID()) });
  const refs = new Set<string>();
  const { id } = await app.run(async (task) => {
    const first = await task.ask('Bank?', Ticket);
    refs.add(first.ref);
    const second = await task.ask('Tax office?', Login);
    const pin = await task.ask('PIN?', Pin);
    return [first.user, first.password[0], second.user, second.password[0], pin[0]].join();
  });
  const send = async (data: any) => said(await app.send([{ data }], { taskId: id }));
  expect(await send(login)).toContain('Tax office?');
  expect(await send({ user: 'bob', password: 'a staple horse' })).toContain(
    'send again: password (asked as "Bank?"); password_2 (asked as "Tax office?").',
  );
  expect(await send({ password })).toContain('still missing');
  expect(await send({ password, password_2: 'horse' })).toContain('12');
  expect(await send({ password, password_2: 'a staple horse', user: 'eve' })).toContain('PIN?');
  expect(await send('7301horse')).toContain('answer (asked as "PIN?")');
  const all = { password: 'my other horse', password_2: 'a staple horse', answer: '7301horse' };
  expect(await send(all)).toBe('ana,m,bob,a,7');
  expect(refs.size).toBe(1);
  expect(await logOf(id)).not.toContain('horse');
});

it('does not ask again for a one-time code that only its step reads', async () => {
  const { id } = await app.run(async (task) => {
    for (let isRight = false; !isRight;) {
      const given = await task.ask('Code?', Code);
      isRight = await task.step('verify', () => given.code === '730184');
    }
    await task.ask('Pay?');
    return task.step('pay', () => 'Paid.', { commit: true });
  });
  const send = async (data: any) => said(await app.send([{ data }], { taskId: id }));
  expect(await send({ code: '000000' })).toContain('Code?');
  expect(await send({ code: '730184' })).toContain('Pay?');
  expect(await send({ code: '730184' })).toContain('Pay?');
  expect(said(await app.send('yes', { taskId: id }))).toBe('Paid.');
  expect(await logOf(id)).not.toContain('"730184"');
});

it.each([true, false])(
  'asks again for a secret that a later step reads, and takes no words for it (used before: %s)',
  async (isUsed) => {
    const sent: string[] = [];
    const { id } = await app.run(async (task) => {
      const given = await task.ask('Log in?', Login.pick({ password: true }));
      if (isUsed) await task.step('check', () => given.password.length);
      await task.ask('Pay?');
      await task.step('pay', () => sent.push(given.password), { commit: true });
    });
    await app.send([{ data: { password } }], { taskId: id });
    expect(said(await app.send('yes', { taskId: id }))).toContain('send again: password');
    expect(said(await app.send('Stop, do not pay this!', { taskId: id }))).toContain('cancel the task');
    expect((await app.record(id)).steps!.length).toBe(isUsed ? 1 : 0);
    expect((await app.send([{ data: { password } }], { taskId: id })).status.state).toBe(
      'TASK_STATE_COMPLETED',
    );
    expect(sent).toEqual([password]);
  },
);

it('asks before a commit that reads the plain fields beside a secret, and not for a spent code', async () => {
  const paid = jest.fn();
  const { id } = await app.run(async (task) => {
    const sent = await task.ask('Code?', Code);
    await task.step('verify', () => sent.code);
    const given = await task.ask('Log in?', Login);
    await task.step('check', () => given.password.length);
    await task.ask('Pay?');
    return task.step('pay', () => (paid(), given.user), { commit: true });
  });
  for (const data of [{ code: '730184' }, login]) await app.send([{ data }], { taskId: id });
  expect(said(await app.send('yes', { taskId: id }))).toMatch(/again: password \(asked as "Log in\?"\)\./);
  expect([said(await app.send([{ data: { password } }], { taskId: id })), paid.mock.calls.length]).toEqual([
    'ana',
    1,
  ]);
});

it('hides only the secret of an answer, so that nothing else can be changed as it is sent again', async () => {
  const Transfer = z.object({ iban: z.string(), password: z.string(), confirm: z.string() });
  const { id } = await app.run(async (task) => {
    const { iban } = await task.ask('Transfer?', Transfer);
    return `${iban}: ${await task.ask('Remark?')}`;
  });
  const remark = 'Order 14040 gave {"password": 404}';
  await app.send([{ data: { iban: 'DE01', password: 'DE01', confirm: 'DE01' } }], { taskId: id });
  expect(said(await app.send(remark, { taskId: id }))).toMatch(/again: password .*; confirm/);
  const data = { iban: 'DE02', password, confirm: password };
  expect(said(await app.send([{ data }], { taskId: id }))).toBe(`DE01: ${remark}`);
});

describe('a commit that reads a spent answer', () => {
  const data = { code: '730184' };
  async function paying(pay: (given: object) => () => unknown) {
    const { id } = await app.run(async (task) => {
      const given = await task.ask('Code?', Code);
      await task.step('verify', () => given.code);
      await task.ask('Pay?');
      return task.step('pay', pay(given), { commit: true });
    });
    await app.send([{ data }], { taskId: id });
    await app.send('yes', { taskId: id });
    return id;
  }

  it('by name has the caller asked again before it begins', async () => {
    const pay = (given: any) => () => given.code;
    expect(said(await app.send([{ data }], { taskId: await paying(pay) }))).toBe(data.code);
    const { status } = await app.result('CancelTask', { id: await paying(pay) });
    expect([status.state, status.message?.metadata]).toEqual(['TASK_STATE_CANCELED', undefined]);
  });

  it('as a whole fails with the remedy, and is not repeated', async () => {
    const bank = jest.fn();
    const id = await paying((given) => () => (bank(), JSON.stringify(given)));
    expect([(await app.record(id)).error?.message, bank.mock.calls.length]).toEqual([
      expect.stringContaining('Read that field above the step'),
      1,
    ]);
  });
});

it('asks once more for a secret that was sent again with a typo', async () => {
  const Checked = Login.refine((given) => given.password.endsWith('battery'), 'is not the password');
  const { id } = await app.run(async (task) => {
    const { user } = await task.ask('Log in?', Checked);
    await task.step('hold', () => 1);
    return `${user} ${await task.ask('Pay?')}`;
  });
  await app.send([{ data: login }], { taskId: id });
  await app.send('yes', { taskId: id });
  const send = async (given: string) => said(await app.send([{ data: { password: given } }], { taskId: id }));
  expect(await send('correct horse batery')).toMatch(/send again[^]*is not the password/);
  expect(await send(password)).toBe('ana yes');
});

describe('a stuck task that needs a secret', () => {
  const sendAgain = (id: string, to = app) =>
    to.send([{ data: { password } }], { taskId: id, configuration: { returnImmediately: true } });

  it('repeats no commit in doubt, and asks its caller only after a start-up or a resume', async () => {
    const bank = jest.fn(() => Promise.reject(new Error('It said 504.')));
    const { id } = await app.run(async (task) => {
      await task.ask('Log in?', Login);
      return task.step('pay', () => bank(), { commit: true }).catch(() => 'Not paid.');
    });
    await app.send([{ data: login }], { taskId: id, configuration: { returnImmediately: true } });
    await app.tasks.wait(id);
    await advanceTime(app.app, HOUR);
    expect((await app.record(id)).stuck?.message).toMatch(
      /may be done.*only a start-up or a resume tries it.$/,
    );

    await app.close();
    app = await startHandlerApp({ store });
    await eventually(async () => expect(said(await app.get(id))).toContain('send again'));
    await sendAgain(id);
    expect((await app.tasks.wait(id)).stuck?.message).toContain('may be done');
    await app.tasks.resume(id, { done: { pay: 'Paid.' } });
    await app.tasks.wait(id);
    await sendAgain(id);
    expect([said(await app.ended(id)), bank.mock.calls.length]).toEqual(['Paid.', 1]);
  });

  it('is so, and asks no more, where a deploy wants another field of that answer', async () => {
    let schema: z.ZodObject = Login;
    const { id } = await app.run(async (task) => {
      await task.ask('Log in?', schema);
      await task.step('hold', () => 1);
      return task.ask('Pay?');
    });
    await app.send([{ data: login }], { taskId: id });
    schema = Login.extend({ branch: z.string() });
    await app.send('yes', { taskId: id });
    await sendAgain(id);
    expect((await app.tasks.wait(id)).stuck?.message).toContain('does not fit');
  });

  it('goes on as the code now is, once it is resumed and has that secret', async () => {
    let name = 'old';
    const { id } = await app.run(async (task) => {
      await task.ask('Log in?', Login);
      await task.step(name, () => 1);
      return task.ask('Pay?');
    });
    await app.send([{ data: login }], { taskId: id });
    name = 'new';
    await app.send('yes', { taskId: id });
    await sendAgain(id);
    expect((await app.tasks.wait(id)).stuck).toBeDefined();
    await app.tasks.resume(id);
    await app.tasks.wait(id);
    await sendAgain(id);
    expect(said(await app.ended(id))).toBe('yes');
  });
});

it('hides a bare secret that is sent twice', async () => {
  const Pin = z.string().meta({ format: 'password' });
  const { id } = await app.run((task) => task.ask('PIN?', Pin).then(() => task.ask('Pay?', z.boolean())));
  for (let n = 0; n < 2; n++) await app.send([{ data: password }], { taskId: id });
  expect(await logOf(id)).not.toContain('horse');
});

it('hides a bare secret in JSON that escapes its characters, as Python does', async () => {
  const { id } = await app.run(async (task) => {
    const word = await task.ask('Password?', z.string().meta({ format: 'password' }));
    return `${word === 'horse für me'}`;
  });
  expect(said(await app.send('"horse f\\u00fcr me"', { taskId: id }))).toBe('true');
  expect(await logOf(id)).not.toContain('horse');
});

it('quotes no secret in saying why an answer is not JSON', async () => {
  const { id } = await app.run((task) => task.ask('Log in?', Login));
  expect(said(await app.send(`{"user": "ana", "password": 'horse'}`, { taskId: id }))).toContain(
    'not valid JSON',
  );
  expect(await logOf(id)).not.toContain('horse');
});

const Key = z.string().meta({ writeOnly: true });

it.each([
  ['a named schema', z.string().meta({ id: 'ApiKey', writeOnly: true }), 'horse'],
  ['a list of a named schema', z.array(z.string().meta({ id: 'Token', format: 'password' })), ['horse']],
  ['a record', z.record(z.string(), Key), { live: 'horse' }],
  ['a tuple', z.tuple([Key, Key]), ['horse', 'horses']],
])('hides a secret that is marked in %s', async (_, schema, key) => {
  const Account = z.object({ user: z.string(), key: schema });
  const { id } = await app.run(async (task) => `${JSON.stringify(await task.ask('Key?', Account)).length}`);
  const data = { user: 'ana', key };
  expect(said(await app.send([{ data }], { taskId: id }))).toBe(`${JSON.stringify(data).length}`);
  expect(await logOf(id)).toContain('ana');
  expect(await logOf(id)).not.toContain('horse');
});

it('hides a secret in an answer to a version that has been removed', async () => {
  const { id } = await app.run((task) => task.ask('Log in?', Login));
  const next = await startHandlerApp({ store }, { version: 2 });
  others.push(next);
  expect(said(await next.send([{ data: login }], { taskId: id }))).toContain('no longer served');
  expect(await logOf(id)).not.toContain('horse');
});

it('hides a password in a message that answers nothing', async () => {
  const assigned = await app.run((task) => task.assign('Pay?', z.boolean(), { to: 'ann' }));
  const signIn = await app.run(() => Promise.reject(new AuthRequiredException('Sign in.')));
  for (const { id } of [assigned, signIn]) {
    await app.send([{ data: login }], { taskId: id });
    expect(await logOf(id)).toMatch(/^(?!.*horse).*"user":"ana"/);
  }
});

it('takes the secrets of a list again only beside the same values, and hides one under a wrong name', async () => {
  const Shops = z.object({ shops: z.array(Login) });
  @Controller()
  class Payments {
    @AgentSkill({ description: 'Pays.' })
    async pay(@DataPart(Shops) { shops }: z.infer<typeof Shops>, @CurrentTask() task: TaskContext) {
      await task.ask('Now?');
      return shops.map((shop) => `${shop.user} ${shop.password[0]}`).join();
    }
  }
  const own = await startApp({ controllers: [Payments], options: { store } });
  others.push(own);
  const shops = [login, { user: 'bob', password: 'a staple horse' }];
  const { id } = await own.send([{ data: { shops } }]);
  expect(said(await own.send('yes', { taskId: id }))).toContain('shops, whole and as before');
  expect(said(await own.send([{ data: { shops: shops.toReversed() } }], { taskId: id }))).toContain(
    'other values',
  );
  expect(said(await own.send([{ data: { shops } }], { taskId: id }))).toBe('ana c,bob a');
  expect(await logOf((await own.send([{ data: { shopPassword: password } }])).id)).not.toContain('horse');
});

it('undoes the steps below such an answer, but not with its mask', async () => {
  const undone: string[] = [];
  const { id } = await app.run(async (task) => {
    const Form = Login.extend({ user: z.string().toUpperCase(), shop: z.string().default('main') });
    const given = await task.ask('Log in?', Form);
    await task.step('hold', () => 1, { undo: () => undone.push(`${given.user} ${given.shop}`) });
    await task.step('lock', () => 1, { undo: () => undone.push(`${given.password}`) });
    await task.waitFor('go');
  });
  await app.send([{ data: login }], { taskId: id, configuration: { returnImmediately: true } });
  await eventually(async () => expect((await app.record(id)).waitingFor).toMatchObject([{ name: 'go' }]));
  await app.tasks.cancel(id);
  await eventually(async () => expect(undone).toEqual(['ANA main']));
  expect((await app.record(id)).steps![1]).toMatchObject({ undoError: expect.stringContaining('a secret') });
});

it('refuses to ask the app for a secret, or to have one in an `about`', async () => {
  const messageOf = (error: Error) => error.message;
  const assigned = await app.run((task) => task.assign('Log in?', Login, { to: 'ann' }).catch(messageOf));
  expect(said(assigned)).toContain('cannot have a secret');
  const { id } = await app.run(async (task) =>
    task.ask('Sure?', { about: await task.ask('Log in?', Login) }).catch(messageOf),
  );
  expect(said(await app.send([{ data: login }], { taskId: id }))).toContain('the secret "password"');
});

describe('a secret in input', () => {
  @Controller()
  class Door {
    @AgentSkill({ description: 'Lets in.' })
    enter(@DataPart(z.union([Login, z.array(Login)])) given: unknown) {
      return `${JSON.stringify(given).length}`;
    }
  }
  let door: TestApp;
  const own = memoryStore();
  beforeAll(async () => void (door = await startApp({ controllers: [Door], options: { store: own } })));
  afterAll(() => door.close());

  const json = JSON.stringify({ user: 'zoë', password: 'für a horse battery' });
  const file = (bytes: Buffer, parameters = '') => ({
    raw: bytes.toString('base64'),
    mediaType: `application/json${parameters}`,
  });

  it.each([
    ['a byte-order mark', file(Buffer.from(`\ufeff${json}`, 'utf16le'))],
    ['a big-endian mark', file(Buffer.from(`\ufeff${json}`, 'utf16le').swap16())],
    ['a charset', file(Buffer.from(json, 'utf16le'), '; charset=utf-16le')],
    ['Latin-1', file(Buffer.from(json, 'latin1'), '; charset=iso-8859-1')],
  ])('is hidden in a JSON file with %s', async (_, part) => {
    const task = await door.send([part]);
    expect(said(task)).toBe(`${json.length}`);
    const [stored] = partsToFiles((await door.tasks.get(task.id))!.task.history![0]!.parts);
    expect(JSON.parse(await stored!.text())).toEqual({ user: 'zoë', password: '********' });
  });

  it.each([
    ['Python’s quotes', `{'user': 'ana', 'password': '${password}'}`],
    ['bare names', `{ user: "ana", password: "${password}" }`],
    ['quotes around it', `{body: '${JSON.stringify(login)}'}`],
    ['a long key, escaped as PHP does', `{"user": "ana", "password": "${'k\\/'.repeat(1600)}horse"}`],
  ])('is hidden in text that has %s', async (_, text) => {
    const { id } = await door.send(text);
    expect(await logOf(id, own)).toMatch(/^(?!.*horse).*ana/);
  });

  it('hides all of a text whose secrets are too many to search it for', async () => {
    const users = Array.from({ length: 10_000 }, (_, n) => ({ user: 'ana', password: `${password} ${n}` }));
    const text = JSON.stringify(users);
    const task = await door.send([{ text }, { text: 'Thanks.' }]);
    expect(said(task)).toBe(`${text.length}`);
    const { history } = (await door.tasks.get(task.id))!.task;
    expect(history![0]!.parts.map((part) => part.text?.slice(0, 20))).toEqual(['********', 'Thanks.']);
  });

  it('leaves a JSON file beside it as it was sent', async () => {
    const other = file(Buffer.from('\ufeff{"user":"zoë"}', 'utf16le'));
    const { id } = await door.send([{ data: login }, other]);
    expect(await logOf(id, own)).toContain(other.raw);
  });
});

describe('between agents', () => {
  @Controller()
  class Portal {
    @AgentSkill({ description: 'Sleeps twice.' })
    async fetch(@DataPart(Login) given: z.infer<typeof Login>, @CurrentTask() task: TaskContext) {
      await task.sleep('first', 1200);
      await task.sleep('second', 1200);
      return `${given.password.length}`;
    }

    @AgentSkill({ description: 'Has a code in its input, and asks for another.' })
    async buy(@DataPart(Login.extend({ code: z.string() })) item: any, @CurrentTask() task: TaskContext) {
      const { code } = await task.ask('Code?', Code);
      return `${item.code} ${item.password.length} ${code}`;
    }

    @AgentSkill({ description: 'Checks.' })
    check(@DataPart(Login) given: z.infer<typeof Login>) {
      return `${given.password.length}`;
    }

    @AgentSkill({ description: 'Asks.' })
    async visit(@CurrentTask() task: TaskContext) {
      return `${(await task.ask('Log in?', Login)).password.length}`;
    }
  }

  async function portal() {
    const own = memoryStore();
    const child = await startApp({ controllers: [Portal], options: { store: own } });
    others.push(child);
    const childLog = async () => logOf((await child.tasks.list()).records[0]!.task.id, own);
    return { client: connectAgent({ url: child.url }), childLog };
  }

  it('has a parent send its child the secrets of their input again', async () => {
    const { client, childLog } = await portal();
    const skill = defineSkill({ id: 'fetch', input: Login });
    const task = await app.run(async (parent) => (await client.call(skill, login, { parent })).text);
    expect(said(task)).toBe('21');
    expect((await logOf(task.id)) + (await childLog())).not.toContain('horse');
  }, 15_000);

  it('knows a call again whatever its secret, and one that format 1 has recorded', async () => {
    const { client, childLog } = await portal();
    const oldKey = childDigest([
      [{ data: login, mediaType: 'application/json' }],
      undefined,
      undefined,
      undefined,
    ]);
    for (const keys of [[], [oldKey]]) {
      const passwords = [password, keys[0] ? password : 'a staple horse'];
      const { id } = await app.run(async (parent) => {
        const data = { ...login, password: passwords.shift() };
        const { text } = await client.send({ data }, { parent, skillId: 'check', key: keys.pop() });
        await parent.ask('Done?');
        return text;
      });
      expect(said(await app.send('yes', { taskId: id }))).toBe('21');
    }
    expect(await childLog()).not.toContain('horse');
  });

  it("gives a child the secrets of its input, and leaves those of an answer to the parent's caller", async () => {
    const { client } = await portal();
    const data = { ...login, code: 'SKU-1' };
    const { id } = await app.run(
      async (parent) => (await client.send({ data }, { parent, skillId: 'buy' })).text,
    );
    const send = async () => said(await app.send([{ data: { code: '730184' } }], { taskId: id }));
    expect(await send()).toContain('send again: code.');
    expect(await send()).toBe('SKU-1 21 730184');
  });

  it('knows a call again on a run that lacks a code which its words happen to hold', async () => {
    const { client } = await portal();
    const { id } = await app.run(async (parent) => {
      const given = await parent.ask('Code?', Code);
      await parent.step('verify', () => given.code);
      const { text } = await client.send(
        { text: 'Order 17301845', data: login },
        { parent, skillId: 'check' },
      );
      return `${text} ${await parent.ask('Done?')}`;
    });
    await app.send([{ data: { code: '730184' } }], { taskId: id });
    expect(said(await app.send('yes', { taskId: id }))).toBe('21 yes');
  });

  it("knows a call again that holds an answer's code, though a fresh one is sent", async () => {
    const { client } = await portal();
    const { id } = await app.run(async (parent) => {
      const { code } = await parent.ask('Code?', Code);
      const { text } = await client.send({ data: { ...login, code } }, { parent, skillId: 'check' });
      return `${text} ${await parent.ask('Done?')}`;
    });
    await app.send([{ data: { code: '111111' } }], { taskId: id });
    await app.send('yes', { taskId: id });
    expect(said(await app.send([{ data: { code: '333333' } }], { taskId: id }))).toBe('21 yes');
  });

  it('passes a secret down, and needs it no more after that', async () => {
    const { client, childLog } = await portal();
    const { id } = await app.run(async (parent) => {
      const { text } = await client.send('Go', { parent, skillId: 'visit' });
      await parent.ask('Done?');
      return text;
    });
    expect(said(await app.send([{ data: login }], { taskId: id }))).toContain('Done?');
    expect(said(await app.send('yes', { taskId: id }))).toBe('21');
    expect((await logOf(id)) + (await childLog())).not.toContain('horse');
  });

  /** The parent's process dies once it has stored an entry of this type after the answer. */
  async function answerAndDie(type: 'answer' | 'begun') {
    const { client, childLog } = await portal();
    let [isAnswered, isSlow] = [false, type === 'begun'];
    const diesAt = ({ entries }: { entries: string[] }) => {
      const types = entries.map((text) => JSON.parse(text).type as string);
      isAnswered ||= types.includes('answer');
      return isAnswered && types.includes(type) ? 'after' : undefined;
    };
    const { view, dead } = crashingStore(store, diesAt, () => undefined);
    const dying = await startHandlerApp({ store: view });
    others.push(dying);
    const headers = () => (isAnswered && isSlow ? new Promise<never>(() => undefined) : {});
    const { id } = await dying.run(
      async (parent) => (await client.send('Go', { parent, headers, skillId: 'visit' })).text,
    );
    const configuration = { returnImmediately: true };
    await dying.send([{ data: login }], { taskId: id, configuration }).catch(() => undefined);
    await eventually(async () => expect(dead.size).toBe(1));
    isSlow = false;
    await expireLease(store, id);
    return { id, childLog };
  }

  it('asks again for a secret that a crash has lost', async () => {
    const { id } = await answerAndDie('answer');
    await eventually(async () => expect(said(await app.get(id))).toContain('send again: password'));
    expect(said(await app.send([{ data: { password } }], { taskId: id }))).toBe('21');
  }, 15_000);

  it('never passes a mask down, even if the crash came as the answer was being sent', async () => {
    const { id, childLog } = await answerAndDie('begun');
    await eventually(async () => expect((await app.record(id)).error?.message).toContain('secret was lost'));
    expect(await childLog()).not.toContain('"user":"ana"');
  }, 15_000);
});

describe('a message that is sent twice', () => {
  async function startLogins(asks = false) {
    const [keys, seen]: string[][] = [[], []];
    @Controller()
    class Logins {
      @AgentSkill({ description: 'Logs in.' })
      async logIn(@DataPart(Login) given: z.infer<typeof Login>, @CurrentTask() task: TaskContext) {
        if (asks) await task.ask('Sure?');
        await task.step('note', () => seen!.push(given.password));
        return 'In.';
      }
    }
    const noting = wrapStore((method, call, [writes]: any) => {
      if (method === 'append') keys!.push(...writes.flatMap(({ messageKey }: any) => messageKey ?? []));
      return call();
    });
    const logins = await startApp({ controllers: [Logins], options: { store: noting } });
    others.push(logins);
    return { logins, keys: keys!, seen };
  }

  it('runs once, under a key from which its password is no quicker to guess than from a stored hash', async () => {
    const { logins, keys, seen } = await startLogins();
    const messageId = randomUUID();
    const send = (data: object) => logins.send([{ data }], { message: { messageId } });
    const [first, second] = await Promise.all([send(login), send(login)]);
    expect([second.id, (await send(login)).id]).toEqual([first.id, first.id]);
    await send({ ...login, password: 'a staple horse' });
    expect(seen).toEqual([password, 'a staple horse']);

    const message = { messageId, role: 'ROLE_USER', parts: [{ data: login }] };
    const quick = digest([(await logins.tasks.get(first.id))!.agentId, null, message, null]);
    expect(keys[0]).toBe(scryptSync(quick, '', 32).toString('base64url'));
  });

  it('has such a key too where it brings a secret of the input again, as bare words', async () => {
    const { logins, keys } = await startLogins(true);
    const { id: taskId } = await logins.send([{ data: login }]);
    expect(said(await logins.send('Yes', { taskId }))).toContain('send again: password');
    const messageId = randomUUID();
    const send = () => logins.send(password, { taskId, message: { messageId } });
    const { history } = await send();
    expect(JSON.stringify(history)).not.toContain('horse');
    expect((await send()).history).toEqual(history);

    const message = { messageId, role: 'ROLE_USER', parts: [{ text: password }], taskId };
    const quick = digest([(await logins.tasks.get(taskId))!.agentId, null, message, null]);
    expect(keys.at(-1)).toBe(scryptSync(quick, '', 32).toString('base64url'));
  });

  it('answers no later question, whichever of the two is for a secret', async () => {
    const { id } = await app.run(async (task) => {
      await task.ask('Go on?');
      const { code } = await task.ask('Code?', Code);
      await task.step('verify', () => 1);
      return `${code.length} ${await task.ask('Any comment?')}`;
    });
    for (const [part, next] of [
      [{ text: '{"code":"111111"}' }, 'Code?'],
      [{ data: { code: '730184' } }, 'Any comment?'],
    ] as const) {
      const sending = { taskId: id, message: { messageId: randomUUID() } };
      await app.send([part], sending);
      const { history } = await app.get(id);
      expect(said(await app.send([part], sending))).toContain(next);
      expect((await app.get(id)).history).toEqual(history);
    }
  });
});
