import { Writable } from 'node:stream';
import {
  Body,
  Controller,
  Get,
  Injectable,
  Ip,
  NotFoundException,
  Param,
  ParseFilePipe,
  Post,
  Req,
  Res,
  Session,
  UploadedFiles,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
  type CallHandler,
} from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { JwtService } from '@nestjs/jwt';
import { AuthGuard, PassportStrategy } from '@nestjs/passport';
import { FileFieldsInterceptor } from '@nestjs/platform-express';
import { RouteSchema } from '@nestjs/platform-fastify';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { IsString } from 'class-validator';
import compression from 'compression';
import session from 'express-session';
import helmet from 'helmet';
import { firstDataPart, partsToText, RouteSkill, type Task } from 'nest-a2a';
import { ClsModule, ClsService } from 'nestjs-cls';
import { LoggerModule, PinoLogger } from 'nestjs-pino';
import { ExtractJwt, Strategy } from 'passport-jwt';
import { map } from 'rxjs';
import { ADAPTERS, sendParams, startApp, type TestApp } from '../support/app.js';
import { fastifyOf } from '../support/every-binding.js';

const described = { description: 'For tests.' };
const resultOf = (task: Task): any => firstDataPart(task.artifacts?.[0]?.parts ?? []);
const ana = {
  authorization: `Bearer ${new JwtService({ secret: 'test' }).sign({ sub: 'ana' })}`,
  'x-tenant': 'acme',
};

@Injectable()
class JwtStrategy extends PassportStrategy(Strategy) {
  constructor() {
    super({ jwtFromRequest: ExtractJwt.fromAuthHeaderAsBearerToken(), secretOrKey: 'test' });
  }
  validate = (claims: object) => claims;
}

class Envelope {
  intercept = (_: unknown, next: CallHandler) => next.handle().pipe(map((data) => ({ ok: true, data })));
}

class Order {
  @IsString() item!: string;
}

@Controller('orders')
@UseGuards(AuthGuard('jwt'))
class Orders {
  constructor(
    private readonly cls: ClsService,
    private readonly logger: PinoLogger,
  ) {}

  @Post()
  @RouteSkill(described)
  place(
    @Body() { item }: Order,
    @Req() request: any,
    @Ip() ip: string,
    @Res({ passthrough: true }) response: any,
  ) {
    this.logger.info('placing');
    if (response.location) response.location('/api/orders/1');
    return { item, by: request.user.sub, tenant: this.cls.get('tenant'), ip, note: 'long '.repeat(500) };
  }

  @Get('visits')
  @RouteSkill(described)
  visits(@Session() own: any) {
    return (own.visits = (own.visits ?? 0) + 1);
  }

  @Get(':id')
  @RouteSkill(described)
  show(@Param('id') id: string) {
    throw new NotFoundException(`No order ${id}.`);
  }
}

describe.each(ADAPTERS)('an app with the usual packages and only the decorators added, on %s', (adapter) => {
  const lines: any[] = [];
  let app: TestApp;
  beforeAll(async () => {
    const stream = new Writable({ write: (line, _, done) => (lines.push(JSON.parse(line)), done()) });
    const setup = (cls: ClsService, request: any) => cls.set('tenant', request.headers['x-tenant']);
    app = await startApp({
      adapter,
      imports: [
        LoggerModule.forRoot({ pinoHttp: stream }),
        ClsModule.forRoot({ global: true, middleware: { mount: true, setup } }),
        ThrottlerModule.forRoot([{ ttl: 60_000, limit: 4 }]),
      ],
      controllers: [Orders],
      providers: [
        JwtStrategy,
        { provide: APP_GUARD, useClass: ThrottlerGuard },
        { provide: APP_INTERCEPTOR, useClass: Envelope },
      ],
      configure(nest) {
        nest.setGlobalPrefix('api').useGlobalPipes(new ValidationPipe()).use(helmet());
        if (adapter === 'express')
          nest.use(compression()).use(session({ secret: 'test', resave: false, saveUninitialized: false }));
      },
    });
  });
  afterAll(() => app.close());
  const send = (skillId: string, data: object, headers: Record<string, string> = ana) =>
    app.rpc('SendMessage', sendParams([{ data }], { skillId }), headers);

  it('answers as REST does, logs the route’s request, and counts it against the route’s limit', async () => {
    const headers = { ...ana, 'content-type': 'application/json' };
    const rest = await fetch(`${app.origin}/api/orders`, { method: 'POST', headers, body: '{"item":"tea"}' });
    const { result } = await send('place', { item: 'tea' }, { ...ana, 'x-as': 'skill' });
    expect(resultOf(result.task)).toEqual(await rest.json());
    expect(resultOf(result.task).data).toMatchObject({ by: 'ana', tenant: 'acme', ip: '127.0.0.1' });
    expect(
      lines
        .filter(({ req }) => req?.url === '/api/orders' && req.headers['x-as'])
        .map(({ msg, res }) => [msg, res?.statusCode]),
    ).toEqual([
      ['placing', undefined],
      ['request completed', 201],
    ]);
    expect((await app.get(result.task.id, ana)).id).toBe(result.task.id);

    expect((await send('place', { item: 'tea' }, {})).status).toBe(401);
    const throttled = await send('place', { item: 'tea' });
    expect([throttled.status, throttled.headers.has('retry-after')]).toEqual([429, true]);
  });

  it('fails the task with what the route answers', async () => {
    const { status } = (await send('show', { id: 7 })).result.task;
    expect([status.state, partsToText(status.message.parts)]).toEqual(['TASK_STATE_FAILED', 'No order 7.']);
  });

  if (adapter === 'express')
    it('keeps a session from call to call', async () => {
      const cookie = (await send('visits', {})).headers.get('set-cookie').split(';')[0];
      expect(resultOf((await send('visits', {}, { ...ana, cookie })).result.task).data).toBe(2);
    });
});

