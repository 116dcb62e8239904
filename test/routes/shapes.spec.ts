import { Readable } from 'node:stream';
import {
  All,
  Body,
  Catch,
  ClassSerializerInterceptor,
  Controller,
  DefaultValuePipe,
  Get,
  Header,
  HttpCode,
  Next,
  NotFoundException,
  Param,
  ParseArrayPipe,
  ParseEnumPipe,
  ParseIntPipe,
  ParseUUIDPipe,
  Post,
  Query,
  Redirect,
  Res,
  Sse,
  UnprocessableEntityException,
  UploadedFile,
  UseFilters,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
  type ArgumentsHost,
} from '@nestjs/common';
import {
  ApiBody,
  ApiOkResponse,
  ApiOperation,
  ApiParam,
  ApiProperty,
  ApiPropertyOptional,
  ApiQuery,
} from '@nestjs/swagger';
import { Exclude, Type } from 'class-transformer';
import { IsEmail, IsInt, IsString, ValidateNested } from 'class-validator';
import {
  AgentSkill,
  AnyJson,
  CurrentTask,
  DataPart,
  Emits,
  firstDataPart,
  partsToText,
  RouteSkill,
  type Task,
} from 'nest-a2a';
import { createZodDto, ZodValidationPipe } from 'nestjs-zod';
import { of } from 'rxjs';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';

const described = { description: 'For tests.' };

class Refund {
  @IsString() reason!: string;
  @ApiPropertyOptional({ description: 'In CENTS' }) amountCents?: number;
}

class Address {
  @IsInt() zip!: number;
}

class Shipment {
  @IsEmail() email!: string;
  @ValidateNested() @Type(() => Address) to!: Address;
}

class Entity {
  id = 1;
  @IsEmail() email = '';
  @Exclude() hash = 'x';
  since = new Date(0);
}

class Summary {
  @ApiProperty() id!: number;
}

class Tagged extends createZodDto(z.object({ tag: z.string().transform((tag) => `#${tag}`) })) {}

class OwnError extends Error {}

@Catch(OwnError)
class OwnFilter {
  catch({ message }: OwnError, host: ArgumentsHost) {
    host.switchToHttp().getResponse().status(400).send({ message });
  }
}

const refusing = (error: Error) => ({
  transform() {
    throw error;
  },
});

@Controller()
class Api {
  @Post('orders/:id/refund')
  @ApiOperation({ summary: 'Refunds an order.', description: 'It cannot be undone.' })
  @ApiParam({ name: 'id', description: 'The order.' })
  @RouteSkill()
  refund(@Param('id', ParseIntPipe) id: number, @Body(ValidationPipe) body: Refund) {
    return { id, refunded: body.amountCents ?? 25_000 };
  }

  @Get('tenants/:tenant/items/:uuid')
  @ApiQuery({ name: 'view', enum: ['short', 'long'] })
  @RouteSkill(described)
  find(
    @Param('uuid', ParseUUIDPipe) uuid: string,
    @Query('page', new DefaultValuePipe(1), ParseIntPipe) page: number,
    @Query('size', new ParseEnumPipe({ 0: 'Small', Small: 0 }, { optional: true })) size: number,
    @Query('ids', new ParseArrayPipe({ items: Number })) ids: number[],
    @Query('q') q?: string,
  ) {
    return { uuid, page, size, ids, q };
  }

  @Post('batch')
  @ApiBody({ type: [Address] })
  @RouteSkill(described)
  batch(@Body() addresses: Address[]) {
    return addresses;
  }

  @Post('ship/:id')
  @UsePipes(new ValidationPipe({ exceptionFactory: () => new UnprocessableEntityException({ status: 422 }) }))
  @RouteSkill(described)
  ship(@Param('id', ParseIntPipe) _id: number, @Body() _shipment: Shipment) {}

  @Post('tag')
  @UsePipes(ZodValidationPipe)
  @RouteSkill(described)
  tag(@Body() body: Tagged) {
    return body;
  }

  @UsePipes(ZodValidationPipe)
  @AgentSkill(described)
  tagSkill(@DataPart() body: Tagged) {
    return { tag: body.tag };
  }

  @Get('own/:id')
  @UseFilters(OwnFilter)
  @RouteSkill(described)
  own(
    @Param('id', refusing(new OwnError('No such thing.'))) _id: string,
    @Query('q', refusing(new NotFoundException({ message: 'Gone', errors: { q: 'too old' } }))) _q: string,
  ) {}

  @Get(['files/*path', 'file{/:name}'])
  @RouteSkill(described)
  paths(@Param() params: object) {
    return params;
  }

  @All('search')
  @RouteSkill({ ...described, input: AnyJson })
  search(@Query() query: object) {
    return query;
  }

  @Get('entity')
  @RouteSkill(described)
  entity() {
    return new Entity();
  }

  @Get('serialized')
  @UseInterceptors(ClassSerializerInterceptor)
  @RouteSkill(described)
  serialized() {
    return of('not this', new Entity());
  }

