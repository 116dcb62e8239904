import { inspect } from 'node:util';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, type RoutableSkill, type SkillRouter } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { ordersAgent, OrdersModule } from '../../orders/orders.agent.js';
import { salesAgent, SalesModule } from '../../sales/sales.agent.js';
import { SENTENCES, type Sentence } from './sentences.js';

@Module({ imports: [A2aModule.forRoot({ agents: [salesAgent, ordersAgent] }), SalesModule, OrdersModule] })
class CardsModule {}

/** The skills as the agents' cards show them. */
export async function sampleSkills(): Promise<Record<Sentence['agent'], RoutableSkill[]>> {
  const app = await NestFactory.create(CardsModule, new FastifyAdapter(), { logger: ['error'] });
  try {
    await app.listen(0, '127.0.0.1');
    const origin = await app.getUrl();
    const at = async (path = ''): Promise<RoutableSkill[]> =>
      (await connectAgent({ url: origin + path }).skills()).map((skill) => ({
        ...skill,
        inputSchema: skill.inputSchema,
      }));
    return { sales: await at(salesAgent.path), orders: await at(ordersAgent.path) };
  } finally {
    await app.close();
  }
}

/** Has the router read each sentence, and prints its misses and its score. No skill runs. */
export async function evaluate(router: SkillRouter, print: (line: string) => void): Promise<void> {
  const skills = await sampleSkills();
  const right: Sentence[] = [];
  for (const sentence of SENTENCES) {
    const { agent, text, skillId, data } = sentence;
    const wanted = skillId && { skillId, data };
    let read: unknown;
    try {
      read = await router.route({ messageId: text, role: 'ROLE_USER', parts: [{ text }] }, skills[agent]);
    } catch (error) {
      read = `an error: ${(error as Error).message}`;
    }
    if (agrees(read, wanted)) right.push(sentence);
    else print(`${text}\n  wanted ${shown(wanted)}\n  got    ${shown(read)}`);
  }

  for (const kind of new Set(SENTENCES.map((sentence) => sentence.kind))) {
    const count = (sentences: Sentence[]): number => sentences.filter((each) => each.kind === kind).length;
    print(`${kind}: ${count(right)} of ${count(SENTENCES)} right`);
  }
}

const shown = (value: unknown): string =>
  inspect(value ?? 'no skill', { depth: null, breakLength: Infinity });

/** A field too many is a guess, and so a miss. The case of a text does not count. */
function agrees(read: unknown, wanted: unknown): boolean {
  if (wanted instanceof RegExp) return typeof read === 'string' && wanted.test(read);
  if (typeof wanted === 'string')
    return typeof read === 'string' && read.toLowerCase() === wanted.toLowerCase();
  if (typeof wanted !== 'object' || typeof read !== 'object' || !wanted || !read) return read === wanted;
  return Object.keys({ ...read, ...wanted }).every((key) =>
    agrees(Reflect.get(read, key), Reflect.get(wanted, key)),
  );
}
