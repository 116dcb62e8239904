import { Controller, ForbiddenException } from '@nestjs/common';
import fc from 'fast-check';
import { AgentSkill, CurrentTask, DataPart, type Assignee, type Caller, type TaskContext } from 'nest-a2a';
import { chatBinding } from 'nest-a2a/ai';
import { mcpBinding } from 'nest-a2a/mcp';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { ACTIONS } from '../../libs/a2a/src/server/dashboard/views.js';
import type { TestApp } from '../support/app.js';
import { BINDINGS, OfficialClient, outcomeOf, startOnAllBindings } from '../support/bindings.js';
import { DAY } from '../support/handler-app.js';
import { mcpRpc, WITH_TASKS } from '../support/mcp.js';

// Random people make random claims, and then each tries each claim through each door. A door says who is meant to
// get through, in terms of this file's own model, and how to try.

/** Ids and groups share their names, and every tenant has the same ones. */
const NAMES = ['a', 'b', 'c'];
const TENANTS = ['acme', 'zeta', undefined];

interface Person extends Caller {
  groups: string[];
  isOperator: boolean;
}

interface Claim {
  id: string;
  /** Occurs in its input and in its question's `about`, and in no other claim. */
  secret: string;
  owner: Person;
  to: Assignee[];
  except: string[];
  escalateTo: Assignee;
  isEscalated: boolean;
}

interface Door {
  /** The ids of the claims that the person can read, list or find this way. */
  shows(person: Person, claims: Claim[]): Promise<string[]>;
  isFor(person: Person, claim: Claim): boolean;
  /** Tries to answer yes. Whether that counted is read from the task. */
  answer?(person: Person, claim: Claim): Promise<unknown>;
  /** Whether it takes the answer of an assignee. Callers' doors take nobody's. */
  takesAnswers?: boolean;
}

const isColleague = (person: Person, { owner }: Claim) => person.tenant === owner.tenant;
const owns = (person: Person, claim: Claim) => isColleague(person, claim) && person.id === claim.owner.id;
const isAsked = (person: Person, claim: Claim) =>
  isColleague(person, claim) &&
  !owns(person, claim) &&
  !claim.except.includes(person.id) &&
  [...claim.to, ...(claim.isEscalated ? [claim.escalateTo] : [])].some((to) =>
    typeof to === 'string' ? to === person.id : person.groups.includes(to.group),
  );

const Assigned = z.union([z.string(), z.object({ group: z.string() })]);
const Input = z.object({
  secret: z.string(),
  to: z.array(Assigned),
  except: z.array(z.string()),
  escalateTo: Assigned,
  isEscalated: z.boolean(),
});

@Controller()
class Claims {
  @AgentSkill({ description: 'Asks for approval.' })
  async claim(@DataPart(Input) input: z.infer<typeof Input>, @CurrentTask() task: TaskContext) {
    const { secret, to, except, escalateTo, isEscalated } = input;
    const escalate = { afterMs: isEscalated ? DAY : 20 * DAY, to: escalateTo };
    const about = { secret: `about ${secret}` };
    await task.assign('Pay?', z.object({ approved: z.boolean() }), { to, except, escalate, about });
  }
}

const YES = { approved: true };
const as = (person: Person) => ({ 'x-caller': JSON.stringify(person) });
const clients = new Map<string, OfficialClient>();
let app: TestApp;

beforeAll(async () => {
  app = await startOnAllBindings({
    controllers: [Claims],
    agent: { mcp: mcpBinding({ waitMs: 1 }), chat: chatBinding() },
    options: {
      identify: ({ headers }: any) => JSON.parse(headers['x-caller']) as Caller,
      dashboard: {
        path: '/ops',
        guards: [{ canActivate: () => true }],
        isOperator: (one) => one.isOperator === true,
      },
    },
  });
  for (const binding of BINDINGS) clients.set(binding, await OfficialClient.connect(app.url, binding));
});
afterAll(async () => {
  for (const client of clients.values()) client.close();
  await app.close();
});

async function those(claims: Claim[], isShown: (claim: Claim) => Promise<boolean>): Promise<string[]> {
  const shown = await Promise.all(claims.map(isShown));
  return claims.filter((_, index) => shown[index]).map(({ id }) => id);
}

