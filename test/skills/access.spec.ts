import { randomUUID } from 'node:crypto';
import {
  Controller,
  Injectable,
  UnauthorizedException,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { IsString } from 'class-validator';
import { AgentSkill, CurrentTask, DataPart, partsToText, TaskContext, type Task } from 'nest-a2a';
import { collect, startApp, type TestApp } from '../support/app.js';
import { BINDINGS, OfficialClient, outcomeOf, sendRequest, startOnAllBindings } from '../support/bindings.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

/** The users that have the role. */
const staff = new Set<string>();

/** Identifies a caller that has a token, and lets one without through. */
@Injectable()
class OptionalLogin implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest();
    const id = request.headers.authorization?.replace('Bearer ', '');
    if (id === 'expired') throw new UnauthorizedException();
    if (id) request.user = { id };
    return true;
  }
}

@Injectable()
class StaffOnly implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const { user } = context.switchToHttp().getRequest();
    if (!user) throw new UnauthorizedException();
    return staff.has(user.id);
  }
}

class Payroll {
  @IsString() salaryBand!: string;
}

@Controller()
class Skills {
  @AgentSkill({ description: 'Is for staff.' })
  @UseGuards(StaffOnly)
  guarded(@CurrentTask() task: TaskContext) {
    return task.ask('Go on?');
  }

  @AgentSkill({ description: 'Is for all.' })
  open(@CurrentTask() task: TaskContext) {
    return task.ask('Go on?');
  }

  @AgentSkill({ description: 'Names the referenced tasks that it can read.' })
  async references(@CurrentTask() task: TaskContext) {
    return `[${(await task.referencedTasks()).map(({ id }) => id).join()}]`;
  }

  @AgentSkill({ description: 'Is not on the public card.', visibility: 'extended' })
  payroll(@DataPart() _payroll: Payroll) {
    return 'paid';
  }
}

let agent: TestApp;
let receiver: LoopbackServer;

beforeAll(async () => {
  receiver = await loopbackServer((_, response) => response.end());
  agent = await startOnAllBindings({
    controllers: [Skills],
    providers: [{ provide: APP_GUARD, useClass: OptionalLogin }],
    agent: { card: { securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } } },
  });
});
afterAll(async () => {
  await agent.close();
  await receiver.close();
});

const answer = ({ id }: Task): object => sendRequest(undefined, [{ text: 'yes' }], { taskId: id });
const webhook = ({ id }: Task, configId = 'first'): object => ({
  taskId: id,
  id: configId,
  url: receiver.url,
});

/** The nine operations that name a task. */
const ON_A_TASK: Record<string, (client: OfficialClient, task: Task) => Promise<unknown>> = {
  SendMessage: (client, task) => client.call('SendMessage', answer(task)),
  SendStreamingMessage: (client, task) => collect(client.stream('SendStreamingMessage', answer(task))),
  GetTask: (client, { id }) => client.call('GetTask', { id }),
  CancelTask: (client, { id }) => client.call('CancelTask', { id }),
  SubscribeToTask: async (client, { id }) => {
    const events = client.stream('SubscribeToTask', { id });
    await events.next();
    await events.return();
  },
  CreateTaskPushNotificationConfig: (client, task) =>
    client.call('CreateTaskPushNotificationConfig', webhook(task, 'second')),
  GetTaskPushNotificationConfig: (client, task) =>
    client.call('GetTaskPushNotificationConfig', webhook(task)),
  ListTaskPushNotificationConfigs: (client, { id }) =>
    client.call('ListTaskPushNotificationConfigs', { taskId: id }),
  DeleteTaskPushNotificationConfig: (client, task) =>
    client.call('DeleteTaskPushNotificationConfig', webhook(task)),
};

type Who =
  'its owner' | 'another caller' | 'an anonymous caller' | 'its owner without the role' | 'an expired token';

/** Whose task, of which skill, who comes for it, and what every operation on it gives. */
const TABLE: [owner: 'a user' | 'nobody', skill: string, who: Who, outcome: string][] = [
  ['a user', 'guarded', 'its owner', 'ok'],
  ['a user', 'guarded', 'another caller', 'TASK_NOT_FOUND'],
  ['a user', 'guarded', 'an anonymous caller', 'UNAUTHENTICATED'],
  ['a user', 'guarded', 'its owner without the role', 'TASK_NOT_FOUND'],
  ['a user', 'open', 'its owner', 'ok'],
  ['a user', 'open', 'another caller', 'TASK_NOT_FOUND'],
  ['a user', 'open', 'an anonymous caller', 'TASK_NOT_FOUND'],
  ['a user', 'open', 'its owner without the role', 'ok'],
  ['nobody', 'open', 'another caller', 'ok'],
  ['nobody', 'open', 'an anonymous caller', 'ok'],
  ['nobody', 'open', 'an expired token', 'UNAUTHENTICATED'],
];

