import { randomUUID } from 'node:crypto';
import { Controller, Module, type Type } from '@nestjs/common';
import fc from 'fast-check';
import { AgentSkill, CurrentTask, DataPart, type TaskContext } from 'nest-a2a';
import { fromJsonSchema } from '../../libs/a2a/src/contracts/index.js';
import { caller, startApp, type TestApp } from '../support/app.js';
import { responseOf, statusText } from '../support/rebuild.js';

const SEED = Number(process.env.WORDS_SEED ?? 1);
const AGENTS = 8;
const CONVERSATIONS = Number(process.env.WORDS_CASES ?? 120);

interface SkillPlan {
  id: string;
  fields: string[];
  asks: ('data' | 'text')[];
}

// Ids that contain each other or are filler words, and fields that several skills share.
const skillPlans = fc.uniqueArray(
  fc.record<SkillPlan>({
    id: fc.constantFrom('cancel', 'order', 'get-order', 'cancel-order', 'run', 'go', 'score_lead'),
    fields: fc.subarray(['orderId', 'seats', 'days']),
    asks: fc.array(fc.constantFrom('data', 'text'), { maxLength: 2 }),
  }),
  { selector: ({ id }) => id, minLength: 2, maxLength: 5 },
);
const agents = fc.sample(skillPlans, { seed: SEED, numRuns: AGENTS });

const schemaOf = (fields: string[]) =>
  fromJsonSchema({
    type: 'object',
    properties: Object.fromEntries(fields.map((field) => [field, { type: 'integer' }])),
    required: fields,
  });

/** The skills that have run, by context. */
const ran = new Map<string, Set<string>>();

function moduleOf(plans: SkillPlan[]): Type {
  @Controller()
  class Skills {}
  const prototype: any = Skills.prototype;
  for (const { id, fields, asks } of plans) {
    prototype[id] = async (task: TaskContext, input: unknown) => {
      ran.get(task.contextId)!.add(id);
      const answers: unknown[] = [];
      for (const [index, ask] of asks.entries()) {
        const question = `Question ${index}?`;
        answers.push(await (ask === 'text' ? task.ask(question) : task.ask(question, schemaOf(['amount']))));
      }
      return JSON.stringify({ id, input, answers });
    };
    CurrentTask()(prototype, id, 0);
    if (fields.length > 0) DataPart(schemaOf(fields))(prototype, id, 1);
    AgentSkill({ id, description: 'Does its work.' })(
      prototype,
      id,
      Object.getOwnPropertyDescriptor(prototype, id)!,
    );
  }
  @Module({ controllers: [Skills] })
  class SkillsModule {}
  return SkillsModule;
}

let app: TestApp;
beforeAll(async () => {
  const imports = agents.map(moduleOf);
  const options = {
    agents: imports.map((module, index) => ({
      name: `Agent ${index}`,
      description: 'Generated.',
      path: `/agent-${index}`,
      include: [module],
    })),
  };
  app = await startApp({ imports, options });
});
afterAll(() => app.close());

/** An object with the fields of the first shape in the text, each of them 7. */
function filledIn(text: string): string {
  const fields = [.../\{[^}]*\}/.exec(text)![0].matchAll(/"(\w+)": integer/g)];
  return JSON.stringify(Object.fromEntries(fields.map(([, name]) => [name, 7])));
}

/** What a caller says that wants this skill and knows only the reply's words. `style` varies how it says it. */
function follow(reply: string, wanted: string, style: number): string {
  const address = /"(Answer to [\da-f-]+:)"/.exec(reply)?.[1];
  if (address) {
    const open = reply.slice(0, reply.indexOf('If you meant it as a new request'));
    return `${address} ${open.includes('JSON of this shape') ? filledIn(open) : 'Ann'}`;
  }
  if (reply.includes('Which skill')) {
    const entry = reply.split('\n- ').find((line) => line.startsWith(`${wanted}:`))!;
    const json = entry.includes('Input:') ? filledIn(entry) : '';
    return [wanted, `The ${wanted} skill, please.`, `${wanted} ${json}`, `${wanted}:\n${json}`][style]!;
  }
  if (!reply.includes('JSON of this shape')) return 'Ann';
  const json = filledIn(reply);
  return [json, `\`\`\`json\n${json}\n\`\`\``, `Here it is: ${json}`, `${json}\n`][style]!;
}

const SLIPS = [
  (other: string) => `Please do not ${other}, I want something else`,
  (other: string) => `What would ${other} do?`,
  (other: string) => `Anything but ${other}`,
  () => 'I have to think about that',
];

it('brings a caller that sends only text and a context id, and follows each reply, to its result and no other', async () => {
  const conversations = fc.record({
    agent: fc.nat(AGENTS - 1),
    skill: fc.nat(),
    styles: fc.array(fc.nat(3), { minLength: 12, maxLength: 12 }),
    /** The turns at which the caller says something else, and what. It always opens with such a sentence. */
    slips: fc.array(fc.record({ turn: fc.nat(4), words: fc.nat(SLIPS.length - 1), about: fc.nat() }), {
      minLength: 1,
      maxLength: 3,
    }),
  });
  await fc.assert(
    fc.asyncProperty(conversations, async ({ agent, skill, styles, slips }) => {
      const plans = agents[agent]!;
      const { id, fields, asks } = plans[skill % plans.length]!;
      const others = plans.filter((plan) => plan.id !== id);
      const contextId = randomUUID();
      ran.set(contextId, new Set());

      // The opening, the skill and its input; two turns for each ask, and for each slip.
      const bound = 3 + 2 * asks.length + 2 * (slips.length - 1);
      let reply = '';
      let result: string | undefined;
      for (let turn = 0; turn < bound && result === undefined; turn++) {
        const slip = turn === 0 ? slips[0] : slips.slice(1).find((one) => one.turn === turn);
        const words = slip
          ? SLIPS[slip.words]!(others[slip.about % others.length]!.id)
          : follow(reply, id, styles[turn]!);
        const task = await caller(`${app.origin}/agent-${agent}`).send(words, { contextId });
        reply = statusText(task);
        result = responseOf(task)?.[0]?.text;
      }

      expect([...ran.get(contextId)!]).toEqual([id]);
      expect(JSON.parse(result ?? 'null')).toEqual({
        id,
        input: fields.length > 0 ? Object.fromEntries(fields.map((field) => [field, 7])) : undefined,
        answers: asks.map((ask) => (ask === 'text' ? 'Ann' : { amount: 7 })),
      });
    }),
    { seed: SEED, numRuns: CONVERSATIONS },
  );
}, 600_000);