  @Get('summaries')
  @ApiOkResponse({ type: [Summary] })
  @Emits('data')
  @RouteSkill(described)
  async summaries(@Query('id') id: string) {
    return [{ id: Number(id) || id, secret: true }];
  }

  @Get('csv')
  @Header('Content-Type', 'text/csv')
  @RouteSkill(described)
  csv(@Query('as') as: string) {
    return as === 'stream' ? Readable.from(Buffer.from('a,b'), { objectMode: false }) : Buffer.from('a,b');
  }

  @Get('status')
  @RouteSkill(described)
  status(@Res({ passthrough: true }) response: any) {
    response.status(409);
    return { message: 'Taken.' };
  }

  @Post('quiet')
  @HttpCode(204)
  @RouteSkill(described)
  quiet() {
    return new Entity();
  }

  @Sse('events')
  @RouteSkill(described)
  events() {
    return of({ data: 1 }, { data: 2 });
  }

  @Sse('rows')
  @RouteSkill(described)
  rows() {
    return of({ data: 1 }, { data: { id: 2n } }, { data: 3 });
  }
}

let app: TestApp;
beforeAll(async () => {
  const configure = (nest: any) => nest.set('query parser', 'extended');
  app = await startApp({ adapter: 'express', controllers: [Api], configure });
});
afterAll(() => app.close());

