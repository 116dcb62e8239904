import {
  Body,
  Controller,
  createParamDecorator,
  Delete,
  Get,
  Param,
  Post,
  Query,
  Req,
  SetMetadata,
  UploadedFile,
  UseInterceptors,
  ValidationPipe,
  Version,
  VersioningType,
} from '@nestjs/common';
import { ExpressAdapter, FileInterceptor } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { ApiBody, ApiExtraModels, ApiHeader, ApiProperty, ApiQuery, getSchemaPath } from '@nestjs/swagger';
import { Test } from '@nestjs/testing';
import { IsBoolean, IsString, ValidateBy } from 'class-validator';
import {
  A2aModule,
  AgentSkill,
  firstDataPart,
  partsToText,
  RouteSkill,
  type SkillRouter,
  type Task,
} from 'nest-a2a';
import { testClient } from 'nest-a2a/testing';
import { z } from 'zod';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';

const description = 'For tests.';
const resultOf = (task: Task) => firstDataPart(task.artifacts?.[0]?.parts ?? []);
const statusOf = (task: Task) => partsToText(task.status.message?.parts ?? []);

class Refund {
  @IsString() reason!: string;
  cents?: number;
}

class Card {
  @ApiProperty() number!: string;
}

class Transfer {
  @ApiProperty() iban!: string;
}

class Payout {
  @IsString() @ValidateBy({ name: 'isOwn', validator: { validate: (to) => to === 'own' } }) to!: string;
}

class Sharing {
  @IsBoolean() isPublic!: boolean;
}

const converting = new ValidationPipe({
  transform: true,
  transformOptions: { enableImplicitConversion: true },
});

const Paginate = createParamDecorator((_, context) => {
  const { page, limit } = context.switchToHttp().getRequest().query;
  return { page, limit };
});
/** As the queries of Prisma and Mongoose are, this is no `Promise`. */
// oxlint-disable-next-line unicorn/no-thenable
const Member = createParamDecorator(() => ({ then: (found: (row: null) => void) => found(null) }));
const TsRestRoute = (appRoute: object) => SetMetadata(Symbol('ts-rest-app-route'), { appRoute });
const TsRestBody = createParamDecorator((_, context) => context.switchToHttp().getRequest().body);

const deleted: unknown[] = [];

@Controller()
class Api {
  @Delete('rows')
  @RouteSkill({ description })
  purge(@Query('ids') ids: string[]) {
    deleted.push(ids);
    return { ids };
  }

  @Delete('orders/:orderId')
  @RouteSkill({ description })
  remove(@Param('orderId') orderId: string) {
    deleted.push(orderId);
  }

  @Post('refunds')
  @AgentSkill({ description, input: z.object({ dryRun: z.boolean().optional() }) })
  refund(@Body() { reason }: Refund, @Query() query: object) {
    return { reason, ...query };
  }

  @Post('partial')
  @AgentSkill({ description })
  partial(@Body() { cents }: Refund) {
    return { cents: cents ?? 'everything' };
  }

  @Post('payments/:id')
  @ApiExtraModels(Card, Transfer)
  @ApiBody({ schema: { oneOf: [{ $ref: getSchemaPath(Card) }, { $ref: getSchemaPath(Transfer) }] } })
  @RouteSkill({ description })
  pay(@Body() body: object, @Query('id') note: string) {
    return { ...body, note };
  }

  @Get('pages')
  @ApiQuery({ name: 'page', type: Number })
  @RouteSkill({ description })
  pages(@Paginate() paging: object) {
    return paging;
  }

  @Post('posts')
  @TsRestRoute({ method: 'POST', path: '/posts', body: z.object({ title: z.string() }) })
  @RouteSkill({ description })
  post(@TsRestBody() body: object) {
    return body;
  }

  @Get('tenant')
  @Version('2')
  @ApiHeader({ name: 'X-Tenant', required: true })
  @ApiHeader({ name: 'X-Api-Key', required: true })
  @ApiHeader({ name: 'X-Lang' })
  @RouteSkill({ description })
  tenant(@Req() { headers }: any) {
    return { tenant: headers['x-tenant'] };
  }
}

@Controller()
class Piped {
  @Post('payouts')
  @RouteSkill({ description })
  payOut(@Body(new ValidationPipe({ dismissDefaultMessages: true })) payout: Payout) {
    return { payout };
  }