describe.each(BINDINGS)('access over %s', (binding) => {
  let anonymous: OfficialClient;

  beforeAll(async () => {
    anonymous = await OfficialClient.connect(agent.url, binding);
  });
  afterAll(() => anonymous.close());

  const as = (id: string): OfficialClient => anonymous.with({ authorization: `Bearer ${id}` });

  function hire(): string {
    const id = randomUUID();
    staff.add(id);
    return id;
  }

  function become(who: Who, ownerId: string): OfficialClient {
    if (who === 'its owner without the role') staff.delete(ownerId);
    if (who === 'an anonymous caller') return anonymous;
    return as(who === 'another caller' ? hire() : who === 'an expired token' ? 'expired' : ownerId);
  }

  describe.each(TABLE)('to the task of %s on the %s skill, for %s', (whose, skill, who, expected) => {
    async function arrange(): Promise<{
      task: Task;
      visitor: OfficialClient;
      stored: () => Promise<unknown>;
    }> {
      const ownerId = hire();
      const owner = whose === 'nobody' ? anonymous : as(ownerId);
      const task = await owner.send(skill);
      await owner.call('CreateTaskPushNotificationConfig', webhook(task));
      const stored = async (): Promise<unknown> => {
        staff.add(ownerId);
        const { configs } = await owner.call('ListTaskPushNotificationConfigs', { taskId: task.id });
        return { task: await owner.call('GetTask', { id: task.id }), configs };
      };
      return { task, visitor: become(who, ownerId), stored };
    }

    it(`is ${expected} for every operation, and a refusal changes nothing`, async () => {
      for (const [operation, perform] of Object.entries(ON_A_TASK)) {
        const { task, visitor, stored } = await arrange();
        expect([operation, await outcomeOf(perform(visitor, task))]).toEqual([operation, expected]);
        if (expected === 'ok') continue;
        expect(await stored()).toEqual({ task, configs: [webhook(task)] });
      }
    });

    if (who === 'an expired token') return;

    it(`is ${expected === 'ok' ? '' : 'not '}given through a reference`, async () => {
      const { task, visitor } = await arrange();
      const result = await visitor.send('references', undefined, { referenceTaskIds: [task.id] });
      expect(partsToText(result.artifacts![0]!.parts)).toBe(expected === 'ok' ? `[${task.id}]` : '[]');
    });

    // A listing holds a caller's own tasks, and an anonymous task is no user's.
    const listed = expected === 'ok' && !(whose === 'nobody' && who === 'another caller');
    it(`is ${listed ? '' : 'not '}given by a listing of its context`, async () => {
      const { task, visitor } = await arrange();
      const { tasks = [], totalSize = 0 } = await visitor.call('ListTasks', { contextId: task.contextId });
      expect([tasks.map(({ id }: Task) => id), totalSize]).toEqual(listed ? [[task.id], 1] : [[], 0]);
    });
  });

  it.each<[Who, string, string]>([
    ['its owner', 'ok', 'ok'],
    ['its owner without the role', 'PERMISSION_DENIED', 'ok'],
    ['an anonymous caller', 'UNAUTHENTICATED', 'UNAUTHENTICATED'],
    ['an expired token', 'UNAUTHENTICATED', 'UNAUTHENTICATED'],
  ])('for %s is %s to a new guarded task, and %s to the extended card', async (who, toTask, toCard) => {
    const caller = become(who, hire());
    const contextId = randomUUID();
    const request = (): object => sendRequest('guarded', undefined, { contextId });
    expect(await outcomeOf(caller.call('SendMessage', request()))).toBe(toTask);
    expect(await outcomeOf(collect(caller.stream('SendStreamingMessage', request())))).toBe(toTask);
    expect((await agent.tasks.list({ contextId })).records).toHaveLength(toTask === 'ok' ? 2 : 0);
    expect(await outcomeOf(caller.extendedCard())).toBe(toCard);
  });

  it("words the refusal of another's task as that of no task", async () => {
    const { id } = await as(hire()).send('guarded');
    const refusal = (taskId: string): Promise<string> =>
      as(hire())
        .call('GetTask', { id: taskId })
        .catch((error: Error) => error.message);
    expect(await refusal(id)).toBe(await refusal(randomUUID()));
  });

  it('runs the guards before it looks at the request', async () => {
    expect(await outcomeOf(as('expired').send('open', []))).toBe('UNAUTHENTICATED');
    expect(await outcomeOf(as('expired').call('GetTask', { id: 'none' }))).toBe('UNAUTHENTICATED');
    expect(await outcomeOf(as('expired').call('ListTasks', {}))).toBe('UNAUTHENTICATED');
  });

  it('lists for a user all its own tasks, and for an anonymous caller none without an unguessable context', async () => {
    const user = as(hire());
    const { id } = await user.send('open', undefined, { contextId: 'chat-1' });
    await as(hire()).send('open', undefined, { contextId: 'chat-1' });
    await anonymous.send('open', undefined, { contextId: 'chat-1' });
    expect((await user.call('ListTasks', {})).tasks).toMatchObject([{ id }]);
    expect((await anonymous.call('ListTasks', {})).tasks).toBeUndefined();
    expect((await anonymous.call('ListTasks', { contextId: 'chat-1' })).tasks).toBeUndefined();
  });

  it('shows an extended skill to an identified caller', async () => {
    const user = as(hire());
    const card = await user.extendedCard();
    expect(card.skills.map(({ id }: { id: string }) => id)).toContain('payroll');
    expect(card.supportedInterfaces[0].url).toBe(agent.url);
    for (const skillId of ['payroll', undefined]) {
      const task = await user.send(skillId, [{ data: { salaryBand: 'A' } }]);
      expect(task.artifacts?.[0]?.parts).toMatchObject([{ text: 'paid' }]);
    }
  });

  it('hides an extended skill from an anonymous caller, by every way of choosing it', async () => {
    const data = { salaryBand: 'A' };
    const refusal = (skillId: string): Promise<unknown> =>
      anonymous.send(skillId, [{ data }]).catch((error: Error) => error.message.replace(skillId, '?'));
    expect(await refusal('payroll')).toBe(await refusal('unknown'));
    expect(await refusal('unknown')).not.toContain('payroll');

    const byKeys = await anonymous.send(undefined, [{ data }]);
    const byType = await anonymous.send(undefined, [
      { data, mediaType: 'application/vnd.test-agent.payroll.input.v1+json' },
    ]);
    const byAnswer = await anonymous.send(undefined, [{ text: 'payroll' }], { taskId: byKeys.id });
    for (const { status } of [byKeys, byType, byAnswer]) {
      expect(status.state).toBe('TASK_STATE_INPUT_REQUIRED');
      expect(JSON.stringify(status)).not.toContain('payroll');
    }
  });
});

