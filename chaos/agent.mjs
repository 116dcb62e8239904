// One process of the agent under test. It notes each step in a file, which outlives a kill.
import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, AgentSkill, CurrentTask, TextPart } from 'nest-a2a';
import { storeFor } from './store.mjs';

const { port, storage, queue, journal } = JSON.parse(process.argv[2]);
const nonce = () => randomBytes(4).toString('hex');

async function step(task, name, pauseMs) {
  const note = (what, value, time) =>
    appendFileSync(journal, `${what} ${task.id} ${name} ${value} ${time}\n`);
  // A pause can fall between the start of a step and its note, so the note says when it started.
  const started = process.hrtime.bigint();
  const result = await task.step(name, async () => {
    const value = nonce();
    note('ran', value, started);
    await sleep(pauseMs);
    return value;
  });
  note('recorded', result, process.hrtime.bigint());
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
};

class Skills {}
for (const [kind, handler] of Object.entries(handlers)) {
  const manners = { fragile: {}, restarting: { restarts: 10 }, queued: { restarts: 10, queue: true } };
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
  store: await storeFor(storage),
  cluster: queue && (await import('nest-a2a/bullmq')).bullmq(queue),
  identify: () => ({ id: 'chaos' }),
  outbound: { allow: ['127.0.0.1/32'] },
});
class App {}
Module({ imports: [a2a], controllers: [Skills] })(App);

process.on('disconnect', () => process.exit(1));
const app = await NestFactory.create(App, new FastifyAdapter(), { logger: ['error', 'warn'] });
await app.listen(port, '127.0.0.1');
process.send('listening');
