import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { content, type OutgoingFile, type Task, type TaskContext } from 'nest-a2a';
import { handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const receipt = { name: 'receipt.csv', mediaType: 'text/csv', bytes: Buffer.from('paid') };
const RECEIPT = { filename: 'receipt.csv', mediaType: 'text/csv', raw: 'cGFpZA==' };
const partsOf = ({ artifacts = [] }: Task) => artifacts.flatMap(({ parts }) => parts);

describe.each([false, true])(
  'parallel branches that await a query before they publish, appending: %s,',
  (append) => {
    /** `queryMs` says how long each line's query takes, on the first run and on the second. */
    it.each<[string, Record<string, (number | undefined)[]>]>([
      ['are quicker than the first run, but not than its replay', { A: [1, 50], C: [1, 50] }],
      ['outlast the first run, and find a cache on the second', { A: [600] }],
      ['change places', { A: [600], C: [1, 50] }],
      ['await nothing else', {}],
    ])('publish each line once where they %s', async (_, queryMs) => {
      let run = -1;
      const { id } = await agent.run(async (task) => {
        run += 1;
        await task.step('begin', () => task.emit('0', { id: 'log', append }));
        const lines = ['A', 'B', 'C'].map(async (line) => {
          if (line === 'B') await task.step('look', () => sleep(100)).then(() => task.ask('Pay B?'));
          await task.step(`pay ${line}`, () => 1);
          const ms = queryMs[line]?.[run];
          if (ms) await sleep(ms);
          await task.emit(line, append ? { id: 'log', append } : {});
        });
        await Promise.all(lines);
      });
      const texts = partsOf(await agent.send('yes', { taskId: id })).map(({ text }) => text);
      expect(texts.join('').split('').sort()).toEqual(['0', 'A', 'B', 'C']);
    });
  },
);

it('publishes once the rows of a branch that has no operation', async () => {
  const { id } = await agent.run(async (task) => {
    const rows = async () => {
      for (const row of ['1', '2']) await sleep(5).then(() => task.emit(row));
    };
    await Promise.all([rows(), task.step('look', () => sleep(200)).then(() => task.ask('Go on?'))]);
  });
  expect(partsOf(await agent.send('yes', { taskId: id }))).toEqual([{ text: '1' }, { text: '2' }]);
});

it('keeps the draft that the caller saw, though parallel steps came before it and a rerun words it anew', async () => {
  const drafts = [
    ['First ', 'draft.'],
    ['A ', 'second ', 'draft.'],
  ];
  const { id } = await agent.run(async function* (task) {
    await Promise.all(['a', 'b'].map((name) => task.step(name, () => 1).then(() => task.emit(name))));
    await Promise.race([task.waitFor('never'), task.step('quick', () => 1)]);
    for (const word of drafts.shift()!) yield await sleep(1, word);
    await task.ask('Send it?');
    yield ' Sent.';
  });
  expect(said(await agent.send('yes', { taskId: id }))).toBe('First draft. Sent.');
});

it('keeps content() that a step returns, on every run', async () => {
  const make = (task: TaskContext) =>
    task.step('receipt', () => content({ text: 'Paid.', files: [receipt] }));
  const { id } = await agent.run((task) => make(task).then((made) => task.ask('Send it?').then(() => made)));
  for (const task of [await agent.run(make), await agent.send('yes', { taskId: id })])
    expect(partsOf(task)).toEqual([{ text: 'Paid.' }, RECEIPT]);
});

it.each<[string, unknown, object[]]>([
  ['content()', content({ files: [receipt] }), [{ text: 'Paying. ' }, RECEIPT]],
  ['the text that it has yielded', 'Paying.', [{ text: 'Paying. ' }]],
])('sends all of a generator that returns %s, once', async (_, value, parts) => {
  function* steps() {
    yield 'Paying. ';
    return value;
  }
  async function* asyncSteps() {
    return yield* steps();
  }
  expect([partsOf(await agent.run(steps)), partsOf(await agent.run(asyncSteps))]).toEqual([parts, parts]);
});

it('sends what a generator returns before it has yielded anything', async () => {
  function* look(isKnown: boolean) {
    if (!isKnown) return 'No such order.';
    return yield 'Found.';
  }
  expect(said(await agent.run(() => look(false)))).toBe('No such order.');
});

it("sends a response's body as one file, and a web stream of text as text", async () => {
  const { body } = new Response(new Blob([Buffer.from('pa'), Buffer.from('id')]));
  expect(partsOf(await agent.run(() => body))).toMatchObject([{ raw: RECEIPT.raw }]);
  expect(said(await agent.run(() => Readable.toWeb(Readable.from(['pa', 'id']))))).toBe('paid');
});

it('sends a stream of bytes as one file, and one with an encoding as text', async () => {
  const stream = () => Readable.from([Buffer.from('pa'), Buffer.from('id')], { objectMode: false });
  expect(partsOf(await agent.run(stream))).toMatchObject([{ raw: RECEIPT.raw }]);
  expect(said(await agent.run(() => stream().setEncoding('utf8')))).toBe('paid');
});

it('fails rather than send an empty file for a stream that has been read', async () => {
  const stream = Readable.from([receipt.bytes]);
  await stream.toArray();
  const { id } = await agent.run(() => content({ files: [{ name: 'receipt.csv', stream }] }));
  expect((await agent.record(id)).error?.message).toContain('has been read to its end');
});

it('outlives a stream that fails while a rerun holds it back', async () => {
  let isGone = false;
  const { id } = await agent.run(async function* (task) {
    const stream = Readable.from(['paid']);
    if (isGone) stream.destroy(new Error('The file is gone.'));
    yield content({ files: [{ name: 'receipt.csv', stream }] });
    await sleep(5);
    yield await task.ask('Is it right?');
  });
  isGone = true;
  expect(partsOf(await agent.send('Yes', { taskId: id }))).toMatchObject([
    { raw: RECEIPT.raw },
    { text: 'Yes' },
  ]);
});

it.each<[string, (task: TaskContext, files: OutgoingFile[]) => Promise<unknown>]>([
  ['emits', (task, files) => task.emit({ files })],
  ['reports as progress', (task, files) => task.progress({ files })],
  ['asks about', (task, files) => task.ask({ text: 'Is this it?', files }, { about: 1 })],
])('outlives a stream that fails as a rerun %s it', async (_, send) => {
  let isGone = false;
  let { id, status } = await agent.run(async (task) => {
    const stream = Readable.from(['paid']);
    const isAsking = send(task, [{ name: 'receipt.csv', stream }]);
    if (isGone) stream.destroy(new Error('The file is gone.'));
    await isAsking;
    await sleep(5);
    return task.ask('Is it right?');
  });
  isGone = true;
  while (status.state === 'TASK_STATE_INPUT_REQUIRED')
    ({ id, status } = await agent.send('Yes', { taskId: id }));
  expect(status.state).toBe('TASK_STATE_COMPLETED');
});

it('closes the streams of questions that a run does not put', async () => {
  const streams: Readable[] = [];
  const invoice = (text: string) => {
    const stream = Readable.from(['paid']);
    streams.push(stream);
    return { text, files: [{ name: 'invoice.csv', stream }] };
  };
  const { id } = await agent.run((task) =>
    Promise.all(['Pay A?', 'Pay B?'].map((text) => task.ask(invoice(text)))),
  );
  expect(streams.map(({ destroyed }) => destroyed)).toEqual([true, true]);
  await agent.tasks.cancel(id);
});

it('publishes nothing of a rerun that is stuck between its last wait and the steps that followed', async () => {
  const [store, mailing] = [sharedStore(), gate()];
  let isDeployed = false;
  const first = await startHandlerApp({ store });
  const id = await first.untilItWaits(async (task) => {
    await task.waitFor('approved');
    if (isDeployed) return task.emit('No mail.').then(() => 'Skipped.');
    await task.step('book', () => 1);
    return task.step('mail', () => (mailing.open(), gate()));
  });
  await first.tasks.notify(id, 'approved');
  await mailing;
  await first.close();

  isDeployed = true;
  const second = await startHandlerApp({ store });
  const { task, stuck } = await second.tasks.wait(id);
  await second.close();
  expect([partsOf(task), stuck?.message]).toEqual([[], expect.stringContaining('"book"')]);
});
