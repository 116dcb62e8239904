import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as common from '@nestjs/common';
import {
  Catch,
  Controller,
  Get,
  Header,
  Param,
  Res,
  Sse,
  StreamableFile,
  UseFilters,
  UseInterceptors,
  type ArgumentsHost,
  type CallHandler,
} from '@nestjs/common';
import { AgentSkill, content, firstDataPart, RouteSkill } from 'nest-a2a';
import { EMPTY, map, mergeMap, of } from 'rxjs';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';
import { gate } from '../support/skill-app.js';

const described = { description: 'For tests.' };
/** Nest 11 has none. */
const SseSignal = 'SseSignal' in (common as object) ? common.SseSignal : common.Req;
const BLOCK = 'a'.repeat(100_000);

let closed = gate();

const auditing = {
  intercept: (_: unknown, next: CallHandler) => next.handle().pipe(mergeMap((value) => nextTurn(value))),
};
const envelope = {
  intercept: (_: unknown, next: CallHandler) => next.handle().pipe(map((data) => ({ data }))),
};
const refusing = {
  intercept: (_: unknown, next: CallHandler) =>
    next.handle().pipe(mergeMap(() => Promise.reject(new Error('No audit.')))),
};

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

  @Get('gone')
  @UseInterceptors(auditing)
  @RouteSkill(described)
  gone() {
    return new Readable().destroy(new Error('The file is gone.'));
  }

  @UseInterceptors(auditing)
  @AgentSkill(described)
  goneContent() {
    return content({ files: [{ name: 'a.csv', stream: this.gone() }] });
  }

  @Get('unsent')
  @UseInterceptors(refusing)
  @RouteSkill(described)
  unsent() {
    return new StreamableFile(new Readable({ read() {} }).on('close', () => closed.open()));
  }

  @Get('web')
  @Header('content-type', 'image/png')
  @RouteSkill(described)
  web() {
    return new Blob(['ab', 'cd']).stream();
  }

  @Get('wrapped')
  @Header('content-type', 'image/png')
  @UseInterceptors(envelope)
  @RouteSkill(described)
  wrapped() {
    return Readable.from(['ab', 'cd'], { objectMode: false });
  }

  @Get('relayed/:status')
  @RouteSkill(described)
  relayed(@Param('status') status: string) {
    return Response.json({ status }, { status: Number(status) });
  }

  @Sse('events')
  @RouteSkill(described)
  events(@SseSignal() signal: AbortSignal) {
    signal.addEventListener('abort', () => closed.open());
    return of({ data: signal.aborted });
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

  it.each(['gone', 'gone-content'])(
    'outlives a stream that fails while an interceptor has it: %s',
    async (skillId) => expect(await outcomeOf(skillId)).toEqual(['TASK_STATE_FAILED']),
  );

  it('closes a file that an interceptor keeps from being sent', async () => {
    closed = gate();
    expect(await outcomeOf('unsent')).toEqual(['TASK_STATE_FAILED']);
    await closed;
  });

  it.each(['web', 'wrapped'])('is one file for a %s stream of bytes', async (skillId) =>
    expect(await outcomeOf(skillId)).toMatchObject([
      'TASK_STATE_COMPLETED',
      { raw: btoa('abcd'), mediaType: 'image/png' },
    ]),
  );

  it('has the status and the body of a Response that its handler returns', async () => {
    expect(await outcomeOf('relayed', { status: '402' })).toEqual(['TASK_STATE_FAILED']);
    expect(await outcomeOf('relayed', { status: '200' })).toMatchObject([
      'TASK_STATE_COMPLETED',
      { data: { status: '200' } },
    ]);
  });

  if ('SseSignal' in common)
    it('gives @SseSignal() a signal that aborts when the run is over', async () => {
      closed = gate();
      expect((await outcomeOf('events')).slice(0, 2)).toMatchObject([
        'TASK_STATE_COMPLETED',
        { data: { data: false } },
      ]);
      await closed;
    });
});
