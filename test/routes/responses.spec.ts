import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import {
  Catch,
  Controller,
  Get,
  Param,
  Res,
  UseFilters,
  UseInterceptors,
  type ArgumentsHost,
} from '@nestjs/common';
import { firstDataPart, RouteSkill } from 'nest-a2a';
import { EMPTY } from 'rxjs';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';

const described = { description: 'For tests.' };
const BLOCK = Buffer.alloc(100_000, 'a');

@Catch()
class Conflicts {
  catch(_: unknown, host: ArgumentsHost) {
    host.switchToHttp().getResponse().status(409).send({ message: 'Filtered.' });
  }
}

@Controller()
class Exports {
  @Get('piped/:type')
  @RouteSkill(described)
  async piped(@Param('type') type: string, @Res() reply: any) {
    const response = (reply.raw ?? reply).setHeader('content-type', type);
    await pipeline(Readable.from([BLOCK]), response, { end: false });
    await pipeline(Readable.from([BLOCK]), response);
  }

  @Get('halfway')
  @RouteSkill(described)
  async halfway(@Res() reply: any) {
    const response = (reply.raw ?? reply).setHeader('content-type', 'image/png');
    await new Promise((written) => response.write(BLOCK, written));
    throw new Error('The rest is lost.');
  }

  @Get('empty')
  @RouteSkill(described)
  empty() {
    return EMPTY;
  }

  @Get('dropped')
  @UseInterceptors({ intercept: () => EMPTY })
  @RouteSkill(described)
  dropped() {
    return { isDone: true };
  }

  @Get('missing')
  @RouteSkill(described)
  async *missing(@Res({ passthrough: true }) reply: any) {
    reply.status(404);
    yield 'No such export.';
  }

  @Get('total')
  @UseFilters(new Conflicts())
  @RouteSkill(described)
  total() {
    return { cents: 1n };
  }
}

describe.each(ADAPTERS)('the response of a route, on %s', (adapter) => {
  let app: TestApp;
  beforeAll(async () => (app = await startApp({ adapter, controllers: [Exports] })));
  afterAll(() => app.close());

  async function outcomeOf(skillId: string, data = {}) {
    const { status, artifacts } = await app.send([{ data }], { skillId });
    return [status.state, ...(artifacts?.flatMap(({ parts }) => parts) ?? [])];
  }

  it.each([
    ['text/csv', { text: `${BLOCK}${BLOCK}` }],
    ['image/png', { raw: btoa(`${BLOCK}${BLOCK}`) }],
  ])('is read while its handler waits for %s to be sent', async (type, part) =>
    expect(await outcomeOf('piped', { type })).toMatchObject(['TASK_STATE_COMPLETED', part]),
  );

  it('fails the task where its handler throws halfway through a file', async () =>
    expect(await outcomeOf('halfway')).toEqual(['TASK_STATE_FAILED']));

  it.each(['empty', 'dropped', 'missing'])('is a failure for "%s", as over REST', async (skillId) =>
    expect((await outcomeOf(skillId))[0]).toBe('TASK_STATE_FAILED'),
  );

  it("is the filter's where JSON cannot hold the result, as far as it is over REST", async () => {
    const { status } = await app.send('Please.', { skillId: 'total' });
    const rest = await fetch(`${app.origin}/total`);
    expect(firstDataPart(status.message!.parts)).toEqual(rest.status < 500 ? await rest.json() : undefined);
  });
});