it('takes the result from the response, after Fastify’s schema and hooks', async () => {
  @Controller()
  class Users {
    @Get('me')
    @RouteSchema({ response: { 200: { type: 'object', properties: { name: { type: 'string' } } } } })
    @RouteSkill(described)
    me() {
      return { name: 'Ana Secret', hash: 'x' };
    }
  }
  const redact = async (request: any, _: unknown, payload: string) =>
    request.url === '/me' ? payload.replace('Secret', 'S.') : payload;
  const app = await startApp({
    controllers: [Users],
    configure: (nest) => fastifyOf(nest).addHook('onSend', redact),
  });
  const task = await app.send('Who am I?');
  await app.close();
  expect(resultOf(task)).toEqual({ name: 'Ana S.' });
});

describe('files, on Express', () => {
  @Controller()
  class Files {
    @Post('claims')
    @UseInterceptors(FileFieldsInterceptor([{ name: 'photo' }, { name: 'bill' }]))
    @RouteSkill(described)
    claim(@UploadedFiles(ParseFilePipe) files: Record<string, any[]>) {
      return Object.entries(files).map(([field, [file]]) => `${field} ${file.originalname} ${file.size}`);
    }

    @Get('report')
    @RouteSkill(described)
    report(@Res({ passthrough: true }) response: any) {
      response.attachment('report.csv');
      return 'a,b';
    }

    @Get('late')
    @RouteSkill(described)
    late(@Res() response: any) {
      response.type('png').write(Buffer.alloc(100_000, 1));
      setImmediate(() => response.end(Buffer.from([2])));
    }
  }

  let app: TestApp;
  beforeAll(async () => (app = await startApp({ adapter: 'express', controllers: [Files] })));
  afterAll(() => app.close());
  const partOf = (task: Task) => task.artifacts![0]!.parts[0]!;

  it('asks for an upload that a pipe misses, and sends each file to its field', async () => {
    const { id, status } = await app.send('Here comes a claim.', { skillId: 'claim' });
    expect(status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    const raw = Buffer.alloc(200_000).toString('base64');
    const files = [
      { raw, filename: 'a.jpg' },
      { raw: 'YQ==', filename: 'b.pdf', metadata: { field: 'bill' } },
    ];
    const done = await app.send(files, { taskId: id });
    expect(resultOf(done) ?? done.status).toEqual(['photo a.jpg 200000', 'bill b.pdf 1']);
  });

  it('makes a file of an attachment, with or without a request', async () => {
    const started = await app.tasks.start({ skillId: 'report', input: 'Please.' });
    for (const task of [
      await app.send('Please.', { skillId: 'report' }),
      (await app.tasks.wait(started.task.id)).task,
    ])
      expect(partOf(task)).toMatchObject({ raw: btoa('a,b'), filename: 'report.csv' });
  });

  it('waits for all that a handler writes through @Res(), and does not call one that has no response', async () => {
    const { raw, mediaType } = partOf(await app.send('Please.', { skillId: 'late' }));
    expect([Buffer.from(raw!, 'base64').length, mediaType]).toEqual([100_001, 'image/png']);
    const started = await app.tasks.start({ skillId: 'late', input: 'Please.' });
    const { status } = (await app.tasks.wait(started.task.id)).task;
    expect(partsToText(status.message!.parts)).toContain("only for a caller's own request");
  });
});