const listed = async (query: Parameters<TestApp['tasks']['list']>[0]) =>
  (await app.tasks.list(query)).records.map(({ task }) => task.id);

function doorsOf(binding: string): Record<string, Door> {
  const client = (person: Person) => clients.get(binding)!.with(as(person));
  return {
    [`GetTask and SendMessage over ${binding}`]: {
      isFor: owns,
      shows: (person, claims) =>
        those(claims, async ({ id }) => (await outcomeOf(client(person).call('GetTask', { id }))) === 'ok'),
      answer: (person, { id }) => outcomeOf(client(person).send(undefined, [{ data: YES }], { taskId: id })),
    },
    [`ListTasks over ${binding}`]: {
      isFor: owns,
      shows: async (person) =>
        ((await client(person).call('ListTasks', {})).tasks ?? []).map(({ id }: Claim) => id),
    },
  };
}

const continueTask = (person: Person, args: object) =>
  mcpRpc(`${app.url}/mcp`, 'tools/call', { name: 'continue-task', arguments: args }, { headers: as(person) });

/** An operator with no tenant runs the whole service. */
const operates = (person: Person, claim: Claim) =>
  person.isOperator && (person.tenant === undefined || isColleague(person, claim));

async function onDashboard(
  person: Person,
  path: string,
  body?: object,
): Promise<{ status: number; json: any }> {
  const response = await fetch(`${app.origin}/ops/api/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'a2a-dashboard': '1', 'content-type': 'application/json', ...as(person) },
    body: JSON.stringify(body),
  });
  expect(response.status).toBeLessThan(500);
  return { status: response.status, json: await response.json() };
}

const rowsOf = async (person: Person, query: string): Promise<string[]> =>
  ((await onDashboard(person, `tasks?${query}`)).json.rows ?? []).map(({ id }: Claim) => id);

const DASHBOARD_DOORS: Record<string, Door> = {
  "the dashboard's inbox": {
    isFor: isAsked,
    async shows(person) {
      const ids = await rowsOf(person, 'view=inbox');
      expect((await onDashboard(person, 'overview')).json.inbox).toEqual({
        count: ids.length,
        hasMore: false,
        firstId: ids[0],
      });
      return ids;
    },
    takesAnswers: true,
    answer: async (person, { id }) =>
      onDashboard(person, `tasks/${id}/answer`, {
        questionId: (await app.tasks.get(id))?.question?.id,
        data: YES,
      }),
  },
  "a search of the dashboard's inbox": {
    isFor: isAsked,
    shows: (person) => rowsOf(person, 'view=inbox&text=secret'),
  },
  "the dashboard's list": { isFor: operates, shows: (person) => rowsOf(person, 'text=secret') },
  "a task's page": {
    isFor: (person, claim) => operates(person, claim) || isAsked(person, claim),
    shows: (person, claims) =>
      those(claims, async ({ id }) => (await onDashboard(person, `tasks/${id}`)).status === 200),
  },
  // An action that names no state is refused with a 409, but only once the person has been let through to the task.
  "the dashboard's actions": {
    isFor: operates,
    shows: (person, claims) =>
      those(claims, async ({ id }) => {
        const action = ACTIONS[actionsTried++ % ACTIONS.length];
        return (await onDashboard(person, `tasks/${id}/${action}`, { shown: '' })).status === 409;
      }),
  },
};
let actionsTried = 0;

const DOORS: Record<string, Door> = {
  ...Object.assign({}, ...BINDINGS.map(doorsOf)),
  ...DASHBOARD_DOORS,
  MCP: {
    isFor: owns,
    shows: (person, claims) =>
      those(claims, async ({ id }) => {
        const options = { headers: as(person), capabilities: WITH_TASKS };
        return 'result' in (await mcpRpc(`${app.url}/mcp`, 'tasks/get', { taskId: id }, options));
      }),
    answer: async (person, { id }) =>
      continueTask(person, { taskId: id, questionId: (await app.tasks.get(id))?.question?.id, answer: YES }),
  },
  'the chat': {
    isFor: owns,
    shows: (person, claims) =>
      those(claims, async ({ id, secret }) => {
        const { contextId } = (await app.tasks.get(id))!.task;
        const response = await fetch(`${app.url}/chat/${contextId}`, { headers: as(person) });
        return (await response.text()).includes(secret);
      }),
    async answer(person, { id }) {
      const { task, question } = (await app.tasks.get(id))!;
      const parts = [{ state: 'approval-responded', approval: { id: `${id}/${question?.id}`, ...YES } }];
      const body = JSON.stringify({ id: task.contextId, messages: [{ role: 'assistant', parts }] });
      const headers = { 'content-type': 'application/json', ...as(person) };
      await (await fetch(`${app.url}/chat`, { method: 'POST', headers, body })).text();
    },
  },
  'an inbox': {
    isFor: isAsked,
    shows: (person) => listed({ assignedTo: person }),
    takesAnswers: true,
    answer: (person, { id }) =>
      app.tasks.answer(id, { data: YES }, { by: person }).catch((error: unknown) => {
        if (!(error instanceof ForbiddenException)) throw error;
      }),
  },
  'a search of an inbox': {
    isFor: isAsked,
    shows: async (person, claims) =>
      (
        await Promise.all(claims.map(({ secret }) => listed({ assignedTo: person, text: `about ${secret}` })))
      ).flat(),
  },
  "a search of a tenant's tasks": {
    isFor: isColleague,
    shows: ({ tenant = null }) => listed({ tenant, text: 'secret' }),
  },
};

const name = fc.constantFrom(...NAMES);
const assignee = fc.oneof(name, fc.record({ group: name }, { noNullPrototype: true }));
const person = fc.record({
  id: name,
  tenant: fc.constantFrom(...TENANTS),
  groups: fc.subarray(NAMES),
  isOperator: fc.boolean(),
});
const terms = fc.record({
  to: fc.array(assignee, { minLength: 1, maxLength: 2 }),
  except: fc.subarray(NAMES, { maxLength: 1 }),
  escalateTo: assignee,
  isEscalated: fc.boolean(),
});

it('lets nobody read, list, find or answer what is not theirs', async () => {
  const seen = { answered: 0, refused: 0 };
  const world = fc.array(fc.tuple(person, terms), { minLength: 5, maxLength: 5 });
  const property = fc.asyncProperty(world, async (drawn) => {
    const people = drawn.map(([one]) => one as Person);
    const claims: Claim[] = [];
    for (const [index, [, asked]] of drawn.entries()) {
      const [owner, data] = [people[index]!, { ...asked, secret: `secret ${index}` }];
      claims.push({ ...data, owner, id: (await app.send([{ data }], { headers: as(owner) })).id });
    }
    await advanceTime(app.app, DAY);

    try {
      const tries = Object.entries(DOORS).flatMap(([way, door]) => people.map((one) => ({ way, door, one })));
      for (const { way, door, one } of tries) {
        const expected = claims.filter((claim) => door.isFor(one, claim)).map(({ id }) => id);
        expect([way, one, (await door.shows(one, claims)).sort()]).toEqual([way, one, expected.sort()]);
      }
      for (const claim of claims) {
        const answerers = async () => (await app.tasks.get(claim.id))!.actions!.map(({ by }) => by);
        const mayPass = ({ door, one }: (typeof tries)[number]) => door.takesAnswers && isAsked(one, claim);
        for (const { door, one } of tries.filter((attempt) => !mayPass(attempt)))
          await door.answer?.(one, claim);
        expect((await app.tasks.wait(claim.id)).task.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
        expect(await answerers()).toEqual([]);
        const allowed = tries.filter(mayPass);
        const { door, one } = allowed[seen.answered % allowed.length] ?? {};
        seen[door ? 'answered' : 'refused'] += 1;
        if (!door || !one) continue;
        await door.answer?.(one, claim);
        expect(await answerers()).toMatchObject([{ id: one.id }]);
      }
    } finally {
      for (const { id } of claims) await app.tasks.erase({ id });
    }
  });
  await fc.assert(property, { seed: 28, numRuns: 6, endOnFailure: true });
  expect(Math.min(seen.answered, seen.refused)).toBeGreaterThan(4);
});
