// One process of the agent under test. It notes each step in a file, which outlives a kill.
import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, A2aTasks, AgentSkill, CurrentTask, TaskRejectedException, TextPart } from 'nest-a2a';
import { sabotaged } from './sabotage.mjs';
import { storeFor } from './store.mjs';

const { port, storage, queue, journal, broken } = JSON.parse(process.argv[2]);
const nonce = () => randomBytes(4).toString('hex');

function note(what, task, name, value, time = process.hrtime.bigint()) {
  appendFileSync(journal, `${what} ${task.id} ${name} ${value} ${time}\n`);
}

async function step(task, name, pauseMs) {
  // A pause can fall between the start of a step and its note, so the note says when it started.
  const started = process.hrtime.bigint();
  const result = await task.step(name, async () => {
    const value = nonce();
    note('ran', task, name, value, started);
    await sleep(pauseMs);
    return value;
  });
  note('recorded', task, name, result);
  return result;
}

const handlers = {
  echo: (text) => text,

  /** Chunks name their run, so that a result which mixes two runs shows. */
  async *stream(text) {
    const { chunks, pauseMs } = JSON.parse(text);
    const run = nonce();
    for (let n = 0; n < chunks; n++) {
      await sleep(pauseMs);
      yield `${run}:${n} `;
    }
  },

  async approve(text, task) {
    const { pauseMs } = JSON.parse(text);
    const reserved = await step(task, 'reserve', pauseMs);
    const answer = await task.ask('Go ahead?');
    const charged = await step(task, 'charge', pauseMs);
    // A process that is paused here wakes up to a step that another has recorded meanwhile.
    await sleep(pauseMs * 10);
    const shipped = await step(task, 'ship', pauseMs);
    await sleep(pauseMs);
    return [answer, reserved, charged, shipped].join(' ');
  },

  async refund(text, task) {
    const { pauseMs, deadlineMs } = JSON.parse(text);
    const hold = async ({ idempotencyKey }) => {
      note('held', task, 'hold', idempotencyKey);
      return sleep(pauseMs, idempotencyKey);
    };
    await task.step('hold', hold, { undo: (key) => note('released', task, 'hold', key) });
    const answer = await task.ask('Go ahead?', { timeoutMs: deadlineMs });
    if (answer === undefined) throw new TaskRejectedException('Too late.');
    const pay = ({ idempotencyKey }) => {
      if (Math.random() < 0.4) throw new Error('The bank is busy.');
      note('paid', task, 'pay', idempotencyKey);
      return sleep(pauseMs);
    };
    await task.step('pay', pay, { attempts: 100, backoffMs: 10, commit: broken !== 'commit' });
    const settling = async () => [await task.waitFor('settled'), await task.waitFor('settled')];
    const coolingOff = async () => {
      const until = await task.step('date', () => Date.now() + pauseMs * 10);
      await task.sleep('cool off', new Date(until));
      return Date.now() < until ? 'early' : 'in time';
    };
    const [events, woke] = await Promise.all([settling(), coolingOff()]);
    return [answer, ...events, woke, await step(task, 'confirm', pauseMs)].join(' ');
  },
};

class Skills {}
for (const [kind, handler] of Object.entries(handlers)) {
  const manners = {
    fragile: { restarts: 0 },
    restarting: { restarts: 10 },
    queued: { restarts: 10, queue: true },
  };
  for (const [manner, options] of Object.entries(manners)) {
    const id = `${kind}-${manner}`;
    Skills.prototype[id] = (text, task) => handler(text, task);
    TextPart()(Skills.prototype, id, 0);
    CurrentTask()(Skills.prototype, id, 1);
    const descriptor = Object.getOwnPropertyDescriptor(Skills.prototype, id);
    AgentSkill({ id, description: id, ...options })(Skills.prototype, id, descriptor);
  }
}
Controller()(Skills);

const a2a = A2aModule.forRoot({
  agents: [{ name: 'Chaos', description: 'Works while its processes are killed.' }],
  store: sabotaged(await storeFor(storage), broken),
  cluster: queue && (await import('nest-a2a/bullmq')).bullmq(queue),
  identify: () => ({ id: 'chaos' }),
  outbound: { allow: ['127.0.0.1/32'] },
});
class App {}
Module({ imports: [a2a], controllers: [Skills] })(App);

process.on('disconnect', () => process.exit(1));
const app = await NestFactory.create(App, new FastifyAdapter(), { logger: ['error', 'warn'] });
app.getHttpAdapter().post('/events', async ({ body: { id, key } }, reply) => {
  const notifying = app.get(A2aTasks).notify(id, 'settled', key, { key });
  return reply
    .code(
      await notifying.then(
        () => 204,
        (error) => error.getStatus(),
      ),
    )
    .send();
});
await app.listen(port, '127.0.0.1');
process.send('listening');
