import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import {
  Controller,
  Injectable,
  UnauthorizedException,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from '@modelcontextprotocol/client';
import { IsString } from 'class-validator';
import { AgentSkill, CurrentTask, DataPart, skillCall, TaskContext, TextPart } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';
import { accept, mcpRpc, retryOf, taskIdIn, textOf } from '../support/mcp.js';

/** The users that have the role. */
const staff = new Set<string>();
const guarded: unknown[] = [];

/** Identifies a caller that has a token, and lets one without through. */
@Injectable()
class OptionalLogin implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const { protocol, operation, skillId, data } = skillCall(context)!;
    guarded.push([protocol, operation, skillId, data]);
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

  @AgentSkill({ description: 'Is hidden.', visibility: 'extended' })
  payroll(@DataPart() _payroll: Payroll, @TextPart() _text: string) {
    return 'paid';
  }
}

type Who =
  'its owner' | 'another caller' | 'an anonymous caller' | 'its owner without the role' | 'an expired token';

/** Whose task, of which skill, who comes for it, and what every way of reaching it gives. */
const TABLE: [owner: 'a user' | 'nobody', skill: string, who: Who, outcome: string][] = [
  ['a user', 'guarded', 'its owner', 'ok'],
  ['a user', 'guarded', 'another caller', 'not found'],
  ['a user', 'guarded', 'an anonymous caller', '401'],
  ['a user', 'guarded', 'its owner without the role', 'not found'],
  ['a user', 'open', 'its owner', 'ok'],
  ['a user', 'open', 'another caller', 'not found'],
  ['a user', 'open', 'an anonymous caller', 'not found'],
  ['a user', 'open', 'its owner without the role', 'ok'],
  ['nobody', 'open', 'another caller', 'ok'],
  ['nobody', 'open', 'an anonymous caller', 'ok'],
  ['nobody', 'open', 'an expired token', '401'],
];

function hire(): string {
  const id = randomUUID();
  staff.add(id);
  return id;
}

function become(who: Who, ownerId: string): string | undefined {
  if (who === 'its owner without the role') staff.delete(ownerId);
  if (who === 'an anonymous caller') return undefined;
  return who === 'another caller' ? hire() : who === 'an expired token' ? 'expired' : ownerId;
}

function outcomeOf({ status, error, result }: any): string {
  if (status >= 401) return String(status);
  const words =
    error?.message ?? (result._meta?.['nest-a2a/task'] || result.requestState ? 'ok' : textOf(result));
  return /^Task not found\.$|Invalid or expired requestState$/.test(words) ? 'not found' : words;
}