const send = (skillId: string, data: unknown = {}) => app.send([{ data }], { skillId });
const partsOf = (task: Task) => task.artifacts?.[0]?.parts ?? [];
const resultOf = async (skillId: string, data?: unknown) => firstDataPart(partsOf(await send(skillId, data)));
const problemsOf = async (skillId: string, data: unknown) => {
  const { status } = await send(skillId, data);
  expect(status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  return (status.message!.parts.at(-1)!.data as any).errors.map((one: any) => ({
    pointer: one.instanceLocation,
    message: one.error,
  }));
};
const schemaOf = async (skillId: string, side = 'input') =>
  (await fetch(`${app.url}/schemas/${skillId}/v1/${side}.json`)).json() as Promise<any>;

describe('the input', () => {
  it('is one flat object of the path and the body, with the words of Swagger', async () => {
    const card: any = await (await fetch(`${app.url}/.well-known/agent-card.json`)).json();
    expect(card.skills[0].description).toBe('Refunds an order.\n\nIt cannot be undone.');
    expect(await schemaOf('refund')).toMatchObject({
      properties: {
        id: { type: 'integer', description: 'The order.' },
        reason: { type: 'string' },
        amountCents: { type: ['number', 'null'], description: 'In CENTS' },
      },
      required: ['id', 'reason'],
    });
    expect(await resultOf('refund', { id: 1, reason: 'broken', amountCents: 500 })).toEqual({
      id: 1,
      refunded: 500,
    });
  });

  it('takes its types from pipes, and has what only a guard would read', async () => {
    const { properties, required } = await schemaOf('find');
    expect(properties).toEqual({
      tenant: { type: 'string' },
      uuid: { type: 'string', format: 'uuid' },
      page: { type: 'integer', default: 1 },
      size: { type: 'number', enum: [0] },
      ids: { type: 'array', items: { type: 'number' }, minItems: 1 },
      q: { type: 'string' },
      view: { type: 'string', enum: ['short', 'long'] },
    });
    expect(required).toEqual(['tenant', 'uuid', 'ids', 'view']);
  });

  it('is the body itself, where that is a list and all that there is', async () => {
    expect(await schemaOf('batch')).toMatchObject({ type: 'array' });
    expect(await resultOf('batch', [{ zip: 1 }])).toEqual([{ zip: 1 }]);
    expect(await problemsOf('batch', [{ zip: '1' }])).toEqual([
      { pointer: '/0/zip', message: 'must be an integer' },
    ]);
  });

  it('fills the path that it has values for', async () => {
    expect(await resultOf('paths', { path: 'a b/c' })).toEqual({ path: ['a b', 'c'] });
    expect(await resultOf('paths', { name: 'n' })).toEqual({ name: 'n' });
    expect(await resultOf('paths')).toEqual({});
    expect(await problemsOf('paths', { path: 'a/../b' })).toMatchObject([{ pointer: '/path' }]);
  });

  it("reaches the query as the app's own parser reads it", async () => {
    const data = { where: { size: 2 }, tags: ['a', 'b'], none: null, on: true };
    expect(await resultOf('search', data)).toEqual({ where: { size: '2' }, tags: ['a', 'b'], on: 'true' });
  });

  it('goes through the pipe of nestjs-zod once, under either decorator', async () => {
    expect(await resultOf('tag', { tag: 'a' })).toEqual({ tag: '#a' });
    expect(await resultOf('tag-skill', { tag: 'a' })).toEqual({ tag: '#a' });
  });
});

describe('a question', () => {
  it('names each field that the schema or any pipe refuses, whatever its exception says', async () => {
    const pointersOf = async (data: object) =>
      (await problemsOf('ship', data)).map(({ pointer }: any) => pointer);
    expect(await pointersOf({ id: 1.5, email: 'a@b.de', to: { zip: 0.5 } })).toEqual(['/id', '/to/zip']);
    expect(await pointersOf({ id: 1, email: 'no', to: { zip: 1 } })).toEqual(['/email']);
    expect(await problemsOf('tag', {})).toMatchObject([{ pointer: '/tag' }]);
    expect(await problemsOf('own', { id: 1, q: 'x' })).toEqual([
      { pointer: '/id', message: 'No such thing.' },
      { pointer: '/q', message: 'Gone: {"q":"too old"}' },
    ]);
  });

  it.each([
    ['{ "id": 1, "reason": "x", "amountCents": "500" }', '/amountCents'],
    ['{ "id": 9007199254740993, "reason": "x" }', '/id'],
    ['{ "id": 1, "reason": "x", "more": { "__proto__": {} } }', '/more/__proto__'],
    ['[]', ''],
  ])('is put for %s, which no pipe would stop', async (json, pointer) => {
    expect(await problemsOf('refund', JSON.parse(json))).toMatchObject([{ pointer }]);
  });

  it('is put for words where the route takes anything, even if nothing is required', async () => {
    expect((await app.send('Only the red ones.', { skillId: 'search' })).status.state).toBe(
      'TASK_STATE_INPUT_REQUIRED',
    );
    expect((await app.send('Show it.', { skillId: 'entity' })).status.state).toBe('TASK_STATE_COMPLETED');
  });
});

describe('the result', () => {
  it.each(['entity', 'serialized'])('of %s is the JSON that the route sends', async (name) => {
    const rest: any = await (await fetch(`${app.origin}/${name}`)).json();
    expect(rest).toMatchObject({ id: 1, email: '' });
    expect(partsOf(await send(name))).toEqual([{ data: rest, mediaType: 'application/json' }]);
  });

  it("is held to Swagger's response type under a bare @Emits", async () => {
    expect(await schemaOf('summaries', 'output')).toMatchObject({ type: 'array' });
    expect(await resultOf('summaries', { id: '1' })).toEqual([{ id: 1 }]);
    expect((await send('summaries', { id: 'one' })).status.state).toBe('TASK_STATE_FAILED');
  });

  it.each(['buffer', 'stream'])('is a file for a %s of bytes', async (as) => {
    expect(partsOf(await send('csv', { as }))).toEqual([
      { raw: btoa('a,b'), mediaType: 'text/csv; charset=utf-8' },
    ]);
  });

  it('is a failure where the handler sets the status of one', async () => {
    const { status } = await send('status');
    expect([status.state, partsToText(status.message!.parts)]).toEqual(['TASK_STATE_FAILED', 'Taken.']);
  });

  it('is nothing where the status allows no body', async () => {
    const { status, artifacts } = await send('quiet');
    expect([status.state, artifacts]).toEqual(['TASK_STATE_COMPLETED', undefined]);
  });

  it('has every event of an @Sse route', async () => {
    expect(partsOf(await send('events')).flatMap(({ data }) => data ?? [])).toEqual([
      { data: 1 },
      { data: 2 },
    ]);
  });

  it('fails the task, and not the process, at an event that JSON cannot hold', async () => {
    const task = await send('rows');
    expect(task.status.state).toBe('TASK_STATE_FAILED');
    expect(partsOf(task).flatMap(({ data }) => data ?? [])).toEqual([{ data: 1 }]);
  });
});

it('stops at start-up with every mistake at once', async () => {
  @Controller()
  class Wrong {
    @Get('a') @RouteSkill() a(@Res() _response: object, @CurrentTask() _task: object) {}
    @RouteSkill(described) b() {}
    @Get('c') @Redirect('/a') @RouteSkill(described) c() {}
    @Post('d') @RouteSkill(described) d(@DataPart() _refund: Refund, @Next() _next: object) {}
    @Post('e') @AgentSkill({ ...described, queue: true }) e(@UploadedFile() _file: object) {}
    @AgentSkill({ ...described, input: AnyJson }) f() {}
  }
  const { message } = await startApp({ controllers: [Wrong] }).catch((error) => error);
  expect(message.split('\n')).toEqual([
    'The skills have 8 mistakes:',
    expect.stringMatching(/Wrong.a: .*description.*@ApiOperation/),
    expect.stringMatching(/Wrong.a: @Res\(\).*@CurrentTask\(\)/),
    expect.stringMatching(/Wrong.b: .*@Get\(\)/),
    expect.stringMatching(/Wrong.c: @Redirect\(\)/),
    expect.stringMatching(/Wrong.d: .*@Body\(\)/),
    expect.stringMatching(/Wrong.d: @Next\(\)/),
    expect.stringMatching(/Wrong.e: an upload .*`queue`/),
    expect.stringMatching(/Wrong.f: `input` is for a route/),
  ]);
});