  @Get('membership')
  @RouteSkill({ description })
  membership(@Member() member: unknown) {
    return { isMember: member !== null };
  }

  @Get(['orders', 'orders/of/:user/:year', 'orders/at/:shop'])
  @RouteSkill({ description })
  orders(@Param() filter: object) {
    return filter;
  }

  @Post('shares')
  @RouteSkill({ description })
  share(@Query(converting) sharing: Sharing) {
    return sharing;
  }

  @Post('photos')
  @UseInterceptors(FileInterceptor('photo'))
  @RouteSkill({ description })
  upload(@UploadedFile() _photo: unknown, @Body(converting) sharing: Sharing) {
    return sharing;
  }
}

describe('the arguments of a route', () => {
  let app: TestApp;
  beforeAll(async () => (app = await startApp({ adapter: 'express', controllers: [Piped] })));
  afterAll(() => app.close());
  const send = (skillId: string, data: object, ...files: object[]) =>
    app.send([{ data }, ...files], { skillId });

  it('do not reach the handler where a pipe refuses them with no words', async () =>
    expect(statusOf(await send('pay-out', { to: 'other' }))).toContain('/to: is not valid'));

  it('have the result of a query that a decorator gives', async () =>
    expect(resultOf(await send('membership', {}))).toEqual({ isMember: false }));

  it('lose no value that only another of its paths has a place for', async () => {
    expect(statusOf(await send('orders', { user: 'ana' }))).toContain('/year: is required');
    expect(statusOf(await send('orders', { user: 'ana', year: 2020, shop: 'a' }))).toContain('/shop');
    expect(resultOf(await send('orders', { shop: 'a' }))).toEqual({ shop: 'a' });
  });

  it('never have a flag as its opposite, however it is written, in a URL or in a form', async () => {
    const flipped = '/isPublic: would be read as true';
    for (const isPublic of [false, 'false', 0, '0'])
      expect(statusOf(await send('share', { isPublic }))).toContain(flipped);
    const photo = { raw: 'YQ==', filename: 'a.jpg' };
    expect(statusOf(await send('upload', { isPublic: false }, photo))).toContain(flipped);
    expect(resultOf(await send('upload', { isPublic: true }, photo))).toEqual({ isPublic: true });
    expect(resultOf(await send('upload', { isPublic: false }))).toEqual({ isPublic: false });
  });
});