it('holds a caller to limits.openTasks where the choice of a skill gives it a task', async () => {
  @Controller()
  @UseGuards(OptionalLogin)
  class Own {
    @AgentSkill({ description: 'Asks.' })
    open(@CurrentTask() task: TaskContext) {
      return task.ask('Go on?');
    }

    @AgentSkill({ description: 'Makes it a choice.' })
    other() {}
  }
  const app = await startApp({ controllers: [Own], options: { limits: { openTasks: 1 } } });
  const headers = { authorization: 'Bearer busy' };
  const pick = async (): Promise<Task> =>
    app.send('open', { taskId: (await app.send('hi', { headers })).id, headers });
  try {
    expect((await app.tasks.get((await pick()).id))?.caller).toEqual({ id: 'busy' });
    await expect(pick()).rejects.toMatchObject({ status: 429 });
  } finally {
    await app.close();
  }
});

describe('access to documents', () => {
  const get = (path: string, headers: Record<string, string> = {}): Promise<Response> =>
    fetch(agent.url + path, { headers });

  it.each(['1.0', '0.3'])('gives anyone the %s card, with no trace of an extended skill', async (version) => {
    for (const token of ['expired', 'a-user']) {
      const card = await get('/.well-known/agent-card.json', {
        'a2a-version': version,
        authorization: `Bearer ${token}`,
      });
      expect(card.status).toBe(200);
      expect(await card.text()).not.toMatch(/payroll|salaryBand/i);
    }
  });

  it("gives an extended skill's schema to identified callers alone, and to no shared cache", async () => {
    const path = '/schemas/payroll/v1/input.json';
    const shown = await get(path, { authorization: 'Bearer a-user' });
    expect(await shown.json()).toHaveProperty('properties.salaryBand');
    expect(shown.headers.get('cache-control')).toContain('private');

    const nothing = await (await get('/schemas/unknown/v1/input.json')).text();
    for (const hidden of [await get(path), await get(path, { authorization: 'Bearer expired' })]) {
      expect([hidden.status, await hidden.text()]).toEqual([404, nothing]);
    }
  });

  it('says on a 401 how to authenticate', async () => {
    const response = await get('/extendedAgentCard');
    expect([response.status, response.headers.get('www-authenticate')]).toEqual([
      401,
      'Bearer realm="test-agent"',
    ]);
  });
});
