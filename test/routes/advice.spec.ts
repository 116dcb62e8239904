import {
  Body,
  Controller,
  Get,
  Module,
  NotFoundException,
  Param,
  ParseIntPipe,
  Post,
  Query,
  Req,
  ValidationPipe,
  type MiddlewareConsumer,
} from '@nestjs/common';
import { ApiQuery } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsString } from 'class-validator';
import { CurrentTask, partsToText, RouteSkill, TaskContext, type SkillRouter, type Task } from 'nest-a2a';
import { ADAPTERS, startApp, type AppSetup, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

class Refund {
  @IsString() reason!: string;
}

@Controller('orders')
class Orders {
  @Post(':id/refund')
  @RouteSkill({ description: 'Refunds.', confirm: true })
  refund(@Param('id', ParseIntPipe) id: number, @Body() { reason }: Refund) {
    return { id, reason };
  }

  @Post(':id/approve')
  @RouteSkill({ description: 'Asks the app first.' })
  async approve(@Param('id') id: string, @Req() request: any, @CurrentTask() task: TaskContext) {
    await task.ask('May they?', { answeredBy: 'app' });
    if (id === 'gone') throw new NotFoundException();
    return { by: request.user.id };
  }
}

@Controller('stock')
class Stock {
  @Get()
  @RouteSkill({ description: 'Counts.' })
  count() {
    return { count: 1 };
  }
}

const pass = (_request: unknown, _response: unknown, next: () => void) => next();

function signIn(request: any, _response: unknown, next: () => void) {
  request.user = { id: 'ana' };
  next();
}

function shop(...signedIn: (string | typeof Orders)[]) {
  @Module({ controllers: [Orders, Stock] })
  class Shop {
    configure(consumer: MiddlewareConsumer) {
      consumer.apply(signIn).forRoutes(...signedIn);
    }
  }
  return Shop;
}

const router: SkillRouter = {
  route: () => ({ skillId: 'refund', data: { id: 7 } }),
  extract: ({ message, previous }) => ({ ...(previous as object), reason: partsToText(message.parts) }),
};

const statusOf = (task: Task) => partsToText(task.status.message?.parts ?? []);
const logged = ({ logs }: TestApp, words: string) => logs.filter((line) => line.includes(words));

describe.each(ADAPTERS)('what a route skill tells its author and its caller, on %s', (adapter) => {
  let app: TestApp;
  const start = async (setup: AppSetup) =>
    (app = await startApp({
      adapter,
      imports: [shop(Orders)],
      options: { identify: (request: any) => (request.raw ?? request).user },
      configure: (nest) => nest.useGlobalPipes(new ValidationPipe()),
      ...setup,
    }));
  const refund = (data: object) => app.send([{ data }], { skillId: 'refund' });
  afterEach(() => app.close());

  it('warns of a @Query() that can get nothing, and takes the remedy', async () => {
    @Controller('drafts')
    class Drafts {
      @Post('bare')
      @RouteSkill({ description: 'Saves.' })
      bare(@Body() _body: Refund, @Query() query: object) {
        return query;
      }

      @Post('named')
      @ApiQuery({ name: 'dryRun' })
      @RouteSkill({ description: 'Saves.' })
      named(@Body() _body: Refund, @Query() query: object) {
        return query;
      }
    }
    await start({ imports: [], controllers: [Drafts] });
    expect(logged(app, '@Query()')).toEqual([expect.stringMatching(/Drafts\.bare is always empty/)]);
    const task = await app.send([{ data: { reason: 'x', dryRun: 'yes' } }], { skillId: 'named' });
    expect(task.artifacts![0]!.parts[0]!.data).toEqual({ dryRun: 'yes' });
  });

  it('publishes a list that the route splits as text, where Swagger says so', async () => {
    class Search {
      @Transform(({ value }) => value.split(','))
      @IsString({ each: true })
      tags!: string[];
    }
    @Controller('notes')
    class Notes {
      @Get()
      @ApiQuery({ name: 'tags', type: String, description: 'With commas between.' })
      @RouteSkill({ description: 'Finds.' })
      find(@Query() { tags }: Search) {
        return tags;
      }
    }
    const configure: AppSetup['configure'] = (nest) =>
      nest.useGlobalPipes(new ValidationPipe({ transform: true }));
    await start({ imports: [], controllers: [Notes], configure });
    expect(statusOf(await app.send('Hello'))).toMatch(/"tags": string +\/\/ With commas/);
    expect((await app.send([{ data: { tags: 'a,b' } }])).artifacts![0]!.parts[0]!.data).toEqual(['a', 'b']);
  });

  it('warns of app.use on a path that has the route and not the agent', async () => {
    await start({
      configure(nest) {
        nest.setGlobalPrefix('api');
        for (const path of ['/', '/api/orders/:id/refund', '/api/stock', '/api/stock/:id', '/api/order'])
          nest.use(path, pass);
        nest.use(pass);
      },
    });
    expect(logged(app, 'app.use(')).toEqual([
      expect.stringMatching(/'\/api\/orders\/:id\/refund'.* Orders\.refund.*forRoutes/),
      expect.stringMatching(/'\/api\/stock'.* Stock\.count/),
    ]);
  });

  it.each([
    ['once where only the routes identify callers', [Orders], 1],
    ['of nothing where the agent’s path does too', [Orders, 'a2a'], 0],
  ])('warns %s', async (_, signedIn, warnings) => {
    await start({ imports: [shop(...signedIn)] });
    for (const id of [1, 2]) await refund({ id, reason: 'broken' });
    expect(logged(app, 'anonymous to ListTasks')).toHaveLength(warnings);
    expect((await app.result('ListTasks', {})).tasks).toHaveLength(warnings ? 0 : 2);
  });

  it.each([undefined, 'api'])(
    'identifies callers at and below the agent’s path, with the global prefix %s',
    async (prefix) => {
      await start({
        imports: [shop(Orders, ...(adapter === 'fastify' ? ['a2a', 'a2a/*path'] : ['a2a']))],
        configure(nest) {
          if (prefix) nest.setGlobalPrefix(prefix, { exclude: ['a2a', 'a2a/{*path}'] });
        },
      });
      const { id } = await refund({ id: 1, reason: 'broken' });
      const overRest = await fetch(`${app.origin}/a2a/tasks`, { headers: { 'a2a-version': '1.0' } });
      expect(await overRest.json()).toMatchObject({ tasks: [{ id }] });
      expect(await app.result('ListTasks', {})).toMatchObject({ tasks: [{ id }] });
    },
  );

  it('names restoreRequest when a run with no request fails unexpectedly', async () => {
    await start({});
    for (const [order, hints] of [
      ['gone', 0],
      ['7', 1],
    ] as const) {
      const { id } = await app.send([{ data: { id: order } }], { skillId: 'approve' });
      await app.tasks.answer(id, 'yes');
      await eventually(async () => expect((await app.get(id)).status.state).toBe('TASK_STATE_FAILED'));
      expect(logged(app, 'restoreRequest')).toHaveLength(hints);
    }
  });

  it('says that a missing field is required, and asks for it before it asks for a yes', async () => {
    await start({ agent: { router } });
    expect(statusOf(await refund({ id: 7 }))).toContain('/reason: is required (reason must be a string)');

    const asked = await app.send('Give me my money back');
    expect(statusOf(asked)).toContain('/reason: is required');
    expect(statusOf(await app.send('broken', { taskId: asked.id }))).toMatch(/"reason": "broken"[^]*"yes"/);
    const done = await app.send('yes', { taskId: asked.id });
    expect(done.artifacts?.[0]?.parts[0]?.data).toEqual({ id: 7, reason: 'broken' });
  });
});
