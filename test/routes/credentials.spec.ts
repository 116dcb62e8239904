import {
  Body,
  Controller,
  Get,
  Param,
  Post,
  UnauthorizedException,
  UseGuards,
  type CanActivate,
} from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { CurrentTask, RouteSkill, TaskContext } from 'nest-a2a';
import { ADAPTERS, sendParams, startApp, type TestApp } from '../support/app.js';

const description = 'For tests.';
const ana = { 'x-user': 'ana' };

/** Takes the user from a header, or from any value that is Ana's key. */
const signIn: CanActivate = {
  canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const values = Object.values({ ...request.params, ...request.body });
    const id = request.headers['x-user'] ?? (values.includes('key-of-ana') ? 'ana' : undefined);
    if (!id) throw new UnauthorizedException();
    return Boolean((request.user = { id }));
  },
};
const invited: CanActivate = {
  canActivate: (context) =>
    context
      .switchToHttp()
      .getRequest()
      .body.inviteToken.match(/^good-(.*)/)[1] === 'one',
};

class Refresh {
  @ApiProperty() refreshToken!: string;
}
class Ticket {
  @ApiProperty() ticket!: string;
}
class Invitation {
  @ApiProperty() inviteToken!: string;
}
class Change {
  @ApiProperty() name!: string;
  @ApiProperty() newPassword!: string;
}

@Controller()
@UseGuards(signIn)
class Sessions {
  @Post('refresh')
  @RouteSkill({ description })
  refresh(@Body() _body: Refresh, @CurrentTask() task: TaskContext) {
    return task.ask('Really?');
  }

  @Get('links/:token')
  @RouteSkill({ description })
  link(@Param('token') _token: string) {}

  @Post('enter')
  @RouteSkill({ description })
  enter(@Body() _body: Ticket) {}

  @Post('join')
  @UseGuards(invited)
  @RouteSkill({ description })
  join(@Body() _body: Invitation, @CurrentTask() task: TaskContext) {
    return task.ask('Really?');
  }

  @Post('login')
  @RouteSkill({ description, respondWith: 'message' })
  login(@Body() { newPassword }: Change) {
    return { token: `for-${newPassword}` };
  }

  @Post('change')
  @RouteSkill({ description })
  change(@Body() { newPassword }: Change) {
    return { length: newPassword.length };
  }
}

describe.each(ADAPTERS)('a route that takes credentials as input, on %s', (adapter) => {
  let app: TestApp;
  beforeEach(async () => void (app = await startApp({ adapter, controllers: [Sessions] })));
  afterEach(() => app.close());
  const count = async (headers = {}) => (await app.result('ListTasks', {}, headers)).totalSize;

  it.each([
    ['refresh', 'refreshToken'],
    ['link', 'token'],
    ['enter', 'ticket'],
  ])('does not list the tasks of %s for a stranger by their stored %s', async (skillId, field) => {
    await app.send([{ data: { [field]: 'key-of-ana' } }], { skillId });
    expect([await count(), await count(ana)]).toEqual([0, 1]);
  });

  it('lets no stranger read, answer or cancel a task by its stored token', async () => {
    const { id } = await app.send([{ data: { refreshToken: 'key-of-ana' } }], { skillId: 'refresh' });
    await expect(app.get(id)).rejects.toMatchObject({ status: 401 });
    await expect(app.send('yes', { taskId: id })).rejects.toMatchObject({ status: 401 });
    await expect(app.result('CancelTask', { id })).rejects.toMatchObject({ status: 401 });
    expect((await app.send('yes', { taskId: id, headers: ana })).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('still serves the owner where a guard needs the token for something else', async () => {
    const { id } = await app.send([{ data: { inviteToken: 'good-one' } }], { skillId: 'join', headers: ana });
    expect([await count(ana), await count({ 'x-user': 'ben' })]).toEqual([1, 0]);
    expect((await app.get(id, ana)).id).toBe(id);
    await expect(app.get(id, { 'x-user': 'ben' })).rejects.toMatchObject({ code: -32001 });
    expect((await app.send('yes', { taskId: id, headers: ana })).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('stores nothing of a route that responds with a message', async () => {
    const params = sendParams([{ data: { name: 'Ana', newPassword: 'horse' } }], { skillId: 'login' });
    const { message } = await app.result('SendMessage', params, ana);
    expect(message.parts[0].data).toEqual({ token: 'for-horse' });
    expect((await app.tasks.list({})).records).toEqual([]);
  });

  it('keeps no password, though nothing marks it', async () => {
    const data = { name: 'Ana', newPassword: 'horse' };
    const { id } = await app.send([{ data }], { skillId: 'change', headers: ana });
    const kept = JSON.stringify(await app.tasks.get(id));
    expect(kept).toContain('{"length":5}');
    expect(kept).not.toContain('horse');
  });
});
