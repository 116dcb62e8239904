import assert from 'node:assert/strict';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { A2aClientModule, AgentClient, connectAgent, InjectAgent } from 'nest-a2a/client';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';
import { scoreLead } from '../../src/sales/sales.contracts.js';
import { alternate, LEAD, median, SCORE } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const PARENTS = 8;
const CALLS_EACH = 25;

let origin: string;

@Controller()
class Parent {
  private readonly loopback = connectAgent({ name: 'loopback', url: () => origin + salesAgent.path });

  constructor(@InjectAgent('sales') private readonly own: AgentClient) {}

  @AgentSkill({ description: 'Scores a lead again and again.' })
  async score(@TextPart() way: string, @CurrentTask() parent: TaskContext): Promise<string> {
    const sales = way === 'own' ? this.own : this.loopback;
    for (let count = 0; count < CALLS_EACH; count++)
      assert.equal(JSON.stringify(await sales.call(scoreLead, LEAD, { parent, key: `${count}` })), SCORE);
    return 'done';
  }
}

@Module({
  imports: [A2aClientModule.register({ name: 'sales', agentId: 'sales-agent' })],
  controllers: [Parent],
})
class ParentModule {}

/** The app is in this process, so the CPU time is that of both agents: the parent's records, the call and the child's task. */
export async function inApp(processes: Processes): Promise<Row[]> {
  const agents = [
    salesAgent,
    { name: 'Parent', description: 'Calls.', path: '/parent', include: [ParentModule] },
  ];
  const root = { module: class Root {}, imports: [A2aModule.forRoot({ agents }), SalesModule, ParentModule] };
  const app = await NestFactory.create(root, new FastifyAdapter(), { logger: ['error'] });
  processes.defer(() => app.close());
  await app.listen(0, '127.0.0.1');
  origin = await app.getUrl();
  const parent = connectAgent({ url: `${origin}/parent` });

  const microseconds = (way: string) => async (): Promise<number> => {
    const before = process.cpuUsage();
    const replies = await Promise.all(Array.from({ length: PARENTS }, () => parent.send(way)));
    const { user, system } = process.cpuUsage(before);
    for (const { text } of replies) assert.equal(text, 'done');
    return (user + system) / (PARENTS * CALLS_EACH);
  };
  const results = await alternate(15, { own: microseconds('own'), loopback: microseconds('loopback') });
  const [own, loopback] = [median(results.own), median(results.loopback)];
  return [
    {
      work: "A skill's call to an agent of the same app, CPU",
      figures: `${figure(own)} against ${figure(loopback)} µs`,
      value: own / loopback,
      unit: '× over loopback',
      target: { atMost: 1 },
    },
  ];
}
