import { ClassSerializerInterceptor, Controller, Get, UseInterceptors } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Exclude, Expose } from 'class-transformer';
import { IsOptional, IsString } from 'class-validator';
import { AgentSkill, AnyJson, content, CurrentTask, Emits, RouteSkill, TaskContext } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { responseOf } from '../support/rebuild.js';

class User {
  @IsString() name!: string;
}
class Admin extends User {}
class Documented {
  @ApiProperty() name!: string;
}
class View {
  @Expose() name!: string;
}
class Entity {
  @Exclude() passwordHash!: string;
}
class Row {}
class Careless extends User {
  @Expose() @IsOptional() @IsString() passwordHash?: string;
}
const ZodCareless = z.object({ name: z.string(), passwordHash: z.string().optional() });

const row = { name: 'Ann', passwordHash: 'leaked' };
const ann = { name: 'Ann' };
const as = (cls: new () => object): object => Object.assign(new cls(), row);
const description = 'Does as the test says.';
let body: (task: TaskContext) => unknown;

// prettier-ignore
@Controller()
class Skills {
  @AgentSkill({ description }) @Emits('data') async bare(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data') @UseInterceptors(ClassSerializerInterceptor)
  async serialized(@CurrentTask() task: TaskContext) { return body(task); }
  @Get('user') @RouteSkill({ description }) @Emits('data') async route() { return body(undefined as never); }
  @AgentSkill({ description }) @Emits('data', AnyJson) open(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', Careless) dto(@CurrentTask() task: TaskContext) { return body(task); }
  @AgentSkill({ description }) @Emits('data', ZodCareless) zod(@CurrentTask() task: TaskContext) { return body(task); }
}

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Skills] })));
afterAll(() => app.close());

const run = (skillId: string, handler: typeof body) => (
  (body = handler),
  app.send([{ data: {} }], { skillId })
);
const dataOf = async (skillId: string, value: unknown) =>
  responseOf(await run(skillId, () => value))?.[0]?.data;

describe.each(['bare', 'serialized'])("a bare @Emits('data') on an async method (%s)", (skillId) => {
  it.each<[string, unknown, unknown]>([
    ['a DTO', as(User), ann],
    ['a class that has only Swagger', as(Documented), ann],
    ['a class that has only @Expose', as(View), ann],
    ['an entity that excludes', as(Entity), ann],
    ['a list of several classes', [as(User), as(Admin)], [ann, ann]],
    ['a Map of DTOs', new Map([['a', as(User)]]), { a: ann }],
    ['a DTO in content()', content({ data: as(User) }), ann],
    ['values that have no properties', [1, null, new Date(0)], [1, null, '1970-01-01T00:00:00.000Z']],
  ])('sends what is declared of %s', async (_, value, expected) => {
    expect(await dataOf(skillId, value)).toEqual(expected);
  });

  it.each<[string, typeof body]>([
    ['a plain object', () => row],
    ['a plain object in a list', () => [as(User), row]],
    ['an instance of a class with no decorators', () => as(Row)],
    ['a plain object in content()', () => content({ data: row })],
    ['a plain object that is emitted', (task) => task.emit({ data: row }, { id: 'response' })],
  ])('fails for %s, and logs the remedy', async (_, handler) => {
    app.logs.length = 0;
    const task = await run(skillId, handler);
    expect(task.status.state).toBe('TASK_STATE_FAILED');
    expect(JSON.stringify(task)).not.toContain('leaked');
    expect(app.logs.join()).toMatch(/@Emits\('data', YourDto\).*AnyJson/);
  });
});

it("holds an async route with a bare @Emits('data') to the same rule", async () => {
  expect(await dataOf('route', as(User))).toEqual(ann);
  expect((await run('route', () => row)).status.state).toBe('TASK_STATE_FAILED');
});

it('sends a plain object whole under AnyJson', async () => {
  expect(await dataOf('open', row)).toEqual(row);
});

describe.each(['open', 'dto', 'zod'])('a property that the schema allows (%s)', (skillId) => {
  // With a BigInt the value has no JSON form, so Zod is shown the value itself.
  const extras = skillId === 'open' ? [{}] : [{}, { id: 1n }];

  it.each(extras)('is not sent where it is not enumerable (%#)', async (extra) => {
    const value = Object.defineProperty({ ...row, ...extra }, 'passwordHash', { enumerable: false });
    expect(await dataOf(skillId, value)).toEqual(ann);
  });

  it.each(extras)("is not sent where the object's own class excludes it (%#)", async (extra) => {
    expect(await dataOf(skillId, Object.assign(as(Entity), extra))).toEqual(ann);
  });
});