describe.each(ADAPTERS)('MCP on %s', (adapter) => {
  let app: TestApp;
  let url: string;

  beforeAll(async () => {
    const mcp = mcpBinding({
      authorizationServers: ['https://login.example.com'],
      allowedOrigins: ['https://App.example.com/'],
    });
    app = await startApp({
      adapter,
      controllers: [Skills],
      providers: [{ provide: APP_GUARD, useClass: OptionalLogin }],
      agent: { mcp, card: { securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } } },
      options: { limits: { openTasks: 20, requestBytes: 100_000 } },
    });
    url = `${app.url}/mcp`;
  });
  afterAll(() => app.close());

  const as = (user: string | undefined, era: '2025' | '2026', more: object = {}) => {
    const headers = { ...(user && { authorization: `Bearer ${user}` }), ...more };
    const rpc = (method: string, params?: Record<string, unknown>) =>
      mcpRpc(url, method, params, { era, headers });
    return { rpc, call: (name: string, args?: object) => rpc('tools/call', { name, arguments: args }) };
  };

  describe.each(TABLE)('the task of %s on the %s skill, for %s', (whose, skill, who, expected) => {
    async function arrange(era: '2025' | '2026', session: object = {}) {
      const ownerId = hire();
      const { result } = await as(whose === 'nobody' ? undefined : ownerId, era, session).call(skill);
      const taskId: string = result.requestState?.split('.')[0] ?? taskIdIn(result);
      return { asked: result, taskId, before: await app.tasks.get(taskId), visitor: become(who, ownerId) };
    }

    it(`is ${expected} for continue-task, and a refusal changes nothing`, async () => {
      for (const era of ['2025', '2026'] as const) {
        for (const args of [{}, { answer: 'yes' }, { cancel: true }]) {
          const { taskId, before, visitor } = await arrange(era);
          const outcome = outcomeOf(await as(visitor, era).call('continue-task', { taskId, ...args }));
          expect([era, args, outcome]).toEqual([era, args, expected]);
          if (expected === 'ok') continue;
          expect(await app.tasks.get(taskId)).toEqual(before);
        }
      }
    });

    it(`is ${expected} for its requestState, and a refusal changes nothing`, async () => {
      for (const response of [accept({ answer: 'yes' }), { action: 'decline' }, { action: 'cancel' }, {}]) {
        const { asked, taskId, before, visitor } = await arrange('2026');
        const outcome = outcomeOf(
          await as(visitor, '2026').rpc('tools/call', retryOf(skill, asked, response)),
        );
        expect([response, outcome]).toEqual([response, expected]);
        if (expected === 'ok') continue;
        expect(await app.tasks.get(taskId)).toEqual(before);
      }
    });

    it(`is ${expected === 'ok' ? '' : 'not '}canceled through the session that began it`, async () => {
      const session = { 'mcp-session-id': randomUUID() };
      const { taskId, visitor } = await arrange('2025', session);
      await as(visitor, '2025', session).rpc('notifications/cancelled', { requestId: 1 });
      const { state } = (await app.tasks.get(taskId))!.task.status;
      expect(state).toBe(expected === 'ok' ? 'TASK_STATE_CANCELED' : 'TASK_STATE_INPUT_REQUIRED');
    });
  });

  describe.each(['2025', '2026'] as const)('for a client of %s', (era) => {
    it.each<[Who, string]>([
      ['its owner', 'ok'],
      ['its owner without the role', '403'],
      ['an anonymous caller', '401'],
      ['an expired token', '401'],
    ])('a new guarded task of %s is %s', async (who, expected) => {
      const latest = async () => (await app.tasks.list({ limit: 1 })).records[0]?.task.id;
      const before = await latest();
      expect(outcomeOf(await as(become(who, hire()), era).call('guarded'))).toBe(expected);
      expect((await latest()) === before).toBe(expected !== 'ok');
    });

    it('the guards run before anything is said about the request', async () => {
      const { rpc, call } = as('expired', era);
      const responses = await Promise.all([
        rpc(era === '2025' ? 'initialize' : 'server/discover'),
        rpc('tools/list'),
        rpc('tools/call'),
        rpc('no/such'),
        call('unknown'),
        call('open', { wrong: 1 }),
        call('payroll', { salaryBand: 1 }),
        call('continue-task'),
        call('continue-task', { taskId: 'none' }),
        rpc('tools/call', { name: 'open', requestState: 'none' }),
        as(undefined, era).call('guarded', { wrong: 1 }),
      ]);
      expect(responses.map(({ status }) => status)).toEqual(responses.map(() => 401));
    });

    it("another's task is refused in the words for no task", async () => {
      const taskId = taskIdIn((await as(hire(), '2025').call('guarded')).result);
      const { call } = as(hire(), era);
      expect((await call('continue-task', { taskId })).result).toEqual(
        (await call('continue-task', { taskId: randomUUID() })).result,
      );
    });

    it('an extended skill is a tool only for an identified caller', async () => {
      const [user, anonymous] = [as(hire(), era), as(undefined, era)];
      expect(JSON.stringify((await user.rpc('tools/list')).result)).toContain('payroll');
      expect(textOf((await user.call('payroll', { salaryBand: 'A' })).result)).toBe('paid');
      const { result } = await anonymous.rpc('tools/list');
      expect(result.tools.map(({ name }: any) => name)).toEqual(['guarded', 'open', 'continue-task']);
      expect(result.cacheScope ?? 'private').toBe('private');
      const refusal = async (name: string, args: object) => {
        const { status, error } = await anonymous.call(name, args);
        return [status, error.code, error.message.replace(name, '?')];
      };
      for (const args of [{ salaryBand: 'A' }, {}, { text: 1 }])
        expect(await refusal('payroll', args)).toEqual(await refusal('unknown', args));
    });

    it('guards run once for a request, and are told what it is', async () => {
      const { call } = as(hire(), era);
      const taskId = taskIdIn((await as(undefined, '2025').call('open')).result);
      guarded.length = 0;
      await call('payroll', { salaryBand: 'A', text: 'now' });
      await call('continue-task', { taskId });
      await call('continue-task', { taskId, answer: 'yes' });
      await call('continue-task', { taskId, cancel: true });
      expect(guarded).toEqual([
        ['mcp', 'SendMessage', 'payroll', { salaryBand: 'A' }],
        ['mcp', 'GetTask', 'open', undefined],
        ['mcp', 'SendMessage', 'open', undefined],
        ['mcp', 'CancelTask', 'open', undefined],
      ]);
    });

    it('the limits hold, with their HTTP statuses', async () => {
      const { call } = as(hire(), era);
      expect((await call('open', { text: 'x'.repeat(100_000) })).status).toBe(413);
      for (let count = 0; count < 20; count++) await call('open');
      expect((await call('open')).status).toBe(429);
    });
  });

  it('leads a client from a 401 to the authorization server', async () => {
    const { headers } = await as('expired', '2026').rpc('tools/list');
    const { resourceMetadataUrl } = extractWWWAuthenticateParams(new Response(null, { headers }));
    const expected = { resource: url, authorization_servers: ['https://login.example.com'] };
    expect(await (await fetch(resourceMetadataUrl!)).json()).toMatchObject(expected);
    expect(await discoverOAuthProtectedResourceMetadata(url)).toMatchObject(expected);
  });

  it('takes calls from its own pages and from allowed ones, and from no others', async () => {
    const from = async (origin: string) => (await as(undefined, '2026', { origin }).rpc('tools/list')).status;
    expect([await from(app.origin), await from('https://app.example.com')]).toEqual([200, 200]);
    for (const origin of ['https://other.example', 'http://app.example.com', 'http://127.0.0.1:1', 'null'])
      expect([origin, await from(origin)]).toEqual([origin, 403]);

    const headers = { host: 'other.example', origin: 'http://other.example' };
    const underAnotherName = await new Promise((resolve, reject) =>
      request(url, { method: 'POST', headers }, (response) => resolve(response.resume().statusCode))
        .on('error', reject)
        .end(),
    );
    expect(underAnotherName).toBe(403);
  });

  it.each<[string, RequestInit, number]>([
    ['no body', {}, 400],
    ['broken JSON', { body: '{' }, 400],
    ['JSON that is no request', { body: 'null' }, 400],
    ['a batch', { body: '[{"jsonrpc":"2.0","id":1,"method":"tools/list"}]' }, 400],
    ['a form', { body: '{}', headers: { 'content-type': 'text/plain' } }, 415],
    ['GET', { method: 'GET' }, 405],
    ['DELETE', { method: 'DELETE', headers: {} }, 405],
  ])('answers %s with a JSON-RPC error', async (_, init, status) => {
    const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const response = await fetch(url, { method: 'POST', headers, ...init });
    expect([response.status, await response.json()]).toMatchObject([
      status,
      { error: { code: expect.any(Number) } },
    ]);
  });
});