describe.each(ADAPTERS)('the input of a route, on %s', (adapter) => {
  let app: TestApp;
  beforeAll(async () => {
    app = await startApp({
      adapter,
      controllers: [Api],
      configure: (nest) =>
        nest
          .useGlobalPipes(new ValidationPipe())
          .enableVersioning({ type: VersioningType.HEADER, header: 'X-Version' }),
    });
  });
  afterAll(() => app.close());
  beforeEach(() => (deleted.length = 0));

  const send = (skillId: string, data: object, headers = {}) => app.send([{ data }], { skillId, headers });
  const fieldsOf = async (skillId: string) =>
    Object.keys(
      ((await (await fetch(`${app.url}/schemas/${skillId}/v1/input.json`)).json()) as any).properties,
    );

  it('has no empty list in a URL, where the filter would vanish', async () => {
    for (const ids of [[], [null]]) expect(statusOf(await send('purge', { ids }))).toContain('/ids');
    expect(deleted).toEqual([]);
  });

  it('gives one item as a list, and very many too', async () => {
    const many = Array.from({ length: 150 }, (_, index) => `${index}`);
    expect(resultOf(await send('purge', { ids: ['12'] }))).toEqual({ ids: ['12'] });
    expect(resultOf(await send('purge', { ids: '12' }))).toEqual({ ids: ['12'] });
    expect(resultOf(await send('purge', { ids: many }))).toEqual({ ids: many });
  });

  it('reaches an @AgentSkill as it reaches the route, with what the class does not declare', async () => {
    expect(resultOf(await send('partial', { reason: 'x', cents: 5 }))).toEqual({ cents: 5 });
  });

  it('takes the fields of a bare @Query() from the input option', async () => {
    expect(await fieldsOf('refund')).toEqual(['reason', 'dryRun']);
    expect(resultOf(await send('refund', { reason: 'x', dryRun: true }))).toEqual({
      reason: 'x',
      dryRun: 'true',
    });
  });

  it('has the fields of a union, of a ts-rest contract and of a decorator that Swagger describes', async () => {
    expect(await fieldsOf('pay')).toEqual(['id', 'query_id', 'number', 'iban']);
    expect(resultOf(await send('pay', { id: 1, query_id: 'n', iban: 'DE1' }))).toEqual({
      iban: 'DE1',
      note: 'n',
    });
    expect((await send('pay', { id: 1 })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    expect(await fieldsOf('post')).toEqual(['title']);
    expect(resultOf(await send('pages', { page: 2 }))).toEqual({ page: '2' });
  });

  it('has a required header unless it is a credential, and never overrides the caller’s own', async () => {
    expect(await fieldsOf('tenant')).toEqual(['X-Tenant']);
    expect(resultOf(await send('tenant', { 'X-Tenant': 'a' }))).toEqual({ tenant: 'a' });
    expect(resultOf(await send('tenant', { 'X-Tenant': 'a' }, { 'x-tenant': 'own' }))).toEqual({
      tenant: 'own',
    });
    expect(statusOf(await send('tenant', { 'X-Tenant': 'a\r\nx-user: root' }))).toContain('one line');
  });

  it('asks before it changes anything for JSON inside a sentence', async () => {
    const asked = await app.send('Where is my order? {"orderId":"7"}');
    expect([statusOf(asked), deleted]).toEqual([expect.stringMatching(/"remove"[^]*"yes"/), []]);
    await app.send('yes', { taskId: asked.id });
    expect(deleted).toEqual(['7']);
    expect(resultOf(await app.send('Show me this: {"page":3}'))).toEqual({ page: '3' });
  });
});

it('asks for a missing field before it asks for a yes', async () => {
  const router: SkillRouter = {
    route: () => ({ skillId: 'partial', data: { cents: 7 } }),
    extract: ({ message, previous }) => ({ ...(previous as object), reason: partsToText(message.parts) }),
  };
  const app = await startApp({ controllers: [Api], agent: { router } });
  const asked = await app.send('Give me my money back');
  const confirming = await app.send('broken', { taskId: asked.id });
  const done = await app.send('yes', { taskId: asked.id });
  await app.close();
  expect(statusOf(asked)).toContain('/reason: is required');
  expect(statusOf(confirming)).toMatch(/"reason": "broken"[^]*"yes"/);
  expect(resultOf(done)).toEqual({ cents: 7 });
});

it('does not start with a route whose input no schema shows', async () => {
  @Controller()
  class Hidden {
    @Post('a') @RouteSkill({ description }) query(@Body() _body: Refund, @Query() _query: object) {}
    @Post('b') @RouteSkill({ description }) body(@Body() _body: object) {}
    @Get('c') @RouteSkill({ description }) paged(@Paginate() _paging: object) {}
    @Post('d') @RouteSkill({ description }) raw(@Req() request: any) {
      return request.body;
    }
    @Post('e')
    @ApiBody({ schema: { oneOf: [{ $ref: '#/components/schemas/Elsewhere' }] } })
    @RouteSkill({ description })
    union(@Body() _body: object) {}
  }
  const { message } = await startApp({ controllers: [Hidden] }).catch((error) => error);
  const places = [...message.matchAll(/Hidden\.(\w+): the route reads its (\w+).*`input: /g)];
  expect(places.map(([, method, place]) => `${method} ${place}`)).toEqual([
    'query query',
    'body body',
    'paged query',
    'raw body',
    'union body',
  ]);
});

it('writes an object in brackets for a Fastify app whose own parser reads those', async () => {
  @Controller()
  class Search {
    @Get()
    @ApiQuery({ name: 'where', schema: { type: 'object' } })
    @RouteSkill({ description })
    search(@Query('where') where: object) {
      return { where };
    }
  }
  const imports = [A2aModule.forRoot({ agents: [{ name: 'Search', description }] })];
  const module = await Test.createTestingModule({ imports, controllers: [Search] }).compile();
  const express = new ExpressAdapter().getInstance().set('query parser', 'extended');
  const routerOptions = { querystringParser: express.get('query parser fn') };
  const app = module.createNestApplication(new FastifyAdapter({ routerOptions }));
  const { data } = await testClient(app).send({ data: { where: { size: 2 } } });
  await app.close();
  expect(data).toEqual({ where: { size: '2' } });
});
